package graph

// What is known of a key, and how it goes out of date.
//
// Invariants:
//   - If a node is current, so are its dependencies, and none has changed since
//     the node saw it. So invalidation can stop at a node that is not current.
//   - An outcome never changes once a node points to it.
//   - An edge is in its target's list of dependants exactly while it is in its
//     source's deps. A run's edges are in no list, and are checked as it ends.

import (
	"context"
	"math"
	"sync/atomic"

	trace "github.com/bobbin/bobbin/internal/edge"
)

// A revision numbers the states of a graph's inputs. Invalidate starts a new one.
type revision uint64

const never revision = math.MaxUint64

// A node is the untyped side of a key.
type node struct {
	current atomic.Pointer[outcome] // last, while that is up to date; written under Graph.mu
	needed  atomic.Bool             // since the last Prune
	mark    int32                   // scratch for the holder of Graph.mu, who leaves it zero
	typed   typed

	// Guarded by Graph.mu.
	last       *outcome // the latest that was kept
	deps       []edge   // those of last, in the order asked
	dependants *edge
	run        *run // from its submit until its outcome is settled
	rare       *rare
}

// rare is the part of a node that most never need. Graph.mu guards it.
type rare struct {
	invalidated revision // the latest that named this key
	unkept      *outcome // one after last, which was not kept
	unkeptAt    uint64   // when its run ended, by Graph.unkept
	task        trace.ID // that of the latest outcome, if it was profiled
}

// forgotten is the rare part of each node that Prune has taken. Nothing writes to it.
var forgotten = new(rare)

func (n *node) readRare() rare {
	if n.rare == nil {
		return rare{}
	}
	return *n.rare
}

func (n *node) writeRare() *rare {
	if n.rare == nil {
		n.rare = new(rare)
	}
	return n.rare
}

// steadySince returns a revision, now at the latest, since which no Invalidate has
// named n's key. Its outcomes show for how long there has been a node to note one.
func (n *node) steadySince(now revision) revision {
	since, rare := now, n.readRare()
	for _, o := range [...]*outcome{n.last, rare.unkept} {
		if o != nil {
			since = min(since, o.since)
		}
	}
	return max(since, rare.invalidated)
}

// typed is a node's query, which knows its types. All but renew call user code.
type typed interface {
	name(n *node) string
	compute(ctx context.Context, n *node) (any, error)
	equal(old, new any) bool
	renew(n *node) *node // returns the node that stands for n's key now
}

// An outcome is the result of one run.
type outcome struct {
	value   any
	failure *failure // nil if it succeeded

	// A fresh graph would give this result in the revisions from since to until,
	// and in later ones while it is current.
	since, until revision
	changed      revision // after all that saw a different outcome; never, if it is not kept
}

// serves reports whether o, which may be nil, can answer a call that began in rev.
func (o *outcome) serves(rev revision) bool { return o != nil && rev <= o.until }

// An edge says that one key asked for another.
type edge struct {
	to     *node
	seen   revision // the last in which the answer is known to hold; never, on an unsettled cycle
	batch  uint32   // the same for the keys of one GetAll
	unkept bool     // the answer was not kept, so no later one can be compared with it

	from       *node
	prev, next *edge // in to.dependants
}

// holds reports whether the answer that e stands for is still current.
func (e *edge) holds() bool {
	o := e.to.current.Load()
	return o != nil && o.changed <= e.seen && !e.unkept
}

func (n *node) need() {
	if !n.needed.Load() { // readers of a popular key then write to no shared memory
		n.needed.Store(true)
	}
}

// setDeps replaces n's edges with deps, which it takes over, less the repeats.
func (n *node) setDeps(deps []edge) {
	for i := range n.deps {
		n.deps[i].unlink()
	}
	n.deps = withoutRepeats(deps)
	for i := range n.deps {
		n.deps[i].link(n)
	}
}

// withoutRepeats keeps the first edge to each node, with the oldest answer that
// any of them saw. It requires Graph.mu.
func withoutRepeats(deps []edge) []edge {
	firsts := deps[:0]
	for _, e := range deps {
		if e.to.mark == 0 {
			firsts = append(firsts, e)
			e.to.mark = int32(len(firsts))
		} else {
			first := &firsts[e.to.mark-1]
			first.seen, first.unkept = min(first.seen, e.seen), first.unkept || e.unkept
		}
	}
	for _, e := range firsts {
		e.to.mark = 0
	}
	if 2*len(firsts) < cap(deps) {
		return append([]edge(nil), firsts...)
	}
	clear(deps[len(firsts):])
	return firsts
}

func (e *edge) link(from *node) {
	e.from, e.next, e.to.dependants = from, e.to.dependants, e
	if e.next != nil {
		e.next.prev = e
	}
}

func (e *edge) unlink() {
	if e.next != nil {
		e.next.prev = e.prev
	}
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		e.to.dependants = e.next
	}
}

// invalidate starts a revision in which nodes must be computed again, and all
// that rests on them must be checked.
func (g *Graph) invalidate(nodes []*node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range nodes {
		if n.rare != forgotten {
			n.writeRare().invalidated = g.now() + 1
		}
	}
	for len(nodes) > 0 {
		n := nodes[len(nodes)-1]
		nodes = nodes[:len(nodes)-1]
		if n.current.Swap(nil) != nil {
			for e := n.dependants; e != nil; e = e.next {
				nodes = append(nodes, e.from)
			}
		}
	}
	g.revision.Add(1)
}
