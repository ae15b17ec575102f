package graph

// Invariants:
//   - A slot is written once, after the entry that it stands for, and at least half
//     of the slots are empty. So a reader needs no lock, and its probe ends.
//   - Growing and sweeping publish a new index. A reader of the old one may miss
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
	index atomic.Pointer[index[K, V]] // written under mu

	_ [64]byte // readers should not feel the lock

	mu  sync.Mutex
	len int // guarded by mu
}

// An index lists entries in the order in which they were made. Growing it and
// collecting garbage then read memory in order, and not by hash.
type index[K comparable, V any] struct {
	// A power of two of them. Each is zero, or has an entry's place in entries, from 1,
	// in the bits that pick a slot, and its hash in the others. They are atomic once
	// the index is published.
	slots   []uint32
	entries []*entry[K, V] // half as many
}

func (x *index[K, V]) mask() uint32 { return uint32(len(x.slots) - 1) }

// probe returns the entry for key, or else the empty slot where it belongs.
func (x *index[K, V]) probe(key K, hash uint32) (*uint32, *entry[K, V]) {
	for i, mask := hash, x.mask(); ; i++ {
		slot := &x.slots[i&mask]
		if v := atomic.LoadUint32(slot); v == 0 {
			return slot, nil
		} else if (v^hash)&^mask == 0 && x.entries[v&mask-1].key == key {
			return slot, x.entries[v&mask-1]
		}
	}
}

// place puts e at a place in x.entries, and returns the value for its slot.
func (x *index[K, V]) place(e *entry[K, V], hash uint32, at int) uint32 {
	x.entries[at] = e
	return hash&^x.mask() | uint32(at+1)
}

func (t *table[K, V]) init() {
	t.seed = maphash.MakeSeed()
	t.rebuild(nil)
}

func (t *table[K, V]) hash(key K) uint32 { return uint32(maphash.Comparable(t.seed, key)) }

// find returns the entry for key, or nil.
func (t *table[K, V]) find(key K) *entry[K, V] {
	_, e := t.index.Load().probe(key, t.hash(key))
	return e
}

// add inserts e and returns it, unless its key has an entry already.
func (t *table[K, V]) add(e *entry[K, V]) *entry[K, V] {
	hash := t.hash(e.key)
	t.mu.Lock()
	defer t.mu.Unlock()
	x := t.index.Load()
	slot, known := x.probe(e.key, hash)
	if known != nil {
		return known
	}
	atomic.StoreUint32(slot, x.place(e, hash, t.len))
	if t.len++; t.len == len(x.entries) {
		t.rebuild(x.entries)
	}
	return e
}

// rebuild publishes an index of entries, with room for more. It requires t.mu.
func (t *table[K, V]) rebuild(entries []*entry[K, V]) {
	room := 1 << bits.Len(uint(len(entries)))
	x := &index[K, V]{make([]uint32, 2*room), make([]*entry[K, V], room)}
	for at, e := range entries {
		hash := t.hash(e.key)
		i := hash & x.mask()
		for x.slots[i] != 0 {
			i = (i + 1) & x.mask()
		}
		x.slots[i] = x.place(e, hash, at)
	}
	t.len = len(entries)
	t.index.Store(x)
}

// all returns the entries so far. The caller must not change the list.
func (t *table[K, V]) all() []*entry[K, V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index.Load().entries[:t.len]
}

// forget removes the nodes for which drop returns true.
func (t *table[K, V]) forget(drop func(*node) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var kept []*entry[K, V]
	for _, e := range t.index.Load().entries[:t.len] {
		if !drop(&e.node) {
			kept = append(kept, e)
		}
	}
	t.rebuild(kept)
}

func (t *table[K, V]) nodes(yield func(*node) bool) {
	for _, e := range t.all() {
		if !yield(&e.node) {
			return
		}
	}
}

func (t *table[K, V]) size() int { return len(t.all()) }
