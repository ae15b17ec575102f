package graph

// Invariants:
//   - Graph.revision moves on only after the nodes that it outdates have ceased
//     to be current. So whoever reads it, and then finds a node current, has an
//     answer that holds in that revision.
//   - A node that has a run is not current, and is never forgotten.
//
// Lock order: Graph.mu, then one of table.mu and run.mu. None is held across user
// code or a call to the pool.

import (
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/caller"
)

// A Graph holds the results of its queries, and what each was computed from. Its
// memory is linear in keys and dependencies. It has no goroutine of its own, and
// needs no closing. Its methods, and those of its queries, are safe for
// concurrent use.
type Graph struct {
	pool  *bobbin.Pool
	owner *caller.Owner // stands for pool

	// Written under mu.
	revision atomic.Uint64
	unkept   atomic.Uint64 // counts the runs whose outcome could not be kept

	_ [64]byte // a Get of a known value reads the fields above, and should not feel the lock

	mu     sync.Mutex // guards the rest, and most of each node, run, ask and component
	tables []keySet
	stats  Stats // but for Keys
}

// A keySet is the untyped side of a query's table.
type keySet interface {
	nodes(yield func(*node) bool)
	forget(drop func(*node) bool)
	size() int
}

// New returns an empty graph whose computations are tasks of p. The pool may do
// other work too. Give it Spares, so that its cores stay busy while computations
// wait for each other. New panics if p is nil.
func New(p *bobbin.Pool) *Graph {
	if p == nil {
		panic("graph: nil pool")
	}
	g := &Graph{pool: p, owner: caller.OwnerOf(p)}
	g.revision.Store(1)
	return g
}

func (g *Graph) addTable(t keySet) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tables = append(g.tables, t)
}

func (g *Graph) now() revision { return revision(g.revision.Load()) }

// Stats says how much a graph holds, and how much it has done since [New].
type Stats struct {
	Keys     int    // asked for, and not pruned since
	Pending  int    // keys that are queued, or being checked or computed
	Computed uint64 // calls of Compute that have ended
	Reused   uint64 // results that an Invalidate put in doubt, and that were found to hold
	Failed   uint64 // those of Computed that returned an error or panicked
}

// Stats returns the graph's counts. It is cheap enough for a progress line.
func (g *Graph) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	stats := g.stats
	for _, t := range g.tables {
		stats.Keys += t.size()
	}
	return stats
}

// nodes yields every node. It requires g.mu.
func (g *Graph) nodes(yield func(*node) bool) {
	for _, t := range g.tables {
		for n := range t.nodes {
			if !yield(n) {
				return
			}
		}
	}
}

// Prune forgets the keys that no Get has needed since the last Prune, or since
// [New]. A Get needs its key and all that the key's result rests on, even if it
// computes nothing. Keys that are being computed stay. A forgotten key is
// computed again if it is asked for.
func (g *Graph) Prune() {
	g.mu.Lock()
	defer g.mu.Unlock()
	var kept []*node
	keep := func(n *node) {
		if n.mark == 0 {
			n.mark = 1
			kept = append(kept, n)
		}
	}
	for n := range g.nodes {
		if n.needed.Swap(false) || n.run != nil {
			keep(n)
		}
	}
	for i := 0; i < len(kept); i++ {
		n := kept[i]
		for _, e := range n.deps {
			keep(e.to)
		}
		if n.run != nil {
			n.run.eachDep(keep)
		}
	}
	for _, t := range g.tables {
		t.forget(func(n *node) bool {
			if n.mark != 0 {
				return false
			}
			n.current.Store(nil)
			n.last, n.rare = nil, forgotten
			n.setDeps(nil)
			return true
		})
	}
	for _, n := range kept {
		n.mark = 0
	}
	// A run may have read a node just as it was forgotten, and no Invalidate can
	// reach that node now. To the run, this looks like one that did.
	g.revision.Add(1)
}
