// Package tree is the cancellation tree behind tokens, scopes and task contexts.
package tree

// Invariants:
//   - A node's phase only moves forward, and its cause never changes once it
//     is past closing.
//   - Only a live node gains children and callbacks.
//   - A node is canceled once it has fired and has no children left. Then it
//     unlinks from its parents, which may complete them in turn.
//   - A subtree ends as one. All its nodes are closing before any of them shows
//     that through Err or Done, and Err waits while its node is closing. So
//     whoever has seen one of them ended finds all the others ended.
//   - A node's lock is held until its whole subtree is closing, so whoever takes
//     the lock of an ended node knows that of its descendants too.
//   - A foreign parent (a cancellable context that is not a node) is not asked
//     to end a node until something needs waking. Until then Err polls it.
//
// Lock order: a parent's mu, a child's mu, the locks inside package context.
// No callback, hook or method of a user's context runs under a lock.

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/list"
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

// traits are what a node learns about itself before it is linked.
type traits uint8

const (
	mayExpire traits = 1 << iota // some ancestor may end with DeadlineExceeded
	indirect                     // its mirror must not be a child of the foreign context above it
	isOwner                      // made by InitOwner
	isProxy                      // stands in for a foreign parent of a Shared
	ownerEdge                    // it is linked to its owner, as no other parent leads there

	inherited = mayExpire | indirect
)

// How far a node's hook and callbacks have come.
const (
	unfired = iota
	firing
	fired
)

// A Hook is told that its node has ended, before any callback is.
type Hook interface{ Ended() }

// A Node is a context in the tree. Call [Node.Init], [Node.InitShared] or
// [Node.InitOwner] before anything else. A context that embeds a Node may have
// its own Value method, but must keep the node's Done and Err.
type Node struct {
	state atomic.Uint32 // written under mu

	traits    traits // set by Init
	progress  uint8  // guarded by mu: unfired, firing or fired
	spared    bool   // guarded by mu: it will stay live for good
	transient bool   // guarded by mu: it ends with its last child

	// Set by Init.
	watch  *Node           // the nearest node, along first parents, whose own is foreign
	outer  *Node           // if watch is this node, the next one to poll: see outerOf
	values context.Context // answers Value and Deadline; the foreign parent if watch is this node
	limit  *time.Time      // the earliest deadline that values may not know of
	first  edge
	owner  edge // its parent is the nearest owner, even if the edge is not linked

	rare  atomic.Pointer[rare] // written under mu
	cause error                // written under mu; a *marker while closing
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
	disarm   func() bool         // guarded by Node.mu
	armed    atomic.Bool
	mirrored atomic.Bool // the mirror is complete
	mirror
}

func (n *Node) is(t traits) bool { return n.traits&t != 0 }

// needRare requires n.mu.
func (n *Node) needRare() *rare {
	r := n.rare.Load()
	if r == nil {
		r = new(rare)
		n.rare.Store(r)
	}
	return r
}

// nextCallback returns the first of n's callbacks, or nil. It requires n.mu.
func (n *Node) nextCallback() *Callback {
	if r := n.rare.Load(); r != nil && !r.notify.Empty() {
		return r.notify.Front().Value
	}
	return nil
}

// Values returns the context that answers for n's values.
func (n *Node) Values() context.Context { return n.values }

// Deadline returns the earliest deadline of n's parents, its owner included.
func (n *Node) Deadline() (time.Time, bool) {
	deadline, ok := n.values.Deadline()
	if n.limit != nil && (!ok || n.limit.Before(deadline)) {
		return *n.limit, true
	}
	return deadline, ok
}

// Value implements [context.Context].
func (n *Node) Value(key any) any {
	if !Owns(key) {
		return n.values.Value(key)
	}
	if key == stdKey {
		return n.needMirror().ctx.Value(key)
	}
	return n
}

// Done implements [context.Context].
func (n *Node) Done() <-chan struct{} { return n.needMirror().done }

// Err implements [context.Context]. It sees at once the end of any standard
// context that is above n by way of first parents.
func (n *Node) Err() error {
	if n.state.Load() == live && n.watch == nil {
		return nil
	}
	return n.err()
}

func (n *Node) err() error {
	n.poll()
	switch state := n.awaitShown(); {
	case state == live:
		return nil
	case state&expired != 0:
		return context.DeadlineExceeded
	}
	return context.Canceled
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
// it is safe under any lock, and it may lag behind Done.
func (n *Node) Ended() bool { return n.state.Load() != live }

// Finished reports whether n has ended and its callbacks and children are done.
func (n *Node) Finished() bool { return n.state.Load()&phaseMask == canceled }
