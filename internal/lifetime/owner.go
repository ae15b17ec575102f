// Package lifetime says whether an owner, a pool or a scope, is open, draining or
// over, and who joins whom. Owners form trees, and all drain by the same rules.
package lifetime

// Invariants:
//   - An owner's state only moves forward, and no member is open unless its
//     scope is, except while a Stop or an abort is under way.
//   - An owner's load is the sum of the loads of the stopping pools at or below
//     it, plus one for each call that is stopping or building something there.
//     A pool reports nothing until it is stopping, so a scope costs its tasks nothing.
//   - Work reaches a stopping pool only from a task below the innermost stopped
//     owner, whose own pool is busy until after the submit has made its target
//     busy. So the load of a stopped owner cannot pass through zero while work
//     moves between its pools, and zero is final.
//   - An owner that has drained takes no new member, and all its members have drained.
//
// Lock order: a pool's own lock, then Owner.mu, the one lock of a whole tree.

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/yield"
)

type state uint8

const (
	open     state = iota
	draining       // it takes work only from its own tasks
	drained        // it has no work, and takes none
	ending         // a goroutine is joining it and running its cleanups
	over
)

// A Pool is an owner that has work of its own, and no members.
type Pool interface {
	// Gate admits work only from tasks below the given owner, unless an earlier
	// call gave one further down. From then on the pool reports its load.
	Gate(*caller.Owner)
	// Drop carries out an abort, and calls Stop. It may be called many times.
	Drop()
	// Join waits for whatever is left of a pool that has drained.
	Join() Report
}

// An Owner is the life of a pool or scope. Call [Owner.Init] first.
type Owner struct {
	// Set by Init.
	caller.Owner
	Node     tree.Node // ends at an abort, and a scope's also at its very end
	pool     Pool      // nil for a scope
	parent   *Owner
	name     numberedName // a pool's, within its scope
	last     func()
	stopping chan struct{}
	done     chan struct{}
	ledger   *ledger
	mu       *sync.Mutex // shared by the whole tree

	dropping atomic.Bool // somebody has called the pool's Drop

	// Guarded by mu.
	state    state
	stopped  bool // it was itself stopped, as against a scope above it
	gated    bool // a Stop of it has reached every pool below
	load     Load
	lull     chan struct{} // closed when load.Active next reaches zero
	link     list.Link[Owner]
	members  list.List[Owner] // oldest first
	names    names
	cleanups []func() error
	cleaned  bool // the cleanups have been taken

	body chan struct{} // set by DelayCleanups; if not nil, cleanups wait until it is closed
}

// A Load says why an owner must wait.
type Load struct {
	Busy   int // has work of any kind
	Active int // has a worker that is running, or about to be
}

var (
	oneCall  = Load{1, 1}
	lessCall = Load{-1, -1}
)

// Init makes o a pool, or a scope if pool is nil, and a member of scope unless
// that is nil. The end of ctx aborts it, and last is its final hook.
//
// If ctx has ended, or scope refuses the caller, Init reports false and o belongs
// to nobody. Either way o cannot end before [Owner.Start] is called.
func (o *Owner) Init(ctx context.Context, scope *Owner, name string, pool Pool, last func()) bool {
	o.Name, o.pool, o.last, o.load = name, pool, last, oneCall
	o.stopping, o.done = make(chan struct{}), make(chan struct{})
	o.mu, o.ledger = new(sync.Mutex), new(ledger)
	if scope == nil {
		o.Node.InitOwner(ctx, nil)
		return o.Node.Err() == nil
	}
	o.Node.InitOwner(ctx, &scope.Node) // ctx may have been cut loose from it
	return o.Node.Err() == nil && scope.adopt(o, caller.Current())
}

// adopt adds a member, unless o is stopping and c is not a task below it.
func (o *Owner) adopt(member *Owner, c *caller.Caller) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	gate := o.gate()
	if o.state >= drained || gate != nil && !c.WorksBelow(&gate.Owner) {
		return false
	}
	if member.pool != nil {
		member.name = o.names.take(member.Name)
		member.Name = member.name.String()
	}
	member.parent, member.Parent, member.mu, member.Name = o, &o.Owner, o.mu, o.Name+"-"+member.Name
	o.members.PushBack(&member.link, member)
	if gate != nil {
		member.beginDraining()
	}
	o.addLoad(oneCall)
	return true
}

// gate returns the innermost stopped owner at or above o, or nil. It requires mu.
func (o *Owner) gate() *Owner {
	for o != nil && !o.stopped {
		o = o.parent
	}
	return o
}

