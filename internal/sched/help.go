package sched

// Running the jobs of a demand on its waiters.
//
// Invariant: a demand with a job that a parked helper could start is in plans.stirred.
// Each Scheduler.unlock wakes the helpers of one such, and those unlock in their turn.
// So a share that comes free wakes few of those who wait for it.
//
// Everything here requires Scheduler.mu.

import "iter"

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
	if ps.stirAll && !s.helpers.Empty() {
		for d := range ps.helpable.All() {
			s.stir(d)
		}
	}
	for ps.stirAll = false; !ps.stirred.Empty(); {
		d := ps.stirred.Front().Value
		if ps.stirred.Remove(&d.inStirred); d.hasWork() && s.wakeHelpers(d.on) {
			return
		}
	}
}

func (d *demand) hasWork() bool {
	if d.group != nil && d.group.entry.Listed() {
		return true
	}
	for range d.candidates() {
		return true
	}
	return false
}

// candidates yields the watches whose job is not known to lack a share or a place.
func (d *demand) candidates() iter.Seq[*watch] {
	return func(yield func(*watch) bool) {
		var lacking *shareLine // spares asking for each of many jobs in one line
		var least int64
		for w := range d.ready.All() {
			j := w.job
			if j.Plan != nil && j.Plan.stage == Short {
				l := j.Plan.Terms.line
				n := j.shareOf(l.stock).N
				if l == lacking && n >= least {
					continue
				}
				if !l.stock.fits(n) {
					lacking, least = l, n
					continue
				}
			}
			if b := j.backlog(); (b == nil || b.jobs.places() > 0) && !yield(w) {
				return
			}
		}
	}
}

// claimDemanded claims for w a job that d needs.
func (s *Scheduler) claimDemanded(d *demand, w *Wait, t *Task) bool {
	if g := d.group; g != nil && g.runnable(s, 1) > 0 && s.permits(w, g.b) && s.spend(g.claim(s, t), g.b) {
		return true
	}
	for watch := range d.candidates() {
		j := watch.job
		if j.Plan == nil && !j.queued() {
			watch.list(&d.running)
		} else if b := j.backlog(); s.permits(w, b) && s.spend(j.claim(s, t), b) {
			return true
		}
	}
	d.relist(s.plans)
	return false
}
