package parallel

// A batcher has two parties. The feeder reads the input on a goroutine of its
// own, into the open batch. The consumer takes that batch once it is due, which
// opens the next.
//
// Each looks at the batch under mu and then waits on its own channel, where the
// other leaves a wake-up after a change. A stale wake-up only costs a look.

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/groupctx"
)

// Batch gathers the values of in into slices, in order. It yields a slice when
// that has size values, when its first value is maxWait old, and before an error
// or the end. A slice is never empty, and is the receiver's to keep.
//
// A maxWait of [bobbin.Forever] sets no age limit, and one of zero yields whatever
// has arrived whenever the loop asks. While the loop is busy, the next slice goes
// on filling, and Batch reads no further ahead than that.
//
// An error from the input is yielded in its place, and the input is read on for
// as long as the loop continues. If the context ends, Batch yields the values
// that it has and then the cause. It stops its input, and nests, as [Pipe] does.
//
// Batch panics if size is below 1 or maxWait is negative.
func Batch[T any](in Source[T], size int, maxWait time.Duration) Source[[]T] {
	refuseNil(in == nil)
	if size < 1 {
		panic(fmt.Sprintf("parallel: Batch size %d is below 1", size))
	}
	if maxWait < 0 {
		panic(fmt.Sprintf("parallel: Batch maxWait %v is negative; use bobbin.Forever for no limit", maxWait))
	}
	return func(ctx context.Context) iter.Seq2[[]T, error] {
		return func(yield func([]T, error) bool) {
			b := &batcher[T]{
				size: size, maxWait: maxWait, yield: yield,
				wake: make(chan struct{}, 1), room: make(chan struct{}, 1),
			}
			b.run(ctx, in)
		}
	}
}

type batcher[T any] struct {
	size    int
	maxWait time.Duration
	wake    chan struct{} // to the consumer: the open batch may be due
	room    chan struct{} // to the feeder: the open batch was taken

	yield func([]T, error) bool // the consumer's; nil once the stream has ended

	mu       sync.Mutex
	open     batch[T]    // guarded by mu
	capacity int         // guarded by mu; a guess at the next batch's length
	timer    *time.Timer // guarded by mu; wakes the consumer at maxWait
}

type batch[T any] struct {
	values []T
	began  time.Time // when the first value came
	err    error     // follows the values
	last   bool      // the input has ended
}

func (b *batcher[T]) run(ctx context.Context, in Source[T]) {
	defer b.stopTimer()
	err := bobbin.RunGroup(ctx, func(ctx context.Context, g *bobbin.Group) error {
		own := groupctx.Of(ctx)
		g.Go(func(context.Context) error { b.feed(own, in); return nil })
		for b.yield != nil {
			if due, ok := b.takeIfDue(); ok {
				b.yieldBatch(due)
			} else if !own.Await(b.wake, nil) {
				return ctx.Err()
			}
		}
		return context.Canceled // stops the input
	}, bobbin.Name("parallel.Batch input"))
	if b.yield != nil {
		b.yieldBatch(b.open) // the feeder has been joined
	}
	if b.yield != nil {
		b.yield(nil, err)
	}
}

func (b *batcher[T]) feed(ctx groupctx.Group, in Source[T]) {
	for x, err := range in(ctx) {
		if err != nil && ctx.Node().Echoes(err) {
			return
		}
		if b.add(x, err) {
			for notify(b.wake); b.isFull(); {
				if !ctx.Await(b.room, nil) {
					return
				}
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
	// An input that watches the context ends early, and that is not success.
	if ctx.Err() == nil {
		b.mu.Lock()
		b.open.last = true
		b.mu.Unlock()
		notify(b.wake)
	}
}

// add puts one step of the input into the open batch, and reports whether that is now full.
func (b *batcher[T]) add(x T, err error) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.open.err = err
		return true
	}
	if b.open.values == nil {
		b.open.values = make([]T, 0, b.capacity)
		b.startTimer()
	}
	b.open.values = append(b.open.values, x)
	return b.full()
}

// full reports whether the open batch can take nothing more. It needs b.mu.
func (b *batcher[T]) full() bool { return len(b.open.values) == b.size || b.open.err != nil }

func (b *batcher[T]) isFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.full()
}

// startTimer follows the first value of a batch. It needs b.mu.
func (b *batcher[T]) startTimer() {
	b.open.began = time.Now()
	switch {
	case b.maxWait == bobbin.Forever:
	case b.maxWait == 0:
		notify(b.wake) // under synctest, a timer that is due at once can crash the race detector
	case b.timer == nil:
		wake := b.wake // the runtime may keep a stopped timer, which must not keep the values
		b.timer = time.AfterFunc(b.maxWait, func() { notify(wake) })
	default:
		b.timer.Reset(b.maxWait)
	}
}

// stopTimer follows the end of the feeder.
func (b *batcher[T]) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
	}
}

func (b *batcher[T]) takeIfDue() (due batch[T], ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.full():
		notify(b.room)
	case b.open.last:
	case b.open.values == nil || time.Since(b.open.began) < b.maxWait:
		return due, false
	}
	due, b.open, b.capacity = b.open, batch[T]{}, len(b.open.values)
	return due, true
}

func (b *batcher[T]) yieldBatch(due batch[T]) {
	if due.values != nil && !b.yield(due.values, nil) || due.err != nil && !b.yield(nil, due.err) || due.last {
		b.yield = nil
	}
}
