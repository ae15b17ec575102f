package parallel

// A window is a stream's bounded queue of results. It is a linked list of cells
// that grows only as far as it is used, and whose cells are recycled:
//
//	spare … head … tail
//
// Each push adds an item and a cell. The item's result goes into that cell or,
// if order does not matter, into the first that is still empty.
//
// Invariants:
//   - Cells before head have been popped. The tail is empty until the input has
//     ended, so that the consumer always has a cell to wait on.
//   - A cell belongs to whoever fills it until its state says that it is ready,
//     then to the consumer until it is popped, and then to the feeder.
//   - A finished item stays with the cell that it filled, and is reused with it.

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/groupctx"
	"github.com/bobbin/bobbin/internal/yield"
)

type window[T, R any] struct {
	size      uint64 // set before the first push
	unordered bool
	process   func(context.Context, *item[T, R]) error
	wake      chan struct{} // to the consumer: the head is ready
	room      chan struct{} // to the feeder: a cell was popped

	// The feeder's.
	spare, tail      *cell[T, R]
	pushed, recycled uint64
	_                [64]byte

	head        *cell[T, R]   // the consumer's
	popped      atomic.Uint64 // written by the consumer
	feederWaits atomic.Bool   // set by the feeder, cleared by the consumer

	mu         sync.Mutex
	firstEmpty *cell[T, R] // guarded by mu; only if unordered
}

// An item is one element of the input, on its way through a task.
type item[T, R any] struct {
	input T
	cell  *cell[T, R]                 // that was pushed with it
	task  func(context.Context) error // processes this item
}

// A cell is the place of one result in the output.
type cell[T, R any] struct {
	result R
	err    error
	state  atomic.Uint32
	next   *cell[T, R] // set before the cell can be filled
	filler *item[T, R]
}

// The states of a cell. The last two make it ready.
const (
	empty   uint32 = iota
	awaited        // empty, and the consumer needs a wake-up
	filled
	endOfInput
)

func (w *window[T, R]) init(unordered bool, process func(context.Context, *item[T, R]) error) {
	w.unordered, w.process = unordered, process
	w.wake, w.room = make(chan struct{}, 1), make(chan struct{}, 1)
	w.head = new(cell[T, R])
	w.spare, w.tail, w.firstEmpty = w.head, w.head, w.head
}

// push adds an item, which the caller must see finished.
func (w *window[T, R]) push(input T) *item[T, R] {
	c := w.tail
	var it *item[T, R]
	if w.recycled < w.popped.Load() {
		it, w.tail, w.spare = w.spare.filler, w.spare, w.spare.next
		w.recycled++
	} else {
		it, w.tail = w.newItem(), new(cell[T, R])
	}
	it.input, it.cell, c.next = input, c, w.tail
	w.pushed++
	return it
}

func (w *window[T, R]) newItem() *item[T, R] {
	it := new(item[T, R])
	it.task = func(ctx context.Context) error { return w.process(ctx, it) }
	return it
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

// finish hands an item's outcome to the consumer. The item may be reused at once.
func (w *window[T, R]) finish(it *item[T, R], result R, err error) {
	c := it.cell
	if w.unordered {
		w.mu.Lock()
		c, w.firstEmpty = w.firstEmpty, w.firstEmpty.next
		w.mu.Unlock()
	}
	var zero T
	it.input = zero
	c.result, c.err, c.filler = result, err, it
	w.makeReady(c, filled)
}

func (w *window[T, R]) fail(it *item[T, R], err error) {
	var zero R
	w.finish(it, zero, err)
}

// close tells the consumer that nothing more will be pushed, and why if err is not nil.
func (w *window[T, R]) close(err error) {
	if err != nil {
		w.tail.err = err
	}
	w.makeReady(w.tail, endOfInput)
}

func (w *window[T, R]) makeReady(c *cell[T, R], state uint32) {
	if c.state.Swap(state) == awaited {
		w.wake <- struct{}{}
	}
}

func (w *window[T, R]) ready() bool { return w.head.state.Load() >= filled }

// await waits until the head is ready. It reports false if ctx ends first.
func (w *window[T, R]) await(ctx, outer groupctx.Group) bool {
	return w.ready() || !w.head.state.CompareAndSwap(empty, awaited) || ctx.Await(w.wake, outer)
}

// pop removes the head, which is ready. The last cell has no result.
func (w *window[T, R]) pop() (result R, last bool, err error) {
	c := w.head
	if c.state.Load() == endOfInput {
		return result, true, c.err
	}
	result, err = c.result, c.err
	w.head = c.next
	*c = cell[T, R]{next: c.next, filler: c.filler}
	w.popped.Add(1)
	if w.feederWaits.Load() && w.feederWaits.Swap(false) {
		notify(w.room)
	}
	return result, false, err
}

// errors returns the errors that have not been popped. Pushes and tasks must have ceased.
func (w *window[T, R]) errors() (ofItems []error, ofInput error) {
	for c := w.head; c != w.tail; c = c.next {
		ofItems = append(ofItems, c.err)
	}
	return ofItems, w.tail.err
}

// notify leaves a wake-up in ch, which has room for one, unless one is there.
func notify(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
