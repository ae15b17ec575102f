package parallel

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/groupctx"
	"github.com/bobbin/bobbin/internal/yield"
)

// A window is a stream's bounded queue of items, in input order. It is a linked
// list that grows only as far as it is used, and whose items are recycled:
//
//	spare … head … tail
//
// Items before head have been popped. The tail is always blank, so that the
// consumer has an item to wait on. An item belongs to the feeder until it is
// pushed, to its task until it is finished, and to the consumer until it is popped.
type window[T, R any] struct {
	size    uint64
	process func(context.Context, *item[T, R]) error
	wake    chan struct{} // to the consumer: the head is ready
	room    chan struct{} // to the feeder: an item was popped

	// The feeder's.
	spare, tail      *item[T, R]
	pushed, recycled uint64
	_                [64]byte

	head        *item[T, R]   // the consumer's
	popped      atomic.Uint64 // written by the consumer
	feederWaits atomic.Bool   // set by the feeder, cleared by the consumer
}

type item[T, R any] struct {
	input  T
	result R
	err    error
	state  atomic.Uint32
	next   *item[T, R]                 // set before the item is finished
	task   func(context.Context) error // processes this item
}

// The states of an item. The last two make it ready.
const (
	pending uint32 = iota
	awaited        // pending, and the consumer needs a wake-up
	finished
	endOfInput
)

func (w *window[T, R]) init(size uint64, process func(context.Context, *item[T, R]) error) {
	w.size, w.process = size, process
	w.wake, w.room = make(chan struct{}, 1), make(chan struct{}, 1)
	w.head = w.newItem()
	w.spare, w.tail = w.head, w.head
}

func (w *window[T, R]) newItem() *item[T, R] {
	it := new(item[T, R])
	it.task = func(ctx context.Context) error { return w.process(ctx, it) }
	return it
}

// push adds an item and returns its task.
func (w *window[T, R]) push(input T) func(context.Context) error {
	it := w.tail
	if w.recycled < w.popped.Load() {
		w.tail, w.spare = w.spare, w.spare.next
		w.recycled++
	} else {
		w.tail = w.newItem()
	}
	it.input, it.next = input, w.tail
	w.pushed++
	return it.task
}

// awaitRoom waits until another item may be pushed. It reports false if ctx ends first.
func (w *window[T, R]) awaitRoom(ctx groupctx.Group) bool {
	for w.full() {
		yield.Point()
		// Announce, then look again: a pop in between would wake nobody.
		if w.feederWaits.Store(true); !w.full() {
			break
		}
		if !ctx.Await(w.room, nil) {
			return false
		}
	}
	return true
}

func (w *window[T, R]) full() bool { return w.pushed-w.popped.Load() >= w.size }

// finish hands a processed item to the consumer.
func (w *window[T, R]) finish(it *item[T, R]) { w.makeReady(it, finished) }

// close tells the consumer that nothing more will be pushed.
func (w *window[T, R]) close() { w.makeReady(w.tail, endOfInput) }

func (w *window[T, R]) makeReady(it *item[T, R], state uint32) {
	if it.state.Swap(state) == awaited {
		w.wake <- struct{}{}
	}
}

func (w *window[T, R]) ready() bool { return w.head.state.Load() >= finished }

// await waits until the head is ready. It reports false if ctx ends first.
func (w *window[T, R]) await(ctx context.Context) bool {
	return w.ready() || !w.head.state.CompareAndSwap(pending, awaited) || groupctx.Of(ctx).Await(w.wake, nil)
}

// pop removes the head, which is ready. At the end of the input ok is false.
func (w *window[T, R]) pop() (result R, ok bool, err error) {
	it := w.head
	if it.state.Load() == endOfInput {
		return result, false, nil
	}
	result, err = it.result, it.err
	w.head = it.next
	*it = item[T, R]{next: it.next, task: it.task}
	w.popped.Add(1)
	if w.feederWaits.Load() && w.feederWaits.Swap(false) {
		select {
		case w.room <- struct{}{}:
		default:
		}
	}
	return result, true, err
}

// errors returns the errors of the items not yet popped. Pushes and tasks must have ceased.
func (w *window[T, R]) errors() (errs []error) {
	for it := w.head; it != w.tail; it = it.next {
		errs = append(errs, it.err)
	}
	return errs
}
