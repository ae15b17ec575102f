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
	parent *Base
	link   list.Link[Base] // guarded by parent.mu
}

// An Extra is the room that a node needs for a parent besides its first and its owner.
type Extra struct {
	edge
	past *Timed // the edge leads past it; such an Extra comes first
	next *Extra
	rare rare // the node's, if this is its first Extra
}

// others returns the first of n's further parents, or nil.
func (n *Base) others() *Extra {
	if r := n.rare.Load(); r != nil {
		return r.others
	}
	return nil
}

// merges reports whether n is linked to several parents.
func (n *Base) merges() bool { return n.is(ownerEdge) && n.first.parent != nil || n.others() != nil }

// AddContext gives n a further parent. It must come before [Base.Link].
func (n *Base) AddContext(x *Extra, ctx context.Context) {
	deadline, timed := ctx.Deadline()
	if timed {
		n.tighten(new(deadline))
	}
	parent := find(ctx).endsWith()
	if parent == nil {
		return
	}
	if !timed && parent.hasCustomParent() {
		n.traits |= indirect // it may expire unannounced
	}
	n.addParent(x, parent)
}

func (n *Base) addParent(x *Extra, parent *Base) {
	n.traits |= parent.traits & mayExpire
	n.rare.CompareAndSwap(nil, &x.rare)
	r := n.rare.Load()
	x.parent, x.next, r.others = parent, r.others, x
}

// Link puts n, which is a token, in the tree.
func (n *Base) Link(p Parent) {
	n.descend(p)
	if n.link(); p.timed != nil {
		n.Arm() // it must leave the node above even if nobody polls it
	}
}

// Init links n into the tree. Its values and deadline come from values, and so
// does its first parent unless the caller passes that node. The owner, if any,
// is a second parent, made by [Node.InitOwner]. The hook, if any, may be called
// even before Init returns.
//
// Init does not arm n: the end of a foreign parent closes Done and shows in Err,
// but runs the hook only once Err has seen it or [Base.Arm] has been called.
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
		n.room.limit = &deadline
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
	if n.annex = &n.room; hook != nil {
		n.room.hook = hook
	}
	if parent == nil {
		n.descend(ParentOf(values, nil))
	} else {
		n.descend(Parent{values: values, node: &parent.Base})
	}
	if first := n.first.parent; first != nil {
		n.room.owner.parent = first.nearestOwner()
	}
	if owner != nil && &owner.Base != n.room.owner.parent {
		n.room.owner.parent = &owner.Base
		n.traits |= ownerEdge | owner.traits&mayExpire
		if n.tighten(owner.room.limit); owner.room.limit == nil && owner.is(mayExpire) {
			n.traits |= indirect // it may expire unannounced
		}
	}
}

// descend makes p the first parent of n.
func (n *Base) descend(p Parent) {
	n.values = p.values
	if p.foreign {
		if n.pollValues(p.node); p.timed != nil {
			n.addParent(&Extra{past: p.timed}, p.node)
		}
		return
	}
	parent := p.node
	if parent == nil {
		return
	}
	n.first.parent = parent
	n.traits |= parent.traits & inherited
	if parent.polled != nil {
		n.polled = parent.polled
	}
	if parent.annex != nil {
		n.tighten(parent.annex.limit)
	}
}

// nearestOwner returns an owner whose end is known to reach n, or nil.
func (n *Base) nearestOwner() *Base {
	if n.is(isOwner) {
		return n
	}
	return n.readAnnex().owner.parent
}

// tighten makes n's deadline no later than limit, which may be nil.
func (n *Base) tighten(limit *time.Time) {
	if limit == nil {
		return
	}
	if a := n.needAnnex(); a.limit == nil || limit.Before(*a.limit) {
		a.limit = limit
	}
}

// link makes n's edges, or ends n if a parent has ended.
func (n *Base) link() {
	if n.first.parent != nil {
		n.attach(&n.first)
	}
	if !n.is(ownerEdge) && n.others() == nil {
		return
	}
	if n.is(ownerEdge) {
		n.attachFurther(&n.annex.owner)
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

func (n *Base) attachFurther(e *edge) {
	if e.parent.poll(); e.parent.Ended() {
		n.poll() // if the first parent has ended too, its cause counts
	}
	n.attach(e)
}

func (n *Base) attach(e *edge) {
	if !n.tryAttach(e) {
		state := e.parent.awaitShown()
		fireAll(n.mark(state&expired, e.parent.cause))
	}
}

// tryAttach makes the edge, unless its parent has ended.
func (n *Base) tryAttach(e *edge) bool {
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
func (n *Base) unlink() {
	completed := make([]*Base, 0, 2)
	for {
		if n.first.parent != nil && n.first.parent.cut(&n.first) {
			completed = append(completed, n.first.parent)
		}
		if n.is(ownerEdge) && n.annex.owner.parent.cut(&n.annex.owner) {
			completed = append(completed, n.annex.owner.parent)
		}
		for x := n.others(); x != nil; x = x.next {
			if x.parent.cut(&x.edge) {
				completed = append(completed, x.parent)
			}
			if x.parent.is(forOne) {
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

// cut removes the edge to a child, and reports whether that completed n.
func (n *Base) cut(e *edge) bool {
	n.mu.Lock()
	n.kids.Remove(&e.link)
	if !n.complete() {
		n.mu.Unlock()
		return false
	}
	n.unlockFinished()
	return true
}
