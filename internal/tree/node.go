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
//     whoever has seen one of them ended finds all the others ended. Only a foreign
//     parent's end can show sooner, in a direct mirror (see mirror.go). It reaches the
//     nodes below that by a further parent a moment later.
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

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/sameerr"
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
	forOne                       // stands in for a foreign context for one child or callback, and ends with that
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

// A Queued hook stands for tasks that take room in a pool.
type Queued interface {
	Hook
	Pool() *caller.Owner // or nil
	Waiting() bool       // it has a job to withdraw; no lock may be held
}

// A Node is a context in the tree. Call [Node.Init], [Node.InitShared] or
// [Node.InitOwner] before anything else. A context that embeds a Node may have
// its own Value method, but must keep the node's Done and Err.
type Node struct {
	Base
	room annex
}

// A Base is a node with no hook and no owner, which is all that a token needs.
// It is a type of its own because making a node costs mostly its size.
type Base struct {
	state atomic.Uint32 // written under mu

	traits    traits // set by Init
	progress  uint8  // guarded by mu: unfired, firing or fired
	spared    bool   // guarded by mu: it will stay live for good
	transient bool   // guarded by mu: it ends with its last child

	// Set by Init.
	polled *Base           // the nearest node, along first parents, whose own is foreign
	values context.Context // answers Value and Deadline; the foreign parent if polled is this node
	first  edge
	annex  *annex // nil for most tokens

	rare  atomic.Pointer[rare] // written under mu
	cause error                // written under mu; a *marker while closing
	mu    sync.Mutex
	kids  list.List[Base] // guarded by mu; oldest first
}

// An annex holds what a [Node] has room for and a token seldom needs.
type annex struct {
	hook *Hook // guarded by Base.mu

	// Set by Init.
	lag   *lag       // nil unless the node's first parent is foreign, and can lag
	limit *time.Time // the earliest deadline that the node's values may not know of
	owner edge       // its parent is the nearest owner, even if the edge is not linked
}

// noAnnex stands in for a missing annex. Nothing writes to it.
var noAnnex annex

func (n *Base) readAnnex() *annex {
	if n.annex == nil {
		return &noAnnex
	}
	return n.annex
}

// needAnnex must come before n is linked.
func (n *Base) needAnnex() *annex {
	if n.annex == nil {
		n.annex = new(annex)
	}
	return n.annex
}

// Room is the memory that a node needs once something waits for its end.
type Room struct{ rare rare }

// Give saves n an allocation later. It must come before [Base.Link].
func (n *Base) Give(r *Room) { n.rare.Store(&r.rare) }

// rare holds what a node needs only for callbacks, waiters, Done and further parents.
type rare struct {
	others   *Extra              // set before Init
	notify   list.List[Callback] // guarded by Base.mu; a running callback stays at the front
	firer    atomic.Uint64       // the goroutine that runs the hook and callbacks
	finished chan struct{}       // guarded by Base.mu
	disarm   func() bool         // guarded by Base.mu
	armed    atomic.Bool
	mirrored atomic.Bool // the mirror is complete
	mirror
}

func (n *Base) is(t traits) bool { return n.traits&t != 0 }

// needRare requires n.mu.
func (n *Base) needRare() *rare {
	r := n.rare.Load()
	if r == nil {
		r = new(rare)
		n.rare.Store(r)
	}
	return r
}

// nextCallback returns the first of n's callbacks, or nil. It requires n.mu.
func (n *Base) nextCallback() *Callback {
	if r := n.rare.Load(); r != nil && !r.notify.Empty() {
		return r.notify.Front().Value
	}
	return nil
}

// Values returns the context that answers for n's values.
func (n *Base) Values() context.Context { return n.values }

// Deadline returns the earliest deadline of n's parents, its owner included.
func (n *Base) Deadline() (time.Time, bool) {
	deadline, ok := n.values.Deadline()
	if limit := n.readAnnex().limit; limit != nil && (!ok || limit.Before(deadline)) {
		return *limit, true
	}
	return deadline, ok
}

// Value implements [context.Context].
func (n *Base) Value(key any) any {
	if !Owns(key) {
		return n.values.Value(key)
	}
	if key == stdKey {
		return n.needMirror().ctx.Value(key)
	}
	return n
}

// Value implements [context.Context].
func (n *Node) Value(key any) any {
	if key == (nodeKey{}) {
		return n
	}
	return n.Base.Value(key)
}

// Done implements [context.Context].
func (n *Base) Done() <-chan struct{} { return n.needMirror().done }

// Err implements [context.Context]. It sees at once the end of any standard
// context that is above n by way of first parents.
func (n *Base) Err() error {
	if n.state.Load() == live && n.polled == nil {
		return nil
	}
	return n.err()
}

func (n *Base) err() error {
	// Asking the parent can be slow: an ended node need not, and a live one may end meanwhile.
	if w := n.polled; w != nil && !n.Ended() && w.outer() == nil && w.values.Err() == nil && !n.Ended() {
		return nil // what poll would find, in one call
	}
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
func (n *Base) Cause() error {
	if n.Err() == nil {
		return nil
	}
	return n.cause
}

// Echoes reports whether err only repeats that n has ended: it is n's Err or cause.
func (n *Base) Echoes(err error) bool {
	if owner := n.readAnnex().owner.parent; owner != nil {
		_ = owner.Err() // err may come from someone who saw the owner's foreign parent end first
	}
	ended := n.Err()
	// The cause goes first: it matches itself at once, however many errors it wraps.
	return ended != nil && (sameerr.Is(err, n.cause) || errors.Is(err, ended))
}

// Ended reports whether n has ended. Unlike Err it asks no foreign parent, so
// it is safe under any lock, and it may lag behind Done.
func (n *Base) Ended() bool { return n.state.Load() != live }

// Finished reports whether n has ended and its callbacks and children are done.
func (n *Base) Finished() bool { return n.state.Load()&phaseMask == canceled }
