package quicksort

import "context"

// A span is a range of the slice that is still to be sorted. With no more than
// four fields and four words, the compiler keeps it in registers.
type span struct {
	lo, hi int
	goal   int // the length that would count as progress
	past
}

// past is what earlier splits found out about a span.
type past struct {
	// floored says that the element before the span is in its final place, and
	// so no greater than any in it. Likewise capped, of the element after it.
	floored, capped bool
	stalls          uint8 // splits since the span last reached its goal
}

func newSpan(lo, hi int) span { return span{goal: hi - lo}.part(lo, hi, false, false) }

func (r span) len() int    { return r.hi - r.lo }
func (r span) middle() int { return r.lo + r.len()/2 }

// part returns the span that a split of r leaves at [lo, hi).
func (r span) part(lo, hi int, floored, capped bool) span {
	if n := hi - lo; n <= r.goal {
		return span{lo, hi, n - n/8, past{floored, capped, 0}}
	}
	return span{lo, hi, r.goal, past{floored, capped, r.stalls + 1}}
}

const (
	// After this many stalls, sampled pivots give way to safe ones, which have
	// about a quarter of the span on either side.
	maxSampledStalls = 2
	// Two safe pivots reach the goal even if the first has many equals. A span
	// that stalls this often has a comparison that is not an ordering.
	maxStalls = maxSampledStalls + 4

	// Shorter spans are not worth a look at the context or a search for order.
	minLookLen = 64
)

// sortSerial sorts r, unless ctx ends first.
func (s *Sorter) sortSerial(ctx context.Context, r span) {
	for r.len() > s.short {
		if r.len() >= minLookLen && (ctx.Err() != nil || s.sortIfMonotonic(r)) {
			return
		}
		var smaller span
		smaller, r = bySize(s.split(ctx, r))
		s.sortSerial(ctx, smaller)
	}
	s.sortShort(r.lo, r.hi)
}

func bySize(a, b span) (smaller, larger span) {
	if a.len() > b.len() {
		return b, a
	}
	return a, b
}

// falls reports the only direction in which r could be monotonic.
func (s *Sorter) falls(r span) bool { return s.less(r.hi-1, r.lo) }

// sortIfMonotonic sorts r if it only rises or only falls, and reports whether it did.
func (s *Sorter) sortIfMonotonic(r span) bool {
	descending := s.falls(r)
	if !s.ordered(r.lo, r.hi, descending) {
		return false
	}
	if descending {
		s.mirror(r.lo, r.hi, r.len()/2)
	}
	return true
}

// split partitions r and returns the parts that are still to be sorted.
func (s *Sorter) split(ctx context.Context, r span) (left, right span) {
	var pivot int
	switch {
	case r.stalls < maxSampledStalls || r.len() < minLookLen:
		pivot = s.sampledPivot(r)
	case r.stalls < maxStalls:
		pivot = s.safePivot(ctx, r)
	default:
		s.heapSort(ctx, r)
		return span{}, span{}
	}
	ties := s.liftPivot(r, pivot)
	return s.placePivot(r, s.partition(r, r.lo+1, r.hi, ties), ties)
}

// liftPivot moves the pivot to the start of r. It reports whether the pivot
// equals the floor. Nothing is then less than it, and the partition should
// gather its equals instead, which makes few distinct values quick to sort.
func (s *Sorter) liftPivot(r span, pivot int) (ties bool) {
	s.swap(r.lo, pivot)
	return r.floored && !s.less(r.lo-1, r.lo)
}

// placePivot ends a split whose front part ends at boundary.
func (s *Sorter) placePivot(r span, boundary int, ties bool) (left, right span) {
	right = r.part(boundary, r.hi, true, r.capped)
	if ties {
		return span{}, right
	}
	s.swap(r.lo, boundary-1)
	return r.part(r.lo, boundary-1, r.floored, true), right
}

// heapSort bounds the time spent on a comparison that is not an ordering. It
// still sorts by one that merely never reports a tie.
func (s *Sorter) heapSort(ctx context.Context, r span) {
	sink := func(node, size int) {
		for node < size/2 {
			child := 2*node + 1
			if child+1 < size && s.less(r.lo+child, r.lo+child+1) {
				child++
			}
			if !s.less(r.lo+node, r.lo+child) {
				return
			}
			s.swap(r.lo+node, r.lo+child)
			node = child
		}
	}
	for node := r.len()/2 - 1; node >= 0 && ctx.Err() == nil; node-- {
		sink(node, r.len())
	}
	for size := r.len() - 1; size > 0 && ctx.Err() == nil; size-- {
		s.swap(r.lo, r.lo+size)
		sink(0, size)
	}
}
