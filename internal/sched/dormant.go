package sched

// Which demands to stir when a share or a place under a limit comes free. A class of jobs
// becomes dormant, in their line or their group, once a look has found that none of them
// could start. It is roused when one could.
//
// Invariant: if a parked helper could run a job but for a share or a place, then that job's
// class is dormant, or its demand is stirred, or the helper is in line for a permit.
//
// Everything here requires Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
)

// dormantClasses lists those of one line.
type dormantClasses struct {
	byAge  heap.Heap[*class]
	bySize rank.Queue[*class] // smallest first
}

// A dormancy says where a class is dormant.
type dormancy struct {
	inGroup list.Link[class]

	line     *shareLine // or nil
	least    int64      // the smallest share of its jobs
	since    int64      // plans.classes when it first was in a line, so a look in vain does not cost it its place
	position int32
	entry    rank.Entry[*class]
}

// Position implements [heap.Value].
func (c *class) Position() *int32 { return &c.position }

// awaitPlace makes c dormant in its group.
func (c *class) awaitPlace() {
	c.endDormancy()
	c.backlog.jobs.dormant.PushBack(&c.inGroup, c)
}

// awaitShare makes c, whose smallest share is least, dormant in its line.
func (c *class) awaitShare(ps *plans, least int64) {
	l := ps.lines.Get(c.lacks) // nil if all the jobs of c have moved since its last update
	if l == nil || l == c.line && least == c.least {
		return
	}
	if c.endDormancy(); c.since == 0 {
		ps.classes++
		c.since = ps.classes
	}
	c.line, c.least, c.entry.Value = l, least, c
	l.dormant.byAge.Push(c.since, c)
	l.dormant.bySize.Push(&c.entry, smallestFirst(least))
}

func (c *class) endDormancy() {
	if c.inGroup.Listed() {
		c.backlog.jobs.dormant.Remove(&c.inGroup)
	}
	if l := c.line; l != nil {
		l.dormant.byAge.Remove(c)
		l.dormant.bySize.Remove(&c.entry)
		c.line = nil
	}
}

func (s *Scheduler) rouseClass(c *class) {
	c.endDormancy()
	s.stir(c.demand)
}

// noteFreed records that an awaited job of l may be able to take its share.
func (l *shareLine) noteFreed() {
	if l.dormant.byAge.Len() > 0 && !l.inFreed.Listed() {
		l.s.plans.freed.PushBack(&l.inFreed, l)
	}
}

// stirDormant stirs a demand whose share has come free, and reports whether there was one.
func (s *Scheduler) stirDormant() bool {
	ps := s.plans
	for !ps.freed.Empty() && ps.stirred.Empty() {
		l := ps.freed.Front().Value
		if c := l.nextDormant(); c != nil && !s.helpers.Empty() {
			s.rouseClass(c)
		} else {
			ps.freed.Remove(&l.inFreed)
		}
	}
	return !ps.stirred.Empty()
}

// nextDormant returns the oldest class if that could have its share, else the smallest
// if that could, else nil.
func (l *shareLine) nextDormant() *class {
	if l.dormant.byAge.Len() == 0 {
		return nil
	}
	free := l.stock.free()
	if _, oldest := l.dormant.byAge.Min(); oldest.least <= free {
		return oldest
	}
	if smallest := l.dormant.bySize.Highest().Value; smallest.least <= free {
		return smallest
	}
	return nil
}
