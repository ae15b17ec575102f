package sched

// A scheduler's part in the end of its owner. See sched.go for the invariants and the lock order.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/yield"
)

// Scheduler.mu guards a stopState.
type stopState struct {
	gate      *caller.Owner // if set, only tasks below it may add work
	reported  lifetime.Load
	aborted   bool // the queue has been dropped
	dismissed bool // it has drained, and workers are to exit

	// debts counts the tasks that have left the scheduler without a runner, and
	// whose end has yet to be told. It cannot drain before that.
	debts int
}

// Repay settles a debt, once the end of its tasks has been told.
func (s *Scheduler) Repay(tasks ...Task) {
	s.lock()
	for i := range tasks {
		if j := tasks[i].Job; j != nil && j.Plan != nil {
			s.retire(j)
		}
	}
	s.stop.debts--
	s.unlock()
}

// Gate implements [lifetime.Pool].
func (s *Scheduler) Gate(o *caller.Owner) {
	s.lock()
	defer s.unlock()
	if s.stop.gate == nil || o.Within(s.stop.gate) {
		s.stop.gate = o
		s.gated.Store(true)
		s.queue.revoke()
		s.refuseBlocked()
		s.pause(false)
	}
}

// Drop empties the queue of a scheduler whose owner has been aborted. Only the
// first call reports true, and that caller has a debt to settle with Repay.
func (s *Scheduler) Drop() (lost []Task, first bool) {
	yield.Point()
	s.lock()
	defer s.unlock()
	if s.stop.aborted || s.stop.dismissed {
		return nil, false
	}
	s.stop.aborted = true
	s.stop.debts++
	s.queue.revoke()
	s.queue.seal(true)
	s.refuseBlocked()
	lost = make([]Task, 0, s.queue.len())
	if ps := s.plans; ps != nil {
		lost = s.withdrawAll(&ps.exempt, s.withdrawAll(&ps.droppable, lost))
	}
	for t := (Task{}); s.queue.pop(s, &t); {
		lost = append(lost, t)
	}
	s.queue.refit()
	return lost, true
}

// report tells the owner whether it must wait.
func (s *Scheduler) report() {
	var now lifetime.Load
	c := &s.crew
	running := c.count[occupied] + c.callers
	if running > 0 || s.stop.debts > 0 || s.groups.Load() > 0 || s.queue.len() > 0 {
		now.Busy = 1
	}
	coming := c.count[starting]+c.count[searching]+c.count[leaving] > 0
	if running > c.parked || (coming && !s.halted() || s.asking() && s.hasFreeWorker()) && s.hasListed() {
		now.Active = 1
	}
	if was := s.stop.reported; now != was {
		s.stop.reported = now
		s.cfg.Owner.AddLoad(lifetime.Load{Busy: now.Busy - was.Busy, Active: now.Active - was.Active})
	}
}

// Dismiss tells the workers of a scheduler that has drained to exit, and stops
// its timers.
func (s *Scheduler) Dismiss() {
	s.lock()
	defer s.unlock()
	s.stop.dismissed = true
	for w := range s.crew.idle.All() {
		s.rouse(w, leaving)
	}
	s.crew.sweeper.stop()
	s.crew.retrier.stop()
	s.queue.refit()
}
