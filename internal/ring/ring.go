// Package ring is a lock-free queue of fixed capacity, for many producers and
// many consumers, with a side door for one caller who holds an outer lock.
package ring

// A position is a lap number above a cell index, so any capacity works with no
// division. Each cell's stamp is the lap that it is in, plus its content.
//
// Invariants:
//   - Winning the compare-and-swap on tail or head gives sole use of that cell
//     until its stamp is stored.
//   - tail-head is the exact length. A cell that is half written or half read is
//     neither room nor a value: who needs it waits.
//   - While the sealed bit of tail is set, only the lock holder pushes.

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/yield"
)

const (
	sealed = 1 << 63

	// A cell's content.
	vacant  = 0
	open    = 1 // anyone may pop it
	guarded = 2 // only the lock holder may

	minCapacity = 4 // leaves a stamp room for the content
	eagerTries  = 3 // before a producer that keeps colliding gives way
)

// A Cell is the place of one value.
type Cell[T any] struct {
	stamp atomic.Uint64
	Value T
}

// pad keeps producers and consumers out of each other's cache lines.
type pad [128]byte

// A Ring is a queue of T, first in, first out.
type Ring[T any] struct {
	cells []Cell[T]
	mask  uint64 // of a position's index
	shift uint   // of a position's lap

	limit int // for callers without the lock

	_    pad
	tail atomic.Uint64
	stop atomic.Uint64 // below it tail is within the limit and the lap, so producers need not read head
	_    pad
	head atomic.Uint64
	_    pad
}

// New returns an empty, sealed ring with at least the given capacity. Callers
// without the lock may fill it to limit.
func New[T any](capacity, limit int) *Ring[T] {
	capacity = max(capacity, minCapacity)
	shift := uint(bits.Len(uint(capacity - 1)))
	r := &Ring[T]{cells: make([]Cell[T], capacity), mask: 1<<shift - 1, shift: shift, limit: limit}
	r.tail.Store(sealed)
	return r
}

// count returns the number of positions before pos.
func (r *Ring[T]) count(pos uint64) int64 {
	pos &^= sealed
	return int64(pos>>(r.shift&63))*int64(len(r.cells)) + int64(pos&r.mask)
}

func (r *Ring[T]) after(pos uint64) uint64 {
	if int(pos&r.mask)+1 < len(r.cells) {
		return pos + 1
	}
	return pos | r.mask + 1
}

// Reserve claims the next cell, or returns nil if the ring is sealed, is full or
// is at its limit. The caller fills in Value and calls [Cell.Publish] at once.
// Filling the cell in place, rather than copying a value just built, spares the
// processor a stall that costs as much as all the rest.
func (r *Ring[T]) Reserve() *Cell[T] { return r.reserve(r.limit, sealed) }

// QuickReserve is the common case of Reserve, small enough to be inlined. If it
// fails, Reserve may yet succeed.
func (r *Ring[T]) QuickReserve() *Cell[T] {
	tail := r.tail.Load()
	c := &r.cells[tail&r.mask]
	if tail < r.stop.Load() && c.stamp.Load() == tail&^r.mask && r.tail.CompareAndSwap(tail, tail+1) {
		return c
	}
	return nil
}

// Publish lets consumers have a reserved cell.
func (c *Cell[T]) Publish() { c.stamp.Add(open) }

// PushLocked appends *v for the lock holder, whom the seal does not stop. If
// guard is set, only [Ring.PopLocked] takes the value out.
func (r *Ring[T]) PushLocked(v *T, limit int, guard bool) bool {
	c := r.reserve(limit, 0)
	if c == nil {
		return false
	}
	if c.Value = *v; guard {
		c.stamp.Add(guarded)
	} else {
		c.Publish()
	}
	return true
}

func (r *Ring[T]) reserve(limit int, barred uint64) *Cell[T] {
	for tries := 1; ; tries++ {
		tail := r.tail.Load()
		if tail&barred != 0 {
			return nil
		}
		length := r.count(tail) - r.count(r.head.Load())
		if length >= int64(min(limit, len(r.cells))) {
			return nil
		}
		index := tail & r.mask
		c, lap := &r.cells[index], tail&^(r.mask|sealed)
		yield.Point()
		if c.stamp.Load() == lap+vacant && r.tail.CompareAndSwap(tail, r.after(tail)) {
			// Head only advances, so a stop that is stored late is merely cautious.
			room := min(int64(min(r.limit, len(r.cells)))-length, int64(len(r.cells)-1)-int64(index))
			r.stop.Store(lap + index + uint64(max(room, 0)))
			yield.Point()
			return c
		}
		if tries >= eagerTries {
			runtime.Gosched()
		}
	}
}

