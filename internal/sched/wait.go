package sched

// Waiting for a group or future, and helping meanwhile.
//
// A waiter runs only tasks that lie below its target. Each of them must end before
// the waiter can go on anyway, so running it on top adds no wait that was not there.
//
// Invariants:
//   - A waiter joins Scheduler.helpers before it looks for a task, and whoever makes
//     a backlog ready looks at that list afterwards. So one of them sees the other.
//   - While there are offers, a worker is free or no source is listed.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// A Wait is a wait for a job or a backlog. It belongs to one goroutine, which sets
// the exported fields, calls Step until it has what it waits for, and defers End.
type Wait struct {
	caller.Wait
	Backlog *Backlog
	Job     *Job
	In      *Scheduler // that of Job, or else that of Runner, or nil
	Runner  *Runner    // if set, it may run tasks of In
	Offer   bool       // it leaves them to a worker while one is free

	// Cycle is set when Step returns Deadlocked. Each task waits for the next.
	Cycle []caller.Label

	wake      chan struct{}
	linked    bool
	link      list.Link[Wait]  // guarded by Scheduler.mu
	listedIn  *list.List[Wait] // guarded by Scheduler.mu: helpers, offers or nil
	crowdLink list.Link[Wait]  // guarded by Lane.mu
}

// A Step is one step of a wait.
type Step uint8

const (
	Changed    Step = iota // something may have
	Claimed                // a task, which the waiter must run
	Received               // from the channel ready
	Deadlocked             // parking would have completed a cycle
)

// Step claims a task that w awaits into t, which must be zero, or else parks until
// there may be news or a channel, which may be nil, is ready.
func (w *Wait) Step(t *Task, ready, quit <-chan struct{}) (step Step) {
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	if w.Backlog != nil && !w.Backlog.enroll(w) {
		return Changed
	}
	if w.In != nil {
		if step = w.In.prepareToPark(w, t); step != Changed {
			return step
		}
	}
	yield.Point()
	w.Park()
	if ready == nil && quit == nil {
		<-w.wake
	} else {
		select {
		case <-w.wake:
		case <-quit:
		case <-ready:
			step = Received
		}
	}
	if w.Runner != nil {
		w.In.unpark(w)
	}
	w.Resume()
	return step
}

// End ends the wait.
func (w *Wait) End() {
	if w.Kind == caller.ForBacklog {
		w.Backlog.withdraw(w)
	}
	if w.linked {
		w.In.unpark(w)
		w.In.unlink(w)
	}
}

func (s *Scheduler) prepareToPark(w *Wait, t *Task) Step {
	s.mu.Lock()
	defer s.unlock()
	if w.Job != nil && !w.linked {
		w.Link()
		w.linked = true
	}
	if w.Runner != nil {
		if w.Offer && s.hasFreeWorker() {
			s.list(w, &s.offers)
		} else if s.list(w, &s.helpers); s.claimAwaited(w, t) {
			s.list(w, nil)
			return Claimed
		}
	}
	if w.Job != nil && !w.Bounded && !w.Job.entry.Listed() {
		var behind caller.Behind
		behind.Find(w.Frame, w.On.Pool)
		if at := behind.Index(w.On); at >= 0 {
			s.list(w, nil)
			w.Cycle = behind.Cycle(at)
			return Deadlocked
		}
	}
	if w.Runner != nil {
		w.Runner.setParked(true)
	}
	return Changed
}

func (s *Scheduler) unpark(w *Wait) {
	s.mu.Lock()
	defer s.unlock()
	if s.list(w, nil); w.Runner != nil {
		w.Runner.setParked(false)
	}
}

func (s *Scheduler) unlink(w *Wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Unlink()
}

// list moves w to helpers or offers, or to neither.
func (s *Scheduler) list(w *Wait, to *list.List[Wait]) {
	if from := w.listedIn; from != nil {
		if from.Remove(&w.link); from == &s.helpers {
			s.helping.Add(-1)
		}
	}
	if w.listedIn = to; to != nil {
		if to.PushBack(&w.link, w); to == &s.helpers {
			s.helping.Add(1)
		}
	}
}

// ClaimJob claims j for r, whose task awaits it, if j could start.
func (r *Runner) ClaimJob(j *Job, t *Task) bool {
	r.s.mu.Lock()
	defer r.s.unlock()
	return r.claimJob(j, t)
}

func (r *Runner) claimJob(j *Job, t *Task) bool {
	if !j.entry.Listed() || r.s.cfg.Owner.Node.Ended() {
		return false
	}
	j.Target.PlaceBelow(r.Caller.Frame())
	return j.claim(r.s, t)
}

func (s *Scheduler) claimAwaited(w *Wait, t *Task) bool {
	own := &w.Runner.lane
	if w.Job != nil && w.Runner.claimJob(w.Job, t) {
		return true
	}
	// The other groups in its own lane were opened further down its stack.
	if b := w.Backlog; b != nil && b.lane == own && own.claimFrom(b, t) {
		return true
	}
	for l := range s.nested.All() {
		if l != own && l.claimBelow(w.On, t) {
			return true
		}
	}
	return false
}

// wakeHelpers wakes the waiters who may run the tasks of target.
func (s *Scheduler) wakeHelpers(target *caller.Target) {
	for w := range s.helpers.All() {
		if target.Within(w.On) {
			s.list(w, nil)
			s.woken.add(w.wake)
		}
	}
}

// returnOffers wakes the waiters who counted on a worker that has not come.
func (s *Scheduler) returnOffers() {
	for w := range s.offers.All() {
		s.list(w, nil)
		s.woken.add(w.wake)
	}
}
