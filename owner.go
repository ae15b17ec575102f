package bobbin

// Pools and scopes form trees of owners, and drain by the same rules.
//
// Invariants:
//   - An owner's load is the sum of the loads of the stopping pools at or below
//     it, plus one for each call that is stopping or building something there.
//     A pool reports nothing until it is stopping, so a scope costs its tasks nothing.
//   - Work reaches a stopping pool only from a task below the innermost stopped
//     owner, whose own pool is busy until after the submit has made its target
//     busy. So the load of a stopped owner cannot pass through zero while work
//     moves between its pools, and zero is final.
//   - An owner that is final takes no new member, and all its members are final.
//
// Lock order: Pool.mu, then family, the one lock of a whole tree.

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/yield"
)

// An owner is the part that a pool and a scope have in common.
type owner struct {
	// Set by init. One of pool and scope is nil.
	node     tree.Node // ends at an abort, and a scope's also at its very end
	pool     *Pool
	scope    *Scope
	parent   *owner // a scope, or nil
	name     string // in full
	seat     seat   // a pool's name within its scope
	stopping chan struct{}
	done     chan struct{}
	ledger   *ledger
	family   *sync.Mutex

	// Guarded by family.
	link    list.Link[owner]
	members list.List[owner] // oldest first
	stopped bool             // it was itself stopped, as against a scope above it
	final   bool             // it has drained
	load    load
	lull    chan struct{} // closed when load.active next reaches zero
}

// A load says why an owner must wait.
type load struct {
	busy   int // has work of any kind
	active int // has a worker that is running, or about to be
}

var (
	oneCall  = load{1, 1}
	lessCall = load{-1, -1}
)

// init makes o a member of the scope of ctx, if there is one. Unless it returns
// an error, o cannot finish until born is called.
func (o *owner) init(ctx context.Context, name string) error {
	o.name, o.family = name, new(sync.Mutex)
	o.stopping, o.done, o.ledger = make(chan struct{}), make(chan struct{}), new(ledger)
	parent := ownerOf(ctx)
	if parent != nil && parent.pool != nil {
		parent = parent.parent
	}
	var above *tree.Node
	if parent != nil {
		above = &parent.node // ctx may have been cut loose from it
	}
	o.node.InitOwner(ctx, above)
	if cause := o.node.Cause(); cause != nil {
		return because(ErrStopped, cause)
	}
	if parent == nil {
		o.load = oneCall
	} else if !parent.adopt(o, currentVisit()) {
		o.node.Cancel(ErrStopped)
		return ErrStopped
	}
	return nil
}

// born runs the rest of a new owner's set-up, and then lets it act on its abort
// and finish. If a hook cuts the set-up short, nobody will get the owner, so it
// is stopped.
func (o *owner) born(setUp func()) {
	returned := false
	defer func() {
		if !returned {
			o.stop()
		}
		o.addLoad(lessCall)
	}()
	setUp()
	returned = true
	if new(tree.Callback).Register(nil, &o.node, o.aborted) != nil { //nolint:staticcheck // the node stands for the context
		o.aborted(nil)
	}
}

// adopt adds a member, unless o is stopping and caller is not a task below it.
func (o *owner) adopt(member *owner, caller *visit) bool {
	o.family.Lock()
	defer o.family.Unlock()
	gate := o.innermostStoppedLocked()
	if o.final || gate != nil && !caller.worksBelow(gate) {
		return false
	}
	if member.pool != nil {
		member.seat = o.scope.seats.take(member.name)
		member.name = member.seat.String()
	}
	member.parent, member.family, member.name = o, o.family, o.name+"-"+member.name
	o.members.PushBack(&member.link, member)
	if gate != nil {
		close(member.stopping)
	}
	member.addLoadLocked(oneCall)
	return true
}

// within reports whether o, which may be nil, is ancestor or lies below it.
func (o *owner) within(ancestor *owner) bool {
	for o != nil && o != ancestor {
		o = o.parent
	}
	return o != nil
}

func (o *owner) innermostStopped() *owner {
	o.family.Lock()
	defer o.family.Unlock()
	return o.innermostStoppedLocked()
}

func (o *owner) innermostStoppedLocked() *owner {
	for o != nil && !o.stopped {
		o = o.parent
	}
	return o
}

// walk visits o and all below it, parents first. It requires family.
func (o *owner) walk(f func(*owner)) {
	f(o)
	for member := range o.members.All() {
		member.walk(f)
	}
}

// pools returns the pools at or below o that have not finished.
func (o *owner) pools() (pools []*Pool) {
	o.family.Lock()
	defer o.family.Unlock()
	o.walk(func(at *owner) {
		if at.pool != nil {
			pools = append(pools, at.pool)
		}
	})
	return pools
}

