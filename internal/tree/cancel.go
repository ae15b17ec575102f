package tree

// Ending a node has three steps: mark the subtree and then show its end, both
// under its locks, and fire the marked nodes with no lock held. See node.go for
// the invariants.

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/goid"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/unwind"
	"github.com/bobbin/bobbin/internal/yield"
)

// Cancel ends n and its subtree, runs their callbacks, and reports whether this
// was the call that ended n. A nil cause means [context.Canceled].
func (n *Base) Cancel(cause error) bool {
	if cause == nil {
		cause = context.Canceled
	}
	return n.cancel(cause, false)
}

// Close ends a node whose work is over: it is Cancel(nil) without n's own hook.
func (n *Base) Close() { n.cancel(context.Canceled, true) }

func (n *Base) cancel(cause error, skipHook bool) bool {
	n.poll() // a foreign parent that has ended got here first
	n.mu.Lock()
	if skipHook && n.readAnnex().hook != nil && !n.Ended() {
		n.annex.hook = nil
	}
	marked, ok := n.markLocked(0, cause)
	fireAll(marked)
	return ok
}

// Spare unlinks n, which is an owner, without ending it, unless it has ended
// already. From then on nothing can end it.
func (n *Base) Spare() {
	n.mu.Lock()
	if n.Ended() {
		n.mu.Unlock()
		return
	}
	n.spared = true
	var proxies []*Base
	for kid := range n.kids.All() {
		if kid.is(isProxy) {
			proxies = append(proxies, kid)
		}
	}
	n.finish()
	for _, proxy := range proxies {
		proxy.letGo()
	}
}

func (n *Base) isSpared() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.spared
}

// mark ends n and its live descendants, and returns those that must be fired,
// parents first.
func (n *Base) mark(kind uint32, cause error) []*Base {
	n.mu.Lock()
	marked, _ := n.markLocked(kind, cause)
	return marked
}

// markLocked is mark with n.mu held. It unlocks that, and reports whether it
// was this cause that ended n.
func (n *Base) markLocked(kind uint32, cause error) (marked []*Base, first bool) {
	if n.Ended() || n.spared {
		n.mu.Unlock()
		n.awaitShown()
		return nil, false
	}
	if !n.hasWork() && n.kids.Empty() { // most nodes end as a leaf with nothing to run
		first = n.show(canceled, kind, cause)
		n.finish()
		return nil, first
	}
	marked, via, merged := n.markSubtree()
	first = n.show(canceling, kind, cause)
	for i, below := range marked[1:] {
		from := via[i] // it may have taken another cause from its mirror
		yield.Point()
		below.mu.Lock()
		below.show(canceling, from.state.Load()&expired, from.cause)
		below.mu.Unlock()
	}
	n.mu.Unlock()
	for below := range subtrees(merged...) {
		below.awaitShown() // another marker may still be at work there
	}
	return marked, first
}

// A marker is a node whose lock is held until all that it has marked is shown.
// A closing node has no cause yet, and keeps its marker in that field.
type marker Base

func (*marker) Error() string { return "tree: closing" }

// markSubtree walks down from n, whose lock is held, without recursion. For each marked
// node after n, via has the parent by which it was reached. merged has the nodes with
// several parents that had ended already.
func (n *Base) markSubtree() (marked, via, merged []*Base) {
	type step struct {
		node *Base
		next *list.Link[Base]
	}
	n.state.Store(closing)
	marked = []*Base{n}
	path := append(make([]step, 0, 8), step{n, n.kids.Front()})
	for len(path) > 0 {
		at := &path[len(path)-1]
		link := at.next
		if link == nil {
			if at.node != n {
				at.node.mu.Unlock()
			}
			path = path[:len(path)-1]
			continue
		}
		at.next = at.node.kids.Next(link)
		kid := link.Value
		yield.Point()
		kid.mu.Lock()
		if kid.Ended() || kid.spared {
			if kid.Finished() || kid.spared {
				at.node.kids.Remove(link) // it is on its way here to do the same
			} else if kid.merges() {
				merged = append(merged, kid)
			}
			kid.mu.Unlock()
			continue
		}
		kid.cause = (*marker)(n)
		kid.state.Store(closing)
		marked, via = append(marked, kid), append(via, at.node)
		path = append(path, step{kid, kid.kids.Front()})
	}
	return marked, via, merged
}

