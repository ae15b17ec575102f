// Package sched decides which task runs next, and on which worker. It knows
// nothing of what a task means: it never runs one, and calls no user code.
package sched

// Tasks wait in sources. A source that may have a runnable task is listed in
// Scheduler.ready, where the sources take turns.
//
// Invariants:
//   - Whoever changes what Scheduler.mu guards leaves through Scheduler.unlock,
//     which acts on the new state. So no change can forget a wake-up. The
//     exceptions are a hand-off, which the next Scheduler.lock settles, and a submit
//     that goes on to block.
//   - While a source is listed, no worker can be summoned: one is searching
//     already, all are occupied, or a pause or the rate holds them. So adding to a listed
//     source needs no lock, and adding to any other takes it. Only the lock holder
//     delists a source, in one step with finding it empty. Scheduler.counting suspends
//     this rule while a worker is starting slowly or waits for a slot.
//   - As a rule one worker at a time is summoned. When it has claimed a task, its own
//     unlock summons the next, so a burst costs its submitter one wake-up. Slow starts
//     and Scheduler.handOver add more.
//   - A worker claims without the lock only from the source of its last task, and
//     only while publish says that nothing else needs a say.
//
// Lock order: Scheduler.mu, then one of Lane.mu, stock.mu, family.mu, and the locks
// of a Caller, an owner, a Clock, a spare.Stack and package context.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/yield"
)

// Config describes a scheduler. It has no defaults.
type Config struct {
	Owner       *lifetime.Owner
	Workers     int
	MinWorkers  int
	IdleTimeout time.Duration
	QueueSize   int  // 0 accepts a task only if a worker is free for it
	Elastic     bool // no task should ever wait for another to free a worker
	SlowStart   bool // a worker may take long to start, so none waits for the one before
	Slots       bool // a worker needs a slot before it claims a task
	Transient   bool // a worker exits as soon as it finds no task
	DropOldest  bool // a submit may have that policy; then every job must have a plan

	PerKey, KeyQueueSize, Spares int

	// Ask, if set, starts a goroutine that waits for the rate, for as long as its
	// context lasts, and then calls [Scheduler.Answer]. It is called with the lock held.
	Ask func(context.Context)

	// Spawn starts the goroutine of a new worker. It is called with the lock held.
	Spawn func(*Worker)
}

// A Scheduler matches tasks to workers. Call [Scheduler.Init] first.
type Scheduler struct {
	// Set by Init.
	cfg   Config
	epoch time.Time

	// Written under mu, and read without it.
	queue    queue
	solo     atomic.Pointer[Lane] // the lane that workers may keep to, or anyLane, or nil
	counting atomic.Bool          // every change to a lane must be announced
	gated    atomic.Bool          // gate is set
	helping  atomic.Int32         // the length of helpers

	groups atomic.Int32              // open, other than those that its tasks opened
	pauses atomic.Pointer[pauses]    // nil until the first
	spare  atomic.Pointer[submitter] // saves the next blocked submitter an allocation

	outside Lane // of groups opened outside any task
	adopted Lane // of groups opened elsewhere as part of something that a task may await

	mu      sync.Mutex // guards the rest
	woken   signals
	ready   rank.Queue[source]
	lanes   *rank.Queue[source] // where lanes are listed: ready, unless that needs a permit
	nested  list.List[Lane]     // those in ready whose tasks a waiter may help with
	helpers list.List[Wait]     // parked, and would run what they await
	offers  list.List[Wait]     // parked, and leave that to a free worker
	blocked queueLine
	outflow outflow
	crew    crew
	stop    stopState
	plans   *plans // nil until needed, as is pace
	pace    *pace

	helpersOn list.Keyed[*caller.Target, Wait] // helpers, by what they wait for

	handedTo      *Worker            // if a hand-off was the last thing done under mu
	cancelAcquire context.CancelFunc // of the one worker that waits for a slot
}

// A source is somewhere that tasks wait. Its methods require Scheduler.mu, and
// delist it if they find nothing.
type source interface {
	// runnable counts the tasks that could start.
	runnable(s *Scheduler) int
	// claim moves the next of them to t.
	claim(s *Scheduler, t *Task) bool
}

// Init prepares s, which starts no worker until it has a task.
func (s *Scheduler) Init(cfg Config) {
	s.cfg, s.epoch, s.crew.limit = cfg, time.Now(), cfg.Workers
	if s.lanes = &s.ready; cfg.Ask != nil {
		s.lanes = &s.pacing().unrated
	}
	s.queue.init()
	s.outside.init(s, false, true)
	s.adopted.init(s, true, true)
}

// lock locks s, and settles any hand-off.
func (s *Scheduler) lock() {
	if s.mu.Lock(); s.handedTo != nil {
		s.recall()
	}
}

// unlock acts on the scheduler's state, and then unlocks it.
func (s *Scheduler) unlock() {
	s.dispatch()
	s.wakeAndUnlock()
}

// unlockUnchanged is unlock for a holder that has only read.
func (s *Scheduler) unlockUnchanged() { s.mu.Unlock() }

