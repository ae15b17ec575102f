package sched

// Extra turns for sources that keep losing theirs. A line for a resource, or a group, goes to
// the back of Scheduler.ready whenever it changes priority or for a while has no job that could
// start. If that keeps happening its turn never comes, so the claims that pass it are counted.
//
// Invariant: a countedEntry in overdue.sources has its entry in Scheduler.ready.
//
// Everything here requires Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/rank"
)

// overdueAfter is how many claims must pass a source. It leaves time for the ordinary turn.
const overdueAfter = 2 * rank.Period

// A countedEntry is a source's entry, and how long it has gone without a turn.
type countedEntry struct {
	entry    rank.Entry[source]
	passed   int64 // claims while it was listed, from its last turn to notedAt
	notedAt  int64 // a value of overdue.claims, as is dueAt
	dueAt    int64 // when it became overdue, or 0
	position int32
	listed   bool // at notedAt
}

func (c *countedEntry) Position() *int32 { return &c.position }

// waits reports whether c belongs in overdue.sources.
func (c *countedEntry) waits() bool { return c.listed && c.dueAt != 0 }

type overdue struct {
	sources  heap.Heap[*countedEntry] // by dueAt
	claims   int64                    // from Scheduler.ready, while it had several sources
	lastTurn int64                    // claims, at the last extra turn
}

// note must follow each change to c's entry, and each turn in which it starts nothing.
func (o *overdue) note(c *countedEntry) {
	waited := c.waits()
	if c.listed {
		c.passed += o.claims - c.notedAt
	}
	c.notedAt, c.listed = o.claims, c.entry.Listed()
	if c.dueAt == 0 && c.passed >= overdueAfter {
		c.dueAt = o.claims
	}
	switch {
	case c.waits() && !waited:
		o.sources.Push(c.dueAt, c)
	case waited && !c.waits():
		o.sources.Remove(c)
	}
}

// served records that c has had a turn.
func (o *overdue) served(c *countedEntry) {
	if c.waits() {
		o.sources.Remove(c)
	}
	c.passed, c.notedAt, c.dueAt, c.listed = 0, o.claims, 0, c.entry.Listed()
}

// postpone keeps the next claim from being an extra turn.
func (o *overdue) postpone() { o.lastTurn = max(o.lastTurn, o.claims+2-rank.Period) }

// claim counts a claim that is about to be made, and may give it to the source that has been
// overdue longest. That is one in each rank.Period at most, so that priorities still hold.
func (o *overdue) claim(s *Scheduler, t *Task) bool {
	o.claims++
	for o.sources.Len() > 0 && o.claims-o.lastTurn >= rank.Period {
		if _, c := o.sources.Min(); c.entry.Value.claim(s, t) {
			o.lastTurn = o.claims
			o.served(c)
			return true
		}
	}
	return false
}
