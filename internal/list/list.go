// Package list is an intrusive doubly linked list: values carry their own
// links, so adding one allocates nothing.
package list

import "iter"

// A Link places a value in at most one list.
type Link[T any] struct {
	prev, next *Link[T]
	Value      *T
}

// Listed reports whether l is in a list.
func (l *Link[T]) Listed() bool { return l.next != nil }

// A List is a ring of links. It is one word, and its zero value is empty.
type List[T any] struct{ front *Link[T] }

// Empty reports whether the list has no links.
func (s *List[T]) Empty() bool { return s.front == nil }

// Front returns the first link, or nil.
func (s *List[T]) Front() *Link[T] { return s.front }

// Back returns the last link, or nil.
func (s *List[T]) Back() *Link[T] {
	if s.front == nil {
		return nil
	}
	return s.front.prev
}

// Next returns the link after l, or nil.
func (s *List[T]) Next(l *Link[T]) *Link[T] {
	if l.next == s.front {
		return nil
	}
	return l.next
}

// PushBack appends v through its link l, which must be in no list.
func (s *List[T]) PushBack(l *Link[T], v *T) {
	l.Value = v
	if s.front == nil {
		l.prev, l.next, s.front = l, l, l
		return
	}
	l.prev, l.next = s.front.prev, s.front
	l.prev.next, l.next.prev = l, l
}

// MoveBefore puts l just ahead of mark. Both must be in the list, and differ.
func (s *List[T]) MoveBefore(l, mark *Link[T]) {
	s.Remove(l)
	l.prev, l.next = mark.prev, mark
	if l.prev.next, mark.prev = l, l; s.front == mark {
		s.front = l
	}
}

// Remove takes l out of the list. It does nothing if l is in no list.
func (s *List[T]) Remove(l *Link[T]) {
	switch l.next {
	case nil:
		return
	case l:
		s.front = nil
	default:
		l.prev.next, l.next.prev = l.next, l.prev
		if s.front == l {
			s.front = l.next
		}
	}
	l.prev, l.next = nil, nil
}

// Rotate moves the first link to the back. The list must not be empty.
func (s *List[T]) Rotate() { s.front = s.front.next }

// All yields the values from front to back. The loop may remove the current one.
func (s *List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for l := s.front; l != nil; {
			next := s.Next(l)
			if !yield(l.Value) {
				return
			}
			l = next
		}
	}
}
