package live

// Which nodes of a graph of waits are stuck. This knows nothing of pools.
//
// It supposes that all are, and frees each for which that cannot be so. What is left
// is stuck only because of what else is left, so it holds a cycle.

import "slices"

// A node is a task, or something that a task waits for. It is stuck if the edges that
// lead to stuck nodes weigh as much as need, which is at least 1.
type node struct {
	need  int64
	edges []edge
	free  bool

	running *task       // if it is a task in progress
	queued  *queuedTask // if it is one that has yet to start
	what    string      // or else, words that follow "waits for"; may be empty

	weight  int64  // of all its edges
	lost    int64  // of those that lead to free nodes
	inbound []edge // with the nodes that they come from
}

type edge struct {
	node   *node
	weight int64
}

// link adds an edge from n.
func (n *node) link(to *node, weight int64) {
	n.edges, to.inbound = append(n.edges, edge{to, weight}), append(to.inbound, edge{n, weight})
	n.weight += weight
}

// needAll makes n stuck only if all that it is linked to are.
func (n *node) needAll() { n.need = max(n.weight, 1) }

// settle frees those of nodes that are not stuck. All edges must stay within nodes.
func settle(nodes []*node) {
	var freed []*node
	for _, n := range nodes {
		if n.lost, n.free = 0, n.free || n.weight < n.need; n.free {
			freed = append(freed, n)
		}
	}
	for len(freed) > 0 {
		n := freed[len(freed)-1]
		freed = freed[:len(freed)-1]
		for _, e := range n.inbound {
			from := e.node
			if from.lost += e.weight; !from.free && from.weight-from.lost < from.need {
				from.free = true
				freed = append(freed, from)
			}
		}
	}
}

// next returns the first stuck node that n, which is stuck, waits for.
func (n *node) next() *node {
	return n.edges[slices.IndexFunc(n.edges, func(e edge) bool { return !e.node.free })].node
}

// cycles returns the cycles that the stuck ones among nodes lead to. Only the first
// stuck edge of each is followed, so a hundred workers in one deadlock make one cycle.
func cycles(nodes []*node) (found [][]*node) {
	walkOf := map[*node]int{}
	for i, n := range nodes {
		var path []*node
		for ; !n.free && walkOf[n] == 0; n = n.next() {
			walkOf[n], path = i+1, append(path, n)
		}
		if walkOf[n] == i+1 {
			found = append(found, path[slices.Index(path, n):])
		}
	}
	return found
}

// leads returns up to most of the nearest running tasks that are in the way of n.
func (n *node) leads(most int) (tasks []*task) {
	const reach = 64
	near := []*node{n}
	for i := 0; i < len(near); i++ {
		at := near[i]
		if at.running != nil && i > 0 {
			tasks = append(tasks, at.running)
		} else if at.weight >= at.need {
			for _, e := range at.edges[:min(len(at.edges), most)] {
				if len(near) < reach && !slices.Contains(near, e.node) {
					near = append(near, e.node)
				}
			}
		}
	}
	return tasks[:min(len(tasks), most)]
}
