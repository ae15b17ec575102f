package tree

// A callback is pending while it is in its node's list and not running. See
// node.go for the invariants.

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/goid"
	"github.com/bobbin/bobbin/internal/list"
)

// A Callback is a function that runs when a node ends.
type Callback struct {
	node *Base       // nil if the context can never end
	gone atomic.Bool // deregistered; used only when node is nil

	// Guarded by node.mu.
	running  bool
	f        func(cause error)
	link     list.Link[Callback]
	returned chan struct{} // made by the first to wait for f
}

// Register arranges for f to run when ctx ends, or returns the cause if it
// already has. The caller passes the node of ctx if it knows it.
func (c *Callback) Register(ctx context.Context, known *Node, f func(cause error)) error {
	var n *Base
	if known != nil {
		n = &known.Base
	} else if n = find(ctx).endsWith(); n == nil {
		return nil
	}
	c.node, c.f = n, f
	return n.register(c)
}

func (n *Base) register(c *Callback) error {
	n.poll()
	n.mu.Lock()
	if n.Ended() {
		n.mu.Unlock()
		return n.Cause()
	}
	n.needRare().notify.PushBack(&c.link, c)
	n.mu.Unlock()
	n.Arm()
	return nil
}

// Deregister reports whether it kept f from running. If f is running on
// another goroutine and wait is set, it returns only once f has.
func (c *Callback) Deregister(wait bool) bool {
	if c.node == nil {
		return !c.gone.Swap(true)
	}
	return c.node.deregister(c, wait)
}

func (n *Base) deregister(c *Callback, wait bool) bool {
	n.mu.Lock()
	if !c.running {
		pending := c.link.Listed()
		c.retire()
		n.mu.Unlock()
		if pending && n.is(forOne) {
			n.Close()
		}
		return pending
	}
	if !wait || n.rare.Load().firer.Load() == uint64(goid.Get()) {
		n.mu.Unlock()
		return false
	}
	if c.returned == nil {
		c.returned = make(chan struct{})
	}
	returned := c.returned
	n.mu.Unlock()
	<-returned
	return false
}

// retire ends c's part in its node, whose lock is held.
func (c *Callback) retire() {
	c.node.rare.Load().notify.Remove(&c.link)
	c.running, c.f = false, nil
	if c.returned != nil {
		close(c.returned)
		c.returned = nil
	}
}
