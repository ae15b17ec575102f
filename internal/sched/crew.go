package sched

// How many workers there are: starting, summoning, retiring and ending them.
//
// Invariants:
//   - A worker counts against the limit, plus the spares, until it has ended or stands
//     aside. So what workers hold, such as threads, does not outnumber those.
//   - One timer serves all idle workers. It is set again only if there is a worker
//     to retire or a ring to shrink.
//
// Unexported methods here require Scheduler.mu, except beforeParking and those that a timer calls.

import (
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/list"
)

const (
	// After a failure to start, the next attempt waits, for twice as long each time.
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second

	// With no worker left, this many attempts are made in about a second.
	lastAttempts = 5
	lastBackoff  = 64 * time.Millisecond

	failureMemory = time.Minute // an attempt that comes later after a failure begins a new row

	shrinkDelay = time.Second // the longest that an idle scheduler keeps an oversized ring
)

type state uint8

const (
	gone      state = iota
	starting        // slowly; it will search
	searching       // on its way to claim a task
	occupied
	idle
	leaving
	cleaning // leaving, and running user code
	aside    // cleaning, and its place may be taken
	states
)

// A crew is the workers of a scheduler. Scheduler.mu guards it.
type crew struct {
	limit  int
	count  [states]int
	serial int // of the newest
	peak   int
	idle   list.List[Worker] // longest idle first

	runners   list.List[Runner]
	callers   int    // runners that are no workers
	parked    int    // runners whose task is parked
	away      int    // workers that are parked or blocking, for which spares may stand in
	accepted  uint64 // tasks that neither the queue nor a live lane counts
	completed uint64 // by runners that have ended

	starts   startTimes
	sweeper  alarm
	retrier  alarm // no worker is started while it is set
	backoff  time.Duration
	failures int           // to start, in a row, that left no worker
	failedAt time.Duration // the last of them
}

// staff counts the workers that are staying.
func (c *crew) staff() int {
	return c.count[starting] + c.count[searching] + c.count[occupied] + c.count[idle]
}

func (c *crew) alive() int { return c.staff() + c.count[leaving] + c.count[cleaning] + c.count[aside] }

func (s *Scheduler) setState(w *Worker, to state) {
	from := w.state
	s.crew.count[from]--
	s.crew.count[to]++
	if w.state = to; from == starting || to == starting {
		s.timeStart(w)
		s.updateCounting()
	}
}

// allowed is how many workers may be occupied.
func (s *Scheduler) allowed() int {
	return s.crew.limit + min(s.crew.away, s.cfg.Spares, Unlimited-s.crew.limit)
}

func (s *Scheduler) overworked() bool  { return s.crew.count[occupied] > s.allowed() }
func (s *Scheduler) overstaffed() bool { return s.crew.staff()-s.cfg.Spares > s.crew.limit }

func (s *Scheduler) canHire() bool {
	c := &s.crew
	return c.staff() < s.allowed() && c.staff()+c.count[leaving]+c.count[cleaning]-s.cfg.Spares < c.limit &&
		!c.retrier.set && !s.stop.dismissed
}

func (s *Scheduler) canSummon() bool {
	c := &s.crew
	return c.count[searching] == 0 && c.count[occupied] < s.allowed() && (c.count[idle] > 0 || s.canHire())
}

// hasFreeWorker reports whether a worker would soon come for a new task.
func (s *Scheduler) hasFreeWorker() bool {
	c := &s.crew
	return !s.paused() && (c.count[searching]+c.count[starting] > 0 && c.count[occupied] < s.allowed() || s.canSummon())
}

// aboutToClaim reports whether such a worker would need nothing from outside.
func (s *Scheduler) aboutToClaim() bool {
	return s.hasFreeWorker() && !s.halted() && !s.lacksPermit() && !s.cfg.Slots
}

// claimsAtOnce reports whether a worker is about to claim that needs no slow start.
func (s *Scheduler) claimsAtOnce() bool {
	return s.aboutToClaim() && (!s.cfg.SlowStart || s.crew.count[idle]+s.crew.count[searching] > 0)
}

// freeWorkers counts the workers, started or not, that could take a task at once.
func (s *Scheduler) freeWorkers() int {
	switch c := &s.crew; {
	case (s.cfg.Slots || s.cfg.Ask != nil) && s.cfg.QueueSize > 0, s.paused() && !s.cfg.Elastic:
		return 0 // they may not be let
	case c.retrier.set && !s.cfg.Elastic:
		return max(min(c.staff(), s.allowed())-c.count[occupied], 0)
	default:
		return max(s.allowed()-c.count[occupied], 0)
	}
}

// summon gets a worker on its way. The newest idle one goes first, so that a
// surplus grows old and retires.
func (s *Scheduler) summon() {
	if newest := s.crew.idle.Back(); newest != nil {
		s.rouse(newest.Value, searching)
		return
	}
	if !s.cfg.SlowStart {
		s.hire()
		return
	}
	// After a failure, one worker tries for all.
	for c := &s.crew; s.canHire() && (c.backoff == 0 || c.count[starting] == 0) && s.hasWorkFor(c.count[starting]+1); {
		s.hire()
	}
}

// handOver is for a goroutine that is about to park until tasks have run. A worker
// that was summoned earlier may be waiting for a processor behind busy goroutines,
// while the last one to be woken gets that of its waker. And one that a worker wakes
// as it starts a task is slow to be taken up by another processor.
func (s *Scheduler) handOver() {
	if c := &s.crew; c.count[searching] > 0 && !c.idle.Empty() && c.count[occupied]+c.count[searching] < s.allowed() && s.hasWork() {
		s.rouse(c.idle.Back().Value, searching)
	}
}

