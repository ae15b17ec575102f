package goid

// Invariants:
//   - Only a goroutine itself adds and removes its entries, so its own lookups
//     need no lock.
//   - A removed entry keeps its next pointer and is never added again, so a
//     lookup that is passing through it still reaches the rest of the chain.
//
// The table's locks are leaves.

import (
	"iter"
	"sync"
	"sync/atomic"
)

const (
	bucketBits = 14 // keeps chains short at a hundred thousand goroutines
	lockCount  = 64
)

// A Table holds a stack of values for each goroutine. Its zero value is empty.
type Table[T any] struct {
	buckets [1 << bucketBits]atomic.Pointer[Entry[T]] // newest entry first
	locks   [lockCount]sync.Mutex                     // each guards writes to a share of the buckets
}

// An Entry places one value in a Table, once.
type Entry[T any] struct {
	id    ID
	value *T
	next  atomic.Pointer[Entry[T]]
}

func bucketOf(id ID) uint64 { return uint64(id) * 0x9e3779b97f4a7c15 >> (64 - bucketBits) }

// Top returns the newest value of goroutine id, which must be the caller, or nil.
func (t *Table[T]) Top(id ID) *T {
	for e := t.buckets[bucketOf(id)].Load(); e != nil; e = e.next.Load() {
		if e.id == id {
			return e.value
		}
	}
	return nil
}

// Push adds v for goroutine id, which must be the caller. IDs are reused, so
// the caller must defer [Table.Remove].
func (t *Table[T]) Push(id ID, e *Entry[T], v *T) {
	e.id, e.value = id, v
	b := bucketOf(id)
	t.locks[b%lockCount].Lock()
	e.next.Store(t.buckets[b].Load())
	t.buckets[b].Store(e)
	t.locks[b%lockCount].Unlock()
}

// Remove undoes [Table.Push].
func (t *Table[T]) Remove(e *Entry[T]) {
	b := bucketOf(e.id)
	t.locks[b%lockCount].Lock()
	at := &t.buckets[b]
	for at.Load() != e {
		at = &at.Load().next
	}
	at.Store(e.next.Load())
	t.locks[b%lockCount].Unlock()
}

// All yields the values of all goroutines, with no lock held. It may miss those
// that come, and yield those that go, meanwhile.
func (t *Table[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for b := range t.buckets {
			for e := t.buckets[b].Load(); e != nil; e = e.next.Load() {
				if !yield(e.value) {
					return
				}
			}
		}
	}
}
