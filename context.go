package bobbin

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/yield"
)

type (
	ownerKey struct{} // the *owner of a task's pool, or of a scope
	phaseKey struct{} // the *ScopeInfo of the innermost scope
	traceKey struct{} // the *tracer with the traces added so far
)

// Stopping returns a channel that is closed when the pool of the task that ctx
// was given to, or the scope that ctx came from, starts to stop. A task that
// would otherwise run for ever watches it, since a drain cancels nothing. For
// any other context it returns nil.
func Stopping(ctx context.Context) <-chan struct{} {
	if o := ownerOf(ctx); o != nil {
		return o.stopping
	}
	return nil
}

func ownerOf(ctx context.Context) *owner {
	o, _ := ctx.Value(ownerKey{}).(*owner)
	return o
}

func phaseOf(ctx context.Context) *ScopeInfo {
	phase, _ := ctx.Value(phaseKey{}).(*ScopeInfo)
	return phase
}

// A detached context belongs to a task of Go. It has the submitter's values and
// the pool's cancellation.
type detached struct {
	pool   *Pool
	values context.Context
}

// context returns the context for the pool's own hooks.
func (p *Pool) context() context.Context { return &detached{p, p.owner.node.Values()} }

func (c *detached) Deadline() (time.Time, bool) { return time.Time{}, false }
func (c *detached) Done() <-chan struct{}       { return c.pool.owner.node.Done() }
func (c *detached) Err() error                  { return c.pool.owner.node.Err() }
func (c *detached) String() string              { return "bobbin.Pool(" + c.pool.owner.name + ")" }

func (c *detached) Value(key any) any {
	switch {
	case key == ownerKey{}:
		return &c.pool.owner
	case tree.Owns(key):
		return c.pool.owner.node.Value(key)
	}
	return c.values.Value(key)
}

// valuesOf strips the task contexts off ctx. Were they wrapped again, a task
// that resubmits itself would grow a chain without end.
func valuesOf(ctx context.Context) context.Context {
	for {
		switch c := ctx.(type) {
		case *detached:
			ctx = c.values
		case *group:
			ctx = c.node.Values()
		case *job:
			ctx = c.node.Values()
		default:
			return ctx
		}
	}
}

// An attached context belongs to a group or future. It ends with the caller's
// context, with the pool's abort, or when its work is over.
type attached struct {
	node  tree.Node
	hook  tree.Hook
	pool  *Pool
	owner *owner // the pool's; for RunGroup, that of the task context above it, if any
}

// init links c below parent and p, which may be nil. The node calls hook when
// it ends, possibly before init returns.
func (c *attached) init(parent context.Context, p *Pool, hook tree.Hook) {
	var (
		node  *tree.Node
		above *attached
		owner *tree.Node
	)
	switch t := parent.(type) {
	case *detached:
		node = &t.pool.owner.node
	case *group:
		above = &t.attached
	case *job:
		above = &t.attached
	case *scopeContext:
		node = &t.owner.node
	}
	if above != nil {
		// Skipping the levels between keeps lookups cheap at any depth of nesting.
		parent, node, c.owner = above.node.Values(), &above.node, above.owner
	}
	if c.pool = p; p != nil {
		c.owner, owner = &p.owner, &p.owner.node
	}
	c.hook = hook
	c.node.Init(parent, node, owner, &c.hook)
	c.node.Arm()
}

func (c *attached) Deadline() (time.Time, bool) { return c.node.Deadline() }
func (c *attached) Done() <-chan struct{}       { return c.node.Done() }
func (c *attached) Err() error                  { return c.node.Err() }
func (c *attached) String() string              { return "bobbin task context" }

func (c *attached) Value(key any) any {
	if key == (ownerKey{}) && c.owner != nil {
		return c.owner
	}
	return c.node.Value(key)
}

// loss says what becomes of a task of c that has not started: nothing, while
// the result is zero. It must be called with no lock held.
func (c *attached) loss() Outcome {
	ended := c.node.Err() != nil // read first, or an abort that came between would pass for a skip
	yield.Point()
	switch {
	case c.pool != nil && c.pool.owner.node.Err() != nil:
		return OutcomeDropped
	case ended:
		return OutcomeSkipped
	}
	return 0
}