// beforeParking is handOver for a caller that holds no lock.
func (s *Scheduler) beforeParking() {
	s.lock()
	defer s.unlock()
	s.handOver()
}

func (s *Scheduler) rouse(w *Worker, to state) {
	s.crew.idle.Remove(&w.idleLink)
	s.setState(w, to)
	s.woken.add(w.wake)
}

func (s *Scheduler) hire() {
	c := &s.crew
	if c.failures > 0 && time.Since(s.epoch)-c.failedAt > failureMemory {
		c.failures = 0
	}
	c.serial++
	w := &Worker{Serial: c.serial, wake: make(chan struct{}, 1)}
	if s.cfg.SlowStart {
		s.setState(w, starting)
	} else {
		s.setState(w, searching)
	}
	c.peak = max(c.peak, c.alive())
	w.isWorker = true
	s.addRunner(&w.Runner)
	s.cfg.Spawn(w)
}

// Hire starts n workers, whether or not there is work for them.
func (s *Scheduler) Hire(n int) {
	s.lock()
	defer s.unlock()
	for range n {
		s.hire()
	}
}

// MaxWorkers returns the most workers, spares aside.
func (s *Scheduler) MaxWorkers() int {
	s.lock()
	defer s.unlockUnchanged()
	return s.crew.limit
}

// Resize sets the most workers.
func (s *Scheduler) Resize(workers int) {
	s.lock()
	defer s.unlock()
	s.crew.limit = workers
	for s.overstaffed() && !s.crew.idle.Empty() {
		s.rouse(s.crew.idle.Front().Value, leaving)
	}
}

// Started records that a worker which might have failed to start is able to work.
func (s *Scheduler) Started() {
	s.lock()
	defer s.unlock()
	s.crew.backoff, s.crew.failures = 0, 0
}

// FailedToStart holds off the next attempt, and reports whether all hope of having
// a worker is lost.
func (s *Scheduler) FailedToStart(w *Worker) (hopeless bool) {
	c := &s.crew
	s.lock()
	defer s.unlock()
	s.setState(w, leaving)
	switch {
	case c.staff() == 0:
		c.failedAt = time.Since(s.epoch)
		c.backoff = lastBackoff << min(c.failures, lastAttempts)
		c.failures++
	case c.retrier.set:
		return false
	default:
		c.backoff = min(max(2*c.backoff, minBackoff), maxBackoff)
	}
	if !s.stop.dismissed {
		c.retrier.start(c.backoff, s.retry)
	}
	return c.failures >= lastAttempts
}

func (s *Scheduler) retry() {
	s.lock()
	defer s.unlock()
	s.crew.retrier.stop()
}

// Leave records that w will claim no more tasks, and whether it has a cleanup to run.
func (s *Scheduler) Leave(w *Worker, cleanup bool) {
	s.lock()
	defer s.unlock()
	if s.setState(w, leaving); cleanup {
		s.setState(w, cleaning)
	}
	if w.wanted != nil {
		s.stopAcquiring(w)
	}
}

// StandAside lets another worker take the place of w, if that is cleaning up. Any
// goroutine may call it.
func (s *Scheduler) StandAside(w *Worker) {
	s.lock()
	defer s.unlock()
	if w.state == cleaning {
		s.setState(w, aside)
	}
}

// End frees the place of a worker that has left. Any goroutine may call it. If
// replace is set, the scheduler keeps up its MinWorkers.
func (s *Scheduler) End(w *Worker, replace bool) {
	s.lock()
	defer s.unlock()
	s.setState(w, gone)
	s.removeRunner(&w.Runner)
	if replace && s.crew.staff() < s.cfg.MinWorkers && s.canHire() {
		s.hire()
	}
}

// rest puts w on the idle list.
func (s *Scheduler) rest(w *Worker) {
	s.setState(w, idle)
	w.idleSince = time.Since(s.epoch)
	s.crew.idle.PushBack(&w.idleLink, w)
	s.scheduleSweep(w.idleSince)
}

// scheduleSweep makes sure that sweep runs when it next has something to do.
func (s *Scheduler) scheduleSweep(now time.Duration) {
	const never = time.Duration(math.MaxInt64)
	c, wait := &s.crew, never
	if w := s.nextToRetire(); w != nil && s.cfg.IdleTimeout != never {
		wait = s.cfg.IdleTimeout - (now - w.idleSince)
	}
	if wait > shrinkDelay && !c.idle.Empty() && s.queue.oversized() {
		wait = shrinkDelay
	}
	if due := now + wait; wait < never-now && (!c.sweeper.set || due < c.sweeper.due) {
		c.sweeper.due = due
		c.sweeper.start(wait, s.sweep)
	}
}

func (s *Scheduler) nextToRetire() *Worker {
	if s.crew.idle.Empty() || s.crew.staff() <= s.cfg.MinWorkers {
		return nil
	}
	return s.crew.idle.Front().Value
}

func (s *Scheduler) sweep() {
	s.lock()
	defer s.unlock()
	s.crew.sweeper.stop()
	now := time.Since(s.epoch)
	for w := s.nextToRetire(); w != nil && now-w.idleSince >= s.cfg.IdleTimeout; w = s.nextToRetire() {
		s.rouse(w, leaving)
	}
	if s.queue.oversized() {
		s.queue.refit()
	}
	s.scheduleSweep(now)
}
