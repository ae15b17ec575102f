// Package heap is a priority queue from which any value can be removed.
package heap

import "slices"

const (
	arity     = 4 // a node's children share a cache line
	smallHeap = 64
)

// A Value keeps its own position in a heap.
type Value interface{ Position() *int32 }

// A Heap yields the value with the least key first. Its zero value is empty,
// and its memory follows its length.
type Heap[V Value] struct{ nodes []node[V] }

type node[V Value] struct {
	key   int64
	value V
}

// Len returns the number of values.
func (h *Heap[V]) Len() int { return len(h.nodes) }

// Min returns the least key and its value. The heap must not be empty.
func (h *Heap[V]) Min() (int64, V) { return h.nodes[0].key, h.nodes[0].value }

// Push adds v, which must be in no heap.
func (h *Heap[V]) Push(key int64, v V) {
	h.nodes = append(h.nodes, node[V]{})
	h.settle(len(h.nodes)-1, node[V]{key, v})
}

// Remove takes out v, which must be in h.
func (h *Heap[V]) Remove(v V) {
	at, n := int(*v.Position()), len(h.nodes)-1
	last := h.nodes[n]
	h.nodes[n] = node[V]{}
	if h.nodes = h.nodes[:n]; at < n {
		h.settle(at, last)
	}
	if cap(h.nodes) > smallHeap && n < cap(h.nodes)/8 {
		h.nodes = slices.Clone(h.nodes)
	}
}

// settle moves the gap at i to where n belongs, and puts n there.
func (h *Heap[V]) settle(i int, n node[V]) {
	for i > 0 && n.key < h.nodes[(i-1)/arity].key {
		h.put(i, h.nodes[(i-1)/arity])
		i = (i - 1) / arity
	}
	for first := i*arity + 1; first < len(h.nodes); first = i*arity + 1 {
		least := first
		for c := first + 1; c < min(first+arity, len(h.nodes)); c++ {
			if h.nodes[c].key < h.nodes[least].key {
				least = c
			}
		}
		if h.nodes[least].key >= n.key {
			break
		}
		h.put(i, h.nodes[least])
		i = least
	}
	h.put(i, n)
}

func (h *Heap[V]) put(i int, n node[V]) {
	h.nodes[i] = n
	*n.value.Position() = int32(i)
}
