package sched

// Whether a task enters the queue, and what happens when that is full.
//
// Invariants:
//   - Blocked submitters are admitted in order by whoever makes room, so none
//     wakes to find its place taken. Meanwhile the ring is sealed and has no credit.
//   - A submitter leaves its line exactly once, under Scheduler.mu, with a verdict.

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// A Policy says what to do when the queue is full.
type Policy int

const (
	Block Policy = iota
	Reject
	CallerRuns
	DropNewest
	DropOldest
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

// Submit offers t to the queue. ctx bounds any wait for room.
func (s *Scheduler) Submit(ctx context.Context, t *Task, policy Policy) Verdict {
	c := caller.Current()
	s.mu.Lock()
	if !s.admits(c) {
		s.mu.Unlock()
		return Stopped
	}
	s.queue.revoke()
	if policy == DropOldest {
		s.queue.seal(true) // no worker may make room while we choose whom to drop
	}
	verdict := Queued
	if s.blocked.len == 0 && s.hasRoom() {
		s.queue.push(s, t)
	} else {
		verdict = s.overflow(t, policy, c)
	}
	if verdict == Full && policy == Block {
		s.mu.Unlock()
		return s.block(ctx, t, c)
	}
	s.dispatch()
	if t.Job == nil {
		s.grant()
	}
	s.wakeAndUnlock()
	return verdict
}

// Lose accepts a task that will never run, unless the caller may add no work. Then
// the caller has a debt to settle with [Scheduler.Repay].
func (s *Scheduler) Lose() bool {
	c := caller.Current()
	s.mu.Lock()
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
	if s.queue.entry.Listed() && s.stop.gate == nil && s.blocked.len == 0 && !s.watching.Load() {
		s.queue.ring.Load().Grant(s.cfg.QueueSize - s.queue.len())
	}
}

// hasRoom reports whether one more task may be queued. One that a free worker is
// about to take does not count.
func (s *Scheduler) hasRoom() bool { return s.queue.len()-s.freeWorkers() < s.cfg.QueueSize }

// overflow applies policy to a task for which there is no room.
func (s *Scheduler) overflow(t *Task, policy Policy, c *caller.Caller) Verdict {
	verdict := Shed
	switch depth := c.Hosts(&s.cfg.Owner.Owner); {
	case policy == Block && depth > 0, policy == CallerRuns && depth >= MaxCallerDepth:
		s.blocked.passed++ // to wait here could be to wait for itself
		s.queue.push(s, t)
		return Queued
	case policy == Block, policy == Reject:
		return Full
	case policy == DropOldest:
		s.queue.push(s, t)
		s.queue.pop(s, t)
		s.stop.debts++
		return Shed
	case policy == CallerRuns:
		verdict = RunHere
	}
	s.crew.accepted++
	s.stop.debts++
	return verdict
}

// A line holds blocked submitters in order. Scheduler.mu guards it.
type line struct {
	submitters list.List[submitter]
	len        int
	passed     uint64 // tasks that went beyond the queue's size, and so past the line
}

// A submitter is a call that waits for room.
type submitter struct {
	wait   caller.Wait
	task   Task
	gaveUp <-chan struct{}
	wake   chan struct{}

	// Guarded by Scheduler.mu.
	link    list.Link[submitter]
	passed  uint64 // line.passed when it joined
	due     uint64 // the departures by which all that were ahead of it have left
	verdict Verdict
}

// departures counts the tasks that have left the queue.
func (s *Scheduler) departures() uint64 { return s.queue.entered() - uint64(s.queue.len()) }

func (s *Scheduler) block(ctx context.Context, t *Task, c *caller.Caller) Verdict {
	b := s.spare.Swap(nil)
	if b == nil {
		b = &submitter{wake: make(chan struct{}, 1)}
	}
	b.task, b.gaveUp = *t, ctx.Done()
	b.wait.Kind, b.wait.Owner = caller.ForRoom, &s.cfg.Owner.Owner
	b.wait.Begin(ctx, c)
	yield.Point()

	s.mu.Lock()
	s.queue.revoke()
	s.queue.seal(true)
	b.passed, b.due = s.blocked.passed, s.departures()+uint64(max(s.queue.len(), 1)+s.blocked.len)
	s.blocked.submitters.PushBack(&b.link, b)
	s.blocked.len++
	if !s.admits(c) {
		s.answer(b, Stopped)
	}
	s.unlock()

	b.wait.Park()
	s.awaitVerdict(b)
	b.wait.Resume()
	verdict := b.verdict
	*b = submitter{wake: b.wake}
	s.spare.Store(b)
	return verdict
}

func (s *Scheduler) awaitVerdict(b *submitter) {
	if b.gaveUp != nil {
		select {
		case <-b.wake:
			return
		case <-b.gaveUp:
		}
		yield.Point()
		s.mu.Lock()
		if b.link.Listed() {
			s.answer(b, GaveUp)
		}
		s.unlock()
	}
	<-b.wake
}

func (s *Scheduler) answer(b *submitter, verdict Verdict) {
	s.blocked.submitters.Remove(&b.link)
	s.blocked.len--
	b.verdict = verdict
	s.woken.add(b.wake)
}

// admitBlocked queues the tasks of blocked submitters while there is room. Tasks
// that have passed the line may keep the queue full, but cannot make it wait longer.
func (s *Scheduler) admitBlocked() {
	for s.blocked.len > 0 && !s.cfg.Owner.Node.Ended() {
		b := s.blocked.submitters.Front().Value
		if !s.hasRoom() && (b.passed == s.blocked.passed || s.departures() < b.due) {
			return
		}
		select {
		case <-b.gaveUp:
			s.answer(b, GaveUp)
		default:
			s.queue.push(s, &b.task)
			s.answer(b, Queued)
		}
	}
}

// refuseBlocked wakes the submitters that may no longer add work.
func (s *Scheduler) refuseBlocked() {
	for b := range s.blocked.submitters.All() {
		if !s.admits(b.wait.Caller) {
			s.answer(b, Stopped)
		}
	}
}
