package sched

// One timer and a heap serve all of a scheduler's delays. The timer is set exactly
// while the heap has a job. Everything but fire and releaseDue requires Scheduler.mu.

import (
	"math"
	"slices"
	"time"
)

// dueBatch is how many jobs are released before the lock is offered to others.
const dueBatch = 128

// Position implements [heap.Value].
func (j *Job) Position() *int32 { return &j.Plan.position }

func (s *Scheduler) delay(j *Job, d time.Duration) {
	ps, now := s.plans, time.Since(s.epoch)
	due := now + min(d, math.MaxInt64-now)
	if ps.delays.Push(int64(due), j); !ps.timer.set || due < ps.timer.due {
		ps.timer.due = due
		ps.timer.start(due-now, s.fire)
	}
}

func (s *Scheduler) undelay(j *Job) {
	ps := s.plans
	if ps.delays.Remove(j); ps.delays.Len() == 0 {
		ps.timer.stop()
	}
}

func (s *Scheduler) fire() {
	for s.releaseDue() {
	}
}

// releaseDue releases some of the jobs that are due, and reports whether there are more.
func (s *Scheduler) releaseDue() (more bool) {
	s.lock()
	defer s.unlock()
	ps, now := s.plans, time.Since(s.epoch)
	tied := make([]*Job, 0, 8)
	for n := 0; ps.delays.Len() > 0; n += len(tied) {
		due, _ := ps.delays.Min()
		if wait := time.Duration(due) - now; wait > 0 {
			ps.timer.due = time.Duration(due)
			ps.timer.start(wait, s.fire)
			return false
		}
		if n >= dueBatch {
			return true
		}
		// Jobs that are due at one instant keep their order, which the heap does not.
		for tied = tied[:0]; ps.delays.Len() > 0; {
			at, j := ps.delays.Min()
			if at != due {
				break
			}
			s.unlist(j)
			tied = append(tied, j)
		}
		slices.SortFunc(tied, byAge)
		for _, j := range tied {
			s.hold(j, 0, 0)
		}
	}
	return false
}

func byAge(a, b *Job) int { return int(int32(a.Plan.serial - b.Plan.serial)) }
