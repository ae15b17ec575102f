package sched

// How a worker finds its tasks. It claims a first one under Scheduler.mu, and is
// then occupied: it goes on with the same source, without that lock, for as long
// as Scheduler.publish allows and there are tasks. See sched.go for the invariants
// and the lock order.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/ring"
	"github.com/bobbin/bobbin/internal/yield"
)

// A Worker is a scheduler's record of one of its goroutines. Only that goroutine
// may call its methods or pass it to the scheduler's, except where they say otherwise.
type Worker struct {
	Runner
	Serial int // from 1

	wake   chan struct{} // gets one value each time it is taken off the idle list
	streak int           // tasks claimed without the lock since it last waited
	stride Stride
	wanted context.Context
	handed handOff
	spent  *Job

	// Guarded by Scheduler.mu.
	state         state
	passedBlocked bool
	idleLink      list.Link[Worker]
	idleSince     time.Duration
	hiredAt       time.Duration // if it starts slowly
}

// An Order is what a worker must do next.
type Order uint8

const (
	Run     Order = iota // the task
	Acquire              // a slot, for as long as [Worker.Wanted] lasts
	Release              // its slot
	Sleep                // by calling [Worker.Sleep]
	Exit
)

// Next finishes t, which is w's last task or zero, and says what to do next.
func (w *Worker) Next(t *Task, hasSlot bool) Order {
	switch {
	case t.Job != nil:
	case t.Backlog != nil:
		if w.nextInLane(t) {
			return Run
		}
	case t.Go != nil:
		if w.NextInQueue(&t.Entry) {
			return Run
		}
	}
	return w.s.search(w, t, hasSlot)
}

// NextInQueue replaces e, a plain task of Go, with the next, if that needs no lock.
func (w *Worker) NextInQueue(e *Entry) bool {
	for s := w.s; !s.cfg.Owner.Node.Ended(); {
		switch s.queue.ring.Load().TryPop(e) {
		case ring.Popped:
			w.streak++
			w.stride.tasks++
			return true
		case ring.Lost:
			w.stride.collided()
		case ring.Empty:
			if !w.waitForMore(s.queue.canPop) {
				return false
			}
		case ring.Sealed:
			return false
		}
	}
	return false
}

// NextInBacklog replaces t, a plain task of a long group, with the next of that group,
// if that is what [Worker.Next] would do without the scheduler's lock. So the group stays open.
func (w *Worker) NextInBacklog(t *Task) bool {
	if t.Order < longRun || w.s.cfg.QueueSize == 0 || !t.Backlog.lane.serveSame(t, &w.stride) {
		return false
	}
	w.streak++
	return true
}

func (w *Worker) nextInLane(t *Task) bool {
	l := t.Backlog.lane
	if w.s.cfg.QueueSize == 0 {
		w.s.Vacate(w)
		w.Finish(t)
		return false
	}
	if l.serve(t, &w.stride) || t.Order >= longRun && w.waitForMore(func() bool { return l.serve(t, &w.stride) }) {
		w.streak++
		return true
	}
	return false
}

// longRun is a number of tasks in a row after which many more are likely.
const longRun = 32

// waitForMore waits a moment, if the last tasks came fast enough for that to pay, and
// then reports what found does.
func (w *Worker) waitForMore(found func() bool) bool {
	const brisk = 8
	streak := w.streak
	if streak < brisk {
		return false
	}
	w.streak = 0
	return w.stride.linger(streak, found)
}

func (s *Scheduler) search(w *Worker, t *Task, hasSlot bool) Order {
	_ = s.cfg.Owner.Node.Err() // notices at once that the owner's own context has ended
	last := t.Job
	*t, w.streak = Task{}, 0
	yield.Point()
	s.lock()
	defer s.unlock()
	wasFree := w.state != occupied
	if w.state != leaving {
		s.setState(w, searching)
	}
	if last != nil && last.Plan != nil {
		s.retire(last)
		s.catchUpLines(1)
		s.updateDemands() // before the next job of its key runs, which would alert their waiters
		if s.reviewLines(); last.Go != nil && last.inDemands.Empty() && !s.pins(last) {
			w.spent = last
		}
	}
	if w.wanted != nil {
		s.stopAcquiring(w)
	}
	if w.state == leaving || s.stop.dismissed || s.overstaffed() {
		s.setState(w, leaving)
		return Exit
	}
	if s.blocked.len > 0 && s.queue.listed() == 0 {
		// With no queue this is their only way in, so they take turns with the groups.
		if w.passedBlocked = !w.passedBlocked && s.ready.Len() > 0; !w.passedBlocked {
			s.admitBlocked()
			wasFree = true
		}
	}
	promised := wasFree && s.putPromisedFirst()
	spare := s.crew.count[occupied] >= s.allowed() // the worker that it stood in for is back
	switch {
	case s.cfg.Slots && !hasSlot:
		if !spare && s.cancelAcquire == nil && s.hasWork() {
			w.wanted, s.cancelAcquire = context.WithCancel(context.WithoutCancel(&s.cfg.Owner.Node))
			s.updateCounting()
			return Acquire
		}
	case !spare && s.hasSources() && s.claim(t):
		s.setState(w, occupied)
		s.queue.promises.note(t, promised)
		return Run
	case hasSlot:
		return Release
	case s.cfg.Transient:
		s.setState(w, leaving)
		return Exit
	}
	s.rest(w)
	return Sleep
}

func (s *Scheduler) stopAcquiring(w *Worker) {
	s.cancelAcquire()
	s.cancelAcquire, w.wanted = nil, nil
	s.updateCounting()
}

// Spent returns, once, the job of Go that Next has just finished, if the scheduler
// no longer refers to it. Otherwise it returns nil.
func (w *Worker) Spent() (j *Job) {
	if w.spent != nil {
		j, w.spent = w.spent, nil
	}
	return j
}

// Wanted returns a context that ends when no task needs the slot that w was told
// to acquire.
func (w *Worker) Wanted() context.Context { return w.wanted }

// Brisk reports whether w claimed its task straight after the one before.
func (w *Worker) Brisk() bool { return w.streak > 1 }

// Occupy undoes Vacate.
func (s *Scheduler) Occupy(w *Worker) {
	if s.cfg.QueueSize == 0 {
		s.lock()
		s.setState(w, occupied)
		s.unlock()
	}
}

// Vacate counts w as free before the end of its task is made known. Otherwise a
// scheduler with no queue could refuse the next task of whoever waited for that.
func (s *Scheduler) Vacate(w *Worker) {
	if s.cfg.QueueSize > 0 {
		return
	}
	s.lock()
	if s.blocked.len == 0 && s.stop.gate == nil {
		s.setState(w, searching)
	}
	s.unlock()
}
