package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/sortshape"
	"github.com/bobbin/bobbin/parallel"
)

const sortSize = 2_000_000

var randomInts = sortshape.Random.Make

func init() {
	addTable(table{order: 52, title: "Sorts", rows: withTenfold(
		orderedSort(randomInts, sortSize).as("Sort, 2 million random ints", faster(3.5)),
		funcSort(randomInts, sortSize).as("SortFunc, 2 million random ints", faster(1.8)),
		orderedSort(randomStrings, sortSize/4).as("Sort, 500,000 strings", faster(1.8)),
	)})

	const size = sortSize / 4
	var rows []row
	for _, shape := range append(slices.Clone(sortshape.Patterned), sortshape.Shape{Name: "killer of bobbin", Make: killerOfBobbin}) {
		input := rememberLast(shape.Make)
		rows = append(rows,
			orderedSort(input, size).as("Sort, "+shape.Name, within(1.2)),
			funcSort(input, size).as("SortFunc, "+shape.Name, within(1.2)))
	}
	rows = append(rows, orderedSort(floatsWithNaNs, size).as("Sort, floats with NaNs", within(1.2)))
	addTable(table{order: 54, title: "Sorts by shape, 500,000 elements", rows: withTenfold(rows...)})
}

// as gives a row its name and target.
func (r row) as(name string, goal target) row {
	r.name, r.target = name, goal
	return r
}

func orderedSort[E cmp.Ordered](input func(n int) []E, size int) row {
	return sortRow(input, size, slices.Sort, func(ctx context.Context, p *bobbin.Pool, s []E) error {
		return parallel.Sort(ctx, p, s)
	})
}

func funcSort(input func(n int) []int, size int) row {
	return sortRow(input, size, func(s []int) { slices.SortFunc(s, cmp.Compare) }, func(ctx context.Context, p *bobbin.Pool, s []int) error {
		return parallel.SortFunc(ctx, p, s, cmp.Compare)
	})
}

func sortRow[E cmp.Ordered](input func(n int) []E, size int, serial func([]E), ours func(context.Context, *bobbin.Pool, []E) error) row {
	tickIfSorted := func(t *trial, s []E) {
		if t.checking && slices.IsSorted(s) {
			t.tickN(len(s))
		}
	}
	return row{
		size: size,
		bobbin: func(t *trial) {
			s := input(t.n)
			measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error {
				defer tickIfSorted(t, s)
				return ours(ctx, p, s)
			})
		},
		peers: []contender{{name: "slices", run: func(t *trial) {
			s := input(t.n)
			t.measure(func() {
				serial(s)
				tickIfSorted(t, s)
			})
		}}},
	}
}

// lastInput saves making a killer for each trial. It holds one input at a time.
var lastInput struct {
	from   *func(n int) []int
	values []int
}

func rememberLast(input func(n int) []int) func(n int) []int {
	return func(n int) []int {
		if lastInput.from != &input || len(lastInput.values) != n {
			lastInput.from, lastInput.values = &input, input(n)
		}
		return slices.Clone(lastInput.values)
	}
}

func killerOfBobbin(n int) []int {
	return sortshape.Killer(n, func(s []int, cmp func(a, b int) int) {
		check(parallel.SortFunc(context.Background(), nil, s, cmp, bobbin.Limit(1)))
	})
}

func randomStrings(n int) []string {
	s := make([]string, n)
	for i, x := range randomInts(n) {
		s[i] = strconv.Itoa(x)
	}
	return s
}

func floatsWithNaNs(n int) []float64 {
	s := make([]float64, n)
	for i, x := range randomInts(n) {
		if s[i] = float64(x); x%10 == 0 {
			s[i] = math.NaN()
		}
	}
	return s
}
