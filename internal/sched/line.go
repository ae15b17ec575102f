package sched

// The order of submitters that wait for room, in the queue or in a key. Everything
// here requires Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/list"
)

// A line holds blocked submitters in order. One is due once all the tasks that were
// ahead of it have left. That is in the order of the line, unless some have given up.
type line struct {
	submitters list.List[submitter]
	len        int
	latest     uint64                // the highest due so far
	early      heap.Heap[*submitter] // those that are due before one ahead of them
}

// Position implements [heap.Value].
func (b *submitter) Position() *int32 { return &b.position }

// add puts b last. Were it alone, it would be due at that count of departures.
func (l *line) add(b *submitter, departures uint64) {
	b.due = departures + uint64(l.len)
	if b.early = b.due < l.latest; b.early {
		l.early.Push(int64(b.due), b)
	} else {
		l.latest = b.due
	}
	l.submitters.PushBack(&b.link, b)
	l.len++
}

func (l *line) remove(b *submitter) {
	if b.early {
		l.early.Remove(b)
	}
	l.submitters.Remove(&b.link)
	l.len--
}

func (l *line) first() *submitter { return l.submitters.Front().Value }

// isDue reports whether the first is due, or else one behind it.
func (l *line) isDue(departures uint64) bool {
	due := l.first().due
	if l.early.Len() > 0 {
		_, soonest := l.early.Min()
		due = min(due, soonest.due)
	}
	return departures >= due
}
