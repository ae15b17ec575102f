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

// A freedShare is one that a class is roused for. Its zero value stands for none.
type freedShare struct {
	line *shareLine
	n    int64
}

// stirDormant stirs the oldest demand whose share has come free, unless one is stirred already.
func (s *Scheduler) stirDormant() freedShare {
	ps := s.plans
	for !ps.freed.Empty() && ps.stirred.Empty() {
		l := ps.freed.Front().Value
		free := l.stock.free()
		e := l.dormant.First(beyond(free, l.wokenFor))
		if e == nil || s.helpers.Empty() {
			ps.freed.Remove(&l.inFreed)
			continue
		}
		c := e.Value
		if s.rouseClass(c); !ps.stirred.Empty() {
			return freedShare{l, c.need(c.choose(free))}
		}
	}
	return freedShare{}
}

// noteWoken keeps others from being woken for sh until w is running. The goroutine
// that was woken last tends to run first, so w would lose to them every time.
func (w *Wait) noteWoken(sh freedShare) {
	if w.wokenFor = sh; sh.line != nil {
		sh.line.wokenFor += sh.n
	}
}

// forgetWoken undoes noteWoken, since w may not take the share after all.
func (w *Wait) forgetWoken() {
	if sh := w.wokenFor; sh.line != nil {
		w.wokenFor = freedShare{}
		sh.line.wokenFor -= sh.n
		sh.line.noteFreed()
	}
}
