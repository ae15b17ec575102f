package quicksort

import "unsafe"

// funcKernel orders elements by a function. It asks of cmp only whether the
// result is negative.
type funcKernel[E any] struct {
	elements[E]
	cmp func(a, b E) int
}

func (k *funcKernel[E]) less(i, j int) bool { return k.cmp(k.s[i], k.s[j]) < 0 }

func (k *funcKernel[E]) ordered(lo, hi int, descending bool) bool {
	before, after := k.pairs(lo, hi, descending)
	for i := range before {
		if k.cmp(after[i], before[i]) < 0 {
			return false
		}
	}
	return true
}

// maxCheapSize is the size in bytes up to which moving an element costs less
// than a mispredicted branch.
const maxCheapSize = 32

func (k *funcKernel[E]) partition(r span, lo, hi int, ties bool) int {
	s, p := k.s[lo:hi], k.s[r.lo]
	switch {
	case ties:
		return lo + gatherUpToFunc(s, p, k.cmp)
	case unsafe.Sizeof(p) <= maxCheapSize:
		return lo + gatherBelowFunc(s, p, k.cmp)
	}
	return lo + exchangeBelowFunc(s, p, k.cmp)
}

// gatherBelowFunc is [gatherBelow] by a function. Most comparisons branch, and
// are mispredicted half the time. Loading each element a step early shortens the
// way from there to the next comparison.
func gatherBelowFunc[E any](s []E, pivot E, cmp func(a, b E) int) (n int) {
	if len(s) == 0 {
		return 0
	}
	x := s[0]
	for i := 1; i < len(s); i++ {
		next := s[i]
		s[i-1], s[n] = s[n], x
		n += bit(cmp(x, pivot) < 0)
		x = next
	}
	s[len(s)-1], s[n] = s[n], x
	return n + bit(cmp(x, pivot) < 0)
}

// gatherUpToFunc is [gatherUpTo] by a function.
func gatherUpToFunc[E any](s []E, pivot E, cmp func(a, b E) int) (n int) {
	for i := range s {
		if cmp(pivot, s[i]) >= 0 {
			s[i], s[n] = s[n], s[i]
			n++
		}
	}
	return n
}

// exchangeBelowFunc does the job of gatherBelowFunc, but works inward from both
// ends and moves only the elements that are on the wrong side.
func exchangeBelowFunc[E any](s []E, pivot E, cmp func(a, b E) int) (n int) {
	for last := len(s) - 1; n <= last; n++ {
		if cmp(s[n], pivot) < 0 {
			continue
		}
		for n < last && cmp(s[last], pivot) >= 0 {
			last--
		}
		if n == last {
			break
		}
		s[n], s[last] = s[last], s[n]
		last--
	}
	return n
}

func (*funcKernel[E]) shortLen() int { return 16 }

// sortShort is an insertion sort.
func (k *funcKernel[E]) sortShort(lo, hi int) {
	s, cmp := k.s[lo:hi], k.cmp
	for i := 1; i < len(s); i++ {
		for j := i; j > 0 && cmp(s[j], s[j-1]) < 0; j-- {
			s[j], s[j-1] = s[j-1], s[j]
		}
	}
}
