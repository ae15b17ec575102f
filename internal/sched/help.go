package sched

// Running the jobs of a demand on its waiters.
//
// Invariant: a demand with a job that a parked waiter could start is in plans.stirred, or has a
// dormant class in a line that is in plans.freed or that a waiter has been woken for (see dormant.go).
// Each Scheduler.unlock wakes the waiters of one such, and those unlock in their turn.
// So a share that comes free wakes few of those who wait for it. The exception to the
// invariant is a share that is reserved for another scheduler, of which this one is not told.
//
// Everything here requires Scheduler.mu.

// stir notes that d may have gained a job that could start. A waiter that has yet to
// park will look for itself.
func (s *Scheduler) stir(d *demand) {
	if !s.helpers.Empty() && d.link.Listed() && !d.inStirred.Listed() {
		s.plans.stirred.PushBack(&d.inStirred, d)
	}
}

// summonHelpers wakes the helpers of the first stirred demand that has work for any.
func (s *Scheduler) summonHelpers() {
	ps := s.plans
	for sh := s.stirDormant(); !ps.stirred.Empty(); sh = s.stirDormant() {
		d := ps.stirred.Front().Value
		if ps.stirred.Remove(&d.inStirred); !d.hasWork(ps) {
			continue
		}
		if w := s.wakeHelpers(d.on); w != nil {
			w.noteWoken(sh)
			return
		}
	}
}

func (d *demand) hasWork(ps *plans) bool {
	return d.group != nil && d.group.entry.Listed() || d.ready.next(ps, nil) != nil
}

// claimDemanded claims for w a job that d needs or, if t is nil, only looks for one.
func (s *Scheduler) claimDemanded(d *demand, w *Wait, t *Task) bool {
	for g := d.group; g != nil && g.runnable(s) > 0 && s.permits(w, g.b); {
		if t == nil || s.spend(g.claim(s, t), g.b) {
			return true
		}
	}
	permits := func(j *Job) bool { return s.permits(w, j.backlog()) }
	for dj := d.ready.next(s.plans, permits); dj != nil; dj = d.ready.next(s.plans, permits) {
		if j := dj.job; t == nil || s.spend(j.claim(s, t), j.backlog()) {
			return true
		}
		d.ready.put(s.plans, dj) // it has turned out to lack a share
	}
	d.relist(s.plans)
	return false
}
