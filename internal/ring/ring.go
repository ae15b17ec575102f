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
)

type cell[T any] struct {
	stamp atomic.Uint64
	value T
}

// pad keeps producers and consumers out of each other's cache lines.
type pad [128]byte

// A Ring is a queue of T, first in, first out.
type Ring[T any] struct {
	cells []cell[T]
	mask  uint64 // of a position's index
	shift uint   // of a position's lap

	_      pad
	tail   atomic.Uint64
	popped atomic.Int64 // a recent count of pops, which spares producers from reading head
	_      pad
	head   atomic.Uint64
	_      pad
}

// New returns an empty, sealed ring with at least the given capacity.
func New[T any](capacity int) *Ring[T] {
	capacity = max(capacity, minCapacity)
	shift := uint(bits.Len(uint(capacity - 1)))
	r := &Ring[T]{cells: make([]cell[T], capacity), mask: 1<<shift - 1, shift: shift}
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

// Push appends *v, unless the ring is sealed, is full or holds limit values.
func (r *Ring[T]) Push(v *T, limit int) bool { return r.push(v, limit, sealed, open) }

// PushLocked is Push for the lock holder, whom the seal does not stop. If guard
// is set, only [Ring.PopLocked] takes the value out.
func (r *Ring[T]) PushLocked(v *T, limit int, guard bool) bool {
	if guard {
		return r.push(v, limit, 0, guarded)
	}
	return r.push(v, limit, 0, open)
}

func (r *Ring[T]) push(v *T, limit int, barred, content uint64) bool {
	room := int64(min(limit, len(r.cells)))
	for {
		tail := r.tail.Load()
		if tail&barred != 0 {
			return false
		}
		if pushed := r.count(tail); pushed-r.popped.Load() >= room {
			popped := r.count(r.head.Load())
			if pushed-popped >= room {
				return false
			}
			r.popped.Store(popped)
		}
		c, lap := &r.cells[tail&r.mask], tail&^(r.mask|sealed)
		yield.Point()
		if c.stamp.Load() == lap+vacant && r.tail.CompareAndSwap(tail, r.after(tail)) {
			yield.Point()
			c.value = *v
			c.stamp.Store(lap + content)
			return true
		}
		runtime.Gosched()
	}
}

// Pop moves the oldest value to *v. It gives up if the ring is empty, or if that
// value is guarded or half written.
func (r *Ring[T]) Pop(v *T) bool { return r.pop(v, open) }

// PopLocked is Pop for the lock holder. It fails only if the ring is empty.
func (r *Ring[T]) PopLocked(v *T) bool {
	for !r.pop(v, guarded) {
		if r.Len() == 0 {
			return false
		}
		runtime.Gosched()
	}
	return true
}

func (r *Ring[T]) pop(v *T, most int64) bool {
	for {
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
			*v, c.value = c.value, zero
			c.stamp.Store(lap + r.mask + 1)
			return true
		}
		runtime.Gosched()
	}
}

// Seal sets whether Push is refused. Only the lock holder may call it.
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

// Cap returns the capacity.
func (r *Ring[T]) Cap() int { return len(r.cells) }

// Pushed returns the number of values ever pushed.
func (r *Ring[T]) Pushed() uint64 { return uint64(r.count(r.tail.Load())) }
