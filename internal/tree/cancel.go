package tree

// Ending a node has two steps: mark the subtree under its locks, then fire the
// marked nodes with no lock held. See node.go for the invariants.

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/internal/goid"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// Cancel ends n and its subtree, runs their callbacks, and reports whether this
// was the call that ended n. A nil cause means [context.Canceled].
func (n *Node) Cancel(cause error) bool {
	n.poll() // a foreign parent that has ended got here first
	if cause == nil {
		cause = context.Canceled
	}
	return n.end(0, cause, false)
}

// Close ends a node whose work is over: it is Cancel(nil) without n's own hook.
func (n *Node) Close() {
	n.poll()
	n.end(0, context.Canceled, true)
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

func (n *Node) end(kind uint32, cause error, skipHook bool) bool {
	marked, ok := n.mark(kind, cause, skipHook)
	if marked != nil {
		fireAll(marked)
	}
	return ok
}

// mark ends n and its live descendants, and returns those that must be fired,
// parents first. It reports whether n was live.
func (n *Node) mark(kind uint32, cause error, skipHook bool) ([]*Node, bool) {
	n.mu.Lock()
	if n.Ended() || n.spared {
		n.mu.Unlock()
		return nil, false
	}
	if skipHook {
		n.hook = nil
	}
	if n.hook == nil && n.kids.Empty() && n.notify.Empty() {
		n.setEnded(canceled|kind, cause)
		n.finish()
		return nil, true
	}
	return n.markSubtree(canceling|kind, cause), true
}

// markSubtree walks down from n without recursion, and unlocks n.
func (n *Node) markSubtree(state uint32, cause error) []*Node {
	type step struct {
		node *Node
		next *list.Link[Node]
	}
	n.setEnded(state, cause)
	marked := []*Node{n}
	path := append(make([]step, 0, 8), step{n, n.kids.Front()})
	for len(path) > 0 {
		at := &path[len(path)-1]
		link := at.next
		if link == nil {
			at.node.mu.Unlock()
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
			}
			kid.mu.Unlock()
			continue
		}
		kid.setEnded(state, cause)
		marked = append(marked, kid)
		path = append(path, step{kid, kid.kids.Front()})
	}
	return marked
}

// setEnded publishes the end of n, whose lock is held.
func (n *Node) setEnded(state uint32, cause error) {
	n.cause = cause
	if r := n.rare.Load(); r != nil && r.ctx != nil {
		n.state.Store(closing | state&expired)
		r.end(state&expired, cause)
	}
	n.state.Store(state)
}

// fireAll fires the marked nodes in order, on the calling goroutine.
func fireAll(marked []*Node) {
	self := uint64(goid.Get())
	for _, n := range marked {
		n.firer.Store(self)
	}
	fireRest(marked)
}

func fireRest(marked []*Node) {
	defer func() {
		if len(marked) == 0 {
			return
		}
		// A callback panicked or called Goexit. The first panic is raised last,
		// so that it is the one which the caller sees.
		if v := recover(); v != nil {
			defer panic(v)
		}
		fireRest(marked)
	}()
	for ; len(marked) > 0; marked = marked[1:] {
		marked[0].fire()
	}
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
		hook.Ended()
		n.mu.Lock()
	}
	for !n.notify.Empty() {
		c := n.notify.Front().Value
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
		for x := n.others; x != nil; x = x.next {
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

// Wait blocks until n has finished, or returns the cause of ctx.
func (n *Node) Wait(ctx context.Context) error {
	if n.Err() != nil && !n.Finished() && n.firer.Load() == uint64(goid.Get()) {
		// A callback waits for a node that its own goroutine has yet to reach.
		fireRest(n.unfired())
	}
	n.Arm()
	n.mu.Lock()
	if n.Finished() {
		n.mu.Unlock()
		return nil
	}
	r := n.needRare()
	if r.finished == nil {
		r.finished = make(chan struct{})
	}
	finished := r.finished
	n.mu.Unlock()

	select {
	case <-finished:
	case <-ctx.Done():
		if !n.Finished() {
			return context.Cause(ctx)
		}
	}
	return nil
}

// unfired claims the nodes of n's subtree that n's firer has not begun.
func (n *Node) unfired() (nodes []*Node) {
	firer := n.firer.Load()
	for todo := []*Node{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		n.mu.Lock()
		if !n.firing && n.firer.Load() == firer {
			n.firing = true
			nodes = append(nodes, n)
			oldest := len(todo)
			todo = slices.AppendSeq(todo, n.kids.All())
			slices.Reverse(todo[oldest:])
		}
		n.mu.Unlock()
	}
	return nodes
}
