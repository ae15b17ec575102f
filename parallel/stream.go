package parallel

// A stream has three parties. The feeder reads the input on a goroutine of its
// own, and starts a task for each item. The tasks finish items in any order.
// The consumer, which is the body of their group, yields them. Items pass
// between the three through a window.
//
// The feeder may be stuck in the input, so it is the task of an outer group that
// outlives the other: an error is yielded first, and the feeder joined afterwards.
//
// Invariant: the group of the tasks does not end while the feeder is adding one. No lock
// sees to that, since adding a task can call the hooks of a trace.

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/groupctx"
)

// A stage is the arguments of a call to Pipe.
type stage[T, R any] struct {
	plan
	in        Source[T]
	f         func(context.Context, T) (R, error)
	unordered bool
}

// A stream is one range over a stage.
type stream[T, R any] struct {
	stage[T, R]
	token  *cancellation.Token // ends the feeder and the tasks
	tasks  *bobbin.Group       // set before the feeder starts
	ctx    groupctx.Group      // of that group; likewise
	window window[T, R]

	yield func(R, error) bool // the consumer's; nil once the stream has ended

	inputPanicked, policyPanicked atomic.Bool

	intake atomic.Int32  // intakeOpen, intakeBusy or intakeClosed
	added  chan struct{} // closed by a feeder that was busy when the intake closed
}

const (
	intakeOpen   = iota
	intakeBusy   // the feeder is pushing an item and adding its task
	intakeClosed // nothing more may be pushed
)

func (st stage[T, R]) stream(ctx context.Context, yield func(R, error) bool) {
	s := &stream[T, R]{stage: st, yield: yield, token: cancellation.New(ctx), added: make(chan struct{})}
	defer s.token.Cancel(nil)
	s.window.init(st.unordered, s.process)
	if s.Retry != nil {
		s.watchPolicy()
	}
	if err := bobbin.RunGroup(s.token, s.run, bobbin.Name(st.Name+" input")); err != nil {
		s.finish(err) // does nothing unless the body never ran
	}
}

const (
	baseWindow      = 128 // lets the parties work in batches between wake-ups
	unlimitedWindow = 4096
)

func windowSize(workers int) uint64 {
	if workers == bobbin.Unlimited {
		return unlimitedWindow
	}
	return baseWindow + 2*uint64(min(workers, 1<<30))
}

// run is the body of the feeder's group.
func (s *stream[T, R]) run(ctx context.Context, feeders *bobbin.Group) error {
	var cause error
	outer := groupctx.Of(ctx)
	err := s.group(ctx, func(ctx context.Context, g *bobbin.Group) error {
		s.ctx, s.tasks = groupctx.Of(ctx), g
		s.window.size = windowSize(s.ctx.Width())
		defer s.closeTasks()
		feeders.Go(func(context.Context) error {
			try(func() { s.feed(outer) }, s.inputPanicked.Store)
			return nil
		})
		for s.yield != nil && s.window.await(s.ctx, outer) {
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
	if s.intake.Swap(intakeClosed) == intakeBusy {
		<-s.added
	}
}

// feed reads the input until the tasks' context ends. It waits through its own
// group, so that profiles do not count it as busy meanwhile.
func (s *stream[T, R]) feed(own groupctx.Group) {
	for x, err := range s.in(s.ctx) {
		if !s.submit(x, err) || !s.window.awaitRoom(own) || s.ctx.Err() != nil {
			return
		}
	}
	// An input that watches the context ends early, and that is not success.
	if s.ctx.Err() == nil {
		s.window.close(nil)
	}
}

// submit takes one step of the input, and reports whether to read another.
func (s *stream[T, R]) submit(x T, err error) bool {
	if err != nil && s.ctx.Node().Echoes(err) || !s.intake.CompareAndSwap(intakeOpen, intakeBusy) {
		return false
	}
	defer func() {
		if !s.intake.CompareAndSwap(intakeBusy, intakeOpen) {
			close(s.added)
		}
	}()
	switch {
	case err == nil && s.itemOption() != "":
		s.schedule(s.window.push(x))
	case err == nil:
		s.tasks.Go(s.window.push(x).task)
	case s.KeepGoing:
		s.window.fail(s.window.push(x), err)
	default:
		s.window.close(err)
		return false
	}
	return true
}

// process is the task of one item.
func (s *stream[T, R]) process(ctx context.Context, it *item[T, R]) error {
	var (
		result R
		err    error
	)
	try(func() { result, err = s.f(ctx, it.input) }, func(panicked bool) {
		if s.KeepGoing && !panicked {
			s.window.fail(it, bobbin.ErrGoexit)
		}
	})
	s.settle(it, result, err)
	return err
}

// settle finishes an item, unless err ends the stream. Such an error is the group's to return.
func (s *stream[T, R]) settle(it *item[T, R], result R, err error) {
	switch {
	case err == nil:
		s.window.finish(it, result, nil)
	case s.KeepGoing && !s.ctx.Node().Echoes(err):
		s.window.fail(it, err)
	}
}

// yieldNext yields what is at the head of the window, which is ready.
func (s *stream[T, R]) yieldNext() {
	result, last, err := s.window.pop()
	if last && err == nil || !s.yield(result, err) || last {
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
		ofItems, ofInput := s.window.errors()
		var zero R
		yield(zero, cancellation.Summarize(append(ofItems, stopped, ofInput)...))
	}
}
