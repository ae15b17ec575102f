package sched

// Tasks that are accepted beyond QueueSize because a worker is free. Such a worker turns
// to the queue first, or the task would go on waiting where there is no room for it.
//
// Everything here requires Scheduler.mu.

import "github.com/bobbin/bobbin/internal/rank"

type promises struct {
	open   int  // no fewer than the tasks that have yet to get their worker
	row    int  // how many have got theirs, beside other sources, since one of their priority had an ordinary turn
	rivals bool // other sources were listed at the last putPromisedFirst
}

// promiseWorkers follows the acceptance of a task that had room.
func (s *Scheduler) promiseWorkers() { s.queue.promises.open = s.queue.len() - s.cfg.QueueSize }

// putPromisedFirst is for a worker that was free. It reports whether a task is owed one.
func (s *Scheduler) putPromisedFirst() bool {
	p := &s.queue.promises
	if p.open <= 0 || !s.queue.entry.Listed() || s.queue.len() <= s.cfg.QueueSize {
		return false
	}
	// A worker that lacks a slot or a permit counts as free, so then every start can be promised.
	othersStarve := (s.cfg.Slots || s.cfg.Ask != nil) && p.row >= rank.Period-1
	if p.rivals = s.ready.Len() > 1; p.rivals && !othersStarve {
		if s.ready.Advance(&s.queue.entry); s.plans != nil {
			s.plans.overdue.postpone()
		}
	}
	return true
}

// note records what a worker claimed, and whether a task was owed that worker.
func (p *promises) note(t *Task, owed bool) {
	if owed && t.Backlog == nil && t.Job.priority() == 0 {
		if p.open--; p.rivals {
			p.row++
		}
	}
}

// equalsQueue reports whether e, which is in s.ready, is another source of the queue's priority.
func (s *Scheduler) equalsQueue(e *rank.Entry[source]) bool {
	return e != &s.queue.entry && e.Priority() == 0
}
