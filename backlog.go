package bobbin

// How a group's tasks wait, start and end.
//
// Invariants:
//   - A group is in its lane's ready list exactly while one of its tasks could start.
//   - Whoever puts it there then announces that, which lists the lane with the
//     pool. Only a holder of Pool.mu delists a lane, and only an empty one.
//   - Once a group's context has ended, whatever is queued is flushed by the
//     node's hook, or by the add that came after it.
//
// See pool.go for the lock order.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

// backlogSize is how many of a group's tasks may wait before Group.Go does.
const backlogSize = 1024

// smallBacklog is the length of a backlog's first buffer.
const smallBacklog = 4

// maxSpare bounds what a worker keeps after very deep nesting.
const maxSpare = 128

type laneKind int

const (
	outsideLane laneKind = iota // holds one group, opened outside the pool's tasks
	nestedLane                  // holds the groups that one runner's tasks have open
)

// A lane is where workers find the tasks of groups.
type lane struct {
	kind      laneKind
	openLink  list.Link[lane] // guarded by Pool.mu
	readyLink list.Link[lane] // guarded by Pool.mu

	mu     sync.Mutex  // guards the rest, and the lane's groups
	listed atomic.Bool // in Pool.ready; written under Pool.mu too
	ready  list.List[group]
	queued int
	tally  tally
	spare  [][]member // small buffers from closed groups, which keeps a nested group to one allocation
}

// claimable counts the tasks that could start, until it has enough. It requires l.mu.
func (l *lane) claimable(enough int) (n int) {
	for g := range l.ready.All() {
		if n += min(g.backlog.len, g.limit-g.running); n >= enough {
			break
		}
	}
	return n
}

// forgetLane drops a lane whose groups have closed, and keeps its counts. It
// requires p.mu.
func (p *Pool) forgetLane(l *lane) {
	l.mu.Lock()
	p.delistIfEmpty(l)
	p.tally.add(&l.tally)
	l.mu.Unlock()
}

// A member is a task of a group.
type member struct {
	task   func(context.Context) error
	name   string
	queued time.Duration // by the tracer's clock, if there is one
	order  int64
}

// A backlog is a growing circular buffer.
type backlog struct {
	members []member // its length is a power of two
	taken   int64
	len     int
}

func (b *backlog) at(i int) *member {
	return &b.members[(b.taken+int64(i))&int64(len(b.members)-1)]
}

// push requires room.
func (b *backlog) push(task func(context.Context) error, name string, queued time.Duration) {
	m := b.at(b.len)
	m.task, m.name, m.queued, m.order = task, name, queued, b.taken+int64(b.len)
	b.len++
}

// grow makes room in b, which is full. It requires l.mu.
func (l *lane) grow(b *backlog) {
	if last := len(l.spare) - 1; b.len == 0 && last >= 0 {
		b.members, l.spare = l.spare[last], l.spare[:last]
		return
	}
	old := *b
	b.members = make([]member, max(2*b.len, smallBacklog))
	for i := range b.len {
		*b.at(i) = *old.at(i)
	}
}

// recycle takes the buffer of b, which is empty. It requires l.mu.
func (l *lane) recycle(b *backlog) {
	if len(b.members) == smallBacklog && l.kind == nestedLane && len(l.spare) < maxSpare {
		l.spare = append(l.spare, b.members)
	}
	b.members = nil
}

func (b *backlog) pop(m *member) {
	first := b.at(0)
	// Field by field: a block copy stalls the reads that follow it.
	m.task, m.name, m.queued, m.order = first.task, first.name, first.queued, first.order
	first.task, first.name = nil, ""
	b.taken++
	b.len--
}

// add queues a task.
func (g *group) add(task func(context.Context) error, name string) {
	l, queued := g.lane, g.tracer.now()
	l.mu.Lock()
	for tries := 0; g.backlog.len >= backlogSize && !g.node.Ended(); tries++ {
		l.mu.Unlock()
		waited := g.awaitRoom(tries < patience)
		l.mu.Lock()
		if !waited {
			break
		}
	}
	if g.closed {
		l.mu.Unlock()
		panic("bobbin: Go on a Group that has ended")
	}
	if g.backlog.len == len(g.backlog.members) {
		l.grow(&g.backlog)
	}
	g.backlog.push(task, name, queued)
	l.queued++
	l.tally.accepted++
	if g.node.Ended() {
		l.mu.Unlock()
		g.Ended()
		return
	}
	if g.pool == nil {
		var m member
		spawn := g.claim(&m)
		l.mu.Unlock()
		if spawn {
			go g.serve(m)
		}
		return
	}
	fresh := g.refresh()
	l.mu.Unlock()
	if fresh {
		g.announce()
	} else {
		g.pool.pokeIf(wantsWork)
	}
}

