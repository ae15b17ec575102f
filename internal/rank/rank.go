// Package rank is a queue ordered by priority, in which nothing starves. Values
// carry their own entries, so adding one allocates nothing.
package rank

import (
	"iter"

	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/shrink"
)

// Period is how often a turn goes to a priority that is being passed over.
const Period = 32

const maxSpareLevels = 64

// An Entry places a value in at most one queue.
type Entry[T any] struct {
	prev, next *Entry[T]
	level      *level[T]
	Value      T
}

// Listed reports whether e is in a queue.
func (e *Entry[T]) Listed() bool { return e.level != nil }

// Priority returns the priority of an entry that is listed.
func (e *Entry[T]) Priority() int { return e.level.priority }

// Ahead returns the entry of the same priority that e, which is listed, follows, or nil.
func (e *Entry[T]) Ahead() *Entry[T] {
	if e == e.level.front {
		return nil
	}
	return e.prev
}

// Behind returns the entry of the same priority that follows e, which is listed, or nil.
func (e *Entry[T]) Behind() *Entry[T] {
	if e.next == e.level.front {
		return nil
	}
	return e.next
}

// MoveBefore puts e, which is listed, just ahead of mark, if that is another entry of the
// same queue and priority.
func (e *Entry[T]) MoveBefore(mark *Entry[T]) {
	l := e.level
	if mark == nil || mark == e || mark.level != l {
		return
	}
	if e.prev.next, e.next.prev = e.next, e.prev; l.front == e {
		l.front = e.next
	}
	e.prev, e.next = mark.prev, mark
	if e.prev.next, mark.prev = e, e; l.front == mark {
		l.front = e
	}
}

// A level is a ring of the entries of one priority.
type level[T any] struct {
	front    *Entry[T]
	priority int
	position int32
	turn     list.Link[level[T]]
}

func (l *level[T]) Position() *int32 { return &l.position }

// still reports whether l has entries of the priority that it had. An empty level may be reused.
func (l *level[T]) still(priority int) bool { return l.front != nil && l.priority == priority }

// A Queue is first in, first out within each priority. Its zero value is empty.
// It must not be copied.
type Queue[T any] struct {
	len    int
	zero   level[T]
	levels *levels[T] // nil until a priority other than 0 is used
}

// levels orders the levels that have entries.
type levels[T any] struct {
	byPriority shrink.Map[int, *level[T]]
	highest    heap.Heap[*level[T]]
	turns      list.List[level[T]] // the next to be given a turn comes first
	passes     int                 // turns in a row that went to the highest
	skipped    bool                // the first of turns was the highest at its turn, and has had none since
	spare      []*level[T]
}

// Len returns the number of entries.
func (q *Queue[T]) Len() int { return q.len }

// Mixed reports whether the entries have more than one priority.
func (q *Queue[T]) Mixed() bool { return q.levels != nil && q.levels.highest.Len() > 1 }

// Push adds e behind the others of its priority.
func (q *Queue[T]) Push(e *Entry[T], priority int) {
	l := &q.zero
	if priority != 0 {
		l = q.level(priority)
	}
	q.len++
	if e.level = l; l.front != nil {
		e.prev, e.next = l.front.prev, l.front
		e.prev.next, e.next.prev = e, e
		return
	}
	e.prev, e.next, l.front = e, e, e
	if q.levels != nil {
		q.levels.add(l)
	}
}

func (q *Queue[T]) level(priority int) *level[T] {
	if q.levels == nil {
		if q.levels = new(levels[T]); q.zero.front != nil {
			q.levels.add(&q.zero)
		}
	}
	ls := q.levels
	l := ls.byPriority.Get(priority)
	if l == nil {
		if last := len(ls.spare) - 1; last >= 0 {
			l, ls.spare = ls.spare[last], ls.spare[:last]
		} else {
			l = new(level[T])
		}
		l.priority = priority
		ls.byPriority.Set(priority, l)
	}
	return l
}

func (ls *levels[T]) add(l *level[T]) {
	ls.highest.Push(^int64(l.priority), l)
	ls.turns.PushBack(&l.turn, l)
}

// leads reports whether l is the first of turns.
func (ls *levels[T]) leads(l *level[T]) bool { return ls.turns.Front() == &l.turn }

func (ls *levels[T]) remove(l *level[T]) {
	ls.skipped = ls.skipped && !ls.leads(l)
	ls.highest.Remove(l)
	ls.turns.Remove(&l.turn)
	if l.priority != 0 {
		ls.byPriority.Delete(l.priority)
		if len(ls.spare) < maxSpareLevels {
			ls.spare = append(ls.spare, l)
		}
	}
}

// Remove takes e out of q. It does nothing if e is in no queue.
func (q *Queue[T]) Remove(e *Entry[T]) {
	l := e.level
	switch {
	case l == nil:
		return
	case e.next != e:
		if e.prev.next, e.next.prev = e.next, e.prev; l.front == e {
			l.front = e.next
		}
	default:
		if l.front = nil; q.levels != nil {
			q.levels.remove(l)
		}
	}
	q.len--
	e.prev, e.next, e.level = nil, nil, nil
}

