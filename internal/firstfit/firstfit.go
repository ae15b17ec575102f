// Package firstfit finds the oldest of many requests that an amount is enough for.
package firstfit

import "math/rand/v2"

// An Entry is the place of a request in at most one queue.
type Entry[T any] struct {
	Value T

	age, need   int64
	least       int64  // the smallest need in its subtree
	weight      uint32 // random, and no less than its children's; 0 unless it is listed
	left, right *Entry[T]
}

// Listed reports whether e is in a queue.
func (e *Entry[T]) Listed() bool { return e.weight != 0 }

// A Queue is a treap, ordered by age, so each method takes logarithmic time. Its zero value is empty.
type Queue[T any] struct{ root *Entry[T] }

// Empty reports whether q has no entries.
func (q *Queue[T]) Empty() bool { return q.root == nil }

// Least returns the smallest need in q, or 0 if it is empty.
func (q *Queue[T]) Least() int64 {
	if q.root == nil {
		return 0
	}
	return q.root.least
}

// Set adds e to q, or changes it there. A lower age is older, and no two in q may be equal.
func (q *Queue[T]) Set(e *Entry[T], age, need int64) {
	if e.Listed() && e.age == age && e.need == need {
		return
	}
	q.Remove(e)
	e.age, e.need, e.least, e.weight = age, need, need, rand.Uint32()|1
	older, newer := q.root.split(age)
	q.root = older.join(e).join(newer)
}

// Remove takes e out of q. It does nothing if e is in no queue.
func (q *Queue[T]) Remove(e *Entry[T]) {
	if e.Listed() {
		q.root = q.root.without(e)
		e.weight, e.left, e.right = 0, nil, nil
	}
}

// First returns the oldest entry that needs no more than amount, or nil.
func (q *Queue[T]) First(amount int64) *Entry[T] {
	for e := q.root; e != nil && e.least <= amount; {
		switch {
		case e.left != nil && e.left.least <= amount:
			e = e.left
		case e.need <= amount:
			return e
		default:
			e = e.right
		}
	}
	return nil
}

// The methods below treat an entry, which may be nil, as its subtree.

func (e *Entry[T]) split(age int64) (older, newer *Entry[T]) {
	switch {
	case e == nil:
		return nil, nil
	case e.age < age:
		e.right, newer = e.right.split(age)
		return e.refresh(), newer
	}
	older, e.left = e.left.split(age)
	return older, e.refresh()
}

func (e *Entry[T]) join(newer *Entry[T]) *Entry[T] {
	switch {
	case e == nil:
		return newer
	case newer == nil:
		return e
	case e.weight > newer.weight:
		e.right = e.right.join(newer)
		return e.refresh()
	}
	newer.left = e.join(newer.left)
	return newer.refresh()
}

func (e *Entry[T]) without(gone *Entry[T]) *Entry[T] {
	switch {
	case e == gone:
		return e.left.join(e.right)
	case gone.age < e.age:
		e.left = e.left.without(gone)
	default:
		e.right = e.right.without(gone)
	}
	return e.refresh()
}

func (e *Entry[T]) refresh() *Entry[T] {
	if e.least = e.need; e.left != nil {
		e.least = min(e.least, e.left.least)
	}
	if e.right != nil {
		e.least = min(e.least, e.right.least)
	}
	return e
}
