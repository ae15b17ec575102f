package tree

// Ending a node has three steps: mark the subtree and then show its end, both
// under its locks, and fire the marked nodes with no lock held. See node.go for
// the invariants.

import (
	"context"

	"github.com/bobbin/bobbin/internal/goid"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/unwind"
	"github.com/bobbin/bobbin/internal/yield"
)

// Cancel ends n and its subtree, runs their callbacks, and reports whether this
// was the call that ended n. A nil cause means [context.Canceled].
func (n *Node) Cancel(cause error) bool {
	if cause == nil {
		cause = context.Canceled
	}
	return n.cancel(cause, false)
}

// Close ends a node whose work is over: it is Cancel(nil) without n's own hook.
func (n *Node) Close() { n.cancel(context.Canceled, true) }

func (n *Node) cancel(cause error, skipHook bool) bool {
	if n.watch != nil {
		n.poll() // a foreign parent that has ended got here first
	}
	n.mu.Lock()
	if n.Ended() || n.spared || n.rare.Load() != nil || !n.kids.Empty() || n.hook != nil && !skipHook {
		marked, ok := n.markLocked(0, cause, skipHook)
		fireAll(marked)
		return ok
	}
	// Most nodes end as a leaf that nobody is watching.
	n.cause = cause
	n.state.Store(canceled)
	n.mu.Unlock()
	yield.Point()
	if n.first.cut() {
		n.first.parent.unlink()
	}
	return true
}

// Spare unlinks n without ending it, unless it has ended already. From then on
// nothing can end it.
func (n *Node) Spare() {
	n.mu.Lock()
	if n.Ended() {
		n.mu.Unlock()
		return
	}
	n.spared = true
	n.finish()
}

// mark ends n and its live descendants, and returns those that must be fired,
// parents first.
func (n *Node) mark(kind uint32, cause error) []*Node {
	n.mu.Lock()
	marked, _ := n.markLocked(kind, cause, false)
	return marked
}

// markLocked is mark with n.mu held. It unlocks that, and reports whether n was live.
func (n *Node) markLocked(kind uint32, cause error, skipHook bool) ([]*Node, bool) {
	if n.Ended() || n.spared {
		n.mu.Unlock()
		n.awaitShown()
		return nil, false
	}
	if skipHook {
		n.hook = nil
	}
	if !n.hasWork() && n.kids.Empty() {
		n.cause = cause
		n.show(canceled | kind)
		n.finish()
		return nil, true
	}
	marked, shared := n.markSubtree(closing|kind, cause)
	n.show(canceling | kind)
	for _, below := range marked[1:] {
		yield.Point()
		below.mu.Lock()
		below.show(canceling | kind)
		below.mu.Unlock()
	}
	n.mu.Unlock()
	for below := range subtrees(shared...) {
		below.awaitShown() // another marker may still be at work there
	}
	return marked, true
}

// markSubtree walks down from n, whose lock is held, without recursion. It also
// returns the nodes with several parents that it found ended already.
func (n *Node) markSubtree(state uint32, cause error) (marked, shared []*Node) {
	type step struct {
		node *Node
		next *list.Link[Node]
	}
	n.cause = cause
	n.state.Store(state)
	marked = []*Node{n}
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
			} else if kid.others() != nil {
				shared = append(shared, kid)
			}
			kid.mu.Unlock()
			continue
		}
		kid.cause = cause
		kid.state.Store(state)
		marked = append(marked, kid)
		path = append(path, step{kid, kid.kids.Front()})
	}
	return marked, shared
}

// show lets the end of n, whose lock is held, be seen.
func (n *Node) show(state uint32) {
	if r := n.rare.Load(); r != nil && r.ctx != nil {
		n.state.Store(closing | state&expired) // so that Err and Done agree
		r.end(state&expired, n.cause)
	}
	n.state.Store(state)
}

// hasWork reports whether firing n would call anything. It requires n.mu.
func (n *Node) hasWork() bool { return n.hook != nil || n.nextCallback() != nil }

// fireAll fires the marked nodes in order, on the calling goroutine.
func fireAll(marked []*Node) {
	if marked == nil {
		return
	}
	self := uint64(goid.Get())
	for _, n := range marked {
		n.mu.Lock()
		if n.hasWork() {
			n.needRare().firer.Store(self)
		}
		n.mu.Unlock()
	}
	fireRest(marked)
}

func fireRest(marked []*Node) {
	unwind.Through(func() bool {
		for ; len(marked) > 0; marked = marked[1:] {
			marked[0].fire()
		}
		return false
	})
}

// fire runs n's hook and callbacks. Called again after one of them has
// panicked, it goes on with the next.
func (n *Node) fire() {
	yield.Point()
	n.mu.Lock()
	n.firing = true
	if hook := n.hook; hook != nil {
		n.hook = nil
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
	n.fired = true
	if !n.complete() {
		n.mu.Unlock()
		return
	}
	n.finish()
}

// complete moves n, whose lock is held, to canceled if nothing holds it back.
func (n *Node) complete() bool {
	if !n.fired || !n.kids.Empty() || n.Finished() {
		return false
	}
	n.state.Store(n.state.Load() | canceled)
	return true
}

// finish unlocks n, which has just become canceled or spared, and unlinks it.
func (n *Node) finish() {
	n.unlockFinished()
	yield.Point()
	n.unlink()
}

// unlink takes n from its parents, then each parent that this completes from
// its own, and so on up.
func (n *Node) unlink() {
	completed := make([]*Node, 0, 2)
	for {
		if n.first.cut() {
			completed = append(completed, n.first.parent)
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
	if p == nil {
		return false
	}
	p.mu.Lock()
	p.kids.Remove(&e.link)
	if !p.complete() {
		p.mu.Unlock()
		return false
	}
	p.unlockFinished()
	return true
}
