package profile

const pageSize = 512

// newest keeps the last values added to it, up to a limit. It grows a page at a
// time, so a short run stays small and a long one copies nothing.
type newest[T any] struct {
	limit int // at least 1
	pages []*[pageSize]T
	pos   int // where the next value goes
	added int64
}

// next returns the place for a new value, which may hold the oldest one.
func (r *newest[T]) next() *T {
	page, i := uint(r.pos)/pageSize, uint(r.pos)%pageSize
	if page == uint(len(r.pages)) {
		r.pages = append(r.pages, new([pageSize]T))
	}
	r.added++
	if r.pos++; r.pos == r.limit {
		r.pos = 0
	}
	return &r.pages[page][i]
}

// values returns a copy of the values, oldest first, with room for spare more.
func (r *newest[T]) values(spare int) []T {
	n := int(min(r.added, int64(r.limit)))
	values := make([]T, n, n+spare)
	for i := range values {
		at := (r.pos + i) % n
		values[i] = r.pages[at/pageSize][at%pageSize]
	}
	return values
}
