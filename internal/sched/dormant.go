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
	"github.com/bobbin/bobbin/internal/firstfit"
	"github.com/bobbin/bobbin/internal/list"
)

// A dormancy says where a class is dormant.
type dormancy struct {
	inGroup list.Link[class]
	inLine  firstfit.Entry[*class]
	line    *shareLine // while inLine is listed
	age     int64      // in a line; it keeps that for good
}

// awaitPlace makes c dormant in its group.
func (c *class) awaitPlace() {
	if !c.inGroup.Listed() {
		c.endDormancy()
		c.backlog.jobs.dormant.PushBack(&c.inGroup, c)
	}
}

// awaitShare makes c, whose smallest share is least, dormant in its line.
func (c *class) awaitShare(ps *plans, least int64) {
	if c.line == nil || c.line.jobs.Len() == 0 { // a line that has emptied is never used again
		c.endDormancy()
		if c.line = ps.lines.Get(c.lacks); c.line == nil {
			return // all the jobs of c have moved since its last update
		}
	}
	if c.age == 0 {
		c.age, c.inLine.Value = ps.nextAge(), c
	}
	c.line.dormant.Set(&c.inLine, c.age, least)
}

func (c *class) endDormancy() {
	if c.inGroup.Listed() {
		c.backlog.jobs.dormant.Remove(&c.inGroup)
	}
	if c.line != nil {
		c.line.dormant.Remove(&c.inLine)
		c.line = nil
	}
}

func (s *Scheduler) rouseClass(c *class) {
	c.endDormancy()
	s.stir(c.demand)
}

// noteFreed records that an awaited job of l may be able to take its share.
func (l *shareLine) noteFreed() {
	if !l.dormant.Empty() && !l.inFreed.Listed() {
		l.s.plans.freed.PushBack(&l.inFreed, l)
	}
}

// stirDormant stirs the oldest demand whose share has come free, and reports whether there was one.
func (s *Scheduler) stirDormant() bool {
	ps := s.plans
	for !ps.freed.Empty() && ps.stirred.Empty() {
		l := ps.freed.Front().Value
		if e := l.dormant.First(l.stock.free()); e != nil && !s.helpers.Empty() {
			s.rouseClass(e.Value)
		} else {
			ps.freed.Remove(&l.inFreed)
		}
	}
	return !ps.stirred.Empty()
}
