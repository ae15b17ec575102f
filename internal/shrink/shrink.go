// Package shrink has a map that gives its memory back, as Go's own never does.
package shrink

import (
	"iter"
	"maps"
)

// smallMap is a size that is not worth rebuilding.
const smallMap = 256

// A Map uses memory in proportion to its length. Its zero value is empty.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// Get returns the value of key, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.entries[key] }

// Set stores the value of key.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes key, in amortized constant time.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	if n := len(m.entries); m.peak > smallMap && n < m.peak/8 {
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, n
	}
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Values yields the values in no order.
func (m *Map[K, V]) Values() iter.Seq[V] { return maps.Values(m.entries) }
