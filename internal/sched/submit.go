package sched

// Whether a task enters the queue, and what happens when that is full. Unexported
// methods here require Scheduler.mu.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
)

// A Policy says what to do when the queue is full.
type Policy int

const (
	Block Policy = iota
	Reject
	CallerRuns
	DropNewest
	DropOldest
	Exceed // go beyond its size
)

// MaxCallerDepth is how deep the tasks that submitters run may nest.
const MaxCallerDepth = 64

// A Verdict is the answer to a submit.
type Verdict uint8

const (
	Queued  Verdict = iota
	Full            // refused
	Stopped         // refused
	GaveUp          // refused: the context ended
	RunHere         // accepted, for the caller to run after [Scheduler.AddCaller]
	Shed            // accepted, and the task now in its place is for the caller to drop before [Scheduler.Repay]
)

// Submit offers t to the queue. ctx bounds any wait for room. If t has no plan,
// hold must be zero.
func (s *Scheduler) Submit(ctx context.Context, t *Task, hold *Hold, policy Policy) Verdict {
	c := caller.Current()
	s.lock()
	if !s.admits(c) {
		s.mu.Unlock()
		return Stopped
	}
	s.queue.revoke()
	switch {
	case policy == DropOldest:
		s.queue.seal(true) // no worker may make room while we choose whom to drop
	case policy == CallerRuns && s.paused():
		policy = Block
	}
	j, verdict := t.Job, Queued
	var key *keyLine
	if hold.Keyed {
		key = s.keyLine(hold.Key)
		j.Plan.key = key
	}
	switch {
	case key != nil && key.full(s):
		verdict = s.overflow(t, hold.Delay, policy, c, key)
	case s.blocked.len == 0 && s.hasRoom(), s.cfg.Elastic && j != nil && j.mayBeHeld(hold):
		if s.mayHandOff(t) {
			s.handOffAndUnlock(t)
			return Queued
		}
		s.queue.push(s, t, hold.Delay)
		s.promiseWorkers()
	default:
		if s.cfg.Elastic && policy == Block {
			policy = Reject // it is at its cap, and no task may wait for another to free a worker
		}
		verdict = s.overflow(t, hold.Delay, policy, c, nil)
	}
	crowded := j == nil && policy == Block && s.crowded() // a job needs the lock in any case
	if verdict == Full && policy == Block {
		if s.mu.Unlock(); crowded {
			fallBehind()
		}
		return s.block(ctx, t, hold.Delay, key, c)
	}
	if key != nil && j.Plan.stage == 0 {
		j.Plan.key = nil
		key.drop(s)
	}
	s.dispatch()
	if j == nil {
		s.grant()
	}
	if s.wakeAndUnlock(); crowded {
		fallBehind()
	}
	return verdict
}

func (j *Job) mayBeHeld(hold *Hold) bool {
	return hold.Keyed || hold.Delay > 0 || j.Plan != nil && j.Plan.Terms != nil && len(j.Plan.Terms.After)+len(j.shares()) > 0
}

// Lose accepts a task that will never run, unless the caller may add no work. Then
// the caller has a debt to settle with [Scheduler.Repay].
func (s *Scheduler) Lose() bool {
	c := caller.Current()
	s.lock()
	defer s.unlock()
	ok := s.admits(c)
	if ok {
		s.crew.accepted++
		s.stop.debts++
	}
	return ok
}

// grant lets the next submits do without the lock, if they need nothing of it.
func (s *Scheduler) grant() {
	if s.queue.entry.Listed() && s.stop.gate == nil && s.blocked.len == 0 && !s.counting.Load() {
		s.queue.ring.Load().Grant(s.cfg.QueueSize - s.queue.len())
	}
}

// hasRoom reports whether one more task may be queued. One that a free worker is
// sure to be able to start does not count.
func (s *Scheduler) hasRoom() bool {
	q := &s.queue
	if s.cfg.QueueSize == 0 {
		return q.listed()+q.ranked < s.freeWorkers()
	}
	return q.len() < s.cfg.QueueSize || q.len()-min(s.sureToStart(), s.freeWorkers()) < s.cfg.QueueSize
}

// sureToStart counts the queue's tasks that lack only a worker, and need no share.
func (s *Scheduler) sureToStart() int {
	n := s.queue.listed() + s.queue.ranked
	if s.plans != nil {
		n -= s.plans.sharing
	}
	return n
}

// overflow applies policy to a task for which there is no room: in its key, if
// that is given, and else in the queue.
func (s *Scheduler) overflow(t *Task, delay time.Duration, policy Policy, c *caller.Caller, key *keyLine) Verdict {
	verdict := Shed
	switch depth := c.Hosts(&s.cfg.Owner.Owner); {
	case policy == Exceed, policy == Block && depth > 0, policy == CallerRuns && depth >= MaxCallerDepth:
		s.blocked.passed++ // to wait here could be to wait for itself
		s.queue.push(s, t, delay)
		return Queued
	case policy == Block, policy == Reject:
		return Full
	case policy == DropOldest && s.displace(t, delay, key):
		s.stop.debts++
		return Shed
	case policy == CallerRuns:
		verdict = RunHere
	}
	s.crew.accepted++
	s.stop.debts++
	return verdict
}
