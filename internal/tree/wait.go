package tree

// Waiting for a node to finish. See node.go for the invariants.

import (
	"context"
	"iter"
	"slices"

	"github.com/bobbin/bobbin/internal/goid"
)

// Wait blocks until n has finished, or returns the cause of ctx.
func (n *Base) Wait(ctx context.Context) error {
	if n.Err() != nil && !n.Finished() {
		// The caller may be a callback, with nodes below n still ahead of it.
		fireRest(n.unfired(uint64(goid.Get())))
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

// unfired returns the nodes of n's subtree that have yet to fire, less those
// whose hook or callbacks are another goroutine's to run.
func (n *Base) unfired(firer uint64) (nodes []*Base) {
	for below := range subtrees(n) {
		if below.awaitShown()&phaseMask != canceling {
			continue
		}
		below.mu.Lock()
		if r := below.rare.Load(); below.progress == unfired && (!below.hasWork() || r != nil && r.firer.Load() == firer) {
			nodes = append(nodes, below)
		}
		below.mu.Unlock()
	}
	return nodes
}

// subtrees yields the nodes at and below those given, parents first, with no lock held.
func subtrees(todo ...*Base) iter.Seq[*Base] {
	return func(yield func(*Base) bool) {
		seen := map[*Base]bool{}
		for len(todo) > 0 {
			n := todo[len(todo)-1]
			todo = todo[:len(todo)-1]
			if seen[n] {
				continue
			}
			if n.merges() {
				seen[n] = true // only such a node can be reached twice
			}
			if !yield(n) {
				return
			}
			oldest := len(todo)
			todo = n.appendKids(todo)
			slices.Reverse(todo[oldest:])
		}
	}
}

func (n *Base) appendKids(nodes []*Base) []*Base {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.AppendSeq(nodes, n.kids.All())
}
