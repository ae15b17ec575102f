package live

// The graph of who waits for whom.
//
// Its parts are read at different moments, with no lock held between them. It still
// names no false deadlock, because every fact in it stays true for as long as the tasks
// that it leads to stay parked, and confirm checks that those have from first to last.
// Whatever is unknown, or past the budget, counts as able to go on.

import (
	"context"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
)

const (
	maxJobs  = 8192    // looked at in one queue or backlog, or among the dependencies of one task
	maxEdges = 500_000 // in a graph
)

type graph struct {
	*sample
	nodes   []*node
	pending []func() // each links a node to what it waits for
	edges   int
	partial bool // something was too large to look at whole

	known     map[any]*node
	waits     map[*task]sched.WaitView
	deadlines map[time.Time]bool          // of the parked tasks, in UTC
	parked    map[*sched.Scheduler]bool   // see allParked
	ready     map[*sched.Scheduler]Reason // see reasonOfReady

	// The running tasks, by what they have.
	ofJob      map[*sched.Job]*task
	ofGroup    map[*sched.Backlog][]*task
	ofKey      map[any][]*task
	ofPool     map[*caller.Owner][]*task
	ofCrew     map[*sched.Scheduler][]*task // one for each runner
	ofResource map[sched.Resource][]edge
}

// A queuedTask is a task that has not started, or is between attempts.
type queuedTask struct {
	sched.JobView
	in *sched.Scheduler // nil if it needs no worker
}

// newGraph follows the waits of those parked tasks for which follow returns true.
func newGraph(s *sample, follow func(*task) bool) *graph {
	g := &graph{
		sample: s, known: map[any]*node{}, waits: map[*task]sched.WaitView{}, deadlines: map[time.Time]bool{},
		parked: map[*sched.Scheduler]bool{}, ready: map[*sched.Scheduler]Reason{},
		ofJob: map[*sched.Job]*task{}, ofGroup: map[*sched.Backlog][]*task{}, ofKey: map[any][]*task{},
		ofPool: map[*caller.Owner][]*task{}, ofCrew: map[*sched.Scheduler][]*task{}, ofResource: map[sched.Resource][]edge{},
	}
	for _, t := range s.tasks {
		g.add(t)
	}
	for _, t := range s.tasks {
		if t.above != nil {
			t.node.link(&t.above.node, 1)
		} else if t.Park != 0 && follow(t) {
			g.followWait(t)
		}
	}
	for i := 0; i < len(g.pending); i++ { // it grows meanwhile
		if g.edges > maxEdges {
			g.partial = true
			break
		}
		g.pending[i]()
	}
	settle(g.nodes)
	g.confirm()
	return g
}

// add notes what a running task has.
func (g *graph) add(t *task) {
	t.node = node{need: 1, running: t}
	g.nodes = append(g.nodes, &t.node)
	if j := t.job(); j != nil {
		g.ofJob[j], t.view = t, t.jobView()
	}
	if b := t.backlog(); b != nil {
		g.ofGroup[b] = append(g.ofGroup[b], t)
	}
	if key := t.view.Key.ID; key != nil {
		g.ofKey[key] = append(g.ofKey[key], t)
	}
	if pool := t.caller.Owner; pool != nil {
		g.ofPool[pool] = append(g.ofPool[pool], t)
	}
	if t.outermost && t.in != nil {
		g.ofCrew[t.in] = append(g.ofCrew[t.in], t)
	}
	for _, share := range t.view.Shares {
		g.ofResource[share.Resource] = append(g.ofResource[share.Resource], edge{&t.node, share.N})
	}
	if t.Park != 0 {
		if deadline, ok := t.Ctx.Deadline(); ok {
			g.deadlines[deadline.UTC().Round(0)] = true
		}
	}
}

// confirm frees the tasks that have moved since they were seen, or are about to.
func (g *graph) confirm() {
	for _, n := range g.nodes {
		switch t, q := n.running, n.queued; {
		case n.free:
		case q != nil:
			n.free = ended(q.Ctx) || q.in != nil && q.in.Aborted()
		case t != nil && t.above != nil:
			n.free = !t.Still(nil)
		case t != nil:
			w, ok := sched.ViewWait(&t.Sighting)
			n.free = !ok || w.Loose || w.Key.ID != g.waits[t].Key.ID || ended(w.Ctx) || w.Kind == caller.ForRoom && w.In.Aborted()
		}
	}
	settle(g.nodes)
}