// Pop moves the oldest value to *v. It gives up if the ring is empty, or if that
// value is guarded or half written. Each time that another consumer gets there
// first it calls giveWay with the count so far, since two that keep colliding are
// slower than one.
func (r *Ring[T]) Pop(v *T, giveWay func(losses int)) bool { return r.pop(v, open, giveWay) }

// QuickClaim is the common case of Pop, small enough to be inlined. The caller
// reads Value and calls [Ring.Release] at once. If it fails, Pop may yet succeed.
func (r *Ring[T]) QuickClaim() *Cell[T] {
	head := r.head.Load()
	i := head & r.mask
	if c := &r.cells[i]; int(i)+1 < len(r.cells) && c.stamp.Load() == head-i+open && r.head.CompareAndSwap(head, head+1) {
		return c
	}
	return nil
}

// Release empties a claimed cell and hands it to the next lap.
func (r *Ring[T]) Release(c *Cell[T]) {
	var zero T
	c.Value = zero
	c.stamp.Add(r.mask + 1 - open)
}

// PopLocked is Pop for the lock holder. It fails only if the ring is empty.
func (r *Ring[T]) PopLocked(v *T) bool {
	for !r.pop(v, guarded, func(int) {}) {
		if r.Empty() {
			return false
		}
		runtime.Gosched()
	}
	return true
}

func (r *Ring[T]) pop(v *T, most int64, giveWay func(losses int)) bool {
	for losses := 0; ; {
		head := r.head.Load()
		c, lap := &r.cells[head&r.mask], head&^r.mask
		content := int64(c.stamp.Load() - lap)
		if content > guarded {
			continue // head has moved on
		}
		if content <= vacant || content > most {
			return false
		}
		yield.Point()
		if r.head.CompareAndSwap(head, r.after(head)) {
			yield.Point()
			var zero T
			*v, c.Value = c.Value, zero
			c.stamp.Store(lap + r.mask + 1)
			return true
		}
		losses++
		giveWay(losses)
	}
}

// Move returns a new sealed ring with the values of r that pass keep, guarded as
// they were. The capacity must exceed their number. r must be sealed, and must
// not be used again. Its values are claimed all at once, so that no consumer
// gets one out of order.
func (r *Ring[T]) Move(capacity int, keep func(*T) bool) *Ring[T] {
	next, n := New[T](capacity, r.limit), uint64(0)
	tail := r.tail.Load() &^ sealed
	for pos := r.head.Swap(tail); pos != tail; pos = r.after(pos) {
		c, lap := &r.cells[pos&r.mask], pos&^r.mask
		for int64(c.stamp.Load()-lap) <= vacant {
			runtime.Gosched() // half written
		}
		if keep(&c.Value) {
			next.cells[n].Value = c.Value
			next.cells[n].stamp.Store(c.stamp.Load() - lap)
			n++
		}
	}
	next.tail.Store(sealed | n)
	return next
}

// Seal sets whether Reserve is refused. Only the lock holder may call it.
func (r *Ring[T]) Seal(on bool) {
	switch is := r.tail.Load()&sealed != 0; {
	case on && !is:
		r.tail.Or(sealed)
	case is && !on:
		r.tail.And(^uint64(sealed))
	}
}

// Len returns the number of values. If pushes race with it, the result may be
// low, but it counts every value that was there throughout the call.
func (r *Ring[T]) Len() int {
	pushed := r.count(r.tail.Load())
	return int(max(0, pushed-r.count(r.head.Load())))
}

// Empty is a quicker Len() == 0.
func (r *Ring[T]) Empty() bool { return r.tail.Load()&^sealed <= r.head.Load() }

// Cap returns the capacity.
func (r *Ring[T]) Cap() int { return len(r.cells) }

// Pushed returns the number of values ever pushed.
func (r *Ring[T]) Pushed() uint64 { return uint64(r.count(r.tail.Load())) }
