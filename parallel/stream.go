package parallel

// A stream has three parties. The feeder reads the input on a goroutine of its
// own, and starts a task for each item. The tasks finish items in any order.
// The consumer, which is the body of their group, yields them in input order.
// Items pass between them through a window.
//
// The feeder may be stuck in the input, so it outlives the tasks' group: an
// error is yielded first, and the feeder joined afterwards.

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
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
// Leaving the loop early, by break, return or panic, cancels and joins the tasks.
//
// The input runs on a goroutine of its own, outside the pool, and a panic there
// is handled as one in f. The loop cannot end during a step of the input, so an
// input that blocks should watch a context that the loop cancels as it leaves.
//
// An input may itself wait for the pool, as another stream does. A loop inside a
// task of that pool does not run the input's tasks, so they need another worker:
// if every worker is in such a loop, they deadlock. Give that input a nil pool.
func Stream[T, R any](ctx context.Context, p *bobbin.Pool, in iter.Seq[T], f func(context.Context, T) (R, error), opts ...bobbin.GroupOption) iter.Seq2[R, error] {
	refuseNil(in == nil || f == nil)
	pl := newPlan(p, funcname.Of(f), opts)
	return func(yield func(R, error) bool) {
		s := &stream[T, R]{plan: pl, in: in, f: f, yield: yield, token: cancellation.New(ctx)}
		defer s.token.Cancel(nil)
		s.window.init(pl.windowSize(), s.process)
		if err := bobbin.RunGroup(s.token, s.run, bobbin.Name(pl.Name+" input")); err != nil {
			s.finish(err) // does nothing unless the body never ran
		}
	}
}

const (
	baseWindow      = 128 // lets the parties work in batches between wake-ups
	unlimitedWindow = 4096
)

func (pl plan) windowSize() uint64 {
	workers := pl.Limit
	if pl.pool != nil {
		workers = min(workers, pl.pool.Stats().MaxWorkers)
	}
	if workers == bobbin.Unlimited {
		return unlimitedWindow
	}
	return baseWindow + 2*uint64(workers)
}

type stream[T, R any] struct {
	plan
	in     iter.Seq[T]
	f      func(context.Context, T) (R, error)
	token  *cancellation.Token // ends the feeder and the tasks
	window window[T, R]

	yield func(R, error) bool // the consumer's; nil once the stream has ended

	inputPanicked atomic.Bool

	mu    sync.Mutex
	tasks *bobbin.Group // guarded by mu; nil once nothing more may be pushed
}

// run is the body of the feeder's group.
func (s *stream[T, R]) run(ctx context.Context, feeders *bobbin.Group) error {
	var cause error
	err := s.group(ctx, func(ctx context.Context, g *bobbin.Group) error {
		s.tasks = g
		defer s.closeTasks()
		feeders.Go(func(own context.Context) error {
			watch(func() { s.feed(ctx, groupctx.Of(own)) }, s.inputPanicked.Store)
			return nil
		})
		for s.yield != nil && s.window.await(ctx) {
			s.yieldNext()
		}
		cause = context.Cause(ctx)
		return ctx.Err()
	})
	if s.KeepGoing && cause != nil && !errors.Is(err, bobbin.ErrDropped) {
		err = cause // the group would give a Goexit instead, which its item has told of
	}
	s.finish(err)
	return nil
}

// closeTasks keeps the feeder from adding to a group that is about to end.
func (s *stream[T, R]) closeTasks() {
	s.token.Cancel(nil) // releases a feeder that waits for room, here or in Go
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = nil
}

// feed reads the input until the tasks' context ends. It waits through its own
// context, so that profiles do not count it as busy meanwhile.
func (s *stream[T, R]) feed(ctx context.Context, own groupctx.Group) {
	for x := range s.in {
		s.submit(x)
		if !s.window.awaitRoom(own) || ctx.Err() != nil {
			return
		}
	}
	// An input that watches the context ends early, and that is not success.
	if ctx.Err() == nil {
		s.window.close()
	}
}

func (s *stream[T, R]) submit(x T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks != nil {
		s.tasks.Go(s.window.push(x))
	}
}

// process is the task of one item. An error that ends the stream goes to the
// group, and leaves the item unfinished.
func (s *stream[T, R]) process(ctx context.Context, it *item[T, R]) error {
	var (
		result R
		err    error
	)
	watch(func() { result, err = s.f(ctx, it.input) }, func(panicked bool) {
		if s.KeepGoing && !panicked {
			it.err = bobbin.ErrGoexit
			s.window.finish(it)
		}
	})
	switch {
	case err == nil:
		it.result = result
	case s.KeepGoing && !groupctx.Of(ctx).Node().Echoes(err):
		it.err = err
	default:
		return err
	}
	s.window.finish(it)
	return nil
}

// yieldNext yields the oldest item, which is finished, or else ends the stream.
func (s *stream[T, R]) yieldNext() {
	if result, ok, err := s.window.pop(); !ok || !s.yield(result, err) {
		s.yield = nil
	}
}

// finish yields what is left once the tasks are joined, and then why they stopped.
func (s *stream[T, R]) finish(stopped error) {
	if s.inputPanicked.Load() {
		s.yield = nil // the feeder's group is about to panic
	}
	for s.yield != nil && s.window.ready() {
		s.yieldNext()
	}
	if yield := s.yield; yield != nil {
		s.yield = nil
		var zero R
		yield(zero, cancellation.Summarize(append(s.window.errors(), stopped)...))
	}
}
