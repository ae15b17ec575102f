package tree

// How a node finds its parent in a context, and learns that a foreign one has
// ended. See node.go for the invariants.

import (
	"context"
	"errors"
	"slices"

	"github.com/bobbin/bobbin/internal/yield"
)

// nodeKey is the key under which a node answers with itself.
type nodeKey struct{}

// Owns reports whether key asks about cancellation. A context that takes its
// cancellation from a node must pass such keys to that node.
func Owns(key any) bool { return key == nodeKey{} || key == stdKey }

// TokenNode returns the node of a token, and nil for any other context. Package
// cancellation sets it as it is initialized. A token cannot embed its node: the
// methods would show, and a user's type that embeds the token would pass for it.
var TokenNode = func(context.Context) *Base { return nil }

func (n *Base) self() *Base { return n }

// backing returns the node of a token or of a context that embeds one, or nil.
func backing(ctx context.Context) *Base {
	if c, ok := ctx.(interface{ self() *Base }); ok {
		return c.self()
	}
	return TokenNode(ctx)
}

// Unwrap returns the context that answers for the values of ctx, if ctx is a
// token or embeds a [Node]. Keeping that instead lets the node be collected.
func Unwrap(ctx context.Context) (values context.Context, ok bool) {
	if n := backing(ctx); n != nil {
		return n.values, true
	}
	return nil, false
}

// A Parent is a context, with its place in the tree.
type Parent struct {
	values  context.Context
	node    *Base // that values ends with or, if it is foreign, the nearest above it; may be nil
	foreign bool
	timed   *Timed // if values ends with one, and so with node too
}

// find returns the place of ctx.
func find(ctx context.Context) Parent {
	if n := backing(ctx); n != nil {
		return Parent{values: ctx, node: n}
	}
	done := ctx.Done()
	if done == nil {
		return Parent{values: ctx}
	}
	p := Parent{values: ctx, foreign: true}
	switch above := ctx.Value(nodeKey{}).(type) {
	case *Base:
		p.node = above
	case *Node:
		p.node = &above.Base
	case *Timed:
		outer := find(above.Above())
		if p.node = outer.node; p.node != nil && !outer.foreign && above.Context.Done() == done && ctx.Err() == nil {
			p.timed = above
		}
		return p
	default:
		return p
	}
	// Contexts that have ended may share one closed channel, which proves nothing.
	m := p.node.mirrorIfMade()
	p.foreign = m == nil || m.done != done || ctx.Err() != nil
	return p
}

// ParentOf looks up ctx, whose node the caller passes if it is a token.
func ParentOf(ctx context.Context, token *Base) Parent {
	if token != nil {
		return Parent{values: token.values, node: token} // it adds no values, so lookups need not visit it
	}
	return find(ctx)
}

// Foreign reports whether p can end, but is not a node.
func (p Parent) Foreign() bool { return p.foreign }

// endsWith returns the node that p ends with, or nil if it cannot end. For a foreign
// context that is a new proxy, which the caller must close.
func (p Parent) endsWith() *Base {
	if !p.foreign {
		return p.node
	}
	proxy := &Base{traits: forOne}
	proxy.Link(p)
	return proxy
}

// pollValues makes n.values the foreign parent of n. above is the nearest node
// beyond it, or nil.
func (n *Base) pollValues(above *Base) {
	n.polled = n
	n.traits |= mayExpire
	if above == nil {
		return
	}
	if outer := outerOf(above); outer != nil {
		n.needAnnex().lag = &lag{outer, unwrapped(n.values, above)}
	}
}

// unwrapped returns the standard context that ctx ends with, if that too lies below the
// node above. Otherwise ctx merges two lines of contexts, and only it can poll them both.
func unwrapped(ctx context.Context, above *Base) context.Context {
	if std := standardOf(ctx); std != nil {
		if find(std).node == above {
			return std
		}
	}
	return ctx
}

// A lag says what to poll for a foreign parent that can be behind the contexts above it.
type lag struct {
	outer *Base // see outerOf

	// parent is unwrapped. A wrapper that polled the nodes above in its turn would
	// double the cost of Err with each level of nesting.
	parent context.Context
}

func (n *Base) outer() *Base {
	if l := n.readAnnex().lag; l != nil {
		return l.outer
	}
	return nil
}

