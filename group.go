package bobbin

// A group's life: open, run the body, join, and report. Its tasks wait in
// backlog.go, and its waiter helps in help.go.
//
// Invariants:
//   - A group closes only under its lane's lock, with nothing queued or running.
//   - A group opened inside a task of its pool uses that runner's lane, and
//     costs the pool's lock nothing. Any other has a lane of its own, which keeps
//     the pool from finishing.
//
// See pool.go for the lock order.

import (
	"cmp"
	"context"
	"slices"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/option"
)

// A Group is a set of tasks that end together. [Pool.Group] and [RunGroup] hand
// one to their body.
type Group struct{ g group }

// A group is also the context of its body and tasks.
type group struct {
	attached
	unit unit

	// Set when it opens.
	lane      *lane
	tracer    *tracer
	ties      []tie // those of its opener
	body      level
	name      string
	limit     int
	keepGoing bool

	// Guarded by lane.mu.
	closed    bool
	running   int
	backlog   backlog
	readyLink list.Link[group]
	trouble   *trouble // nil while all is well
}

// trouble is what has gone wrong in a group. Skips and echoes leave it empty.
type trouble struct {
	failures []failure
	panicked *PanicError
	dropped  bool
}

type failure struct {
	order int64 // of submission; -1 for the body
	err   error
}

// Group calls body with a new group, whose tasks run on the pool. It returns
// only when the body and all the tasks have ended, however the body ends, and
// returns nil only if every task ran and returned nil. If the pool is stopping
// and refuses the group, the result is [ErrStopped] and body does not run.
//
// The body and the tasks share a context with the values, deadline and
// cancellation of ctx. It also ends when the pool aborts, when the group ends,
// and at the first error, which is then its cause. A task whose context has
// ended never starts: it is skipped, without waiting for a worker.
//
// The result is [cancellation.Summarize] of the body's error and then the
// tasks', in the order submitted. Errors that only echo the cancellation are
// left out: those returned after the context ended that are its Err or its
// cause. If only echoes and skips remain, the result is the cause. If an abort
// dropped tasks, the result is both [ErrDropped] and the abort's cause.
//
// If a task panics, the group cancels and joins the others, and then Group
// panics with a [*PanicError]. Group may be called inside a task of the same
// pool: see Nested work in the package's documentation.
func (p *Pool) Group(ctx context.Context, body func(ctx context.Context, g *Group) error, opts ...GroupOption) error {
	if p == nil {
		panic("bobbin: Group on a nil Pool")
	}
	return runGroup(ctx, p, body, opts)
}

// RunGroup is like [Pool.Group] with no pool: each task gets a goroutine, up to
// the [Limit].
func RunGroup(ctx context.Context, body func(ctx context.Context, g *Group) error, opts ...GroupOption) error {
	return runGroup(ctx, nil, body, opts)
}

// Go adds a task to the group. The body, the group's tasks and other goroutines
// may call it until the group has ended; after that it panics, as it does if
// task is nil.
//
// Tasks wait in the group's own backlog, to which QueueSize and WhenFull do not
// apply. While 1024 are waiting there, Go waits in the body and outside any
// task; a body that is inside a task runs some of them meanwhile. Elsewhere Go
// never waits, and it never runs task inline.
func (g *Group) Go(task func(ctx context.Context) error, opts ...TaskOption) {
	if task == nil {
		panic("bobbin: nil task")
	}
	g.g.add(task, nameIn(opts, g.g.name))
}

func runGroup(ctx context.Context, p *Pool, body func(context.Context, *Group) error, opts []GroupOption) (err error) {
	if body == nil {
		panic("bobbin: nil body")
	}
	caller := currentVisit()
	settings := option.ForGroup(opts)
	public := new(Group)
	g := &public.g
	g.name, g.limit, g.keepGoing = settings.Name, cmp.Or(settings.Limit, Unlimited), settings.KeepGoing
	g.ties, g.body, g.tracer = caller.ties(p), caller.level(), groupTracer(ctx, p)

	var r *runner
	if p != nil {
		r = caller.runnerIn(p)
	}
	switch {
	case p != nil && p.owner.node.Err() != nil:
		return ErrStopped
	case r != nil:
		g.lane, g.unit.parent = &r.lane, r.top.unit
	case p == nil:
		g.lane = new(lane)
	default:
		outside := new(outsideGroup)
		if !p.openOutside(outside, caller) {
			return ErrStopped
		}
		defer p.closeOutside(outside)
		g.lane = &outside.lane
	}
	g.init(ctx, p, g)
	g.runBody(r, body, public)
	return g.result()
}

// runBody runs the body and joins the group. r is the runner that the caller is
// inside a task of, if any.
func (g *group) runBody(r *runner, body func(context.Context, *Group) error, public *Group) {
	returned := false
	if r != nil {
		r.top.nested++
	}
	defer func() {
		if r != nil {
			r.top.nested--
		}
		if returned {
			g.join(r)
		} else {
			g.abandon(recover())
		}
	}()
	if err := body(g, public); err != nil {
		g.fail(-1, err)
	}
	returned = true
}

