package profile

// The longest path through stretches of time, each of which had to follow others.
// It knows nothing of why: strands.go builds the graph.

import (
	"slices"
	"time"
)

// A node is a stretch of the timeline, or a moment at which arcs meet.
type node struct {
	start, end time.Duration
	length     time.Duration // how much of it no worker could save
	kind       stepKind
	task       int32 // index in Profile.Spans, or None
	firstArc   int32 // of those that lead here, or None

	// Set by settle.
	seen, settled bool
	chosen        int32         // the arc that allowed it the latest start, or None
	earliest      time.Duration // when it could have started, with workers enough
}

// An arc says that a node had to wait until another had got to some time.
type arc struct {
	until      time.Duration
	from, next int32 // next is the same node's next arc, or None
	via        via
}

// An alternative is another place from which an arc may come. It needs only one.
type alternative struct {
	until     time.Duration
	from, arc int32
}

type dag struct {
	nodes        []node
	arcs         []arc
	alternatives []alternative
	idle         idleClock
}

func (g *dag) add(kind stepKind, task int32, start, end, length time.Duration) int32 {
	g.nodes = append(g.nodes, node{start: start, end: end, length: length, kind: kind, task: task, firstArc: None, chosen: None})
	return int32(len(g.nodes) - 1)
}

// meet adds a node that takes no time.
func (g *dag) meet(at time.Duration) int32 { return g.add(outsideNode, None, at, at, 0) }

// follow makes a node wait for the end of another, which may be None.
func (g *dag) follow(to, from int32, why via) {
	if from != None {
		g.followUntil(to, from, g.nodes[from].end, why)
	}
}

// followUntil leaves out an arc that the run itself did not obey, such as to a
// task that was still running when a failure let its waiter go.
func (g *dag) followUntil(to, from int32, until time.Duration, why via) {
	if n := &g.nodes[to]; until <= n.start {
		g.arcs = append(g.arcs, arc{until, from, n.firstArc, why})
		n.firstArc = int32(len(g.arcs) - 1)
	}
}

// lengthUntil returns how much of a node's length lies before a time.
func (g *dag) lengthUntil(n *node, until time.Duration) time.Duration {
	switch {
	case until >= n.end:
		return n.length
	case until <= n.start:
		return 0
	case n.kind == outsideNode:
		return g.idle.between(n.start, until)
	}
	return scaled(until-n.start, n.length, n.end-n.start)
}

// reached returns how soon a node that is settled could have got to a time.
func (g *dag) reached(from int32, until time.Duration) time.Duration {
	n := &g.nodes[from]
	return n.earliest + g.lengthUntil(n, until)
}

// scaled returns d times part over whole, or d if that is less.
func scaled(d, part, whole time.Duration) time.Duration {
	if part >= whole {
		return d
	}
	return time.Duration(float64(d) * float64(part) / float64(whole))
}

// settle finds the earliest start of last and of all that it follows. It looks at
// each arc twice at most, and does not recurse, since a chain may be as long as the
// timeline. Events at one instant can look like a cycle, which it breaks anywhere.
func (g *dag) settle(last int32) {
	type visit struct{ node, arc int32 }
	g.nodes[last].seen = true
	for stack := []visit{{last, g.nodes[last].firstArc}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		n := &g.nodes[top.node]
		if top.arc == None {
			n.settled, stack = true, stack[:len(stack)-1]
			continue
		}
		a := &g.arcs[top.arc]
		from := &g.nodes[a.from]
		if !from.seen {
			from.seen, stack = true, append(stack, visit{a.from, from.firstArc})
			continue
		}
		// Of arcs that tie, the one that was added first wins.
		if at := g.reached(a.from, a.until); from.settled && at >= n.earliest {
			n.earliest, n.chosen = at, top.arc
		}
		top.arc = a.next
	}
}

// maxRounds keeps the search linear. Each round leaves a valid schedule, and no
// longer a path than the round before.
const maxRounds = 32

// reroute gives each arc its soonest alternative, and reports whether any changed.
// If so the nodes must be settled again. No cycle comes of it, since whatever
// follows an arc is reached no sooner than the arc.
func (g *dag) reroute() (changed bool) {
	for i := range g.alternatives {
		other := &g.alternatives[i]
		a := &g.arcs[other.arc]
		if g.nodes[other.from].settled && g.reached(other.from, other.until) < g.reached(a.from, a.until) {
			a.from, a.until, other.from, other.until = other.from, other.until, a.from, a.until
			changed = true
		}
	}
	return changed
}

func (g *dag) unsettle() {
	for i := range g.nodes {
		n := &g.nodes[i]
		n.seen, n.settled, n.chosen, n.earliest = false, false, None, 0
	}
}

// A leg is the part of a node that is on the path.
type leg struct {
	start, end, length time.Duration
	task               int32
	kind               stepKind
	via                via
}

// longest returns the longest path to a node, in order. It joins legs of one task
// that have nothing between them, and leaves out those that take no time.
func (g *dag) longest(last int32) []leg {
	g.settle(last)
	for round := 1; round < maxRounds && g.reroute(); round++ {
		g.unsettle()
		g.settle(last)
	}
	var legs []leg
	for n := &g.nodes[last]; n.chosen != None; {
		a := &g.arcs[n.chosen]
		n = &g.nodes[a.from]
		var next *leg
		if len(legs) > 0 {
			if next = &legs[len(legs)-1]; next.via == viaNothing {
				next.via = a.via
			}
		}
		switch length := g.lengthUntil(n, a.until); {
		case length == 0:
		case next != nil && next.task == n.task && next.kind == n.kind:
			next.start, next.length, next.via = n.start, next.length+length, viaNothing
		default:
			legs = append(legs, leg{n.start, min(a.until, n.end), length, n.task, n.kind, viaNothing})
		}
	}
	slices.Reverse(legs)
	if len(legs) > 0 {
		legs[0].via = viaNothing
	}
	return legs
}
