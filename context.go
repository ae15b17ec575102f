package bobbin

// The contexts that tasks get. None changes once it has been handed out.

import (
	"context"
	"time"
	"unsafe"
	"weak"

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
//
// An abort cancels the tasks first, and a call made after that returns a closed channel.
// The call also notices at once if the context given to [NewPool] has ended.
func Stopping(ctx context.Context) <-chan struct{} {
	if o := ownerOf(ctx); o != nil {
		return o.Stopping()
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
	phase  *ScopeInfo // if not nil, it overrides that of values
}

// detach leaves out the contexts of tasks, tokens and scopes that ctx is made of.
// Were they kept, a task that resubmits itself would grow a chain without end.
func (p *Pool) detach(ctx context.Context) (d detached) {
	for d.pool = p; ; {
		var phase *ScopeInfo
		switch c := ctx.(type) {
		case *detached:
			ctx, phase = c.values, c.phase
		case *valuesOnly:
			ctx = c.from
		case *tree.Timed:
			ctx = c.Above()
		case *scopeContext:
			ctx, phase = c.owner.Node.Values(), c.owner.info
		default:
			values, ok := tree.Unwrap(ctx)
			if d.values, ctx = ctx, values; !ok {
				return d
			}
		}
		if d.phase == nil {
			d.phase = phase
		}
	}
}

// A valuesOnly context has the values of another, and never ends. Unlike
// [context.WithoutCancel], detach sees through it.
type valuesOnly struct {
	context.Context
	from context.Context
}

func valuesOf(ctx context.Context) *valuesOnly {
	if again, ok := ctx.(*valuesOnly); ok {
		return again
	}
	return &valuesOnly{context.WithoutCancel(ctx), ctx}
}

// context returns the context for the pool's own hooks.
func (p *Pool) context() context.Context { return &detached{pool: p, values: p.owner.Node.Values()} }

func (c *detached) Deadline() (time.Time, bool) { return c.pool.owner.Node.Deadline() }
func (c *detached) Done() <-chan struct{}       { return c.pool.owner.Node.Done() }
func (c *detached) Err() error                  { return c.pool.owner.Node.Err() }
func (c *detached) String() string              { return "bobbin.Pool(" + c.pool.owner.Name + ")" }

func (c *detached) Value(key any) any {
	switch {
	case key == ownerKey{}:
		return &c.pool.owner
	case key == phaseKey{} && c.phase != nil:
		return c.phase
	case tree.Owns(key):
		return c.pool.owner.Node.Value(key)
	}
	return labelled(c.values, key).Value(key)
}

// A contextCache lets a runner reuse one detached context while the submitter's
// repeats. At rest it holds that weakly, so an idle worker keeps no values alive.
type contextCache struct {
	current  *detached
	from     context.Context // the submitter's, for which current was last returned
	rested   weak.Pointer[detached]
	restedAt uintptr // the address of the values last let go of

	phased *detached // current or nil: the context that phase was looked up for
	phase  *ScopeInfo
}

// identity returns the two words of an interface. Comparing those is quick, and
// unlike == on contexts it cannot panic on an uncomparable type.
func identity(ctx *context.Context) [2]uintptr { return *(*[2]uintptr)(unsafe.Pointer(ctx)) }

// is reports whether c, which may be nil, has exactly these values and this phase.
func (c *detached) is(values *context.Context, phase *ScopeInfo) bool {
	return c != nil && identity(&c.values) == identity(values) && c.phase == phase
}

// get returns the context for a task that was submitted to p with ctx.
func (c *contextCache) get(p *Pool, ctx *context.Context) *detached {
	if identity(ctx) == identity(&c.from) {
		return c.current
	}
	return c.miss(p, *ctx)
}

func (c *contextCache) miss(p *Pool, ctx context.Context) *detached {
	if d, ok := ctx.(*detached); ok && d.pool == p {
		c.from = nil // a task that resubmits itself may keep the runner busy for ever
		return d
	}
	d := p.detach(ctx)
	if c.current == nil {
		c.current = c.rested.Value()
	}
	if !c.current.is(&d.values, d.phase) {
		c.current, c.rested, c.phased, c.phase = new(d), weak.Pointer[detached]{}, nil, nil
	}
	c.from = ctx
	return c.current
}

// phaseOf returns the phase of a task whose context is ctx.
func (c *contextCache) phaseOf(ctx context.Context, t *tracer) *ScopeInfo {
	d, ok := ctx.(*detached)
	if !ok || d != c.current {
		return t.phaseFor(ctx)
	}
	if c.phased != d {
		c.phased, c.phase = d, phaseOf(d)
	}
	return c.phase
}

// rest lets go of the cached context. A weak pointer costs an allocation, so
// one is made only for a context that has come twice running.
func (c *contextCache) rest() {
	d := c.current
	if d == nil {
		return
	}
	at := identity(&d.values)[1]
	if at == c.restedAt && c.rested == (weak.Pointer[detached]{}) {
		c.rested = weak.Make(d)
	}
	*c = contextCache{rested: c.rested, restedAt: at}
}

type node = tree.Node

// An attached context belongs to a group or future. It ends with the caller's
// context, with the pool's abort, or when its work is over.
type attached struct {
	node
	hook  tree.Hook
	pool  *Pool
	owner *owner // the pool's; for RunGroup, that of the task context above it, if any
}

// prepare readies c to be linked below ctx and p, which may be nil, and returns
// the arguments for that.
func (c *attached) prepare(ctx context.Context, p *Pool) (values context.Context, parent, owner *node) {
	var above *attached
	switch t := ctx.(type) {
	case *detached:
		parent = &t.pool.owner.Node
	case *scopeContext:
		parent = &t.owner.Node
	case *group:
		above = &t.attached
	case *job:
		above = &t.attached
	}
	if above != nil {
		// Skipping the levels between keeps lookups cheap at any depth of nesting.
		ctx, parent, c.owner = above.Values(), &above.node, above.owner
	}
	if p != nil {
		c.pool, c.owner, owner = p, &p.owner, &p.owner.Node
	}
	return ctx, parent, owner
}

func (c *attached) String() string { return "bobbin task context" }

func (c *attached) Value(key any) any {
	switch {
	case key == ownerKey{} && c.owner != nil:
		return c.owner
	case tree.Owns(key):
		return c.node.Value(key)
	}
	return labelled(c.Values(), key).Value(key)
}

// loss says what becomes of a task of c that has not started, and why: nothing,
// while the outcome is zero. It must be called with no lock held.
func (c *attached) loss() (Outcome, error) {
	ended := c.Err() != nil // read first, or an abort that came between would pass for a skip
	yield.Point()
	switch {
	case c.pool != nil && c.pool.owner.Node.Err() != nil:
		return OutcomeDropped, c.pool.owner.Node.Cause()
	case ended:
		return OutcomeSkipped, c.Cause()
	}
	return 0, nil
}
