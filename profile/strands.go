package profile

// The graph in which the critical path is found. A strand is what one task did in
// all its attempts, or what one goroutine did outside any task. Its waits cut it
// into nodes. Each node follows the one before it, and what was waited for
// between them. A task's first node follows its submitter, as far as that had got.
// The task of a graph's key follows whichever could have asked for it first.

import (
	"time"

	"github.com/bobbin/bobbin/internal/edge"
)

// ties is what the path needs to know of a span.
type ties struct {
	id, submitter, group edge.ID
	delay                time.Duration // held by Delay, or for a later attempt by its backoff
	items                int
}

// A link says that a task or goroutine waited for something. With viaWait it did
// so from start to end, and otherwise before it started.
type link struct {
	waiter, target edge.ID
	start, end     time.Duration
	owner          string
	via            via
	asked          bool // the waiter would have submitted the target, had nobody else
	sameWait       bool // as the waiter's last link
}

type strand struct {
	attempts []int32 // indexes in Profile.Spans; none if it was not seen as a task
	waits    []*link // in order

	first, last int32   // its nodes, which are in order
	begin       int32   // the first of them in which it ran
	awaited     int32   // the node that its submitter left to wait for it, or None
	submit      int32   // the arc from its submitter, or None
	joiner      edge.ID // who waited for its pool
	parked      bool    // it was still running, and perhaps waiting since some time in its last node
}

// A weave makes a dag of a timeline's tasks and links.
type weave struct {
	dag
	p    *Profile
	ties []ties        // of p.Spans
	from time.Duration // no task or link that ended from here on is missing

	strands []strand
	byID    map[edge.ID]int
	groups  map[edge.ID]*groupEnd
	resumes []resume
	joins   map[join][]int32 // the nodes that follow them, in order
}

type groupEnd struct {
	node    int32
	awaited int32 // the node that its opener left to wait for it, or None
	busy    time.Duration
}

// A resume is a wait for a task or group, with the nodes on either side of it.
type resume struct {
	*link
	left, node int32
}

// A join is a wait for a pool or scope.
type join struct {
	waiter edge.ID
	owner  string
}

// weavePath returns the legs of the critical path. The spans must be in order, and
// so must the links of each waiter.
func weavePath(p *Profile, ties []ties, links []link, from time.Duration) []leg {
	w := &weave{
		p: p, ties: ties, from: from, strands: make([]strand, 0, len(ties)+1),
		byID: make(map[edge.ID]int, len(ties)), groups: map[edge.ID]*groupEnd{}, joins: map[join][]int32{},
	}
	w.idle = newIdleClock(p.Spans, from, p.Wall)
	w.nodes, w.arcs = make([]node, 0, len(ties)+len(links)+4), make([]arc, 0, 3*len(ties)+2*len(links))
	w.gather(links)
	for i := range w.strands {
		w.cut(&w.strands[i])
	}
	for _, r := range w.resumes {
		w.tieToTarget(r)
	}
	for i := range links {
		if l := &links[i]; l.via != viaWait && w.endOf(l.waiter) != None {
			w.follow(w.strand(l.waiter).begin, w.endOf(l.target), l.via)
		}
	}
	for i := range w.strands {
		if s := &w.strands[i]; len(s.attempts) > 0 {
			w.tieToSubmitter(s)
			w.tieToJoin(s)
		}
	}
	for _, r := range w.resumes {
		if r.asked {
			w.tieToAsker(r)
		}
	}
	return w.longest(w.finish())
}

// strand adds one if the ID is new. The pointer lasts until the next is added.
func (w *weave) strand(id edge.ID) *strand {
	i, ok := w.byID[id]
	if !ok {
		i, w.byID[id] = len(w.strands), len(w.strands)
		w.strands = append(w.strands, strand{awaited: None, submit: None})
	}
	return &w.strands[i]
}

func (w *weave) gather(links []link) {
	indexes := make([]int32, len(w.ties)) // spares most tasks an allocation
	for i, t := range w.ties {
		indexes[i] = int32(i)
		if s := w.strand(t.id); s.attempts == nil {
			s.attempts = indexes[i : i+1 : i+1]
		} else {
			s.attempts = append(s.attempts, int32(i))
		}
		w.strand(t.submitter)
		if t.group == 0 {
			continue
		}
		g := w.groups[t.group]
		if g == nil {
			g = &groupEnd{node: w.meet(w.from), awaited: None}
			w.groups[t.group] = g
		}
		_, end := w.p.spanExtent(i)
		n := &w.nodes[g.node]
		n.start, n.end, g.busy = max(n.start, end), max(n.end, end), sum(g.busy, w.p.Spans[i].Busy)
	}
	for i := range links {
		if l := &links[i]; l.via == viaWait {
			s := w.strand(l.waiter)
			s.waits = append(s.waits, l)
		}
	}
}

// endOf returns the last node of a task or group, or None if it was not seen.
func (w *weave) endOf(id edge.ID) int32 {
	if i, ok := w.byID[id]; ok && len(w.strands[i].attempts) > 0 {
		return w.strands[i].last
	}
	if g := w.groups[id]; g != nil {
		return g.node
	}
	return None
}

