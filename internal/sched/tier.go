package sched

// The queue's jobs that are ready and have a priority. At first each is a source of its
// own, which is quickest. But a group or a resource's line of the same priority would get
// one start for all of them. So once there can be such a source, they are kept in tiers.
//
// Invariant: a tier is in plans.tiers and Scheduler.ready exactly while it has a job.
//
// Everything here requires Scheduler.mu.

import (
	"slices"

	"github.com/bobbin/bobbin/internal/rank"
)

// A tier is the source for the jobs of one priority.
type tier struct {
	jobs  rank.Queue[source]
	entry rank.Entry[source]
}

func (s *Scheduler) formTiers() {
	s.plans.tiered = true
	for _, src := range slices.Collect(s.ready.All()) {
		if j, ok := src.(*Job); ok {
			s.ready.Remove(&j.entry)
			s.listRanked(j)
		}
	}
}

func (s *Scheduler) listRanked(j *Job) {
	ps, priority := s.plans, j.Plan.Priority
	if !ps.tiered {
		s.ready.Push(&j.entry, priority)
		return
	}
	t := ps.tiers.Get(priority)
	if t == nil {
		t = new(tier)
		t.entry.Value = t
		ps.tiers.Set(priority, t)
		s.ready.Push(&t.entry, priority)
	}
	t.jobs.Push(&j.entry, 0)
}

func (s *Scheduler) unlistRanked(j *Job) {
	ps, priority := s.plans, j.Plan.Priority
	if !ps.tiered {
		s.ready.Remove(&j.entry)
		return
	}
	t := ps.tiers.Get(priority)
	if t.jobs.Remove(&j.entry); t.jobs.Len() == 0 {
		ps.tiers.Delete(priority)
		s.ready.Remove(&t.entry)
	}
}

func (t *tier) runnable(*Scheduler) int { return t.jobs.Len() }

func (t *tier) claim(s *Scheduler, task *Task) bool {
	for t.jobs.Len() > 0 {
		if t.jobs.Highest().Value.claim(s, task) {
			return true
		}
	}
	return false
}
