package ring

import "iter"

// Peek yields the values from the oldest on, up to the first that is half written.
// It is for the lock holder, and r must be sealed.
func (r *Ring[T]) Peek() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for pos := r.head.Load() >> 1; ; pos = r.wrap(pos + 1) {
			c := &r.cells[pos&r.mask]
			if c.stamp.Load() != pos&^r.mask+full || !yield(&c.Value) {
				return
			}
		}
	}
}
