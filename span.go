package bobbin

// Timing tasks, for traces and for Go's execution tracer. Spans and their clock
// belong to the goroutine of one runner.

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/limitclock"
	"github.com/bobbin/bobbin/internal/sched"
)

// A span is a task in progress that is being observed. Spans are reused.
type span struct {
	frame   *caller.Frame
	ctx     context.Context // for the hooks that take one
	tracer  *tracer         // nil if only the execution tracer is watching
	region  *trace.Region
	label   caller.Label // what info.Name was made from
	info    TaskInfo
	started time.Duration     // by the tracer's clock
	away    time.Duration     // spanClock.away at the start
	atLimit *limitclock.Clock // its group's, if that has one

	// For edges.
	hold   *edge.Hold // spare, unless info points to it
	asking bool       // it is in edge.Ask
}

// A spanClock keeps a waiter's time apart from that of the tasks that it runs.
type spanClock struct {
	spans    []*span // those from open on are spare
	open     int
	away     time.Duration // in all: time parked, and the own time of tasks that have ended
	parkedAt time.Time
	ids      edge.Source

	// When the last span ended, and by whose clock. If the next follows at once,
	// that saves reading the clock, unless it may have been held until since.
	ended   time.Duration
	endedBy *tracer
}

// observed reports whether a task that is about to start needs a span.
func observed(t *tracer) bool { return t != nil || trace.IsEnabled() }

// beginSpan observes the innermost task, and returns the context to give it. tr may be nil.
func (r *runner) beginSpan(ctx context.Context, tr *tracer, t *sched.Task) context.Context {
	c, f := r.clock, r.Top()
	if c == nil || c.open == len(c.spans) {
		c = r.addSpan()
	}
	s := c.spans[c.open]
	c.open++
	info := &s.info
	if !s.label.Same(f.Label()) {
		s.label, info.Name = f.Label(), f.Label().String()
	}
	s.frame, s.tracer = f, tr
	if trace.IsEnabled() {
		s.region = trace.StartRegion(ctx, info.Name)
	}
	if tr == nil {
		return ctx
	}
	info.Scope = r.contexts.phaseOf(ctx, tr)
	if s.started = c.ended; c.endedBy != tr || c.ended < t.Queued || c.open > 1 || t.Job != nil || r.worker == nil || !r.worker.sched.Brisk() {
		s.started = tr.now()
	}
	s.away, info.Wait, info.Held = c.away, s.started-t.Queued, 0
	if t.Job != nil || r.pool != nil && r.pool.sched.WasPaused() {
		info.Held = tr.heldFor(r.pool, t, s.started)
	}
	var limited time.Duration
	if s.atLimit = limitClockOf(t); s.atLimit != nil {
		limited = min(s.atLimit.Start(reachedLimit(t), s.started), info.Wait-info.Held)
		info.Held += limited
	}
	if tr.hasEdges() {
		s.beginEdges(t, limited, &c.ids)
	}
	for _, hooks := range tr.profilers {
		hooks.TaskStart(info)
	}
	if tr.onlyProfiles() {
		return ctx
	}
	s.tellStart(ctx)
	return s.ctx
}

// addSpan gives r's clock, which it returns, a spare span.
func (r *runner) addSpan() *spanClock {
	if r.clock == nil {
		r.clock = new(spanClock)
	}
	s := new(span)
	if r.pool != nil {
		s.info.Pool = &r.pool.info
	}
	if r.worker != nil {
		s.info.Worker = &r.worker.info
	}
	r.clock.spans = append(r.clock.spans, s)
	return r.clock
}

func (s *span) tellStart(ctx context.Context) {
	info, tr := &s.info, s.tracer
	s.ctx, info.Run, info.Self, info.Outcome = ctx, 0, 0, 0
	if info.Start = tr.epoch.Add(s.started); !tr.hasEdges() {
		info.edges = edge.Task{}
	}
	s.frame.Aside++
	for _, hooks := range tr.traces {
		if hooks.TaskContext != nil {
			if given := hooks.TaskContext(s.ctx, *info); given != nil {
				s.ctx = given
			}
		}
		if hooks.TaskStart != nil {
			hooks.TaskStart(s.ctx, *info)
		}
	}
	s.frame.Aside--
}

