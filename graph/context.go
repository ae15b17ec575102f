package graph

// The context of a computation. The user may keep it for ever, so it lets go of its
// run, whose memory can then serve again.
//
// Invariants:
//   - Its token is written once. Until then it ends only with the pool.
//   - Its run is read only by a call that is counted, and cleared only if none is.

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/tree"
)

type runContext struct {
	context.Context // the task's

	token atomic.Pointer[cancellation.Token] // made when first needed, as most never are
	calls atomic.Int64                       // of Get and GetAll in progress, plus closed once no more may begin
	run   *run
}

const closed = math.MinInt64 / 2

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
	if c.calls.Add(1) > 0 && c.run.graph == g {
		return c.run
	}
	c.calls.Add(-1)
	return nil
}

func (r *run) leave() { r.ctx.calls.Add(-1) }

// close keeps further calls from the run, and reports whether none is in progress.
func (c *runContext) close() (idle bool) {
	if idle = c.calls.Add(closed) == closed; idle {
		c.run = nil
	}
	return idle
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

func (c *runContext) String() string { return "graph computation" }
