package quicksort

import (
	"cmp"
	"sync"
)

// numberKernel orders integers and floats. They are cheap to compare and to
// move, so it does more of both to avoid branches that cannot be predicted.
// Where a NaN would upset that, it falls back on the embedded kernel.
type numberKernel[E cmp.Ordered] struct {
	funcKernel[E]
	networks *[maxNetwork + 1][]comparator
}

// isNaN compiles to false for integers.
func isNaN[E cmp.Ordered](x E) bool { return x != x } //nolint:gocritic // only a NaN differs from itself

func (k *numberKernel[E]) less(i, j int) bool { return cmp.Less(k.s[i], k.s[j]) }

func (k *numberKernel[E]) ordered(lo, hi int, descending bool) bool {
	before, after := k.pairs(lo, hi, descending)
	after = after[:len(before)]
	i := 0
	// Sorted input costs no more than this loop, so it is unrolled. A NaN ends it.
	for ; i+4 <= len(before); i += 4 {
		a, b := before[i:i+4:i+4], after[i:i+4:i+4]
		if inOrder := a[0] <= b[0] && a[1] <= b[1] && a[2] <= b[2] && a[3] <= b[3]; !inOrder {
			break
		}
	}
	for ; i < len(before); i++ {
		if cmp.Less(after[i], before[i]) {
			return false
		}
	}
	return true
}

func (k *numberKernel[E]) partition(r span, lo, hi int, ties bool) int {
	s, p := k.s, k.s[r.lo]
	if isNaN(p) {
		return k.funcKernel.partition(r, lo, hi, ties)
	}
	// Leave alone the ends that are in place, so that sorted stretches stay sorted.
	for lo < hi && s[lo] < p {
		lo++
	}
	for lo < hi && s[hi-1] > p {
		hi--
	}
	if ties {
		return lo + gatherUpTo(s[lo:hi], p)
	}
	return lo + gatherBelow(s[lo:hi], p)
}

// gatherBelow swaps every element to the boundary, and advances the boundary
// past those that belong before it. The negated test counts NaNs among them.
func gatherBelow[E cmp.Ordered](s []E, pivot E) (n int) {
	for i, x := range s {
		s[i], s[n] = s[n], x
		n += 1 - bit(x >= pivot)
	}
	return n
}

// gatherUpTo is gatherBelow with the pivot's equals included.
func gatherUpTo[E cmp.Ordered](s []E, pivot E) (n int) {
	for i, x := range s {
		s[i], s[n] = s[n], x
		n += 1 - bit(x > pivot)
	}
	return n
}

func (*numberKernel[E]) shortLen() int { return maxNetwork }

func (k *numberKernel[E]) sortShort(lo, hi int) {
	s := k.s[lo:hi]
	if hasNaN(s) {
		k.funcKernel.sortShort(lo, hi)
		return
	}
	for _, c := range k.networks[len(s)] {
		a, b := s[c.low], s[c.high]
		s[c.low], s[c.high] = min(a, b), max(a, b)
	}
}

func hasNaN[E cmp.Ordered](s []E) bool {
	for _, x := range s {
		if isNaN(x) {
			return true
		}
	}
	return false
}

// A comparator puts two positions in order.
type comparator struct{ low, high uint8 }

const maxNetwork = 32

// networks returns Batcher's odd-even merge sort for each length.
var networks = sync.OnceValue(func() *[maxNetwork + 1][]comparator {
	var all [maxNetwork + 1][]comparator
	for n := range all {
		for run := 1; run < n; run *= 2 { // merge sorted runs of this length
			for gap := run; gap > 0; gap /= 2 {
				for i := 0; i+gap < n; i++ {
					sameMerge := i/(2*run) == (i+gap)/(2*run)
					if sameMerge && (i&gap == 0) == (gap == run) {
						all[n] = append(all[n], comparator{uint8(i), uint8(i + gap)})
					}
				}
			}
		}
	}
	return &all
})
