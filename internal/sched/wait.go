package sched

// Waiting for a group or future, and helping meanwhile.
//
// A waiter runs only tasks that lie below its target, or that a demand there needs.
// Each of them must end before the waiter can go on anyway, so running it on top adds no
// wait that was not there. A waiter that would run them is in Scheduler.helpers while it is
// parked. One that leaves them to a free worker is in Scheduler.offers.
//
// Invariants:
//   - A waiter joins Scheduler.helpers before it looks for a task, and whoever makes
//     a backlog ready looks at that list afterwards. So one of them sees the other.
//   - While Scheduler.offers has a waiter, a worker is free or no source is listed.

import (
	"iter"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// A Wait is a wait for a job or a backlog. It belongs to one goroutine, which sets
// the exported fields, calls Step until it has what it waits for, and defers End. On is the
// target of that, or may lie above a backlog whose tasks have no key and no dependency.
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
	alerted   atomic.Bool      // its demand may have come into a cycle since it last looked
	due       atomic.Bool      // it has waited long enough for room in Backlog
	jobs      *groupJobs       // of Backlog, when it last looked
	returned  bool             // guarded by Scheduler.mu: its last offer came back
	atRate    rateWait         // guarded by Scheduler.mu
	wokenFor  freedShare       // written under Scheduler.mu, and by others only while it is in helpers
	demand    *demand          // written under the lock of its target's scheduler
	inDemand  list.Link[Wait]  // guarded by the same
	link      list.Link[Wait]  // guarded by Scheduler.mu
	listedIn  *list.List[Wait] // guarded by Scheduler.mu: helpers, offers or nil
	onTarget  list.Link[Wait]  // guarded by Scheduler.mu: in helpersOn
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
		w.wake, w.Record = make(chan struct{}, 1), w
	}
	if w.alerted.Load() {
		w.alerted.Store(false)
	}
	if b := w.Backlog; b != nil && !b.lane.enroll(b, w) {
		return Changed
	}
	if g := w.jobs; g != nil && g.demand != nil && g.s != w.In && g.s.stuckElsewhere(w) {
		return Deadlocked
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
	if w.atRate.resuming || w.wokenFor.line != nil {
		defer w.In.resumed(w)
	}
	w.Resume()
	return step
}

// Due reports whether a wait for room in a backlog may add its task, room or not.
func (w *Wait) Due() bool { return w.due.Load() }

// End ends the wait.
func (w *Wait) End() {
	if w.Kind == caller.ForBacklog {
		w.Backlog.lane.withdraw(w.Backlog, w)
	}
	if w.linked {
		w.In.unpark(w)
		w.In.unlink(w)
	} else if w.demand != nil {
		w.jobs.s.unlink(w)
	}
}

func (s *Scheduler) prepareToPark(w *Wait, t *Task) Step {
	s.lock()
	defer s.unlock()
	if w.Job != nil && !w.linked {
		w.Link()
		if w.linked = true; w.Job.Plan != nil {
			s.demandFor(w)
		}
	}
	if w.Runner != nil {
		if w.Offer && s.takesOffer(w) {
			s.list(w, &s.offers)
			w.atRate.since = 0
		} else if s.list(w, &s.helpers); s.claimAwaited(w, t) {
			s.list(w, nil)
			w.atRate.since = 0
			return Claimed
		}
	}
	if s.deadlocked(w) {
		s.list(w, nil)
		return Deadlocked
	}
	if w.Runner != nil {
		w.Runner.setParked(true)
	}
	return Changed
}

// takesOffer reports whether a worker would come for the tasks of w if that parked. Once
// an offer has come back, w does not count on a spare in its own place. Each waiter that
// woke would take that from the others, and they would wake each other for ever.
func (s *Scheduler) takesOffer(w *Wait) bool {
	returned := w.returned
	w.returned = false
	return s.hasFreeWorker() || !returned && w.Runner.leavesFreeWorker()
}

// stuckElsewhere is deadlocked, for a wait that does not help s.
func (s *Scheduler) stuckElsewhere(w *Wait) bool {
	s.lock()
	defer s.unlock()
	return s.deadlocked(w)
}

// deadlocked reports whether w would complete a cycle by parking. If not, w will
// be woken when the move of a job that it needs could change that.
func (s *Scheduler) deadlocked(w *Wait) bool {
	if s.plans != nil {
		s.updateDemands()
	}
	switch g := w.jobs; {
	case w.Job != nil:
		if w.Bounded || w.Job.Plan == nil && w.Job.queued() {
			return false
		}
	case g == nil || g.s != s || g.demand == nil || w.Frame != g.b.Opener() || w.Kind == caller.ForResult:
		return false
	default:
		if w.demand == nil {
			g.demand.add(w)
		}
		if g.demand.failed || g.demand.jobs.Len() == 0 {
			return false
		}
	}
	if w.Cycle = s.cycle(w); w.Cycle == nil {
		return false
	}
	if w.Unlink(); w.Job == nil {
		w.demand.failed = true
	}
	return true
}

func (s *Scheduler) unpark(w *Wait) {
	s.lock()
	defer s.unlock()
	if !s.cfg.Slots {
		w.forgetWoken()
	}
	if s.list(w, nil); w.Runner != nil {
		w.Runner.setParked(false)
	}
}

// resumed follows the Resume of a waiter that was woken for a permit or a share, and has had to
// get a slot first. Had the next been woken meanwhile, all would line up for slots.
func (s *Scheduler) resumed(w *Wait) {
	s.lock()
	defer s.unlock()
	if w.forgetWoken(); w.atRate.resuming {
		s.pace.resuming, w.atRate.resuming = false, false
	}
}

