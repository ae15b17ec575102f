package stress

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin"
)

// traceCounts is what a program's trace has heard.
type traceCounts struct {
	scopes, pools, workers atomic.Int64 // started, less ended
	started                atomic.Int64
	ended                  [bobbin.OutcomeRetried + 1]atomic.Int64
}

func (c *traceCounts) hooks(w *program) *bobbin.Trace {
	return &bobbin.Trace{
		ScopeStart:  func(*bobbin.ScopeInfo) { c.scopes.Add(1) },
		ScopeEnd:    func(*bobbin.ScopeInfo) { c.scopes.Add(-1) },
		PoolStart:   func(*bobbin.PoolInfo) { c.pools.Add(1) },
		WorkerStart: func(*bobbin.WorkerInfo) { c.workers.Add(1) },
		WorkerEnd:   func(*bobbin.WorkerInfo) { c.workers.Add(-1) },
		TaskStart:   func(context.Context, bobbin.TaskInfo) { c.started.Add(1) },
		PoolEnd: func(p *bobbin.PoolInfo) {
			c.pools.Add(-1)
			if s := p.Stats(); s.Workers != 0 || ended(s) != s.Accepted {
				w.failf("PoolEnd came early: %+v", s)
			}
		},
		TaskEnd: func(_ context.Context, t bobbin.TaskInfo) {
			c.ended[t.Outcome].Add(1)
			if t.Wait < 0 || t.Self < 0 || t.Self > t.Run {
				w.failf("impossible times: %+v", t)
			}
		},
	}
}

// check compares the trace with what the program's tasks did.
func (c *traceCounts) check(w *program, ran, retried, crashed, lost int64) {
	if scopes, pools, workers := c.scopes.Load(), c.pools.Load(), c.workers.Load(); scopes != 0 || pools != 0 || workers != 0 {
		w.failf("the trace missed the end of %d scopes, %d pools and %d workers", scopes, pools, workers)
	}
	if heard := c.ended[bobbin.OutcomeRetried].Load(); heard < retried {
		w.failf("the trace heard of %d retries, want %d", heard, retried)
	}
	heard := [...]int64{
		c.started.Load(),
		c.ended[bobbin.OutcomeCompleted].Load() + c.ended[bobbin.OutcomeFailed].Load(),
		c.ended[bobbin.OutcomePanicked].Load(),
		c.ended[bobbin.OutcomeSkipped].Load() + c.ended[bobbin.OutcomeDropped].Load(),
	}
	if want := [...]int64{ran + retried, ran - crashed, crashed, lost}; heard != want {
		w.failf("tasks started, returned, crashed and lost: the trace heard of %v, want %v", heard, want)
	}
}
