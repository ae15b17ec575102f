package parallel

import (
	"context"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/chunk"
	"github.com/bobbin/bobbin/internal/funcname"
)

// For calls f for each i from 0 to n-1, in parallel and in no set order. If n
// is less than one it does nothing and returns nil.
//
// A free worker can take any item that has not started. So slow items leave no
// worker idle, wherever they lie, and n items that wait for each other finish
// on n workers. An item costs a few nanoseconds and no allocation; for a body
// as short as that, use [Chunks].
//
// On a pool the loop gives way to other work every few milliseconds or, however
// slow its items turn, within a few of them. Inside a task it keeps that task's
// worker, and only the others give way.
//
// [bobbin.TaskTimeout], [bobbin.Retry], [bobbin.Uses] and the pool's Rate apply
// to each item. Each is then a task of the group, and costs what a task does.
func For(ctx context.Context, p *bobbin.Pool, n int, f func(ctx context.Context, i int) error, opts ...bobbin.GroupOption) error {
	refuseNil(f == nil)
	if n < 1 {
		return nil
	}
	return new(loop).each(ctx, newPlan(p, funcname.Of(f), opts), n, f)
}

const (
	// chunkCount chunks balance the load on a large machine, and cost little on a small one.
	chunkCount = 1024
	// A long input gets more chunks, of about this length, so that it cancels promptly.
	longChunk = 1 << 15
)

// Chunks is [For] for bodies of a few nanoseconds. It calls f for ranges
// [lo, hi) that are not empty and that together cover 0 to n-1 once, and f
// loops over its range. The ranges depend on n alone. Cancellation takes effect
// between them.
//
// It refuses [bobbin.TaskTimeout], [bobbin.Retry] and [bobbin.Uses], and waits
// for the pool's Rate once.
func Chunks(ctx context.Context, p *bobbin.Pool, n int, f func(ctx context.Context, lo, hi int) error, opts ...bobbin.GroupOption) error {
	refuseNil(f == nil)
	pl := newPlan(p, funcname.Of(f), opts)
	if err := pl.asWhole("Chunks"); err != nil || n < 1 {
		return err
	}
	cut := chunk.Cut{Hi: n, Count: max(min(n, chunkCount), n/longChunk)}
	return new(loop).each(ctx, pl, cut.Count, func(ctx context.Context, i int) error {
		lo, hi := cut.Bounds(i)
		return f(ctx, lo, hi)
	})
}

// Map calls f for each element of in, as [For] would, and returns the results
// in input order. For an empty input it returns nil, nil.
//
// With an error it returns no results, unless [bobbin.KeepGoing] was given.
// Then the slice is as long as in, with the zero value for each item that
// failed or never ran.
func Map[T, R any](ctx context.Context, p *bobbin.Pool, in []T, f func(context.Context, T) (R, error), opts ...bobbin.GroupOption) ([]R, error) {
	refuseNil(f == nil)
	if len(in) == 0 {
		return nil, nil
	}
	pl := newPlan(p, funcname.Of(f), opts)
	out := make([]R, len(in))
	err := new(loop).each(ctx, pl, len(in), func(ctx context.Context, i int) error {
		r, err := f(ctx, in[i])
		if err == nil {
			out[i] = r
		}
		return err
	})
	if err != nil && !pl.KeepGoing {
		return nil, err
	}
	return out, err
}