func ended(ctx context.Context) bool { return ctx != nil && ctx.Err() != nil }

// node returns the node known by key, which must be comparable. A new one is stuck if
// any that fill links it to is, unless fill says otherwise. fill is called later.
func (g *graph) node(key any, fill func(*node)) *node {
	n := g.known[key]
	if n == nil {
		n = &node{need: 1}
		g.known[key], g.nodes = n, append(g.nodes, n)
		g.pending = append(g.pending, func() {
			fill(n)
			g.edges += len(n.edges) + 1
		})
	}
	return n
}

func linkTasks(n *node, tasks []*task) {
	for _, t := range tasks {
		n.link(&t.node, 1)
	}
}

func (g *graph) linkJobs(n *node, in *sched.Scheduler, jobs ...*sched.Job) {
	for _, j := range jobs {
		n.link(g.job(sched.Ref{In: in, Job: j}), 1)
	}
}

func (g *graph) followWait(t *task) {
	w, ok := sched.ViewWait(&t.Sighting)
	if !ok {
		return
	}
	g.waits[t] = w
	t.node.free = w.Bounded || w.Loose || w.Kind == caller.ForResult
	switch w.Kind {
	case caller.ForFuture:
		g.linkJobs(&t.node, w.In, w.Job)
	case caller.ForGroup, caller.ForResult:
		t.node.link(g.group(w.Backlog), 1)
	case caller.ForBacklog:
		t.node.link(g.backlogRoom(w.Backlog), 1)
	case caller.ForRoom:
		t.node.link(g.room(w.In, w.Key), 1)
	case caller.ForOwner:
		t.node.link(g.owner(w.Owner), 1)
	}
}

// The keys of graph.known, other than a job's.
type (
	groupEnd    struct{ *sched.Backlog }
	groupRoom   struct{ *sched.Backlog }
	groupNext   struct{ *sched.Backlog }
	groupPlace  struct{ *sched.Backlog }
	ownerEnd    struct{ *caller.Owner }
	freeWorker  struct{ *sched.Scheduler }
	keyPlace    struct{ id any }
	queueRoomOf struct {
		in  *sched.Scheduler
		key any
	}
)

// group is the end of all the tasks of b.
func (g *graph) group(b *sched.Backlog) *node {
	return g.node(groupEnd{b}, func(n *node) {
		linkTasks(n, g.ofGroup[b])
		g.linkBacklog(n, b)
	})
}

// backlogRoom is the start of any task that b has queued.
func (g *graph) backlogRoom(b *sched.Backlog) *node {
	return g.node(groupRoom{b}, func(n *node) {
		v := g.linkBacklog(n, b)
		n.free = !v.Full || v.More
		n.needAll()
	})
}

func (g *graph) linkBacklog(n *node, b *sched.Backlog) sched.BacklogView {
	v := b.View(maxJobs)
	g.partial = g.partial || v.More
	if g.linkJobs(n, v.In, v.Jobs...); v.Next != nil {
		n.link(g.node(groupNext{b}, func(next *node) { g.fillQueued(next, v.In, nil, *v.Next) }), 1)
	}
	return v
}

// room is the start of any task in the line of a key, or else of any in a queue or that
// a running task of that pool may add to it.
func (g *graph) room(in *sched.Scheduler, key sched.KeyView) *node {
	return g.node(queueRoomOf{in, key.ID}, func(n *node) {
		v := in.Room(key, maxJobs)
		if v.Worker {
			n.link(g.worker(in), 1)
		}
		if g.linkQueue(n, in, v); v.Runners > 0 {
			linkTasks(n, g.ofCrew[in])
		}
		n.free = v.More || v.Runners > len(g.ofCrew[in])
		n.needAll()
	})
}

func (g *graph) linkQueue(n *node, in *sched.Scheduler, v sched.RoomView) {
	g.linkJobs(n, in, v.Jobs...)
	g.partial = g.partial || v.More && len(v.Jobs) >= maxJobs
}

