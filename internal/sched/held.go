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
	Resource    string               // the name of the one in whose line it was held longest
	Ahead       uint64               // the ID of the job that had its key before it, with a PerKey of 1

	since, paused, asking time.Duration // when it last moved
	open                  clocks        // the openTime of its key's or resource's line, when it joined that
	longest               time.Duration // for which Resource held it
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

// clocks split a scheduler's time by what kept its workers from all tasks. One runs at a time.
type clocks struct{ free, paused, asking time.Duration }

func (s *Scheduler) readClocks() clocks {
	now := time.Since(s.epoch)
	if p := s.pace; p != nil {
		paused, either := p.paused.until(now), p.either.until(now)
		return clocks{now - either, paused, either - paused}
	}
	return clocks{free: now}
}

func (c clocks) plus(d clocks) clocks {
	return clocks{c.free + d.free, c.paused + d.paused, c.asking + d.asking}
}
func (c clocks) minus(d clocks) clocks {
	return clocks{c.free - d.free, c.paused - d.paused, c.asking - d.asking}
}
func (c clocks) sum() time.Duration { return c.free + c.paused + c.asking }

// openTime adds up for how long a resource's line has been listed, or a key's only holder
// has been Ready. Meanwhile it is not the resource or the key that keeps those in line waiting.
type openTime struct {
	on           bool
	since, total clocks
}

func (o *openTime) set(on bool, now clocks) {
	if o.on {
		o.total = o.total.plus(now.minus(o.since))
	}
	o.on, o.since = on, now
}

// leave is for a job that leaves the line of a resource. o must be up to date.
func (h *Held) leave(resource string, o *openTime) {
	if held := o.since.sum() - h.since - h.discount(Short, o); held >= h.longest {
		h.Resource, h.longest = resource, held
	}
}

// discount takes the time for which a line was open out of a stage, and returns it.
// The job's next note adds all its time in the line.
func (h *Held) discount(stage Stage, o *openTime) time.Duration {
	open := o.total.minus(h.open)
	h.In[stage] -= open.sum()
	h.Pause += open.paused
	h.Rate += open.asking
	return open.sum()
}

// noteOpen brings k.open up to date, and returns it.
func (k *keyLine) noteOpen(s *Scheduler) *openTime {
	if k.open == nil {
		k.open = new(openTime)
	}
	j := k.last
	k.open.set(k.holders == 1 && j != nil && j.held() != nil && j.Plan.stage == Ready && !j.limited(), s.readClocks())
	return k.open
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
