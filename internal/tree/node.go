// Package tree is the cancellation tree behind tokens, scopes and task contexts.
package tree

// Invariants:
//   - A node's phase only moves forward, and its cause never changes once it
//     has left live.
//   - Only a live node gains children and callbacks.
//   - A node is canceled once it has fired and has no children left. Then it
//     unlinks from its parents, which may complete them in turn.
//   - A subtree ends as one. All its nodes are closing before any of them shows
//     that through Err or Done, and Err waits while its node is closing. So
//     whoever has seen one of them ended finds all the others ended.
//   - A node's lock is held until its whole subtree is closing, so whoever takes
//     the lock of an ended node knows that of its descendants too.
//   - Nothing is registered with a foreign parent (a cancellable context that is
//     not a node) until something needs waking. Until then Err polls it.
//
// Lock order: a parent's mu, a child's mu, the locks inside package context.
// No callback, hook or method of a foreign context runs under a lock.

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// A node's state is one of these phases, plus the expired bit.
const (
	live      = iota
	closing   // ended, but not yet seen to have
	canceling // ended; callbacks or children have yet to finish
	canceled

	phaseMask = 3
	expired   = 4 // Err is DeadlineExceeded
)

// A Hook is told that its node has ended, before any callback is.
type Hook interface{ Ended() }

// A Node is a context in the tree. Call [Node.Init] before anything else.
type Node struct {
	state atomic.Uint32 // written under mu

	mayExpire bool // set by Init: some ancestor is foreign
	firing    bool // guarded by mu: its hook and callbacks have begun
	fired     bool // guarded by mu: they have all returned
	spared    bool // guarded by mu: it will stay live for good

	// Set by Init.
	watch  *Node           // the nearest node, along first parents, whose own is foreign
	values context.Context // answers Value and Deadline; the foreign parent if watch is this node
	first  edge

	rare  atomic.Pointer[rare] // written under mu
	cause error                // written under mu, before state leaves live
	mu    sync.Mutex
	hook  *Hook           // guarded by mu
	kids  list.List[Node] // guarded by mu; oldest first
}

// rare holds what most nodes never need. Making a node costs mostly its size.
type rare struct {
	others   *Extra              // set before Init
	notify   list.List[Callback] // guarded by Node.mu; a running callback stays at the front
	firer    atomic.Uint64       // the goroutine that runs the hook and callbacks
	finished chan struct{}       // guarded by Node.mu
	armed    atomic.Bool
	disarm   func() bool // guarded by Node.mu
	mirror
}

// needRare requires n.mu.
func (n *Node) needRare() *rare {
	r := n.rare.Load()
	if r == nil {
		r = new(rare)
		n.rare.Store(r)
	}
	return r
}

// others returns the first of n's further parents, or nil.
func (n *Node) others() *Extra {
	if r := n.rare.Load(); r != nil {
		return r.others
	}
	return nil
}

// nextCallback returns the first of n's callbacks, or nil. It requires n.mu.
func (n *Node) nextCallback() *Callback {
	if r := n.rare.Load(); r != nil && !r.notify.Empty() {
		return r.notify.Front().Value
	}
	return nil
}

// An edge joins a node to one parent.
type edge struct {
	parent *Node
	link   list.Link[Node] // guarded by parent.mu
}

// An Extra is the room that a node needs for each parent after its first.
type Extra struct {
	edge
	proxy bool // parent stands in for a foreign context, and ends with the child
	next  *Extra
	rare  rare // the node's, if this is its first Extra
}

// AddParent gives n a further parent. It must come before [Node.Init].
func (n *Node) AddParent(x *Extra, parent *Node) {
	n.rare.CompareAndSwap(nil, &x.rare)
	r := n.rare.Load()
	x.parent, x.next, r.others = parent, r.others, x
}

// AddContext is [Node.AddParent] for any context.
func (n *Node) AddContext(x *Extra, ctx context.Context) {
	parent, foreign := find(ctx)
	if foreign {
		parent, x.proxy = newProxy(ctx), true
	}
	if parent != nil {
		n.AddParent(x, parent)
	}
}

// Init links n into the tree. Its values and deadline come from values, and so
// does its first parent unless the caller already knows that node. The hook,
// if any, may be called even before Init returns.
func (n *Node) Init(values context.Context, parent *Node, hook *Hook) {
	// Even a nil pointer costs a write barrier while the collector is running.
	if n.values = values; hook != nil {
		n.hook = hook
	}
	foreign := false
	if parent == nil {
		parent, foreign = find(values)
	}
	switch {
	case foreign:
		n.watch, n.mayExpire = n, true
	case parent != nil:
		if n.first.parent, n.mayExpire = parent, parent.mayExpire; parent.watch != nil {
			n.watch = parent.watch
		}
	}
	if n.others() != nil {
		n.attachAll()
	} else if parent != nil {
		n.attach(&n.first)
	}
}

func (n *Node) attachAll() {
	for x := n.others(); x != nil; x = x.next {
		n.mayExpire = n.mayExpire || x.parent.mayExpire
	}
	if n.first.parent != nil {
		n.attach(&n.first)
	}
	n.poll()
	for x := n.others(); x != nil; x = x.next {
		x.parent.poll()
		x.parent.Arm() // Err polls only along first parents
		n.attach(&x.edge)
	}
	yield.Point()
	if n.Finished() {
		n.unlink() // it may have finished before its last edge was made
	}
}

func (n *Node) attach(e *edge) {
	p := e.parent
	p.mu.Lock()
	state := p.state.Load()
	if state == live {
		p.kids.PushBack(&e.link, n)
	}
	p.mu.Unlock()
	if state != live {
		p.awaitShown()
		fireAll(n.mark(state&expired, p.cause))
	}
}

// Values returns the context that answers for n's values and deadline.
func (n *Node) Values() context.Context { return n.values }

// Deadline implements [context.Context].
func (n *Node) Deadline() (time.Time, bool) { return n.values.Deadline() }

// Value implements [context.Context].
func (n *Node) Value(key any) any {
	if !Owns(key) {
		return n.values.Value(key)
	}
	if key == stdKey {
		return n.standard().ctx.Value(key)
	}
	return n
}

// Err implements [context.Context].
func (n *Node) Err() error {
	if n.state.Load() == live && n.watch == nil {
		return nil
	}
	return n.err()
}

func (n *Node) err() error {
	if !n.Ended() && n.watch.values.Err() == nil {
		return nil
	}
	n.poll()
	state := n.awaitShown()
	if state == live {
		return nil
	}
	if state&expired != 0 {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// awaitShown returns n's state once that is not closing. The wait is for a
// marker, which runs no user code.
func (n *Node) awaitShown() uint32 {
	for {
		if state := n.state.Load(); state&phaseMask != closing {
			return state
		}
		runtime.Gosched()
	}
}

// Cause returns why n ended, or nil if it is live.
func (n *Node) Cause() error {
	if n.Err() == nil {
		return nil
	}
	return n.cause
}

// Echoes reports whether err only repeats that n has ended: it is n's Err or cause.
func (n *Node) Echoes(err error) bool {
	ended := n.Err()
	return ended != nil && (errors.Is(err, ended) || errors.Is(err, n.cause))
}

// Ended reports whether n has ended. Unlike Err it asks no foreign parent, so
// it is safe under any lock.
func (n *Node) Ended() bool { return n.state.Load() != live }

// Finished reports whether n has ended and its callbacks and children are done.
func (n *Node) Finished() bool { return n.state.Load()&phaseMask == canceled }
