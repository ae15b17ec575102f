package tree

// Waiting for a node to finish. See node.go for the invariants.

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/internal/goid"
)

// Wait blocks until n has finished, or returns the cause of ctx.
func (n *Node) Wait(ctx context.Context) error {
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

// unfired returns the nodes of n's subtree that firer has yet to begin.
func (n *Node) unfired(firer uint64) (nodes []*Node) {
	seen := map[*Node]bool{}
	for todo := []*Node{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if seen[n] {
			continue
		}
		if n.others != nil {
			seen[n] = true // only such a node can be reached twice
		}
		n.mu.Lock()
		if !n.firing && n.firer.Load() == firer {
			nodes = append(nodes, n)
		}
		oldest := len(todo)
		todo = slices.AppendSeq(todo, n.kids.All())
		slices.Reverse(todo[oldest:])
		n.mu.Unlock()
	}
	return nodes
}