func (s *Scheduler) dispatch() {
	yield.Point()
	if s.blocked.len > 0 {
		s.admitBlocked()
	}
	if s.plans != nil {
		s.updatePlans()
	}
	if s.hasSources() && s.canSummon() && s.hasWork() {
		s.summon()
	}
	if !s.offers.Empty() && !s.hasFreeWorker() && s.hasListed() {
		s.returnOffers()
	}
	if s.pace != nil {
		s.keepPace()
	}
	if s.cancelAcquire != nil && !s.hasWork() {
		s.cancelAcquire() // a standard context of our own, so no user code runs
	}
	s.publish()
	if s.stop.gate != nil {
		s.report()
	}
	if s.plans != nil {
		s.timeKeeps()
	}
}

func (s *Scheduler) wakeAndUnlock() {
	woken := s.woken.take()
	var others []*shareLine
	if s.plans != nil && len(s.plans.news) > 0 {
		others = s.plans.takeNews()
	}
	s.mu.Unlock()
	yield.Point()
	woken.send()
	for _, l := range others {
		l.s.hearOf(l)
	}
}

// poke has s act on a change that was made without its lock.
func (s *Scheduler) poke() {
	s.lock()
	s.unlock()
}

// publish says from where workers may claim without the lock.
func (s *Scheduler) publish() {
	var solo *Lane
	queueOnly := false
	if !s.cfg.Slots && s.cfg.Ask == nil && !s.overstaffed() && !s.overworked() && s.blocked.len == 0 && !s.paused() {
		switch s.ready.Len() {
		case 0:
			solo, queueOnly = anyLane, true
		case 1:
			solo, _ = s.ready.Highest().Value.(*Lane)
			queueOnly = s.queue.entry.Listed()
		}
	}
	if s.solo.Load() != solo {
		s.solo.Store(solo)
	}
	s.queue.seal(!queueOnly || s.queue.jobs.Len() > 0 || s.stop.aborted)
}

// updateCounting keeps Scheduler.counting true while the number of runnable tasks matters,
// and not just whether there are any.
func (s *Scheduler) updateCounting() {
	on := s.crew.count[starting] > 0 || s.cancelAcquire != nil
	if s.counting.Store(on); on {
		s.queue.revoke()
	}
}

// hasSources reports whether any source is listed.
func (s *Scheduler) hasSources() bool { return s.ready.Len() > 0 || s.lanes.Len() > 0 }

// hasWork reports whether a worker could start a task.
func (s *Scheduler) hasWork() bool {
	if s.halted() {
		return false
	}
	return !s.lacksPermit() && s.hasWorkIn(&s.ready) || s.lanes != &s.ready && s.hasWorkIn(s.lanes)
}

// hasListed is hasWork without regard to a pause or a rate.
func (s *Scheduler) hasListed() bool {
	return s.hasWorkIn(&s.ready) || s.lanes != &s.ready && s.hasWorkIn(s.lanes)
}

// hasWorkIn reports whether one of sources has a task. If not, none is left listed.
func (s *Scheduler) hasWorkIn(sources *rank.Queue[source]) bool {
	for sources.Len() > 0 {
		if sources.Highest().Value.runnable(s) > 0 {
			return true
		}
	}
	return false
}

// hasWorkFor reports whether workers could start n tasks.
func (s *Scheduler) hasWorkFor(n int) bool {
	if s.lanes != &s.ready && !s.lacksPermit() && s.hasWorkIn(&s.ready) {
		n--
	}
	if s.plans != nil && s.lanes == &s.ready {
		n -= s.plans.near // each is listed as soon as the one ahead has started
	}
	for src := range s.lanes.All() {
		if n -= src.runnable(s); n <= 0 {
			break
		}
	}
	return n <= 0
}

// claim takes a task from the source whose turn it is.
func (s *Scheduler) claim(t *Task) bool {
	switch {
	case s.halted():
		return false
	case s.cfg.Ask != nil:
		return s.claimUnderRate(t)
	}
	return s.claimIn(&s.ready, t)
}

func (s *Scheduler) claimIn(sources *rank.Queue[source], t *Task) bool {
	if sources.Len() > 1 && s.plans != nil && sources == &s.ready && s.plans.overdue.claim(s, t) {
		return true
	}
	for sources.Len() > 0 {
		e := sources.Next()
		if sources.Mixed() && (e.Value.runnable(s) == 0 || e != sources.Next()) {
			continue // a source with nothing to start must not use up a turn
		}
		equal := sources == &s.ready && s.equalsQueue(e)
		if sources.Offer(e, func() bool { return e.Value.claim(s, t) }) {
			if equal {
				s.queue.promises.row = 0 // not after an extra turn, or those could take every start that is left
			}
			return true
		}
	}
	return false
}

// admits reports whether c may add work.
func (s *Scheduler) admits(c *caller.Caller) bool {
	return !s.cfg.Owner.Node.Ended() && !s.stop.dismissed && (s.stop.gate == nil || c.WorksBelow(s.stop.gate))
}