// abandon cancels and joins a group whose opener is panicking or exiting.
func (g *group) abandon(recovered any) {
	if recovered != nil {
		defer panic(recovered)
	}
	defer func() {
		g.join(nil)
		if t := g.trouble; t != nil && t.panicked != nil {
			g.reportPanic(t.panicked) // there is no caller left to raise it in
		}
	}()
	_, cause := crashError(recovered, "the body of a group")
	g.node.Cancel(cause)
}

func (g *group) reportPanic(err *PanicError) {
	if g.pool == nil {
		g.pool.reportPanic(g, err)
		return
	}
	g.pool.hook(func() { g.pool.reportPanic(g, err) })
}

// An outsideGroup is what a group needs when its opener is no task of the pool.
type outsideGroup struct {
	lane lane
	body visit
}

func (p *Pool) openOutside(o *outsideGroup, caller *visit) bool {
	p.mu.Lock()
	if !p.admits(caller) {
		p.mu.Unlock()
		return false
	}
	p.groups.PushBack(&o.lane.openLink, &o.lane)
	p.unlock()
	o.body.owner = &p.owner
	o.body.begin()
	return true
}

func (p *Pool) closeOutside(o *outsideGroup) {
	o.body.end()
	p.noteIfAborted()
	p.mu.Lock()
	p.groups.Remove(&o.lane.openLink)
	p.forgetLane(&o.lane)
	p.unlock()
}

// run runs a task that r has claimed. It returns the outcome to pass to
// advance, or zero if it has passed that on itself.
func (g *group) run(r *runner, m *member) (outcome Outcome) {
	if g.node.Err() != nil || g.pool != nil && g.pool.owner.node.Err() != nil {
		return g.skip(m, g.loss())
	}
	f := r.push(&g.unit)
	f.group = g
	if l := labelOf(m.name, m.task); !f.label.same(l) {
		r.setLabel(f, l)
	}
	defer func() {
		if outcome == 0 {
			g.crashed(r, m, recover())
		}
	}()
	if observed(g.tracer) {
		r.beginSpan(g, g.tracer, g.tracer.phaseOrNil(), m.queued)
	}
	ending := OutcomeCompleted
	if err := m.task(g); err != nil {
		ending = OutcomeFailed
		g.fail(m.order, err)
	}
	r.endSpan(ending)
	r.pop()
	return ending
}

// skip is run for a task whose context ended after it was claimed.
func (g *group) skip(m *member, loss Outcome) (outcome Outcome) {
	defer func() {
		if outcome == 0 {
			g.advance(loss, nil, asRunner) // a hook panicked or called Goexit
		}
	}()
	g.traceLoss(m, loss)
	return loss
}

// crashed ends a task that panicked or called Goexit.
func (g *group) crashed(r *runner, m *member, recovered any) {
	defer g.advance(OutcomePanicked, nil, asRunner)
	defer r.pop()
	defer r.endSpan(OutcomePanicked)
	panicked, err := crashError(recovered, r.top.label.String())
	if panicked == nil {
		g.fail(m.order, err)
		return
	}
	g.lane.mu.Lock()
	t := g.troubled()
	t.panicked = cmp.Or(t.panicked, panicked)
	first := t.panicked == panicked
	g.lane.mu.Unlock()
	g.node.Cancel(err)
	if !first {
		g.reportPanic(panicked) // only one can be raised
	}
}

// fail records an error of the body or a task.
func (g *group) fail(order int64, err error) {
	echo := g.node.Echoes(err)
	g.lane.mu.Lock()
	if t := g.troubled(); !echo {
		t.failures = append(t.failures, failure{order, err})
	}
	g.lane.mu.Unlock()
	if !g.keepGoing {
		g.node.Cancel(err)
	}
}

// troubled requires lane.mu.
func (g *group) troubled() *trouble {
	if g.trouble == nil {
		g.trouble = new(trouble)
	}
	return g.trouble
}

// result is the outcome of a group that has closed.
func (g *group) result() error {
	t := g.trouble
	if t == nil {
		return nil
	}
	if t.panicked != nil {
		panic(t.panicked)
	}
	slices.SortFunc(t.failures, func(a, b failure) int { return cmp.Compare(a.order, b.order) })
	errs := make([]error, 0, len(t.failures)+1)
	for _, f := range t.failures {
		errs = append(errs, f.err)
	}
	if t.dropped {
		errs = append(errs, because(ErrDropped, g.pool.owner.node.Cause()))
	}
	if len(errs) == 0 {
		return g.node.Cause()
	}
	return cancellation.Summarize(errs...)
}

// Value implements [context.Context].
func (g *group) Value(key any) any {
	if key == (traceKey{}) {
		return g.tracer
	}
	return g.attached.Value(key)
}
