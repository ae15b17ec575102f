package bobbin

// A group's life: open, run the body, join, and report. Tasks are added in
// groupadd.go, its waits are in wait.go, and the goroutines of RunGroup in grouphire.go.
//
// Invariants:
//   - Once a group's node has ended, whatever is queued is flushed by its hook, or
//     by the Go that came after it.
//   - Arming its node, which registers that with a standard parent, costs as much as the
//     rest of a small group. So it is left unarmed while whoever could tell the difference
//     polls it: its tasks, Stats, and an opener that is in no task.
//
// group.mu is a leaf lock.

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/caused"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/limitclock"
	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/watch"
)

// A Group is a set of tasks that end together. [Pool.Group] and [RunGroup] hand
// one to their body.
type Group struct{ g group }

// A group is also the context of its body and tasks.
type group struct {
	attached
	backlog sched.Backlog

	// Set when it opens.
	tracer    *tracer
	edges     *groupEdges       // nil unless profiled
	atLimit   *limitclock.Clock // nil unless it has a Limit and is traced
	name      string
	keepGoing bool
	forget    bool
	defaults  *option.Schedule // nil unless it has options for its tasks, or they wait for Rate

	private atomic.Pointer[privateScheduler] // with no pool, once a task has had a plan

	mu     sync.Mutex
	report *report // guarded by mu; nil while all is well
}

// A report is what has gone wrong in a group. Skips and echoes leave it empty.
type report struct {
	failures []failure
	panicked *PanicError
	dropped  bool
	failed   bool // the body or a task returned an error before its context had ended
}

type failure struct {
	order int64 // of submission; -1 for the body
	err   error
}

// groupOf returns the group that t belongs to, or nil.
func groupOf(t *sched.Task) *group {
	if t.Backlog == nil {
		return nil
	}
	return t.Backlog.Group.(*group)
}

// Group calls body with a new group, whose tasks run on the pool. It returns
// only when the body and all the tasks have ended, however the body ends, and
// returns nil only if every task ran and returned nil. If the pool is stopping
// and refuses the group, body does not run, and the result is [ErrStopped] and also
// the cause of ctx if that has ended.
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

func runGroup(ctx context.Context, p *Pool, body func(context.Context, *Group) error, opts []GroupOption) error {
	if body == nil {
		panic("bobbin: nil body")
	}
	settings := option.ForGroup(opts)
	if settings.Given() {
		if err := (&request{Schedule: settings.Schedule}).check(p); err != nil {
			return err
		}
	}
	var (
		c      = caller.Current()
		r      = p.runnerIn(c)
		public *Group
		lane   *sched.Lane
		pool   *caller.Owner
	)
	switch {
	case p == nil:
		own := new(struct {
			Group
			solo sched.Solo
			room tree.Room
		})
		public, lane = &own.Group, own.solo.Lane(&own.g.backlog)
		own.g.Give(&own.room)
	case p.owner.Node.Err() != nil:
		return stoppedIn(ctx)
	case r != nil:
		public, lane, pool = new(Group), r.sched.Lane(), r.Owner
	default:
		if lane = p.sched.EnterGroup(c); lane == nil {
			return stoppedIn(ctx)
		}
		outside := new(struct {
			Group
			body caller.Caller
			room tree.Room
		})
		outside.g.Give(&outside.room)
		public, pool = &outside.Group, &p.owner.Owner.Owner
		outside.body.Owner = pool
		outside.body.Begin()
		defer p.leaveGroup(&outside.body)
	}
	g, rated := &public.g, p != nil && p.cfg.Rate != nil
	g.name, g.keepGoing, g.forget, g.tracer = settings.Name, settings.KeepGoing, settings.Forget, groupTracer(ctx, p)
	if g.backlog.Unrated = settings.RateOnce; settings.Given() || rated && !settings.RateOnce {
		g.defaults = new(settings.Schedule)
	}
	g.backlog.Group, g.hook = g, g
	g.backlog.Open(lane, cmp.Or(settings.Limit, Unlimited))
	if g.backlog.Target.Open(c, pool); c.HoldsUpTasks(&g.backlog.Target) {
		defer caller.BeginBody(&g.backlog.Target).End()
	}
	values, parent, owner := g.prepare(ctx, p)
	if recorded := watch.AnyRecording() && recordingOf(ctx, p) != nil; recorded || g.tracer != nil {
		g.observe(&settings, recorded)
	}
	g.Init(values, parent, owner, &g.hook)
	switch {
	case p == nil && parent == nil && g.Foreign() != nil:
		g.Done() // its tasks will ask, and would each have to grow a new stack to make it
	case p != nil && (c.Hosted() || g.tracer != nil):
		g.Arm()
	}
	g.runBody(r, body, public)
	return g.result()
}

