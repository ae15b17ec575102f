package sched

// Finding the parked waiters who may run the tasks of a target.
//
// Everything here requires Scheduler.mu.

import (
	"slices"

	"github.com/bobbin/bobbin/internal/caller"
)

// wakeHelpers wakes the waiters who may run the tasks of target, and reports whether
// there were any.
func (s *Scheduler) wakeHelpers(target *caller.Target) (woke bool) {
	for _, w := range s.helpersAbove(target, make([]*Wait, 0, 8)) {
		if w.listedIn == &s.helpers && w.mayRun(s, target) {
			s.wakeHelper(w)
			woke = true
		}
	}
	return woke
}

// helpersAbove appends to found every helper that may run the tasks of target, and perhaps
// repeats and others. It walks up from target, unless it is quicker to take them all.
func (s *Scheduler) helpersAbove(target *caller.Target, found []*Wait) []*Wait {
	steps := s.helping.Load()
	visit := func(t *caller.Target) {
		helpers := s.helpersOn.Get(t)
		for w := range helpers.All() {
			found = append(found, w)
		}
		steps--
	}
	for t := target; t != nil && steps >= 0; t = t.Parent() {
		if visit(t); s.plans == nil {
			continue
		}
		running := s.plans.runningAs.Get(t)
		for dj := range running.All() {
			if visit(dj.demand.on); steps < 0 {
				break
			}
		}
	}
	if steps < 0 {
		return slices.AppendSeq(found[:0], s.helpers.All())
	}
	return found
}

// mayRun reports whether w may run the tasks of target that are on s.
func (w *Wait) mayRun(s *Scheduler, target *caller.Target) bool {
	within := target.Within(w.On)
	for running := range w.runningFor(s) {
		within = within || target.Within(running)
	}
	return within
}

func (s *Scheduler) wakeHelper(w *Wait) {
	s.list(w, nil)
	s.woken.add(w.wake)
}
