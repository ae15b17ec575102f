package sched

// What holds all of a scheduler's tasks at once: a pause, and a rate.
//
// A permit is the rate's leave to start one task. A scheduler has at most one.
//
// Invariants:
//   - With a rate, each claim from Scheduler.ready spends the permit, and none
//     is made without Scheduler.mu.
//   - One call of Config.Ask is under way at a time. It is made only when a task and a worker
//     or waiter are ready, or were until others took the task's share or the worker.
//   - Workers and waiters take turns at the permit: a worker chooses among all the tasks, but
//     a waiter holds up one that has started. Unless it is left to a worker on its way, each
//     Scheduler.unlock wakes the waiter that has lacked one for longest, and that one unlocks
//     in its turn. So a permit wakes few, and lies unspent only if none is left.
//   - pace.starved may have waiters whose task has gone. The first is looked at again before
//     the rate is asked for it, or it is woken.
//
// Unexported methods here require Scheduler.mu.

import (
	"cmp"
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/limitclock"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
)

// pace is what a scheduler needs once it has a rate, or has been paused or waited
// for. Scheduler.mu guards it.
type pace struct {
	paused   stall
	asking   stall
	either   stall
	cancel   context.CancelFunc // while asking
	permit   bool
	helped   bool                 // a waiter has been woken for a permit since a worker last spent one
	resuming bool                 // a waiter that was woken for the permit has yet to get its slot back
	bypassed bool                 // since the last keepPace, a worker has taken a task that needs no permit
	answered bool                 // since the last tick, the rate has given a permit
	diverted bool                 // the last permit went to a waiter
	passes   int                  // turns in a row that have gone to such tasks for their priority
	spent    uint64               // permits
	missed   list.List[shareLine] // lines that have lost a turn at their resource, and want one for the next
	starved  heap.Heap[*rateWait] // by rateWait.since
	unrated  rank.Queue[source]   // the sources that need none
	quiet    chan struct{}        // if someone waits for that
}

// A rateWait is the place of a waiter among those that lack only a permit. Scheduler.mu guards it.
type rateWait struct {
	of       *Wait // nil unless it is in pace.starved
	position int32
	resuming bool  // it has set pace.resuming
	since    int64 // the number of the first permit that it has lacked since its last claim or offer, or 0
}

// Position implements [heap.Value].
func (r *rateWait) Position() *int32 { return &r.position }

// A stall adds up the time for which something has been so.
type stall struct {
	on           bool
	since, total time.Duration
}

func (st *stall) set(on bool, now time.Duration) {
	st.total, st.since, st.on = st.until(now), now, on
}

func (st *stall) until(now time.Duration) time.Duration {
	if st.on {
		return st.total + now - st.since
	}
	return st.total
}

// set changes p.paused or p.asking.
func (p *pace) set(st *stall, on bool, now time.Duration) {
	st.set(on, now)
	p.either.set(p.paused.on || p.asking.on, now)
}

func (s *Scheduler) pacing() *pace {
	if s.pace == nil {
		s.pace = new(pace)
	}
	return s.pace
}

func (s *Scheduler) asking() bool { return s.pace != nil && s.pace.asking.on }
func (s *Scheduler) paused() bool { return s.pace != nil && s.pace.paused.on }

// halted reports whether workers may claim nothing. After an abort, jobs are Drop's to take.
func (s *Scheduler) halted() bool {
	return s.paused() || s.plans != nil && s.cfg.Owner.Node.Ended()
}

// Pause sets whether workers must leave tasks alone. It does nothing once the
// scheduler has been gated.
func (s *Scheduler) Pause(on bool) {
	s.lock()
	defer s.unlock()
	s.pause(on && s.stop.gate == nil)
}

func (s *Scheduler) pause(on bool) {
	if on == s.paused() {
		return
	}
	p, now := s.pacing(), time.Since(s.epoch)
	if s.pauses.Load() == nil {
		s.pauses.Store(&pauses{clock: limitclock.New(1)})
	}
	s.pauses.Load().set(on, now)
	p.set(&p.paused, on, now)
	s.queue.revoke()
	if !on {
		s.reviewListedLines()
	}
}

// sourcesFor returns where the source of b's tasks is listed. b may be nil.
func (s *Scheduler) sourcesFor(b *Backlog) *rank.Queue[source] {
	if b != nil && b.Unrated {
		return s.lanes
	}
	return &s.ready
}

func (s *Scheduler) lacksPermit() bool { return s.cfg.Ask != nil && !s.pace.permit }

// permits reports whether the rate lets w start a task of b, which may be nil.
// If not, the rate will be asked.
func (s *Scheduler) permits(w *Wait, b *Backlog) bool {
	if !s.lacksPermit() || b != nil && b.Unrated {
		return true
	}
	if r := &w.atRate; r.of == nil {
		r.of, r.since = w, cmp.Or(r.since, int64(s.pace.spent)+1) // being woken in vain does not cost it its place
		s.pace.starved.Push(r.since, r)
	}
	return false
}

