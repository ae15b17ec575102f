package bobbin

// Tracing what is already running, while package live records a profile. A pool's or
// group's own tracer never changes. Whoever reports a task asks which to use now.

import (
	"context"

	"github.com/bobbin/bobbin/internal/watch"
)

func init() {
	watch.TraceOf = func(ctx context.Context) any {
		traces := tracesOf(ctx)
		return traces[len(traces)-1]
	}
}

// tracing returns the tracer to report to now, or nil.
func (o *owner) tracing() *tracer {
	if watch.AnyRecording() {
		return o.recorded()
	}
	return o.tracer
}

func (o *owner) recorded() *tracer { return o.tracer.with(o.watch.Recording()) }

func (g *group) tracing() *tracer {
	if watch.AnyRecording() {
		return g.recorded()
	}
	return g.tracer
}

func (g *group) recorded() *tracer { return g.tracer.with(recordingOf(g, g.pool)) }

// tracing returns the tracer for a task of g or, if that is nil, of the pool.
func (r *runner) tracing(g *group) *tracer {
	if g != nil {
		return g.tracing()
	}
	return r.pool.owner.tracing()
}

// recordingOf returns the recording that covers a group on p, or nil. p may be nil.
func recordingOf(ctx context.Context, p *Pool) *watch.Recording {
	if p != nil {
		if r := p.owner.watch.Recording(); r != nil {
			return r
		}
	}
	return watchOf(ctx).Recording()
}

// with returns a tracer for the traces of both t and r. Either may be nil.
func (t *tracer) with(r *watch.Recording) *tracer {
	if r == nil {
		return t
	}
	both, _ := r.Tracer.Load().(*tracer)
	epoch := r.Epoch()
	if t != nil {
		both, epoch = t.recorded.Load(), t.epoch
	}
	if both != nil && both.recording == r {
		return both
	}
	both = newTracer(union(t.all(), []*Trace{r.Trace.Load().(*Trace)}))
	if both.epoch, both.recording = epoch, r; t != nil {
		t.recorded.Store(both)
	} else {
		r.Tracer.Store(both)
	}
	return both
}
