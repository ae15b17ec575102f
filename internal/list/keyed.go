package list

import "github.com/bobbin/bobbin/internal/shrink"

// Keyed is a list for each key. Its zero value is empty, and an empty list costs no memory.
type Keyed[K comparable, T any] struct{ lists shrink.Map[K, List[T]] }

// PushBack is [List.PushBack] on the list of key.
func (k *Keyed[K, T]) PushBack(key K, l *Link[T], v *T) {
	s := k.lists.Get(key)
	s.PushBack(l, v)
	k.lists.Set(key, s)
}

// Remove is [List.Remove] on the list of key.
func (k *Keyed[K, T]) Remove(key K, l *Link[T]) {
	if !l.Listed() {
		return
	}
	s := k.lists.Get(key)
	if s.Remove(l); s.Empty() {
		k.lists.Delete(key)
	} else {
		k.lists.Set(key, s)
	}
}

// Get returns the list of key, for reading until it next changes.
func (k *Keyed[K, T]) Get(key K) List[T] { return k.lists.Get(key) }
