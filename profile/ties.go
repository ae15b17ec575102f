package profile

// The arcs between strands. strands.go makes their nodes first.

import (
	"iter"
	"sort"

	"github.com/bobbin/bobbin/internal/edge"
)

// tieToTarget makes a waiter go on after the end of what it waited for.
func (w *weave) tieToTarget(r resume) {
	end := w.endOf(r.target)
	if end == None {
		return
	}
	until := w.nodes[end].end
	if resumed := w.nodes[r.node].start; r.asked && w.nodes[end].start <= resumed {
		until = min(until, resumed) // a key has its result just before its task ends
	}
	w.followUntil(r.node, end, until, viaWait)

	if g := w.groups[r.target]; g != nil {
		g.awaited = r.left
	} else if s := w.strand(r.target); s.awaited == None && w.ties[s.attempts[0]].submitter == r.waiter {
		s.awaited = r.left
	}
}

// tieToAsker lets a task follow one that asked for it, in place of its submitter.
func (w *weave) tieToAsker(r resume) {
	if i, ok := w.byID[r.target]; ok && w.strands[i].submit != None {
		w.alternatives = append(w.alternatives, alternative{w.nodes[r.left].end, r.left, w.strands[i].submit})
	}
}

func (w *weave) tieToSubmitter(s *strand) {
	span, t := &w.p.Spans[s.attempts[0]], &w.ties[s.attempts[0]]
	by, awaited := w.strand(t.submitter), s.awaited
	if g := w.groups[t.group]; g != nil {
		awaited = g.awaited
	}
	at := max(span.Start-span.Wait, w.from)
	nodes := w.nodes[by.first : by.last+1]
	if by.first <= awaited && awaited < by.last {
		nodes = nodes[:awaited-by.first+1] // the clock cannot tell that a wait came later if it took no time
	}
	i := max(sort.Search(len(nodes), func(i int) bool { return nodes[i].start > at })-1, 0)
	if nodes[i].kind == itemNode {
		i, at = 0, nodes[0].start
	}
	if task := nodes[i].task; by.first+int32(i) == by.last && task != None && w.p.Spans[task].Outcome == running {
		by.parked = true
	}
	w.followUntil(s.first, by.first+int32(i), min(at, nodes[i].end), viaSubmit)
	if arc := w.nodes[s.first].firstArc; arc != None && w.arcs[arc].via == viaSubmit {
		s.submit = arc
	}
}

// tieToJoin ties a task to the next wait for its pool, or for a scope above that,
// by whoever submitted it or its submitters. Others may have closed another pool
// of the same name.
func (w *weave) tieToJoin(s *strand) {
	pool, submitter := w.p.Spans[s.attempts[0]].Pool, w.ties[s.attempts[0]].submitter
	if pool == None || len(w.joins) == 0 {
		return
	}
	for owner := range w.p.ownersOf(pool) {
		for _, waiter := range [...]edge.ID{submitter, w.strand(submitter).joiner} {
			nodes := w.joins[join{waiter, owner}]
			if i := sort.Search(len(nodes), func(i int) bool { return w.nodes[nodes[i]].start >= w.nodes[s.last].end }); i < len(nodes) {
				w.follow(nodes[i], s.last, viaWait)
				s.joiner = waiter
				return
			}
		}
	}
}

// ownersOf yields the names of a pool and of the scopes above it.
func (p *Profile) ownersOf(pool int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, above := p.Pools[pool].Name, p.Pools[pool].Phase; yield(name) && above != None; {
			name, above = p.Phases[above].Name, p.Phases[above].Parent
		}
	}
}
