package parallel

import (
	"context"
	"iter"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/funcname"
	"github.com/bobbin/bobbin/internal/groupctx"
)

// Stream calls f for each element of in, in parallel, and yields the results in
// input order. Each is yielded once it and those before it are ready, even
// while the input blocks. Nothing runs until the result is ranged over, and each
// range reads in afresh.
//
// Stream reads a bounded window ahead of the loop that consumes it: 128 items
// plus two for each worker that it may use. Where neither the pool nor
// [bobbin.Limit] bounds the workers, the window is 4096 items. Within it, slow
// items leave no worker idle.
//
// After a failure or a cancellation it joins its tasks, yields the results up to
// the first item that has none, then yields the error, and ends. With
// [bobbin.KeepGoing] an item's error is yielded in the item's place, and the
// stream goes on. An error comes with the zero value.
//
// [bobbin.TaskTimeout], [bobbin.Retry], [bobbin.Uses] and the pool's Rate apply
// to each item. One that is retried keeps its place, and only its last error counts.
//
// Leaving the loop early, by break, return or panic, cancels and joins the tasks.
//
// The input runs on a goroutine of its own, outside the pool, and a panic there
// is handled as one in f. The loop cannot end during a step of the input, so an
// input that blocks should watch a context that the loop cancels as it leaves.
// [Pipe] gives its input such a context. An input may stop the pool, but must not
// wait for its end, which waits for the stream.
func Stream[T, R any](ctx context.Context, p *bobbin.Pool, in iter.Seq[T], f func(context.Context, T) (R, error), opts ...bobbin.GroupOption) iter.Seq2[R, error] {
	refuseNil(in == nil)
	infallible := func(yield func(T, error) bool) {
		in(func(x T) bool { return yield(x, nil) })
	}
	return Pipe(p, func(context.Context) iter.Seq2[T, error] { return infallible }, f, opts...)(ctx)
}

// A Source is an input that can fail, and can be told to stop. It yields each
// value with a nil error, and each error with the zero value. While it blocks
// it must watch ctx, and return soon after that ends.
//
// [Pipe] and [Batch] make one Source of another. To run a chain of them, call
// the last with a context and range over the result.
type Source[T any] func(ctx context.Context) iter.Seq2[T, error]

// Pipe is [Stream] from one Source to another, so that stages chain. Each stage
// has its own window, and a chain holds no more items than its windows do.
//
// An error from the input is yielded in its place, after the results of the
// items before it, and f does not see it. It ends the stage, unless
// [bobbin.KeepGoing] was given. So an error passes down a chain unchanged.
//
// When the stage fails or its loop is left, it cancels the context of its input
// and waits for the input to return. A quiet source therefore delays nothing.
//
// A loop inside a task of the pool runs the tasks of every stage while it waits,
// and those of other groups that the input opens there. So a chain works on a
// single worker. It does not run a future that the input waits for, and under
// [iter.Pull2] the stages are outside the task: both need a worker to spare.
// A task that it runs must not wait for the input to yield, so use [bobbin.RunGroup]
// for producers that send to the input.
func Pipe[T, R any](p *bobbin.Pool, in Source[T], f func(context.Context, T) (R, error), opts ...bobbin.GroupOption) Source[R] {
	refuseNil(in == nil || f == nil)
	st := stage[T, R]{newPlan(p, funcname.Of(f), opts), in, f, false}
	st.Forget = st.KeepGoing // the loop gets each error, and a stream may never end
	for _, o := range opts {
		if _, ok := o.(groupctx.Unordered); ok {
			st.unordered = true
		}
	}
	return func(ctx context.Context) iter.Seq2[R, error] {
		return func(yield func(R, error) bool) { st.stream(ctx, yield) }
	}
}

// Unordered lets [Stream] and [Pipe] yield each result as soon as it is ready,
// so that a slow item holds back no other and takes up only one place in the
// window. An error that ends the stream still comes last, after every result
// that there is. Other calls ignore the option.
func Unordered() bobbin.GroupOption { return groupctx.Unordered{} }
