package sched

// Whom DropOldest drops. Everything here requires Scheduler.mu, and choosing also
// requires a sealed ring.

import (
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/rank"
)

// displace queues t, and replaces it with the oldest task of the lowest priority: of
// key, if that is given. It reports false, and does nothing, if that is t itself.
func (s *Scheduler) displace(t *Task, delay time.Duration, key *keyLine) bool {
	j, inRing := s.victim(key)
	if j == nil && !inRing || j.priority() > t.Job.priority() {
		return false
	}
	if s.queue.push(s, t, delay); inRing {
		*t = Task{}
		s.queue.ring.Load().Pop(&t.Entry)
	} else {
		if p := j.Plan; p.atKey == holder && j.entry.Listed() {
			p.key.turn = turnOf(j)
		}
		s.take(j, withdrawn)
		t.Fill(j)
	}
	return true
}

// A keptTurn is where a key's job stood when it was dropped. The next takes that place,
// or a key whose tasks keep displacing each other would never get to the front.
type keptTurn struct {
	follower *rank.Entry[source] // may be nil, or have moved on
	after    uint64              // Job.after, if it was in the queue's own list
}

func turnOf(j *Job) *keptTurn {
	t := &keptTurn{j.entry.Behind(), math.MaxUint64}
	if j.Plan.stage == Ready && j.Plan.Priority == 0 {
		t.after = j.after
	}
	if t.follower != nil {
		if follower, ok := t.follower.Value.(*Job); ok && follower.Plan.Terms != nil {
			follower.Plan.Terms.pinned = true
		}
	}
	return t
}

// pins reports whether a keptTurn may refer to j. Only a job with terms has room to say.
func (s *Scheduler) pins(j *Job) bool {
	if t := j.Plan.Terms; t != nil {
		return t.pinned
	}
	return s.cfg.DropOldest
}

// giveTo moves j, which has just been listed, into t.
func (t *keptTurn) giveTo(j *Job) {
	j.after = min(j.after, t.after)
	if j.entry.MoveBefore(t.follower); t.follower != nil && j.entry.Behind() == t.follower {
		if next, ok := t.follower.Value.(*Job); ok {
			j.after = min(j.after, next.after) // or the ring's later tasks would pass that one too
		}
	}
	if j.Plan.stage == Short {
		j.Plan.Terms.line.review()
	}
}

// priority returns that of j, which is nil for a task in the ring.
func (j *Job) priority() int {
	if j == nil || j.Plan == nil {
		return 0
	}
	return j.Plan.Priority
}

func anyJob(*Job) bool        { return true }
func mayNotStart(j *Job) bool { return j.Plan.stage != Ready || len(j.shares()) > 0 }

// victim chooses among the tasks that have a place: a job, the first in the ring, or none.
func (s *Scheduler) victim(key *keyLine) (j *Job, inRing bool) {
	q, roll := &s.queue, &s.planning().droppable
	switch {
	case key != nil && key.droppable == nil:
		return nil, false
	case key != nil:
		return key.droppable.First(anyJob), false
	case s.sureToStart() <= s.freeWorkers(): // those have no place to give up
		return roll.First(mayNotStart), false
	}
	j = roll.First(anyJob)
	if q.ring.Load().Len() == 0 || j.priority() < 0 || j != nil && j.priority() == 0 && j.Plan.behind <= q.popped() {
		return j, false
	}
	return nil, true
}

// enrolInKey ranks j, which is droppable, among those of its key, if that can be full.
func (s *Scheduler) enrolInKey(j *Job, by int) {
	k := j.Plan.key
	if k == nil || s.cfg.KeyQueueSize == Unlimited {
		return
	}
	if k.droppable == nil {
		k.droppable = new(rank.Queue[*Job])
	}
	e := &rank.Entry[*Job]{Value: j}
	k.droppable.Push(e, by)
	s.plans.inKey.Set(j, e)
}

// strikeFromKey undoes enrolInKey.
func (s *Scheduler) strikeFromKey(j *Job) {
	if e := s.plans.inKey.Get(j); e != nil {
		j.Plan.key.droppable.Remove(e)
		s.plans.inKey.Delete(j)
	}
}