// endSpan closes the span of the innermost task, if that has one open.
func (r *runner) endSpan(outcome Outcome, err error) {
	c, f := r.clock, r.Top()
	if c == nil {
		return
	}
	if c.open == 0 || c.spans[c.open-1].frame != f {
		c.endedBy = nil // the next span does not follow the last at once
		return
	}
	c.open--
	s := c.spans[c.open]
	tr := s.tracer
	if s.region != nil {
		s.region.End()
		s.region = nil
	}
	if c.endedBy = tr; tr == nil {
		return
	}
	c.ended = tr.now()
	if s.atLimit != nil {
		s.atLimit.End(c.ended)
		s.atLimit = nil
	}
	info := &s.info
	info.Run, info.Outcome, info.Err = c.ended-s.started, outcome, err
	info.Self = info.Run - (c.away - s.away)
	c.away += info.Self
	for at := r.Outer(); at != nil; at = at.Outer() {
		if below := runnerOf(at); below != nil && below.clock != nil {
			below.clock.away += info.Self
		}
	}
	for _, hooks := range tr.profilers {
		hooks.TaskEnd(info)
	}
	if tr.onlyProfiles() {
		s.forget()
		return
	}
	ctx, ended := s.ctx, *info // a hook that helps would reuse s
	s.ctx = nil
	s.forget()
	f.Aside++
	tr.tellEnd(ctx, &ended)
	f.Aside--
}

// forget lets go of the task that has ended. It may be long before s has another.
func (s *span) forget() { s.tracer, s.info.Scope, s.info.Err, s.info.edges.Epoch = nil, nil, nil, nil }

// rest lets go of what past tasks left in c, which may be nil and has no span open.
func (c *spanClock) rest() {
	if c == nil {
		return
	}
	if c.endedBy = nil; len(c.spans) > 1 {
		c.spans = []*span{c.spans[0]}
	}
}

// park and resume do nothing to a nil clock.
func (c *spanClock) park() {
	if c != nil && c.open > 0 {
		c.parkedAt = time.Now()
	}
}

func (c *spanClock) resume() {
	if c != nil && c.open > 0 {
		c.away += time.Since(c.parkedAt)
	}
}

func (t *tracer) tellEnd(ctx context.Context, info *TaskInfo) {
	for _, hooks := range t.traces {
		if hooks.TaskEnd != nil {
			hooks.TaskEnd(ctx, *info)
		}
	}
}

// taskLost reports a task of p that will never run. Either of t and p may be nil.
func (t *tracer) taskLost(ctx context.Context, p *Pool, task *sched.Task, loss Outcome, err error) {
	if t == nil {
		return
	}
	now := t.now()
	info := &TaskInfo{Name: task.Label().String(), Scope: t.phaseFor(ctx), Start: t.epoch.Add(now), Wait: now - task.Queued, Outcome: loss, Err: err}
	if info.Held = t.heldFor(p, task, now); p != nil {
		info.Pool = &p.info
	}
	var limited time.Duration
	if c := limitClockOf(task); c != nil {
		limited = min(c.Held(reachedLimit(task), now), info.Wait-info.Held)
		info.Held += limited
	}
	if t.hasEdges() {
		lostEdges(info, task, limited, t, now)
	}
	for _, hooks := range t.profilers {
		hooks.TaskEnd(info)
	}
	p.endHook(hasPlan(task), func() { t.tellEnd(ctx, info) })
}

// limitClockOf returns the clock of the Limit that t is under, or nil.
func limitClockOf(t *sched.Task) *limitclock.Clock {
	if g := groupOf(t); g != nil {
		return g.atLimit
	}
	return nil
}

// reachedLimit returns from when t's Limit counts. Its options come before that, but a
// pause or Rate may come at any time.
func reachedLimit(t *sched.Task) time.Duration {
	if terms := termsOf(t); terms != nil && terms.Held != nil {
		return t.Queued + terms.Held.Total() - terms.Held.Pause - terms.Held.Rate
	}
	return t.Queued
}

// heldFor returns the part of a task's wait, which ends now, for which it was held
// by anything but a Limit. p may be nil.
func (t *tracer) heldFor(p *Pool, task *sched.Task, now time.Duration) (held time.Duration) {
	wait := now - task.Queued
	if terms := termsOf(task); terms != nil && terms.Held != nil {
		held = terms.Held.Total()
	} else if p != nil && p.sched.WasPaused() {
		held = p.sched.PausedFor(t.epoch.Add(now), wait)
	}
	return min(held, wait)
}
