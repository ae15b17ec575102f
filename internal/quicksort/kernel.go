package quicksort

// A kernel holds the slice and the loops that depend on its element type. The
// rest of the package sees only indexes, and so is written once.
//
// No method holds an element outside the slice while it compares, so a
// comparison that panics leaves a permutation. None relies on a comparison to
// stay in bounds.
type kernel interface {
	less(i, j int) bool
	// ordered reports whether [lo, hi) never falls or, if descending, never rises.
	ordered(lo, hi int, descending bool) bool
	// partition moves the elements of [lo, hi) that are less than the pivot, or
	// with ties no greater, to the front, and returns where they end. The pivot
	// is the first element of r, and the range lies in the rest of r.
	partition(r span, lo, hi int, ties bool) int
	// sortShort sorts a range of at most shortLen elements.
	sortShort(lo, hi int)
	shortLen() int

	swap(i, j int)
	// swapRanges exchanges the n elements from i with the n from j.
	swapRanges(i, j, n int)
	// mirror exchanges the n elements from i with the n before j, last first.
	mirror(i, j, n int)
}

// elements provides the methods of a kernel that compare nothing.
type elements[E any] struct{ s []E }

func (e *elements[E]) swap(i, j int) { e.s[i], e.s[j] = e.s[j], e.s[i] }

func (e *elements[E]) swapRanges(i, j, n int) {
	a, b := e.s[i:][:n], e.s[j:][:n]
	for k := range a {
		a[k], b[k] = b[k], a[k]
	}
}

func (e *elements[E]) mirror(i, j, n int) {
	a, b := e.s[i:][:n], e.s[j-n:][:n]
	// Reversed input costs little more than this loop, so it is unrolled.
	for ; len(a) >= 4; a, b = a[4:], b[:len(b)-4] {
		x, y := (*[4]E)(a), (*[4]E)(b[len(b)-4:])
		x[0], y[3] = y[3], x[0]
		x[1], y[2] = y[2], x[1]
		x[2], y[1] = y[1], x[2]
		x[3], y[0] = y[0], x[3]
	}
	for k := range a {
		a[k], b[len(b)-1-k] = b[len(b)-1-k], a[k]
	}
}

// pairs lines up each element of [lo, hi) with the neighbour that should follow it.
func (e *elements[E]) pairs(lo, hi int, descending bool) (before, after []E) {
	if descending {
		return e.s[lo+1 : hi], e.s[lo : hi-1]
	}
	return e.s[lo : hi-1], e.s[lo+1 : hi]
}

// bit compiles to a flag read, not to a branch. Kernels are compiled in the
// package that instantiates them, which can inline bit only if it is generic too.
func bit[B ~bool](b B) int {
	if b {
		return 1
	}
	return 0
}
