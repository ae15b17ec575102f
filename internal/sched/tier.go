package sched

// The queue's jobs that are ready and have a priority. Everything here requires Scheduler.mu.
//
// Invariant: a tier is in plans.tiers and Scheduler.ready exactly while it has a job.

import "github.com/bobbin/bobbin/internal/rank"

// A tier is the source for those of one priority. Were each a source of its own, a group
// or a resource's line of that priority would get one start for all of them.
type tier struct {
	jobs  rank.Queue[source]
	entry rank.Entry[source]
}

func (s *Scheduler) listInTier(j *Job) {
	ps, priority := s.plans, j.Plan.Priority
	t := ps.tiers.Get(priority)
	if t == nil {
		if t, ps.lastTier = ps.lastTier, nil; t == nil {
			t = new(tier)
			t.entry.Value = t
		}
		ps.tiers.Set(priority, t)
		s.ready.Push(&t.entry, priority)
	}
	t.jobs.Push(&j.entry, 0)
	s.queue.ranked++
}

func (s *Scheduler) unlistFromTier(j *Job) {
	ps, priority := s.plans, j.Plan.Priority
	t := ps.tiers.Get(priority)
	if t.jobs.Remove(&j.entry); t.jobs.Len() == 0 {
		ps.tiers.Delete(priority)
		s.ready.Remove(&t.entry)
		ps.lastTier = t
	}
	s.queue.ranked--
}

func (t *tier) runnable(*Scheduler) int { return t.jobs.Len() }

func (t *tier) claim(s *Scheduler, task *Task) bool { return t.jobs.Highest().Value.claim(s, task) }