// serve is a goroutine of RunGroup.
func (g *group) serve(m member) {
	r := new(runner)
	r.init(nil, nil)
	r.visit.begin()
	defer r.visit.end()
	for claimed := true; claimed; {
		claimed, _ = g.advance(g.run(r, &m), &m, asRunner)
	}
}

// claim starts the next task, if one may start. It requires lane.mu.
func (g *group) claim(m *member) bool {
	if g.backlog.len == 0 || g.running >= g.limit {
		return false
	}
	g.backlog.pop(m)
	g.lane.queued--
	g.running++
	if g.backlog.len == backlogSize-1 {
		g.unit.changed.broadcast() // there is room again
	}
	return true
}

// assign claims a task of a group that is ready. It requires lane.mu.
func (g *group) assign(a *assignment) {
	g.claim(&a.member)
	g.refresh()
	a.group = g
}

// refresh keeps g's place in its lane's ready list, and reports whether it has
// just gained one. It requires lane.mu.
func (g *group) refresh() bool {
	if g.backlog.len == 0 || g.running >= g.limit || g.pool == nil {
		g.lane.ready.Remove(&g.readyLink)
		return false
	}
	if g.readyLink.Listed() {
		return false
	}
	g.lane.ready.PushBack(&g.readyLink, g)
	return true
}

// announce tells idle workers and parked helpers that g has become ready.
func (g *group) announce() {
	p := g.pool
	yield.Point()
	if g.lane.listed.Load() {
		p.pokeIf(wantsWork)
	} else {
		p.enlist(g.lane)
	}
	if g.lane.kind == nestedLane && p.helpers.Load() > 0 {
		for u := &g.unit; u != nil; u = u.parent {
			u.changed.broadcast()
		}
	}
}

// A role says who is advancing a group.
type role int

const (
	asRunner role = iota
	asWorker      // between tasks, and so bound by the pool's limit
	asJoiner
)

// advance does up to three things under one lock. It ends a running task, if
// given an outcome. It claims the next into next, if that is not nil. And for
// the joiner, it closes a group that has no task left.
func (g *group) advance(outcome Outcome, next *member, as role) (claimed, closed bool) {
	l := g.lane
	if !l.mu.TryLock() {
		fallBehind() // with tasks this short, taking turns in bursts beats taking turns by the task
		l.mu.Lock()
	}
	if outcome != 0 {
		if g.running--; outcome == OutcomeCompleted {
			l.tally.completed++
		} else {
			g.count(outcome, 1)
		}
	}
	if next != nil {
		// Read under the lock, the flags are as new as any task in the backlog.
		claimed = (as != asWorker || g.pool.flags.Load()&overstaffed == 0) && g.claim(next)
	} else if g.pool == nil && outcome == OutcomePanicked {
		var m member
		if g.claim(&m) {
			go g.serve(m) // this goroutine may be exiting
		}
	}
	quiet := g.quiet()
	if quiet && as == asJoiner {
		g.closed, closed = true, true
		l.recycle(&g.backlog)
	}
	fresh := g.refresh()
	l.mu.Unlock()

	yield.Point()
	switch {
	case quiet:
		g.unit.changed.broadcast()
	case fresh:
		g.announce()
	}
	if claimed && g.pool != nil {
		g.pool.pokeIf(wantsLaneClaims)
	}
	return claimed, closed
}

// quiet requires lane.mu.
func (g *group) quiet() bool { return g.running == 0 && g.backlog.len == 0 }

// count records that n tasks ended in one way. It requires lane.mu.
func (g *group) count(outcome Outcome, n int) {
	g.lane.tally.count(outcome, uint64(n))
	if outcome >= OutcomeSkipped {
		t := g.troubled()
		t.dropped = t.dropped || outcome == OutcomeDropped
	}
}

// Ended flushes the backlog of a group whose context has ended.
func (g *group) Ended() {
	loss := g.loss()
	l := g.lane
	l.mu.Lock()
	lost := g.backlog
	if lost.len == 0 {
		l.mu.Unlock()
		return
	}
	g.backlog = backlog{taken: lost.taken + int64(lost.len)}
	l.queued -= lost.len
	g.count(loss, lost.len)
	g.refresh()
	g.running++ // keeps the group open for the hooks below
	l.mu.Unlock()

	defer func() {
		l.mu.Lock()
		g.running--
		l.mu.Unlock()
		g.unit.changed.broadcast()
		if g.pool != nil {
			g.pool.pokeIf(wantsLaneClaims)
		}
	}()
	for i := 0; g.tracer != nil && i < lost.len; i++ {
		g.traceLoss(lost.at(i), loss)
	}
}

func (g *group) traceLoss(m *member, loss Outcome) {
	if g.tracer != nil {
		g.tracer.taskLost(g, g.pool, labelOf(m.name, m.task), g.tracer.phase, m.queued, loss)
	}
}