// Start runs the rest of a new owner's set-up, and then lets it act on its abort
// and end. If a hook cuts the set-up short, nobody will get the owner, so it is stopped.
func (o *Owner) Start(setUp func()) {
	returned := false
	defer func() {
		if !returned {
			o.Stop()
		}
		o.AddLoad(lessCall)
	}()
	o.mu.Lock()
	gate := o.gate()
	o.mu.Unlock()
	if gate != nil && o.pool != nil {
		o.pool.Gate(&gate.Owner)
	}
	setUp()
	returned = true
	if new(tree.Callback).Register(nil, &o.Node, o.aborted) != nil { //nolint:staticcheck // the node stands for the context
		o.aborted(nil)
	}
}

// Scope returns the scope that o belongs to, or nil.
func (o *Owner) Scope() *Owner { return o.parent }

// Stopping returns a channel that is closed when o starts to drain, and already
// closed if its node has ended.
func (o *Owner) Stopping() <-chan struct{} {
	if o.Node.Err() != nil { // the abort's Stop may be behind other callbacks
		o.mu.Lock()
		defer o.mu.Unlock()
		o.beginDraining()
	}
	return o.stopping
}

// Done returns a channel that is closed when o is over.
func (o *Owner) Done() <-chan struct{} { return o.done }

// Hook runs user code on o's behalf, such that it cannot join o.
func (o *Owner) Hook(f func()) { caller.Hook(&o.Owner, f) }

// walk visits o and those below it, parents first, but none below an owner for
// which visit returns false. It requires mu.
func (o *Owner) walk(visit func(*Owner) bool) {
	if visit(o) {
		for member := range o.members.All() {
			member.walk(visit)
		}
	}
}

// pools lists the pools at or below o, leaving out the subtrees for which skip,
// if not nil, returns true.
func (o *Owner) pools(skip func(*Owner) bool) (pools []*Owner) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.walk(func(at *Owner) bool {
		if skip != nil && skip(at) {
			return false
		}
		if at.pool != nil {
			pools = append(pools, at)
		}
		return true
	})
	return pools
}

// Pools returns the pools at or below o that are not over.
func (o *Owner) Pools() (pools []Pool) {
	for _, at := range o.pools(nil) {
		pools = append(pools, at.pool)
	}
	return pools
}

// Stop starts to drain o. No call returns while a pool below still takes outside
// work, and once one has returned the rest cost nothing.
func (o *Owner) Stop() {
	o.mu.Lock()
	o.stopped = true
	if o.state == drained {
		o.beginEnding() // now, and not in its turn: the caller may be what that turn waits for
	}
	o.addLoad(oneCall)
	o.mu.Unlock()

	for _, at := range o.pools(func(at *Owner) bool { return at.gated }) {
		yield.Point()
		at.pool.Gate(&o.Owner)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.walk(func(at *Owner) bool {
		at.beginDraining()
		return !at.gated
	})
	o.gated = true
	o.addLoad(lessCall)
}

// beginDraining requires mu.
func (o *Owner) beginDraining() {
	if o.state == open {
		o.state = draining
		close(o.stopping)
	}
}

// Abort ends o's node with cause, which aborts all below it.
func (o *Owner) Abort(cause error) {
	if !o.Node.Cancel(cause) {
		o.aborted(nil) // whoever ended the node may not have got this far
	}
}

func (o *Owner) aborted(error) {
	switch {
	case o.pool != nil:
		o.dropping.Store(true)
		o.pool.Drop()
	case o.parent == nil || !o.parent.Node.Ended(): // else it is cleaned up in its turn
		o.Stop()
	}
}

// AddLoad changes the load of o and of the owners above it.
func (o *Owner) AddLoad(change Load) {
	yield.Point()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addLoad(change)
}

// addLoad also sets off the end of the outermost owner that has drained. It
// requires mu.
func (o *Owner) addLoad(change Load) {
	var outermost *Owner
	for ; o != nil; o = o.parent {
		o.load.Busy += change.Busy
		o.load.Active += change.Active
		if o.load.Active == 0 && o.lull != nil {
			close(o.lull)
			o.lull = nil
		}
		if o.load.Busy == 0 && o.stopped && o.state < drained {
			outermost = o
		}
	}
	if outermost == nil {
		return
	}
	outermost.walk(func(at *Owner) bool {
		if at.state >= drained {
			return false
		}
		if at.state = drained; at.pool != nil || at == outermost {
			at.beginEnding() // all pools at once, so that the time is the slowest one's
		}
		return true
	})
}
