// Package sortshape makes the inputs on which the sorts are tested and measured.
package sortshape

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
)

// A Shape is a kind of input. Make gives the same n values every time.
type Shape struct {
	Name string
	Make func(n int) []int
}

var (
	// Random has no pattern.
	Random = byIndex("random", func(_, _ int, r *rand.Rand) int { return r.Int() })
	// All is Random and then Patterned.
	All = append([]Shape{Random}, Patterned...)

	sorted = byIndex("sorted", func(i, _ int, _ *rand.Rand) int { return i })
)

// Patterned lists the shapes that a sort can exploit or stumble on.
var Patterned = []Shape{
	sorted,
	byIndex("reversed", func(i, n int, _ *rand.Rand) int { return n - i }),
	byIndex("all equal", func(_, _ int, _ *rand.Rand) int { return 7 }),
	byIndex("few values", func(_, _ int, r *rand.Rand) int { return r.IntN(8) }),
	byIndex("organ pipe", func(i, n int, _ *rand.Rand) int { return min(i, n-i) }),
	byIndex("sawtooth", func(i, _ int, _ *rand.Rand) int { return i % 1000 }),
	byIndex("nearly sorted", func(i, n int, r *rand.Rand) int {
		if r.IntN(1000) == 0 {
			return r.IntN(n)
		}
		return i
	}),
	{"killer of slices", func(n int) []int { return Killer(n, slices.SortFunc) }},
}

func byIndex(name string, value func(i, n int, r *rand.Rand) int) Shape {
	return Shape{name, func(n int) []int {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		s := make([]int, n)
		for i := range s {
			s[i] = value(i, n, r)
		}
		return s
	}}
}

// Killer returns n values that give sort bad pivots. It uses McIlroy's
// adversary, which fixes a value only when a comparison forces it to, and then
// makes the likely pivot as small as it can.
func Killer(n int, sort func(s []int, cmp func(a, b int) int)) []int {
	open := n // above every fixed value
	values := slices.Repeat([]int{open}, n)
	var (
		mu          sync.Mutex
		next, pivot int
	)
	fix := func(i int) { values[i], next = next, next+1 }
	// Left to itself the adversary would answer a search for order with sorted input.
	r := rand.New(rand.NewPCG(2, uint64(n)))
	for _, i := range r.Perm(n)[:n/16] {
		fix(i)
	}
	sort(sorted.Make(n), func(a, b int) int {
		mu.Lock()
		defer mu.Unlock()
		if values[a] == open && values[b] == open {
			if a == pivot {
				fix(a)
			} else {
				fix(b)
			}
		}
		if values[a] == open {
			pivot = a
		} else if values[b] == open {
			pivot = b
		}
		return cmp.Compare(values[a], values[b])
	})
	return values
}
