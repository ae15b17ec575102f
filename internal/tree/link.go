package tree

// Linking a node to its parents, and unlinking it. A node is complete before
// its first edge is made, since from then on it can be ended. See node.go for
// the invariants.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// An edge joins a node to one parent.
type edge struct {
	parent *Node
	link   list.Link[Node] // guarded by parent.mu
}

// An Extra is the room that a node needs for a parent besides its first and its owner.
type Extra struct {
	edge
	proxy bool // parent stands in for a foreign context, and ends with the child
	next  *Extra
	rare  rare // the node's, if this is its first Extra
}

// others returns the first of n's further parents, or nil.
func (n *Node) others() *Extra {
	if r := n.rare.Load(); r != nil {
		return r.others
	}
	return nil
}

// merges reports whether n is linked to several parents.
func (n *Node) merges() bool { return n.is(ownerEdge) && n.first.parent != nil || n.others() != nil }

// AddContext gives n a further parent. It must come before [Node.Init].
func (n *Node) AddContext(x *Extra, ctx context.Context) {
	deadline, timed := ctx.Deadline()
	if timed {
		n.tighten(new(deadline))
	}
	parent, foreign := find(ctx)
	if foreign {
		parent, x.proxy = newProxy(ctx, parent), true
	}
	if parent == nil {
		return
	}
	if !timed && parent.hasCustomParent() {
		n.traits |= indirect // it may expire unannounced
	}
	n.traits |= parent.traits & mayExpire
	n.rare.CompareAndSwap(nil, &x.rare)
	r := n.rare.Load()
	x.parent, x.next, r.others = parent, r.others, x
}

// Init links n into the tree. Its values and deadline come from values, and so
// does its first parent unless the caller passes that node. The owner, if any,
// is a second parent, made by [Node.InitOwner]. The hook, if any, may be called
// even before Init returns.
//
// Init does not arm n: the end of a foreign parent closes Done and shows in Err,
// but runs the hook only once Err has seen it or [Node.Arm] has been called.
func (n *Node) Init(values context.Context, parent, owner *Node, hook *Hook) {
	n.prepare(values, parent, owner, hook)
	n.link()
}

// InitOwner is [Node.Init] for the node of a pool or scope, which can be the
// owner of others and can be spared. It is armed.
func (n *Node) InitOwner(values context.Context, owner *Node) {
	n.prepare(values, nil, owner, nil)
	n.traits |= isOwner | indirect // a standard child could not be spared
	if deadline, ok := n.Deadline(); ok {
		n.limit = &deadline
	} else if !n.hasCustomParent() && (owner == nil || !owner.is(mayExpire)) {
		n.traits &^= mayExpire
	}
	n.link()
	n.poll()
	n.Arm()
}

// prepare fills in n, which nothing else can reach yet. It stores no nil
// pointers, which cost a write barrier like any other.
func (n *Node) prepare(values context.Context, parent, owner *Node, hook *Hook) {
	if n.values = values; hook != nil {
		n.hook = hook
	}
	foreign := false
	if parent == nil {
		parent, foreign = find(values)
	}
	if foreign {
		n.watchValues(parent)
	} else if parent != nil {
		n.inherit(parent)
	}
	if owner != nil && owner != n.owner.parent {
		n.owner.parent = owner
		n.traits |= ownerEdge | owner.traits&mayExpire
		if n.tighten(owner.limit); owner.limit == nil && owner.is(mayExpire) {
			n.traits |= indirect // it may expire unannounced
		}
	}
}

// inherit makes parent n's first.
func (n *Node) inherit(parent *Node) {
	n.first.parent = parent
	n.traits |= parent.traits & inherited
	n.tighten(parent.limit)
	if parent.watch != nil {
		n.watch = parent.watch
	}
	if parent.is(isOwner) {
		n.owner.parent = parent
	} else if parent.owner.parent != nil {
		n.owner.parent = parent.owner.parent
	}
}

// tighten makes n's deadline no later than limit, which may be nil.
func (n *Node) tighten(limit *time.Time) {
	if limit != nil && (n.limit == nil || limit.Before(*n.limit)) {
		n.limit = limit
	}
}

// link makes n's edges, or ends n if a parent has ended.
func (n *Node) link() {
	if n.first.parent != nil {
		n.attach(&n.first)
	}
	if !n.is(ownerEdge) && n.others() == nil {
		return
	}
	if n.is(ownerEdge) {
		n.attachFurther(&n.owner)
	}
	for x := n.others(); x != nil; x = x.next {
		x.parent.Arm() // Err polls only along first parents
		n.attachFurther(&x.edge)
	}
	yield.Point()
	if n.Finished() {
		n.unlink() // it may have finished before its last edge was made
	}
}

func (n *Node) attachFurther(e *edge) {
	if e.parent.poll(); e.parent.Ended() {
		n.poll() // if the first parent has ended too, its cause counts
	}
	n.attach(e)
}

func (n *Node) attach(e *edge) {
	if !n.tryAttach(e) {
		state := e.parent.awaitShown()
		fireAll(n.mark(state&expired, e.parent.cause))
	}
}

// tryAttach makes the edge, unless its parent has ended.
func (n *Node) tryAttach(e *edge) bool {
	p := e.parent
	p.mu.Lock()
	ok := !p.Ended()
	if ok {
		p.kids.PushBack(&e.link, n)
	}
	p.mu.Unlock()
	return ok
}

// unlink takes n from its parents, then each parent that this completes from
// its own, and so on up.
func (n *Node) unlink() {
	completed := make([]*Node, 0, 2)
	for {
		if n.first.parent != nil && n.first.cut() {
			completed = append(completed, n.first.parent)
		}
		if n.is(ownerEdge) && n.owner.cut() {
			completed = append(completed, n.owner.parent)
		}
		for x := n.others(); x != nil; x = x.next {
			if x.cut() {
				completed = append(completed, x.parent)
			}
			if x.proxy {
				x.parent.Close()
			}
		}
		last := len(completed) - 1
		if last < 0 {
			return
		}
		n, completed = completed[last], completed[:last]
	}
}

// cut removes the edge, and reports whether that completed the parent.
func (e *edge) cut() bool {
	p := e.parent
	p.mu.Lock()
	p.kids.Remove(&e.link)
	if !p.complete() {
		p.mu.Unlock()
		return false
	}
	p.unlockFinished()
	return true
}