// spend uses up the permit if a waiter has claimed a task of b, which may be nil.
func (s *Scheduler) spend(claimed bool, b *Backlog) bool {
	if claimed && s.cfg.Ask != nil && (b == nil || !b.Unrated) {
		s.pace.spendPermit(true)
	}
	return claimed
}

func (p *pace) spendPermit(byWaiter bool) {
	p.permit, p.diverted = false, byWaiter
	p.spent++
}

// heldUpWorkers reports whether, since the last tick, the rate has been asked for workers.
// If the last permit went to a waiter, there may be no worker that could use one.
func (p *pace) heldUpWorkers() bool {
	held := (p.asking.on || p.answered) && !p.diverted
	p.answered = false
	return held
}

// claimUnderRate chooses between the tasks that need a permit and those that do not.
func (s *Scheduler) claimUnderRate(t *Task) bool {
	p := s.pace
	if p.passes < rank.Period-1 && s.hasWorkIn(&p.unrated) && s.hasWorkIn(&s.ready) &&
		p.unrated.Highest().Priority() > s.ready.Highest().Priority() {
		p.passes++
		return s.claimIn(&p.unrated, t)
	}
	if p.permit && s.claimIn(&s.ready, t) {
		p.spendPermit(false)
		p.passes, p.helped = 0, false
		return true
	}
	p.bypassed = s.claimIn(&p.unrated, t)
	return p.bypassed
}

// keepPace asks the rate or ceases to, and wakes those who wait for a permit or for quiet.
func (s *Scheduler) keepPace() {
	p := s.pace
	if s.lacksPermit() {
		work := !s.halted() && (s.hasWorkIn(&s.ready) || !p.missed.Empty())
		switch {
		case p.asking.on && !work && !s.mayAwaitShare() && !s.reviewStarved():
			p.cancel() // a standard context of our own, so no user code of ours runs
		case !p.asking.on && (work && (p.bypassed || s.hasFreeWorker()) || s.reviewStarved()):
			var ctx context.Context
			ctx, p.cancel = context.WithCancel(context.WithoutCancel(&s.cfg.Owner.Node))
			p.set(&p.asking, true, time.Since(s.epoch))
			s.cfg.Ask(ctx)
		}
	} else if p.starved.Len() > 0 && !p.resuming && (!p.helped || s.crew.count[searching] == 0 || !s.hasFreeWorker()) {
		s.reviewStarved()
	}
	if p.bypassed = false; p.quiet != nil && s.isQuiet() {
		close(p.quiet)
		p.quiet = nil
	}
}

// mayAwaitShare reports whether an awaited job may lack a share. Asking the rate must then
// go on, or each time that others took the share it would start afresh, and might never end.
func (s *Scheduler) mayAwaitShare() bool {
	ps := s.plans
	return ps != nil && ps.count[Short] > 0 && !ps.helpable.Empty() && !s.cfg.Owner.Node.Ended()
}

// reviewStarved looks again at the waiters in pace.starved, and reports whether one still lacks
// a permit. On the way it wakes those that could claim a task, but only one for a permit.
func (s *Scheduler) reviewStarved() bool {
	p := s.pace
	for p.starved.Len() > 0 && !s.cfg.Owner.Node.Ended() {
		_, first := p.starved.Min()
		switch w := first.of; {
		case s.lookFor(w):
			if s.wakeHelper(w); p.permit {
				p.helped = true
				p.resuming, first.resuming = s.cfg.Slots, s.cfg.Slots // or all would wake, and line up for slots
				return false
			}
		case first.of != nil:
			return true
		}
	}
	return false
}

// Answer ends a call of Config.Ask.
func (s *Scheduler) Answer(permit bool) {
	s.lock()
	defer s.unlock()
	p := s.pace
	p.cancel()
	p.set(&p.asking, false, time.Since(s.epoch))
	p.answered = p.answered || permit
	if p.permit, p.cancel = permit, nil; permit && !p.missed.Empty() {
		p.missed.Front().Value.review() // its share can be reserved now
	}
}

func (s *Scheduler) isQuiet() bool {
	c := &s.crew
	if c.count[occupied]+c.count[searching]+c.callers+s.stop.debts > 0 {
		return false
	}
	paused := s.paused()
	if !paused && (s.queue.len() > 0 || s.plans != nil && s.plans.queued() > 0) {
		return false
	}
	// The lanes of runners are empty, since no task is running.
	return s.outside.isQuiet(paused) && s.adopted.isQuiet(paused)
}

// Quiet returns a channel that is closed when no task is running and, unless the
// scheduler is paused, none is queued.
func (s *Scheduler) Quiet() <-chan struct{} {
	s.lock()
	defer s.unlock()
	p := s.pacing()
	if p.quiet == nil {
		p.quiet = make(chan struct{})
	}
	return p.quiet
}
