package parallel

import (
	"cmp"
	"context"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/funcname"
	"github.com/bobbin/bobbin/internal/quicksort"
)

// Sort sorts s in place into ascending order, NaNs first, as [slices.Sort]
// does. It takes O(n log n) time on any input, and no input keeps it from using
// the workers. If it returns an error, s holds the same elements in some order.
//
// It takes options, and waits for the pool's Rate, as [Chunks] does.
func Sort[S ~[]E, E cmp.Ordered](ctx context.Context, p *bobbin.Pool, s S, opts ...bobbin.GroupOption) error {
	pl := newPlan(p, "parallel.Sort", opts)
	if err := pl.asWhole("Sort"); err != nil || len(s) == 0 {
		return err
	}
	return runSort(ctx, pl, quicksort.Ordered(s))
}

// SortFunc is [Sort] in the order given by cmp, which is as for
// [slices.SortFunc] and is called concurrently.
//
// The sort is not stable, but it is repeatable: one input always gives one
// output, at any number of workers. If cmp panics or is not an ordering, the
// sort still ends, and s holds the same elements in some order.
func SortFunc[S ~[]E, E any](ctx context.Context, p *bobbin.Pool, s S, cmp func(a, b E) int, opts ...bobbin.GroupOption) error {
	refuseNil(cmp == nil)
	pl := newPlan(p, funcname.Of(cmp), opts)
	if err := pl.asWhole("SortFunc"); err != nil || len(s) == 0 {
		return err
	}
	return runSort(ctx, pl, quicksort.Func(s, cmp))
}

func runSort(ctx context.Context, pl plan, sorter *quicksort.Sorter) error {
	return pl.group(ctx, func(_ context.Context, g *bobbin.Group) error {
		sorter.Start(func(task quicksort.Task) { g.Go(task) })
		return nil
	})
}