// show lets the end of n, whose lock is held, be seen. It reports whether n got
// this cause, and not one that had reached its mirror, or the Timed above it, before.
func (n *Base) show(phase, kind uint32, cause error) bool {
	first := true
	if x := n.others(); x != nil && x.past != nil && x.past.Context.Err() != nil {
		kind, cause, first = kindOf(x.past.Context.Err()), context.Cause(x.past.Context), false
	}
	if m := n.mirrorIfMade(); m != nil {
		var reached bool
		n.state.Store(closing) // so that Err and Done agree
		kind, cause, reached = m.end(kind, cause)
		first = first && reached
	}
	n.cause = cause
	n.state.Store(phase | kind)
	return first
}

// awaitShown returns n's state once that is not closing. The wait is for a
// marker, which runs no user code.
func (n *Base) awaitShown() uint32 {
	if state := n.state.Load(); state != closing {
		return state
	}
	return n.awaitMarker()
}

func (n *Base) awaitMarker() uint32 {
	n.mu.Lock()
	top, closing := n.cause.(*marker)
	n.mu.Unlock()
	if closing {
		top.mu.Lock()
		defer top.mu.Unlock()
	}
	return n.state.Load()
}

// hasWork reports whether firing n would call anything. It requires n.mu.
func (n *Base) hasWork() bool { return n.readAnnex().hook != nil || n.nextCallback() != nil }

// fireAll fires the marked nodes in order, on the calling goroutine.
func fireAll(marked []*Base) {
	if marked == nil {
		return
	}
	self := uint64(goid.Get())
	var pools map[*caller.Owner]bool
	for i, n := range marked {
		hook, more := n.setFirer(self)
		q, ok := hook.(Queued)
		if !ok {
			continue
		}
		// A running task may keep its worker until its node's callbacks or children have
		// fired. The first node's waiting tasks are gone before any callback runs.
		if pool := q.Pool(); pool != nil && !pools[pool] && (more || i > 0 && q.Waiting()) {
			if pools == nil {
				pools = map[*caller.Owner]bool{}
			}
			pools[pool] = true
		}
	}
	if pools != nil { // an earlier callback must not wait for the room that a later hook frees
		defer caller.BeginFreeing(pools).End()
	}
	fireRest(marked)
}

// setFirer returns n's hook, if it has one, and whether it has callbacks or children too.
func (n *Base) setFirer(id uint64) (hook Hook, more bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hasWork() {
		n.needRare().firer.Store(id)
	}
	if hook := n.readAnnex().hook; hook != nil {
		return *hook, n.nextCallback() != nil || !n.kids.Empty()
	}
	return nil, false
}

func fireRest(marked []*Base) {
	unwind.Through(func() bool {
		for ; len(marked) > 0; marked = marked[1:] {
			marked[0].fire()
		}
		return false
	})
}

// fire runs n's hook and callbacks. Called again after one of them has
// panicked, it goes on with the next.
func (n *Base) fire() {
	yield.Point()
	n.mu.Lock()
	n.progress = firing
	if hook := n.readAnnex().hook; hook != nil {
		n.annex.hook = nil
		n.mu.Unlock()
		(*hook).Ended()
		n.mu.Lock()
	}
	for c := n.nextCallback(); c != nil; c = n.nextCallback() {
		if c.running {
			c.retire()
			continue
		}
		c.running = true
		n.mu.Unlock()
		c.f(n.cause)
		n.mu.Lock()
	}
	n.progress = fired
	if !n.complete() {
		n.mu.Unlock()
		return
	}
	n.finish()
}

// complete moves n, whose lock is held, to canceled if nothing holds it back.
func (n *Base) complete() bool {
	if !n.kids.Empty() {
		return false
	}
	switch {
	case n.transient && !n.Ended():
		n.cause = context.Canceled
	case n.progress != fired || n.Finished():
		return false
	}
	n.state.Store(n.state.Load() | canceled)
	return true
}

// finish unlocks n, which has just become canceled or spared, and unlinks it.
func (n *Base) finish() {
	n.unlockFinished()
	yield.Point()
	n.unlink()
}

// unlockFinished unlocks n, which has just become canceled or spared, and lets
// go of whatever waited for that.
func (n *Base) unlockFinished() {
	r := n.rare.Load()
	if r == nil {
		n.mu.Unlock()
		return
	}
	if r.finished != nil {
		close(r.finished)
	}
	disarm := r.disarm
	n.mu.Unlock()
	if disarm != nil {
		disarm()
	}
}