// observe gives g what its traces need, and a monitor's if it is being recorded.
func (g *group) observe(s *option.Settings, recorded bool) {
	if recorded || g.tracer.hasEdges() {
		g.edges = &groupEdges{edge.New(), s.Items}
	}
	if s.Limit != 0 && s.Limit != Unlimited && (s.Items == 0 || !s.Implied) { // a loop's goroutines are its workers
		g.atLimit = limitclock.New(s.Limit)
	}
}

func (p *Pool) leaveGroup(body *caller.Caller) {
	body.End()
	p.noteIfAborted()
	p.sched.LeaveGroup()
}

// runBody runs the body and joins the group. r is the runner by which the caller
// is inside a task of the group's pool, if it is.
func (g *group) runBody(r *runner, body func(context.Context, *Group) error, public *Group) {
	returned := false
	if r != nil {
		r.Top().Aside++
	}
	defer func() {
		if r != nil {
			r.Top().Aside--
		}
		if returned {
			g.join(r, true)
		} else {
			g.abandon(recover())
		}
	}()
	if g.backlog.Unrated && g.pool != nil && g.pool.cfg.Rate != nil {
		g.awaitRateOnce()
	}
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
		g.join(nil, false)
		if g.report != nil && g.report.panicked != nil {
			g.pool.reportPanic(g, g.report.panicked) // there is no caller left to raise it in
		}
	}()
	_, cause := crashError(recovered, "the body of a group")
	g.Cancel(cause)
}

// Ended flushes the backlog of a group whose context has ended.
func (g *group) Ended() {
	loss, cause := g.loss() // first, since their going may lead to an abort
	g.backlog.Flush(func(tasks []sched.Task) { loseAll(g.pool, tasks, loss, cause) })
}

// Pool implements [tree.Queued].
func (g *group) Pool() *caller.Owner { return g.backlog.Pool }

// Waiting implements [tree.Queued]. A job of a group may have a place in a key, or hold one up.
func (g *group) Waiting() bool { return g.pool.sched.HasQueuedJob(&g.backlog) }

// note changes g's report.
func (g *group) note(change func(*report)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.report == nil {
		g.report = new(report)
	}
	change(g.report)
}

// noteLoss records a task that was skipped or dropped, or that failed with err
// between attempts. If the group's own failure cut it short, that is only an echo.
func (g *group) noteLoss(order int64, loss Outcome, err error) {
	g.note(func(r *report) {
		if r.dropped = r.dropped || loss == OutcomeDropped; loss == OutcomeFailed && (g.keepGoing || !r.failed) {
			r.failures = append(r.failures, failure{order, err})
		}
	})
}

// fail records an error of the body or a task.
func (g *group) fail(order int64, err error) {
	if !g.forget || order < 0 {
		g.keep(order, err)
	}
}

// keep is fail for an error that must not be forgotten.
func (g *group) keep(order int64, err error) {
	echo, first := g.Echoes(err), g.Err() == nil
	g.note(func(r *report) {
		if !echo {
			r.failures, r.failed = append(r.failures, failure{order, err}), r.failed || first
		}
	})
	if !g.keepGoing {
		g.Cancel(err)
	}
}

// crashed records a task's panic, or its Goexit if that is nil.
func (g *group) crashed(order int64, panicked *PanicError) {
	if panicked == nil {
		g.keep(order, ErrGoexit)
		return
	}
	var first bool
	g.note(func(r *report) {
		r.panicked = cmp.Or(r.panicked, panicked)
		first = r.panicked == panicked
	})
	if g.Cancel(panicked); !first {
		g.pool.reportPanic(g, panicked) // only one can be raised
	}
}

// result is the outcome of a group that has closed.
func (g *group) result() error {
	t := g.report
	if t == nil {
		return nil
	}
	if t.panicked != nil {
		panic(t.panicked)
	}
	slices.SortStableFunc(t.failures, func(a, b failure) int { return cmp.Compare(a.order, b.order) })
	errs := make([]error, 0, len(t.failures)+1)
	for _, f := range t.failures {
		errs = append(errs, f.err)
	}
	if t.dropped {
		errs = append(errs, caused.By(ErrDropped, g.pool.owner.Node.Cause()))
	}
	if len(errs) == 0 {
		return g.Cause()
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
