package sched

// Finding the parked waiters who may run the tasks of a target.
//
// Everything here requires Scheduler.mu.

import "github.com/bobbin/bobbin/internal/caller"

// helpersPerStep is how many helpers can be asked in the time of one step up from a target.
const helpersPerStep = 4

// wakeHelpers wakes the waiters who may run the tasks of target, and returns the
// last of them, or nil.
func (s *Scheduler) wakeHelpers(target *caller.Target) (last *Wait) {
	ask := func(w *Wait) {
		if w.listedIn == &s.helpers && w.mayRun(s, target) {
			s.wakeHelper(w)
			last = w
		}
	}
	if found, ok := s.helpersAbove(target, make([]*Wait, 0, 8)); ok {
		for _, w := range found {
			ask(w)
		}
	} else {
		for w := range s.helpers.All() {
			ask(w)
		}
	}
	return last
}

// helpersAbove appends to found every helper that may run the tasks of target, and perhaps
// repeats and others. It reports false if it is quicker to ask them all.
func (s *Scheduler) helpersAbove(target *caller.Target, found []*Wait) ([]*Wait, bool) {
	spare := int(s.helping.Load())/helpersPerStep - target.Depth() - 1 // steps, beyond those to the root
	visit := func(t *caller.Target) {
		helpers := s.helpersOn.Get(t)
		for w := range helpers.All() {
			found = append(found, w)
		}
	}
	for t := target; t != nil && spare >= 0; t = t.Parent() {
		if visit(t); s.plans == nil {
			continue
		}
		running := s.plans.runningAs.Get(t)
		for dj := range running.All() {
			if spare--; spare < 0 {
				break
			}
			visit(dj.demand.on)
		}
	}
	return found, spare >= 0
}

// mayRun reports whether w may run the tasks of target that are on s.
func (w *Wait) mayRun(s *Scheduler, target *caller.Target) bool {
	if target.Within(w.On) {
		return true
	}
	for running := range w.runningFor(s) {
		if target.Within(running) {
			return true
		}
	}
	return false
}

func (s *Scheduler) wakeHelper(w *Wait) {
	s.list(w, nil)
	s.woken.add(w.wake)
}
