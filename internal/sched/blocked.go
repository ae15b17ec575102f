package sched

// Submitters that wait for room: first in their key, if that is full, and then in
// the queue.
//
// Invariants:
//   - They are admitted in order by whoever makes room, so none wakes to find its
//     place taken. While the queue's line has any, nothing enters or leaves the ring without the lock.
//   - One that is in the queue's line has a place in its key.
//   - Each gets exactly one verdict, under Scheduler.mu.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// queueLine is the submitters that wait for a place in the queue. Scheduler.mu guards it.
type queueLine struct {
	line
	byKey  int    // those in the lines of keys instead
	passed uint64 // tasks that went beyond the queue's size, and so past the line
}

// A submitter is a call that waits for room.
type submitter struct {
	s      *Scheduler
	wait   caller.Wait
	task   Task
	delay  time.Duration
	key    *keyLine
	gaveUp <-chan struct{}
	wake   chan struct{}

	// Guarded by Scheduler.mu.
	link     list.Link[submitter] // in the queue's line, or its key's
	byKey    list.Link[submitter] // in plans.keyBlocked, while in its key's
	passed   uint64               // queueLine.passed when it joined
	due      uint64               // a count of departures from its key, or from the queue
	early    bool
	position int32 // in line.early
	verdict  Verdict
}

// departures counts the tasks that have left the queue.
func (s *Scheduler) departures() uint64 {
	return s.queue.entered() + s.queue.returned - uint64(s.queue.len())
}

func (s *Scheduler) block(ctx context.Context, t *Task, delay time.Duration, key *keyLine, c *caller.Caller) Verdict {
	b := s.spare.Swap(nil)
	if b == nil {
		b = &submitter{wake: make(chan struct{}, 1)}
	}
	b.task, b.delay, b.key, b.gaveUp = *t, delay, key, ctx.Done()
	b.s, b.wait.Kind, b.wait.Owner, b.wait.Record = s, caller.ForRoom, &s.cfg.Owner.Owner, b
	b.wait.Begin(ctx, c)
	yield.Point()

	s.lock()
	t.Job.held().note(s, 0)
	switch {
	case key == nil:
		s.joinLine(b)
	case key.full(s):
		key.block(b)
		s.plans.keyBlocked.PushBack(&b.byKey, b)
		s.blocked.byKey++
	default:
		key.queued++
		s.joinLine(b)
	}
	if !s.admits(c) {
		s.answer(b, Stopped)
	}
	s.handOver()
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
		s.lock()
		if b.link.Listed() {
			s.answer(b, GaveUp)
		}
		s.unlock()
	}
	<-b.wake
}

// joinLine puts b in the queue's line.
func (s *Scheduler) joinLine(b *submitter) {
	s.queue.revoke()
	s.queue.seal(true)
	b.passed = s.blocked.passed
	s.blocked.add(b, s.departures()+uint64(max(s.queue.len(), 1)))
}

// leaveLine takes b out of whichever line it is in.
func (s *Scheduler) leaveLine(b *submitter) {
	if b.byKey.Listed() {
		b.task.Job.held().note(s, InLine)
		b.key.unblock(b)
		s.plans.keyBlocked.Remove(&b.byKey)
		s.blocked.byKey--
	} else {
		b.task.Job.held().note(s, Ready)
		s.blocked.remove(b)
	}
}

func (s *Scheduler) answer(b *submitter, verdict Verdict) {
	hadPlace := b.key != nil && !b.byKey.Listed()
	if s.leaveLine(b); verdict == Queued {
		s.queue.push(s, &b.task, b.delay)
	}
	if hadPlace && verdict == Queued {
		b.key.queued-- // its task has the place now, so nothing has left
	} else if hadPlace {
		b.key.free(s)
	}
	if b.key != nil && verdict != Queued {
		b.task.Job.Plan.key = nil
		b.key.drop(s)
	}
	b.verdict = verdict
	s.woken.add(b.wake)
}

// admitBlocked queues the tasks of blocked submitters while there is room. Tasks
// that have passed the line may keep the queue full, but cannot make it wait longer.
// An elastic scheduler blocks only for a key, and holds any number of keyed jobs.
func (s *Scheduler) admitBlocked() {
	for s.blocked.len > 0 && !s.cfg.Owner.Node.Ended() {
		b := s.blocked.first()
		room := s.hasRoom()
		if !room && !s.cfg.Elastic && (b.passed == s.blocked.passed || !s.blocked.isDue(s.departures())) {
			return
		}
		select {
		case <-b.gaveUp:
			s.answer(b, GaveUp)
		default:
			if s.answer(b, Queued); room {
				s.promiseWorkers()
			}
		}
	}
}

// refuseBlocked wakes the submitters that may no longer add work.
func (s *Scheduler) refuseBlocked() {
	refuse := func(submitters *list.List[submitter]) {
		for b := range submitters.All() {
			if !s.admits(b.wait.Caller) {
				s.answer(b, Stopped)
			}
		}
	}
	if s.plans != nil {
		refuse(&s.plans.keyBlocked)
	}
	refuse(&s.blocked.submitters)
}
