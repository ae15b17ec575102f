package quicksort

import "context"

// sampledPivot returns the index of a likely median of r.
func (s *Sorter) sampledPivot(r span) int { return s.roughMedian(r.lo, r.len(), r.len()) }

// roughMedian returns the median of three samples of the n elements from lo.
// While effort is high, each sample is itself a rough median, so the number of
// samples grows almost as the square root of the first effort.
func (s *Sorter) roughMedian(lo, n, effort int) int {
	// Uneven spacing keeps the samples out of step with periodic input.
	part := n / 4
	a, b, c := lo+n/16, lo+n/2-n/8, lo+n-part
	if effort < 96 {
		a, b, c = a+part/2, b+part/2, c+part/2
	} else {
		effort /= 12
		a, b, c = s.roughMedian(a, part, effort), s.roughMedian(b, part, effort), s.roughMedian(c, part, effort)
	}
	aBelowB := s.less(a, b)
	if aBelowB == s.less(b, c) {
		return b
	}
	if aBelowB == s.less(a, c) {
		return c
	}
	return a
}

// safePivot returns the index of a median of medians of r, in linear time.
func (s *Sorter) safePivot(ctx context.Context, r span) int {
	const group = 11
	medians := r.lo
	for lo := r.lo; lo+group <= r.hi; lo += group {
		s.sortShort(lo, lo+group)
		s.swap(medians, lo+group/2)
		medians++
	}
	return s.median(ctx, newSpan(r.lo, medians))
}

// median moves the median of r to its middle, and returns that index.
func (s *Sorter) median(ctx context.Context, r span) int {
	middle := r.middle()
	for r.len() > s.short {
		if ctx.Err() != nil {
			return middle
		}
		switch left, right := s.split(ctx, r); {
		case middle < left.hi:
			r = left
		case middle >= right.lo:
			r = right
		default:
			return middle
		}
	}
	s.sortShort(r.lo, r.hi)
	return middle
}
