// Package ring is a queue of fixed capacity that an outer lock governs. While the
// lock holder allows it, producers and consumers use the queue without that lock.
package ring

// A position is a lap number above a cell index, so any capacity works with no
// division. A cell's stamp is the lap that it is in, plus one if it is full.
//
// Invariants:
//   - Winning the compare-and-swap on tail or head gives sole use of that cell
//     until its stamp changes. Whoever needs the cell next waits for that.
//   - tail holds the credit: how many more values may be pushed without the lock.
//     It never reaches past the free cells or the end of the lap.
//   - head holds the seal. While that is set, only the lock holder pops.
//
// Since each permission shares a word with its position, taking it away is one
// atomic step, after which nobody is still acting on it.

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/yield"
)

const (
	creditBits = 11
	maxCredit  = 1<<creditBits - 1
	sealed     = 1
	full       = 1

	minCapacity = 2   // leaves a stamp room for the full bit
	patience    = 200 // loads of a stamp, after which its cell's user must have been preempted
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

	_    pad
	tail atomic.Uint64 // position<<creditBits | credit
	_    pad
	head atomic.Uint64 // position<<1 | sealed
	_    pad
}

// New returns an empty, sealed ring with no credit.
func New[T any](capacity int) *Ring[T] {
	capacity = max(capacity, minCapacity)
	shift := uint(bits.Len(uint(capacity - 1)))
	r := &Ring[T]{cells: make([]Cell[T], capacity), mask: 1<<shift - 1, shift: shift}
	r.head.Store(sealed)
	return r
}

// count returns the number of positions before pos.
func (r *Ring[T]) count(pos uint64) uint64 {
	return pos>>(r.shift&63)*uint64(len(r.cells)) + pos&r.mask
}

// wrap turns the position past a lap's last cell into the first of the next.
func (r *Ring[T]) wrap(pos uint64) uint64 {
	if int(pos&r.mask) < len(r.cells) {
		return pos
	}
	return pos | r.mask + 1
}

func (c *Cell[T]) await(stamp uint64) {
	for tries := 0; c.stamp.Load() != stamp; tries++ {
		if tries >= patience {
			runtime.Gosched()
		}
	}
}

// Reserve takes the next cell, or returns nil if there is no credit. The caller
// fills in Value and calls [Cell.Publish] at once. Filling the cell in place,
// rather than copying a value just built, spares the processor a stall.
func (r *Ring[T]) Reserve() *Cell[T] {
	for tail := r.tail.Load(); tail&maxCredit != 0; tail = r.tail.Load() {
		yield.Point()
		if r.tail.CompareAndSwap(tail, tail+1<<creditBits-1) {
			pos := tail >> creditBits
			c := &r.cells[pos&r.mask]
			c.await(pos &^ r.mask)
			yield.Point()
			return c
		}
	}
	return nil
}

// Publish lets consumers have a reserved cell.
func (c *Cell[T]) Publish() { c.stamp.Add(full) }

// A Result says how a pop without the lock went.
type Result uint8

const (
	Popped Result = iota
	Empty         // or the oldest value is half written
	Sealed
	Lost // another consumer got there first
)

// TryPop moves the oldest value to *v.
func (r *Ring[T]) TryPop(v *T) Result {
	head := r.head.Load()
	if head&sealed != 0 {
		return Sealed
	}
	return r.pop(head, v)
}

// CanPop reports whether TryPop would find a value.
func (r *Ring[T]) CanPop() bool {
	head := r.head.Load()
	pos := head >> 1
	return head&sealed == 0 && r.cells[pos&r.mask].stamp.Load() >= pos&^r.mask+full
}

func (r *Ring[T]) pop(head uint64, v *T) Result {
	pos := head >> 1
	c, lap := &r.cells[pos&r.mask], pos&^r.mask
	if c.stamp.Load() < lap+full {
		return Empty
	}
	yield.Point()
	if !r.head.CompareAndSwap(head, r.wrap(pos+1)<<1|head&sealed) {
		return Lost
	}
	yield.Point()
	*v = c.Value
	var zero T // declared any earlier, it would be copied from the stack
	c.Value = zero
	c.stamp.Store(lap + r.mask + 1)
	return Popped
}

// Len returns the number of values. It counts every value that was there
// throughout the call.
func (r *Ring[T]) Len() int {
	pushed := r.Pushed()
	return int(pushed - min(pushed, r.Popped()))
}

// Pushed returns the number of values ever pushed.
func (r *Ring[T]) Pushed() uint64 { return r.count(r.tail.Load() >> creditBits) }

// Popped returns the number of values ever popped.
func (r *Ring[T]) Popped() uint64 { return r.count(r.head.Load() >> 1) }

// Cap returns the capacity.
func (r *Ring[T]) Cap() int { return len(r.cells) }

// The rest is for the lock holder.

// Push appends *v. There must be room, and no credit.
func (r *Ring[T]) Push(v *T) {
	pos := r.wrap(r.tail.Load() >> creditBits)
	c := &r.cells[pos&r.mask]
	c.await(pos &^ r.mask)
	c.Value = *v
	r.tail.Store((pos + 1) << creditBits)
	c.Publish()
}

// Pop moves the oldest value to *v, sealed or not. It fails only if there is none.
func (r *Ring[T]) Pop(v *T) bool {
	for tries := 0; r.pop(r.head.Load(), v) != Popped; tries++ {
		if popped := r.Popped(); popped == r.Pushed() { // Len could miss values that come and go meanwhile
			return false
		}
		if tries >= patience {
			runtime.Gosched()
		}
	}
	return true
}

// Grant lets up to n values be pushed without the lock. There must be no credit.
func (r *Ring[T]) Grant(n int) {
	pos := r.wrap(r.tail.Load() >> creditBits)
	if n = min(n, maxCredit, len(r.cells)-r.Len(), len(r.cells)-int(pos&r.mask)); n > 0 {
		r.tail.Store(pos<<creditBits | uint64(n))
	}
}

// Revoke takes away what credit is left.
func (r *Ring[T]) Revoke() {
	if r.tail.Load()&maxCredit != 0 {
		r.tail.And(^uint64(maxCredit))
	}
}

// Seal sets whether TryPop is refused.
func (r *Ring[T]) Seal(on bool) {
	if on {
		r.head.Or(sealed)
	} else {
		r.head.And(^uint64(sealed))
	}
}

// Move returns a new ring, as New does, with the values of r. That must be sealed
// and have no credit, and stays so. The capacity must be enough.
func (r *Ring[T]) Move(capacity int) *Ring[T] {
	next, n, pos := New[T](capacity), r.Len(), r.head.Load()>>1
	for i := range n {
		c := &r.cells[pos&r.mask]
		c.await(pos&^r.mask + full)
		next.cells[i].Value = c.Value
		next.cells[i].stamp.Store(full)
		pos = r.wrap(pos + 1)
	}
	next.tail.Store(uint64(n) << creditBits)
	return next
}