// cut makes a strand's nodes.
func (w *weave) cut(s *strand) {
	s.first, s.last = int32(len(w.nodes)), None
	if len(s.attempts) == 0 {
		w.cutAtWaits(s, outsideNode, None, w.from, w.p.Wall, viaNothing)
		for i := range w.nodes[s.first:] {
			n := &w.nodes[int(s.first)+i]
			n.length = w.idle.between(n.start, n.end)
		}
		return
	}
	for n, i := range s.attempts {
		span, t := &w.p.Spans[i], &w.ties[i]
		held, why := delayNode, viaNothing
		if n > 0 {
			held, why = backoffNode, viaRetry
		}
		if t.delay > 0 && (n > 0 || started(span.Outcome)) { // or it lasted only until the task was given up
			submitted := span.Start - span.Wait
			w.extend(s, held, i, submitted, min(submitted+t.delay, span.Start), why)
			why = viaNothing
		}
		if n == 0 {
			s.begin = int32(len(w.nodes))
		}
		if g := w.groups[t.group]; g != nil && t.items > 0 {
			w.cutLoop(s, i, g.busy/time.Duration(t.items))
		} else {
			w.cutAttempt(s, i, why)
		}
	}
	if g := w.groups[w.ties[s.attempts[0]].group]; g != nil {
		w.follow(g.node, s.last, viaNothing)
	}
}

// extend adds a node to a strand.
func (w *weave) extend(s *strand, kind stepKind, task int32, start, end time.Duration, why via) {
	start = max(start, w.from)
	end = max(end, start)
	n := w.add(kind, task, start, end, end-start)
	w.follow(n, s.last, why)
	s.last = n
}

// cutAtWaits extends a strand over a stretch, and uses up the waits in that.
func (w *weave) cutAtWaits(s *strand, kind stepKind, task int32, start, end time.Duration, why via) {
	var ended *link
	var left int32
	for {
		until, more := end, len(s.waits) > 0 && s.waits[0].start <= end
		if more {
			until = s.waits[0].start
		}
		w.extend(s, kind, task, start, until, why)
		if ended != nil {
			w.resume(left, s.last, ended)
		}
		if !more {
			return
		}
		if !s.waits[0].sameWait || ended == nil {
			left = s.last
		}
		ended, s.waits = s.waits[0], s.waits[1:]
		start, why = min(max(ended.end, w.nodes[s.last].end), end), viaNothing
	}
}

func (w *weave) resume(left, node int32, wait *link) {
	if wait.target != 0 {
		w.resumes = append(w.resumes, resume{wait, left, node})
	} else if wait.owner != "" {
		j := join{wait.waiter, wait.owner}
		w.joins[j] = append(w.joins[j], node)
	}
}

// cutAttempt lets a task count for no more than its busy time, which also leaves
// out what it ran outside a wait, as CallerRuns has it do.
func (w *weave) cutAttempt(s *strand, i int32, why via) {
	span, first := &w.p.Spans[i], len(w.nodes)
	w.cutAtWaits(s, taskNode, i, span.Start, span.Start+span.Run, why)
	var between time.Duration
	for _, n := range w.nodes[first:] {
		between += n.length
	}
	if span.Outcome == running {
		s.parked = between > span.Busy
		return
	}
	for n := first; n < len(w.nodes); n++ {
		w.nodes[n].length = scaled(w.nodes[n].length, span.Busy, between)
	}
}

// cutLoop handles a task that ran some items of a loop. More workers would have
// run them side by side, so it counts for one item, and its waits form no chain.
func (w *weave) cutLoop(s *strand, i int32, meanItem time.Duration) {
	span := &w.p.Spans[i]
	w.extend(s, itemNode, i, span.Start, span.Start, viaNothing)
	left := s.last
	w.extend(s, itemNode, i, span.Start, span.Start+span.Run, viaNothing)
	item := &w.nodes[s.last]
	item.length = min(item.length, span.Busy, meanItem)
	w.extend(s, itemNode, i, item.end, item.end, viaNothing)
	for _, wait := range s.waits {
		w.resume(left, s.last, wait)
	}
	s.waits = nil
}

// finish adds the time after the last task, and returns a node for the end.
func (w *weave) finish() int32 {
	lastEnd := w.from
	for i := range w.p.Spans {
		_, end := w.p.spanExtent(i)
		lastEnd = max(lastEnd, end)
	}
	wall := max(w.p.Wall, lastEnd)
	tail, end := w.add(outsideNode, None, lastEnd, wall, wall-lastEnd), w.meet(wall)
	for i := range w.strands {
		switch s := &w.strands[i]; {
		case len(s.attempts) == 0:
		case s.parked:
			w.followUntil(tail, s.last, w.nodes[s.last].start, viaNothing)
		default:
			w.follow(tail, s.last, viaNothing)
		}
	}
	w.follow(end, tail, viaNothing)
	return end
}
