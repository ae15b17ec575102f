package sched

// A backlog that has been given a job with a plan. From then on all its tasks are
// jobs, and it is a source of its own, ranked by the best of them. Its lane still
// counts them, so that waits for the group need not know.
//
// Unexported methods here require Scheduler.mu, unless they say otherwise. Those of Lane take Lane.mu.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
)

type groupJobs struct {
	s *Scheduler
	b *Backlog

	// Guarded by Scheduler.mu.
	countedEntry
	roll    rank.Queue[*Job]
	link    list.Link[groupJobs] // in plans.groups
	ready   rank.Queue[source]
	limited int // its part of plans.limited
	yielded int // turns that claim has given up since it started a lesser job
	flushed bool
	dormant list.List[class] // those that have found no place under its limit
	demand  *demand          // if a task opened the group, and so awaits it
}

// AddJob is [Backlog.Add] for a job, which must have a plan with terms. Every call
// for one backlog must be on the same scheduler: that of its lane, if that has one.
func (s *Scheduler) AddJob(b *Backlog, j *Job, hold *Hold, mode Mode) Added {
	s.lock()
	defer s.unlock()
	earlier, refusal := b.lane.addJob(s, b, j.Plan.Terms, mode)
	if refusal != 0 {
		return refusal
	}
	for _, e := range earlier {
		s.accept(e, 0)
	}
	if hold.Keyed {
		j.Plan.key = s.keyLine(hold.Key)
		j.Plan.key.queued++
	}
	s.accept(j, hold.Delay)
	return Limited
}

// addJob counts a job with these terms in b. If it is the first, addJob returns the
// tasks that b had, as jobs.
func (l *Lane) addJob(s *Scheduler, b *Backlog, terms *Terms, mode Mode) (earlier []*Job, refusal Added) {
	l.mu.Lock()
	if refusal = b.refusal(mode); refusal != 0 {
		l.mu.Unlock()
		return nil, refusal
	}
	if b.jobs == nil {
		earlier = b.convert(s)
	}
	terms.backlog, terms.order = b, b.taken
	b.taken++
	b.len++
	l.accepted++
	b.refresh()
	l.leave(s)
	return earlier, 0
}

// convert makes jobs of the tasks that b has. It requires both locks.
func (b *Backlog) convert(s *Scheduler) []*Job {
	g := &groupJobs{s: s, b: b}
	if g.entry.Value = g; b.Opener() != nil {
		g.demand = &demand{on: &b.Target, group: g}
	}
	jobs := make([]*Job, b.len)
	for i := range jobs {
		terms := &Terms{backlog: b, order: b.taken + int64(i)}
		j := &Job{Plan: &Plan{Terms: terms}}
		terms.Func = b.take(i, &j.Origin)
		j.PC, jobs[i] = caller.PC(terms.Func), j
	}
	b.lane.queued -= b.len
	b.dropBuffer()
	b.jobs, b.taken = g, b.taken+int64(b.len)
	if b.joiner != nil { // they have more to look out for
		b.lane.woken.add(b.joiner)
	}
	b.wakeAll()
	return jobs
}

// count changes how many tasks the backlog has queued and running.
func (g *groupJobs) count(queued, running int) {
	g.b.lane.countJobs(g.b, queued, running)
	g.review()
}

func (l *Lane) countJobs(b *Backlog, queued, running int) {
	l.mu.Lock()
	b.len += queued
	if b.running += running; queued < 0 && !b.crowd.Empty() {
		b.offerRoom()
	}
	b.refresh()
	l.leave(b.jobs.s)
}

// places counts the tasks that the group's limit would let start.
func (g *groupJobs) places() int {
	if g.b.limit == Unlimited {
		return Unlimited
	}
	return max(g.b.limit-g.b.lane.running(g.b), 0)
}

func (l *Lane) running(b *Backlog) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return b.running
}

// review lists g if it has a job that could start.
func (g *groupJobs) review() {
	ps, sources := g.s.plans, g.s.sourcesFor(g.b)
	places := g.places()
	startable, opened := min(g.ready.Len(), places), false
	for places > 0 && !g.dormant.Empty() {
		g.s.rouseClass(g.dormant.Front().Value)
	}
	ps.limited += g.ready.Len() - startable - g.limited
	g.limited = g.ready.Len() - startable
	changed := true
	switch {
	case startable == 0:
		sources.Remove(&g.entry)
	case !g.entry.Listed():
		sources.Push(&g.entry, g.ready.Highest().Priority())
		opened = true
	default:
		priority := g.ready.Highest().Priority()
		changed = priority != g.entry.Priority()
		sources.Move(&g.entry, priority)
	}
	if changed && sources == &g.s.ready {
		ps.overdue.note(&g.countedEntry)
	}
	if d := g.demand; d != nil {
		if d.relist(ps); opened {
			g.s.stir(d)
		}
	}
}

// pokeGroup acts on a change that was made to g under Lane.mu alone. The caller must hold no lock.
func (s *Scheduler) pokeGroup(g *groupJobs) {
	s.lock()
	defer s.unlock()
	g.review()
}

func (g *groupJobs) runnable(*Scheduler) int {
	g.review()
	return g.ready.Len() - g.limited
}

// claim gives up its turn if g's best jobs turn out to lack a share, since that was not for its
// lesser ones. But they get one in each rank.Period of such turns, or they could starve.
func (g *groupJobs) claim(s *Scheduler, t *Task) bool {
	if g.runnable(s) == 0 {
		return false
	}
	for best := g.entry.Priority(); g.entry.Listed(); g.review() {
		if g.entry.Priority() != best && g.yielded < rank.Period-1 {
			g.yielded++
			break
		}
		e := g.ready.Next()
		if lesser := e.Priority() != best; g.ready.Offer(e, func() bool { return s.start(e.Value.(*Job), t) }) {
			if lesser {
				g.yielded = 0
			}
			s.plans.overdue.served(&g.countedEntry)
			return true
		}
	}
	return false
}

// flushGroup is [Backlog.Flush]. The caller must hold no lock.
func (s *Scheduler) flushGroup(g *groupJobs, lose func([]Task)) {
	s.lock()
	g.flushed = true
	lost := s.withdrawAll(&g.roll, make([]Task, 0, g.roll.Len()))
	s.stop.debts++
	s.unlock()
	defer s.Repay(lost...)
	if len(lost) > 0 {
		lose(lost)
	}
}

// withdrawAll adds the jobs of a roll to lost.
func (s *Scheduler) withdrawAll(roll *rank.Queue[*Job], lost []Task) []Task {
	for roll.Len() > 0 {
		j := roll.Highest().Value
		s.take(j, withdrawn)
		lost = append(lost, Task{})
		lost[len(lost)-1].Fill(j)
	}
	return lost
}
