package bobbin

// Timing tasks, for traces and for Go's execution tracer. Everything here
// belongs to the goroutine of one runner.

import (
	"context"
	"runtime/trace"
	"time"
)

// A span is the observed part of a frame.
type span struct {
	ctx     context.Context // nil unless the span is open
	tracer  *tracer
	region  *trace.Region
	info    TaskInfo
	started time.Duration // by the tracer's clock
	away    time.Duration // spanClock.away at the start

	label label // the last that was named here, and its name
	name  string
}

// A spanClock keeps a waiter's time apart from that of the tasks that it runs.
type spanClock struct {
	resume time.Duration // in a streak of Go tasks, when the last one ended; else 0
	open   int           // traced spans
	away   time.Duration // in all: time parked, and the own time of tasks that have ended
}

// observed reports whether a task that is about to start needs a span.
func observed(t *tracer) bool { return t != nil || trace.IsEnabled() }

// beginSpan observes the task of r's top frame. t may be nil.
func (r *runner) beginSpan(ctx context.Context, t *tracer, phase *ScopeInfo, queued time.Duration) {
	f := r.top
	if f.span == nil {
		f.span = new(span)
	}
	s := f.span
	if !s.label.same(f.label) {
		s.label, s.name = f.label, f.label.String()
	}
	s.ctx, s.tracer = ctx, t
	if trace.IsEnabled() {
		s.region = trace.StartRegion(ctx, s.name)
	}
	if t == nil {
		return
	}
	r.clock.open++
	// Field by field, and before the clock is read: copying the struct for the hooks
	// stalls on stores that are still in flight.
	info := &s.info
	info.Name, info.Scope, info.Pool, info.Worker = s.name, phase, nil, nil
	info.Run, info.Self, info.Outcome = 0, 0, 0
	if r.pool != nil {
		info.Pool = &r.pool.info
	}
	if w := r.visit.worker; w != nil {
		info.Worker = &w.info
	}
	if r.clock.resume > queued {
		s.started = r.clock.resume
	} else {
		s.started = t.now()
	}
	s.away, r.clock.resume = r.clock.away, 0
	info.Start, info.Wait = t.epoch.Add(s.started), s.started-queued
	f.nested++
	for _, t := range t.traces {
		if t.TaskStart != nil {
			t.TaskStart(ctx, s.info)
		}
	}
	f.nested--
}

// endSpan closes the span of r's top frame, if that has one open.
func (r *runner) endSpan(outcome Outcome) {
	if s := r.top.span; s != nil && s.ctx != nil {
		r.closeSpan(s, outcome)
	}
}

func (r *runner) closeSpan(s *span, outcome Outcome) {
	ctx, t := s.ctx, s.tracer
	s.ctx, s.tracer = nil, nil
	if s.region != nil {
		s.region.End()
		s.region = nil
	}
	if t == nil {
		return
	}
	r.clock.open--
	s.info.Run = t.now() - s.started
	s.info.Self = s.info.Run - (r.clock.away - s.away)
	s.info.Outcome = outcome
	r.visit.discount(s.info.Self)
	r.top.nested++
	t.taskEnd(ctx, &s.info)
	r.top.nested--
	s.info.Scope = nil
}

// discount takes d off the own time of every task in progress on the goroutine.
func (v *visit) discount(d time.Duration) {
	for ; v != nil; v = v.outer {
		if v.runner != nil {
			v.runner.clock.away += d
		}
	}
}

func (t *tracer) taskEnd(ctx context.Context, info *TaskInfo) {
	for _, t := range t.traces {
		if t.TaskEnd != nil {
			t.TaskEnd(ctx, *info)
		}
	}
}

// taskLost reports a task of p, which may be nil, that will never run.
func (t *tracer) taskLost(ctx context.Context, p *Pool, task label, phase *ScopeInfo, queued time.Duration, loss Outcome) {
	now := t.now()
	info := TaskInfo{Name: task.String(), Scope: phase, Start: t.epoch.Add(now), Wait: now - queued, Outcome: loss}
	if p == nil {
		t.taskEnd(ctx, &info)
		return
	}
	info.Pool = &p.info
	p.hook(func() { t.taskEnd(ctx, &info) })
}