// hook runs user code on o's behalf, such that it cannot join o.
func (o *owner) hook(f func()) {
	v := &visit{owner: o}
	v.begin()
	defer v.end()
	f()
}

// stop closes the gate of every pool below o. Every call does so in full, since
// none may return while a pool still takes outside work.
func (o *owner) stop() {
	o.family.Lock()
	o.stopped = true
	if o.final && o.scope != nil {
		o.scope.startFinishing() // now, and not in its turn: the caller may be what that turn waits for
	}
	o.addLoadLocked(oneCall)
	o.family.Unlock()

	for _, p := range o.pools() {
		yield.Point()
		p.closeGate()
	}

	o.family.Lock()
	defer o.family.Unlock()
	o.walk(func(at *owner) {
		if !isClosed(at.stopping) {
			close(at.stopping)
		}
	})
	o.addLoadLocked(lessCall)
}

func (o *owner) abort(cause error) {
	if !o.node.Cancel(cause) {
		o.aborted(nil) // whoever ended the node may not have got this far
	}
}

// aborted is called once o's node has ended.
func (o *owner) aborted(error) {
	switch {
	case o.pool != nil:
		o.pool.dropQueue()
	case o.parent == nil || !o.parent.node.Ended(): // else it is cleaned up in its turn
		o.stop()
	}
}

func (o *owner) addLoad(change load) {
	yield.Point()
	o.family.Lock()
	defer o.family.Unlock()
	o.addLoadLocked(change)
}

// addLoadLocked changes the load of o and the owners above it, and sets off the
// end of the outermost that has drained.
func (o *owner) addLoadLocked(change load) {
	var drained *owner
	for ; o != nil; o = o.parent {
		o.load.busy += change.busy
		o.load.active += change.active
		if o.load.active == 0 && o.lull != nil {
			close(o.lull)
			o.lull = nil
		}
		if o.load.busy == 0 && o.stopped && !o.final {
			drained = o
		}
	}
	if drained == nil {
		return
	}
	drained.walk(func(at *owner) {
		if !at.final && at.pool != nil {
			go at.pool.finish() // all at once, so that the time is the slowest pool's
		}
		at.final = true
	})
	if drained.scope != nil {
		drained.scope.startFinishing()
	}
}

// end is an owner's last act. last runs its final hooks.
func (o *owner) end(loss error, cleanupErrs []error, last func()) {
	defer func() {
		if v := recover(); v != nil {
			panic(v) // the program is ending, and must not look as if it had drained
		}
		o.family.Lock()
		defer o.family.Unlock()
		o.ledger.record(loss, cleanupErrs)
		if parent := o.parent; parent != nil {
			parent.members.Remove(&o.link)
			parent.ledger.adopt(o.ledger)
			if o.pool != nil {
				parent.scope.seats.free(o.seat)
			}
		}
		close(o.done)
	}()
	o.hook(func() {
		defer last()
		if o.pool != nil {
			o.node.Spare() // only an abort may cancel what its tasks have left running elsewhere
		} else {
			o.node.Cancel(nil)
		}
	})
}

func (o *owner) shutdown(ctx context.Context) error {
	if isClosed(o.done) {
		return o.result()
	}
	o.stop()
	for _, p := range o.pools() {
		if p.owner.node.Err() != nil && !p.dropping() {
			go p.dropQueue() // the caller may be a cancellation callback that the drop comes after
		}
	}
	caller := currentVisit()
	tied, inTask := caller.standing(o)
	if tied && !inTask {
		return ErrSelfJoin
	}
	end := o.done
	if inTask {
		end = o.nextLull() // before the pause, which may be what brings it about
	}
	yield.Point()
	pause := caller.pause()
	defer pause.resume()
	select {
	case <-end:
	case <-ctx.Done():
	}
	switch ended := isClosed(end); {
	case ended && inTask:
		return ErrSelfJoin
	case ended:
		return o.result()
	case inTask:
		return errors.Join(ErrSelfJoin, o.stuck(ctx))
	}
	return o.stuck(ctx)
}

// nextLull returns a channel that is closed when no worker below o is active.
func (o *owner) nextLull() chan struct{} {
	o.family.Lock()
	defer o.family.Unlock()
	if o.lull == nil {
		o.lull = make(chan struct{})
	}
	lull := o.lull
	o.addLoadLocked(load{})
	return lull
}

// scopesBelow returns o's member scopes, newest first.
func (o *owner) scopesBelow() (scopes []*Scope) {
	o.family.Lock()
	defer o.family.Unlock()
	for member := range o.members.All() {
		if member.scope != nil {
			scopes = append(scopes, member.scope)
		}
	}
	slices.Reverse(scopes)
	return scopes
}
