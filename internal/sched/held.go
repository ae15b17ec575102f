package sched

// Timing what holds a task, for whoever traces it. Unexported methods here require
// Scheduler.mu.

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/limitclock"
)

// Held says for how long a job has waited, and for what. The scheduler writes it
// while the job is queued.
type Held struct {
	In          [Ready]time.Duration // by stage
	Pause, Rate time.Duration        // while it was Ready
	Resource    string               // the name of the last that it was short of
	Ahead       uint64               // the ID of the job that had its key before it, with a PerKey of 1

	since, paused, asking time.Duration // when it last moved
	open                  time.Duration // shareLine.open, when it joined that line
}

// Total adds up the times.
func (h *Held) Total() time.Duration {
	total := h.Pause + h.Rate
	for _, d := range h.In {
		total += d
	}
	return total
}

// note credits the time since the last call to a stage. It does nothing to nil.
func (h *Held) note(s *Scheduler, leaving Stage) {
	if h != nil {
		h.credit(s, leaving)
	}
}

func (h *Held) credit(s *Scheduler, leaving Stage) {
	now := time.Since(s.epoch)
	var paused, asking time.Duration
	if p := s.pace; p != nil {
		paused, asking = p.paused.until(now), p.asking.until(now)
	}
	switch {
	case leaving == Ready:
		h.Pause += paused - h.paused
		h.Rate += min(asking-h.asking, now-h.since-(paused-h.paused))
	case leaving == claimed: // each attempt is timed by itself
		*h = Held{}
	case leaving > 0 && leaving < Ready:
		h.In[leaving] = max(h.In[leaving]+now-h.since, 0) // shareLine.remove reads the clock apart
	}
	h.since, h.paused, h.asking = now, paused, asking
}

// unstalled reads a clock that stops while s is paused or is asking its rate.
func (s *Scheduler) unstalled() time.Duration {
	now := time.Since(s.epoch)
	if p := s.pace; p != nil {
		return now - p.either.until(now)
	}
	return now
}

// held returns the times of j, or nil. j may be nil.
func (j *Job) held() *Held {
	if j == nil || j.Plan == nil || j.Plan.Terms == nil {
		return nil
	}
	return j.Plan.Terms.Held
}

// pauses times a scheduler's pauses, for tasks that have no record of their own.
type pauses struct {
	clock *limitclock.Clock
	until atomic.Int64 // the end of the last, so that a later task needs no lock
}

func (p *pauses) set(on bool, now time.Duration) {
	if on {
		p.until.Store(math.MaxInt64)
		p.clock.Start(now, now)
	} else {
		p.clock.End(now)
		p.until.Store(int64(now))
	}
}

// WasPaused reports whether s has ever been paused. It needs no lock.
func (s *Scheduler) WasPaused() bool { return s.pauses.Load() != nil }

// PausedFor says how much of a wait that has just ended lay in pauses. It requires
// WasPaused, and no lock.
func (s *Scheduler) PausedFor(end time.Time, wait time.Duration) time.Duration {
	p, now := s.pauses.Load(), end.Sub(s.epoch)
	if int64(now-wait) >= p.until.Load() {
		return 0
	}
	return p.clock.Held(now-wait, now)
}
