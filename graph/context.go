package graph

// The context of a computation. The user may keep it for ever, so it lets go of its
// run, whose memory can then serve again.
//
// Invariants:
//   - Its token is written once. Until then it ends only with the pool.
//   - A call counts itself in the run, and then checks that the context still has that.
//     The run does the same in reverse. So one of them sees the other.

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/tree"
)

type runContext struct {
	context.Context // the task's

	token atomic.Pointer[cancellation.Token] // made when first needed, as most never are
	run   atomic.Pointer[run]                // nil once it has returned
}

// ended is the token of each context that ended before it needed one.
var ended = func() *cancellation.Token {
	t := cancellation.New(context.Background())
	t.Cancel(nil)
	t.Done() // made now, its channel belongs to no synctest bubble
	return t
}()

type runKey struct{}

// enter returns the computation of g that ctx belongs to, or nil. The caller must
// pass that to leave when it is done with it.
func (g *Graph) enter(ctx context.Context) *run {
	c, _ := ctx.Value(runKey{}).(*runContext)
	if c == nil {
		return nil
	}
	r := c.run.Load()
	if r == nil {
		return nil
	}
	if r.calls.Add(1); c.run.Load() == nil || r.graph != g {
		r.leave()
		return nil
	}
	return r
}

func (r *run) leave() { r.calls.Add(-1) }

// close keeps further calls from r, and reports whether none is in progress.
func (r *run) close() (idle bool) {
	r.ctx.run.Store(nil)
	return r.calls.Load() == 0
}

// cancel may run the user's callbacks.
func (c *runContext) cancel() {
	if c.Context.Err() != nil || !c.token.CompareAndSwap(nil, ended) {
		c.needToken().Cancel(nil)
	}
}

func (c *runContext) needToken() *cancellation.Token {
	if c.token.Load() == nil {
		if t := cancellation.New(c.Context); !c.token.CompareAndSwap(nil, t) {
			t.Cancel(nil)
		}
	}
	return c.token.Load()
}

func (c *runContext) Done() <-chan struct{} { return c.needToken().Done() }

func (c *runContext) Err() error {
	if c.token.Load() == nil && c.Context.Err() == nil {
		return nil
	}
	return c.needToken().Err()
}

func (c *runContext) Value(key any) any {
	switch {
	case key == runKey{}:
		return c
	case tree.Owns(key):
		return c.needToken().Value(key)
	}
	return c.Context.Value(key)
}

// TaskContext implements bare.Context.
func (c *runContext) TaskContext() context.Context { return c.Context }

func (c *runContext) String() string { return "graph computation" }