func (s *Scheduler) unlink(w *Wait) {
	s.lock()
	defer s.unlock()
	if w.Unlink(); w.demand != nil {
		s.leaveDemand(w)
	}
}

// list moves w to helpers or offers, or to neither.
func (s *Scheduler) list(w *Wait, to *list.List[Wait]) {
	if w.atRate.of != nil {
		w.atRate.of = nil
		s.pace.starved.Remove(&w.atRate)
	}
	if from := w.listedIn; from != nil {
		if from.Remove(&w.link); from == &s.helpers {
			s.helping.Add(-1)
			s.helpersOn.Remove(w.On, &w.onTarget)
		}
	}
	if w.listedIn = to; to != nil {
		if to.PushBack(&w.link, w); to == &s.helpers {
			s.helping.Add(1)
			s.helpersOn.PushBack(w.On, &w.onTarget, w)
		}
	}
}

// ClaimJob claims j for r, whose task awaits it, if j has no plan and could start.
// With offer, it leaves j to a worker if one is free.
func (s *Scheduler) ClaimJob(r *Runner, j *Job, t *Task, offer bool) bool {
	s.lock()
	defer s.unlock()
	return s.cfg.Ask == nil && r.mayClaim(j) && (!offer || !r.leavesFreeWorker()) && r.claimJob(j, t)
}

func (r *Runner) mayClaim(j *Job) bool {
	return j.Plan == nil && j.queued() && !r.s.cfg.Owner.Node.Ended()
}

func (r *Runner) claimJob(j *Job, t *Task) bool {
	j.Target.PlaceBelow(r.Caller.Frame())
	return j.claim(r.s, t)
}

// lookFor makes w, which is parked, a helper, and reports whether it could claim a task.
func (s *Scheduler) lookFor(w *Wait) bool {
	s.list(w, &s.helpers)
	return s.claimAwaited(w, nil)
}

// claimAwaited claims a task that w awaits. If t is nil it only reports whether there is
// one, as do the methods that it passes t to.
func (s *Scheduler) claimAwaited(w *Wait, t *Task) bool {
	r := w.Runner
	if j := w.Job; j != nil && r.mayClaim(j) && s.permits(w, nil) {
		return t == nil || s.spend(r.claimJob(j, t), nil)
	}
	// The other groups in its own lane were opened further down its stack.
	if b := w.Backlog; b != nil && b.lane == &r.lane && r.lane.claimFrom(b, t) {
		return true
	}
	// Its own demand may be the last of many.
	if d := w.demandOn(s); d != nil && !s.cfg.Owner.Node.Ended() {
		if s.updateDemands(); s.claimDemanded(d, w, t) {
			return true
		}
	}
	if w.atRate.of != nil && s.lanes.Len() == 0 {
		return false // any other task would lack a permit too
	}
	if w.mayHaveBegun() && s.claimBelow(w.On, w, t) {
		return true
	}
	for running := range w.runningFor(s) {
		if s.claimBelow(running, w, t) {
			return true
		}
	}
	return false
}

// mayHaveBegun reports false only if w waits for jobs of which none is running. Then
// nothing lies below its target.
func (w *Wait) mayHaveBegun() bool {
	if w.Job != nil {
		return !w.Job.queued()
	}
	return w.Kind != caller.ForGroup || w.jobs == nil || w.Backlog.lane.running(w.Backlog) > 0
}

// demandOn returns the demand of what w waits for, if it has one on s.
func (w *Wait) demandOn(s *Scheduler) *demand {
	switch {
	case w.Job != nil:
		return w.demand
	case w.jobs != nil && w.jobs.s == s:
		return w.jobs.demand
	}
	return nil
}

// runningFor yields the targets of the running jobs of s that w needs.
func (w *Wait) runningFor(s *Scheduler) iter.Seq[*caller.Target] {
	return func(yield func(*caller.Target) bool) {
		d := w.demandOn(s)
		if d == nil {
			return
		}
		for dj := range d.running.All() {
			if t := dj.job.Target; t != nil && t != w.On && !yield(t) {
				return
			}
		}
	}
}

// claimBelow claims for w a task that target cannot end without.
func (s *Scheduler) claimBelow(target *caller.Target, w *Wait, t *Task) bool {
	if ps := s.plans; ps != nil && !s.cfg.Owner.Node.Ended() {
		s.updateDemands()
		for at := ps.helpable.Front(); at != nil; {
			next := ps.helpable.Next(at)
			if d := at.Value; d.on.Within(target) && s.claimDemanded(d, w, t) {
				return true
			}
			switch { // a claim that fails can delist any demand
			case at.Listed():
				at = ps.helpable.Next(at)
			case next == nil || next.Listed():
				at = next
			default:
				at = ps.helpable.Front()
			}
		}
	}
	for l := range s.nested.All() {
		// The groups in s.adopted can be thousands, and most targets have none below them.
		if l != &w.Runner.lane && (l != &s.adopted || target.SpansPools()) && l.claimBelow(target, t) {
			return true
		}
	}
	return false
}

// returnOffers makes helpers of the waiters who counted on a worker that has not come,
// and wakes those who have a task to run.
func (s *Scheduler) returnOffers() {
	for w := range s.offers.All() {
		if s.lookFor(w) {
			w.returned = true
			s.wakeHelper(w)
		}
	}
}