// Move gives e, which is in q, a priority, unless it has that. If it has both the old and
// the new one to itself it keeps its turn, or one that often moved would never get any.
func (q *Queue[T]) Move(e *Entry[T], priority int) {
	if e.level.priority == priority {
		return
	}
	var follower *list.Link[level[T]]
	if e.next == e && q.Mixed() {
		follower = q.levels.turns.Next(&e.level.turn)
	}
	q.Remove(e)
	if q.Push(e, priority); follower != nil && e.next == e {
		q.levels.turns.MoveBefore(&e.level.turn, follower)
	}
}

// Advance moves e, which is in q, ahead of the others of its priority.
func (q *Queue[T]) Advance(e *Entry[T]) {
	if l := e.level; l.front != e {
		q.Remove(e)
		q.Push(e, l.priority)
		l.front = e
	}
}

// Highest returns the first entry of the highest priority, or nil.
func (q *Queue[T]) Highest() *Entry[T] {
	if q.levels == nil || q.len == 0 {
		return q.zero.front
	}
	_, l := q.levels.highest.Min()
	return l.front
}

// First returns the first value that matches, of the highest priority that has one, or
// else zero. It visits other priorities only if none of the highest matches.
func (q *Queue[T]) First(matches func(T) bool) (first T) {
	var found *level[T]
	search := func(l *level[T]) {
		l.each(func(v T) bool {
			if matches(v) {
				first, found = v, l
			}
			return found != l
		})
	}
	if q.len > 0 {
		search(q.Highest().level)
	}
	if found == nil && q.Mixed() {
		for l := range q.levels.turns.All() {
			if found == nil || l.priority > found.priority {
				search(l)
			}
		}
	}
	return first
}

// Next returns the entry whose turn it is, or nil. That is the highest, except
// that every Period-th turn goes to a lower priority, each in turn.
func (q *Queue[T]) Next() *Entry[T] {
	e, ls := q.Highest(), q.levels
	if ls == nil || ls.passes < Period-1 || ls.highest.Len() < 2 {
		return e
	}
	turn := ls.turns.Front()
	if turn.Value == e.level && !ls.skipped { // it keeps its place, in case it is the highest only for now
		turn = ls.turns.Next(turn)
	}
	return turn.Value.front
}

// Served records that e, which Next returned, has had its turn, and moves it
// behind the others of its priority.
func (q *Queue[T]) Served(e *Entry[T]) {
	switch ls := q.levels; {
	case ls == nil:
	case ls.highest.Len() < 2:
		ls.passes, ls.skipped = 0, false
	case !q.passedOver(e):
		ls.passes++
		ls.skipped = ls.skipped && !ls.leads(e.level)
	default:
		ls.passes, ls.skipped = 0, !ls.leads(e.level)
		ls.turns.Remove(&e.level.turn)
		ls.turns.PushBack(&e.level.turn, e.level)
	}
	if e.level.front == e {
		e.level.front = e.next
	}
}

// passedOver reports whether e, which Next returned, has one of the turns of lower priorities.
// It requires that q is mixed.
func (q *Queue[T]) passedOver(e *Entry[T]) bool {
	return e != q.Highest() || q.levels.passes >= Period-1 && q.levels.skipped
}

// Offer gives e, which Next returned, its turn as Served does, and calls take, which may
// change q. If that reports false, the turn does not count between priorities.
func (q *Queue[T]) Offer(e *Entry[T], take func() bool) bool {
	if !q.Mixed() {
		q.Served(e)
		return take()
	}
	ls, l := q.levels, e.level
	passes, skipped, first := ls.passes, ls.skipped, ls.turns.Front().Value
	priority, firstPriority, passedOver := l.priority, first.priority, q.passedOver(e)
	if q.Served(e); take() {
		return true
	}
	ls.passes, ls.skipped = passes, skipped && first.still(firstPriority)
	if passedOver && l.still(priority) {
		q.restoreTurn(l, l == first)
	}
	return false
}

// restoreTurn gives l the next turn of a lower priority. Unless l led, the highest keeps its place ahead.
func (q *Queue[T]) restoreTurn(l *level[T], led bool) {
	turns := &q.levels.turns
	place := turns.Front()
	if !led && place != &l.turn && place.Value == q.Highest().level {
		place = turns.Next(place)
	}
	if place != &l.turn {
		turns.MoveBefore(&l.turn, place)
	}
}

// All yields the values, in order within each priority. The loop may remove the
// current one.
func (q *Queue[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		if q.levels == nil {
			q.zero.each(yield)
			return
		}
		for l := range q.levels.turns.All() {
			if !l.each(yield) {
				return
			}
		}
	}
}

func (l *level[T]) each(yield func(T) bool) bool {
	for e := l.front; e != nil; {
		next := e.Behind()
		if !yield(e.Value) {
			return false
		}
		e = next
	}
	return true
}