// owner is the end of all the tasks of the pools at or below o.
func (g *graph) owner(o *caller.Owner) *node {
	return g.node(ownerEnd{o}, func(n *node) {
		pools, _ := g.members.inOrder()
		g.edges += len(g.members)
		for _, pool := range pools {
			if pool.Owner.Within(o) {
				linkTasks(n, g.ofPool[&pool.Owner.Owner])
				if v := pool.Sched.Room(sched.KeyView{}, maxJobs); !v.Paused {
					g.linkQueue(n, pool.Sched, v)
				}
			}
		}
	})
}

func (g *graph) job(ref sched.Ref) *node {
	if t := g.ofJob[ref.Job]; t != nil {
		return &t.node
	}
	return g.node(ref.Job, func(n *node) {
		if v := ref.In.View(ref.Job); v.Queued {
			g.fillQueued(n, ref.In, ref.Job, v)
		}
	})
}

// fillQueued links a queued task to each thing without which it cannot start. j is
// nil for a task that is no job.
func (g *graph) fillQueued(n *node, in *sched.Scheduler, j *sched.Job, v sched.JobView) {
	n.queued = &queuedTask{v, in}
	if v.Ctx != nil {
		deadline, ok := v.Ctx.Deadline()
		n.free = ok && !g.deadlines[deadline.UTC().Round(0)]
	}
	switch v.Stage {
	case sched.Dependent:
		n.link(g.dependencies(v.After), 1)
	case sched.InLine:
		n.link(g.key(in, v), 1)
	case sched.Short, sched.Ready:
		for _, share := range v.Shares {
			n.link(g.share(share), 1)
		}
		if b := v.Backlog; b != nil && b.Limit() != sched.Unlimited {
			n.link(g.place(b), 1)
		}
		if in != nil && (!g.allParked(in) || !in.Helped(j, v.Backlog)) {
			n.link(g.worker(in), 1)
		}
	}
}

// dependencies is stuck only if all of them are, since one that fails ends the wait.
func (g *graph) dependencies(after sched.Dependant) *node {
	return g.node(after, func(n *node) {
		n.what = "the tasks that it is to run after"
		pending, tooMany := after.Dependencies(maxJobs)
		g.partial = g.partial || tooMany
		for _, ref := range pending {
			n.link(g.job(ref), 1)
		}
		n.needAll()
	})
}

func (g *graph) key(in *sched.Scheduler, v sched.JobView) *node {
	return g.node(keyPlace{v.Key.ID}, func(n *node) {
		n.what, n.need = "the key "+keyText(v.Key), int64(in.PerKey())
		if linkTasks(n, g.ofKey[v.Key.ID]); v.Ahead != nil && g.ofJob[v.Ahead] == nil {
			n.link(g.job(sched.Ref{In: in, Job: v.Ahead}), min(n.need, sched.Unlimited-n.weight))
		}
	})
}

func (g *graph) share(share sched.Share) *node {
	return g.node(share, func(n *node) {
		size := share.Resource.Size
		n.what, n.need = fmt.Sprintf("%d of the resource %s, whose size is %d", share.N, clip(share.Resource.String()), size), size-share.N+1
		for _, holder := range g.ofResource[share.Resource] {
			n.link(holder.node, holder.weight)
		}
	})
}

func (g *graph) place(b *sched.Backlog) *node {
	return g.node(groupPlace{b}, func(n *node) {
		n.what, n.need = fmt.Sprintf("a place under its group's Limit of %d", b.Limit()), int64(b.Limit())
		linkTasks(n, g.ofGroup[b])
	})
}

func (g *graph) worker(in *sched.Scheduler) *node {
	return g.node(freeWorker{in}, func(n *node) {
		// A pool that has shrunk since it was sampled has fewer places than runners in the sample.
		n.what, n.need = "a worker of "+poolName(in), int64(max(in.Places(), len(g.ofCrew[in])))
		linkTasks(n, g.ofCrew[in])
	})
}

// allParked reports whether every runner of in that has a task was parked. Only then
// does it matter whether a task needs a worker.
func (g *graph) allParked(in *sched.Scheduler) bool {
	parked, ok := g.parked[in]
	if !ok {
		parked = true
		for _, t := range g.ofCrew[in] {
			for t.above != nil {
				t = t.above
			}
			parked = parked && t.Park != 0
		}
		g.parked[in] = parked
	}
	return parked
}
