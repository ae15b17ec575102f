package graph

// Invariants:
//   - A slot is written once, and at least half of the slots are empty. So a
//     reader needs no lock, and its probe ends.
//   - Growing and sweeping publish a new array. A reader of the old one may miss
//     a new entry, or find one that has been forgotten.
//
// See graph.go for the lock order.

import (
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"
)

// A table finds a query's entries by key. It is smaller and quicker than a
// sync.Map, which boxes each key and wraps each entry.
type table[K comparable, V any] struct {
	seed  maphash.Seed
	slots atomic.Pointer[[]atomic.Pointer[entry[K, V]]] // written under mu; a power of two of them

	mu  sync.Mutex
	len int // guarded by mu
}

func (t *table[K, V]) init() {
	t.seed = maphash.MakeSeed()
	t.rebuild(nil)
}

// find returns the entry for key, or nil, and the key's hash.
func (t *table[K, V]) find(key K) (*entry[K, V], uint32) {
	hash := uint32(maphash.Comparable(t.seed, key))
	_, e := t.probe(key, hash)
	return e, hash
}

// probe returns the entry for key, or else the empty slot where it belongs.
func (t *table[K, V]) probe(key K, hash uint32) (*atomic.Pointer[entry[K, V]], *entry[K, V]) {
	slots := *t.slots.Load()
	for i := hash; ; i++ {
		slot := &slots[i&uint32(len(slots)-1)]
		if e := slot.Load(); e == nil || e.hash == hash && e.key == key {
			return slot, e
		}
	}
}

// add inserts e and returns it, unless its key has an entry already.
func (t *table[K, V]) add(e *entry[K, V]) *entry[K, V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	slot, known := t.probe(e.key, e.hash)
	if known != nil {
		return known
	}
	slot.Store(e)
	t.len++
	if slots := *t.slots.Load(); 2*t.len >= len(slots) {
		t.rebuild(slots)
	}
	return e
}

// rebuild publishes an array with room for t.len entries, and those of old in it.
func (t *table[K, V]) rebuild(old []atomic.Pointer[entry[K, V]]) {
	slots := make([]atomic.Pointer[entry[K, V]], 2<<bits.Len(uint(t.len)))
	mask := uint32(len(slots) - 1)
	for i := range old {
		if e := old[i].Load(); e != nil && !e.forgotten.Load() {
			at := e.hash & mask
			for slots[at].Load() != nil {
				at = (at + 1) & mask
			}
			slots[at].Store(e)
		}
	}
	t.slots.Store(&slots)
}

// forget removes the nodes for which drop returns true.
func (t *table[K, V]) forget(drop func(*node) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n := range t.nodes {
		if drop(n) {
			n.forgotten.Store(true)
			t.len--
		}
	}
	t.rebuild(*t.slots.Load())
}

func (t *table[K, V]) nodes(yield func(*node) bool) {
	slots := *t.slots.Load()
	for i := range slots {
		if e := slots[i].Load(); e != nil && !yield(&e.node) {
			return
		}
	}
}

func (t *table[K, V]) size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.len
}