// parentEnded asks the first parent of n, which is foreign.
func (n *Base) parentEnded() bool {
	if l := n.readAnnex().lag; l != nil {
		return l.parent.Err() != nil
	}
	return n.values.Err() != nil
}

// outerOf returns the nearest node, from n upward, whose mirror can lag behind
// a foreign context. Standard contexts below it stay live until it is polled. A
// direct mirror cannot lag, so nesting seldom adds to what Err must poll.
func outerOf(n *Base) *Base {
	m := n.mirrorIfMade()
	switch {
	case m == nil || n.polled == nil || n.awaitShown() != live:
		return nil
	case m.direct():
		return n.polled.outer()
	}
	return n
}

// hasCustomParent reports whether n is below a foreign context that package
// context did not make.
func (n *Base) hasCustomParent() bool { return n.polled != nil && standardOf(n.polled.values) == nil }

// Foreign returns a context whose Err, asked along with [Base.Ended], tells at
// once whether n has ended. It returns nil if Ended alone does.
func (n *Base) Foreign() context.Context {
	switch {
	case n.polled == nil:
		return nil
	case n.polled.outer() != nil:
		return n
	}
	return n.polled.values
}

// poll ends n if a foreign context above it has ended.
func (n *Base) poll() {
	if p := n.polled; p != nil && !n.Ended() {
		if p.outer() != nil {
			p.pollOuter()
		}
		if p.parentEnded() {
			p.followParent()
		}
	}
}

// pollOuter brings the foreign parent of n up to date.
func (n *Base) pollOuter() {
	top := n.outer()
	for !top.Ended() && !top.polled.parentEnded() {
		if top = top.polled.outer(); top == nil {
			return
		}
	}
	path := append(make([]*Base, 0, 8), n.outer())
	for o := n.outer(); o != top; {
		o = o.polled.outer()
		path = append(path, o)
	}
	for _, o := range slices.Backward(path) {
		if !o.Ended() && o.polled.parentEnded() {
			o.polled.followParent()
		}
		o.awaitShown()
	}
}

// followParent ends n, whose foreign parent has ended. The caller may hold
// locks of its own, so callbacks run elsewhere.
func (n *Base) followParent() {
	if marked := n.markAsParent(); marked != nil {
		go fireAll(marked)
	}
}

func (n *Base) markAsParent() []*Base {
	top := n
	if proxy := n.first.parent; proxy != nil {
		top = proxy // one goroutine then serves all that share the parent
	}
	return top.markAs(n.values)
}

// Notice ends n if a foreign context above it has ended, as Err does. If that is the
// nearest one, the hooks and callbacks wait for start, which must be called unless it is nil.
func (n *Base) Notice() (start func()) {
	if p := n.polled; p != nil && !n.Ended() && p.parentEnded() {
		if marked := p.markAsParent(); marked != nil {
			return func() { go fireAll(marked) }
		}
	}
	n.poll()
	return nil
}

// markAs is [Base.mark] with the error and cause of ctx, which has ended.
func (n *Base) markAs(ctx context.Context) []*Base {
	return n.mark(kindOf(ctx.Err()), context.Cause(ctx))
}

func kindOf(err error) uint32 {
	if errors.Is(err, context.DeadlineExceeded) {
		return expired
	}
	return 0
}

// Arm makes the foreign context above n, if any, end n without being polled.
func (n *Base) Arm() {
	if p := n.polled; p != nil && p.first.parent == nil { // a proxy is born armed
		if r := p.rare.Load(); r == nil || !r.armed.Load() {
			p.arm()
		}
	}
}

func (n *Base) arm() {
	n.mu.Lock()
	r := n.needRare()
	n.mu.Unlock()
	if !n.Ended() && !r.armed.Swap(true) {
		n.setDisarm(context.AfterFunc(n.values, func() { fireAll(n.markAs(n.values)) }))
	}
}

// setDisarm has disarm called once n, which has a rare part, has finished.
func (n *Base) setDisarm(disarm func() bool) {
	yield.Point()
	n.mu.Lock()
	over := n.Finished() || n.spared
	if !over {
		n.rare.Load().disarm = disarm
	}
	n.mu.Unlock()
	if over {
		disarm()
	}
}
