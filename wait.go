package bobbin

// The calls that wait for tasks, and run some of them meanwhile. Which ones they
// may run is the scheduler's to say. A wait belongs to one goroutine.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/groupctx"
	"github.com/bobbin/bobbin/internal/sched"
)

type wait struct {
	sched.Wait
	runner *runner // nil if it may run nothing
	task   sched.Task
}

// newWait begins a wait by c that helps on r, unless that is nil.
func newWait(ctx context.Context, c *caller.Caller, r *runner, kind caller.Kind, on *caller.Target) *wait {
	w := &wait{runner: r}
	w.Kind, w.On = kind, on
	if w.Begin(ctx, c); r != nil {
		// With Unlimited workers, a task may block until the waiter has gone on.
		w.In, w.Runner, w.Offer = &r.pool.sched, r.sched, r.pool.cfg.Workers == Unlimited
	}
	return w
}

// step runs one task, or else parks until there may be news or a channel is ready.
func (w *wait) step(ready, quit <-chan struct{}) sched.Step {
	if w.runner != nil && w.runner.worker.takeTurns() { // getting a slot again can take long
		select {
		case <-quit:
			return sched.Changed
		case <-ready:
			return sched.Received
		default:
		}
	}
	step := w.Step(&w.task, ready, quit)
	if step == sched.Claimed {
		defer w.Runner.Finish(&w.task)
		w.runner.help(&w.task)
	}
	return step
}

// help runs t for a waiter, who must then finish it.
func (r *runner) help(t *sched.Task) {
	if r.run(t); r.worker.turnIsOver() {
		r.sched.Finish(t) // whoever gets the slot may need its key or shares
		r.worker.takeTurns()
	}
}

// await returns nil once p, which is j's promise, has settled.
func (j *job) await(ctx context.Context, p *promise) error {
	c := caller.Current()
	r, f := j.pool.runnerIn(c), c.Frame()
	offer := r != nil && j.offers(ctx, c)
	if r != nil && j.runOn(ctx, r, offer) {
		return nil
	}
	done := p.channel()
	if c == nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	} else {
		w := newWait(ctx, c, r, caller.ForFuture, &j.target)
		if w.Offer = offer; f != nil {
			w.In, w.Job = &j.pool.sched, &j.sched
			termsOfJob(&j.sched).demandElsewhere()
		}
		defer w.End()
		for !isClosed(done) && ctx.Err() == nil {
			if w.step(done, ctx.Done()) == sched.Deadlocked {
				return cycleError(w.Cycle)
			}
		}
	}
	if isClosed(done) {
		return nil
	}
	return context.Cause(ctx)
}

// offers reports whether c, which is in a task, must leave j to a worker while one is free.
func (j *job) offers(ctx context.Context, c *caller.Caller) bool {
	return j.pool.cfg.Workers == Unlimited || endsApart(ctx, c.Frame().Ctx)
}

// runOn has r, which waits for j, run it if it could start at once and, with offer, no worker is free.
func (j *job) runOn(ctx context.Context, r *runner, offer bool) bool {
	var t sched.Task
	if ctx.Err() != nil || r.worker.turnIsOver() || !j.pool.sched.ClaimJob(r.sched, &j.sched, &t, offer) {
		return false
	}
	defer r.sched.Finish(&t)
	r.help(&t)
	return true
}

// endsApart reports whether ctx can end while own goes on.
func endsApart(ctx, own context.Context) bool {
	return identity(&ctx) != identity(&own) && ctx.Done() != nil && ctx.Done() != own.Done()
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// newWait begins a wait for g. Outside the tasks of g's pool, it helps the pool
// whose task it is in, since the tasks of g may open groups there.
func (g *group) newWait(kind caller.Kind, help bool) *wait {
	c := caller.Current()
	var r *runner
	if help {
		if r = g.pool.runnerIn(c); r == nil {
			r = innermostPoolRunner(c)
		}
	}
	w := newWait(nil, c, r, kind, &g.backlog.Target) //nolint:staticcheck // nothing makes it give up
	w.Backlog = &g.backlog
	return w
}

func innermostPoolRunner(c *caller.Caller) *runner {
	for ; c != nil; c = c.Outer() {
		if r := runnerOf(c); r != nil && r.pool != nil && r.Top() != nil {
			return r
		}
	}
	return nil
}

// join waits for the group's tasks, and closes it. r is the runner by which the
// caller is inside a task of the group's pool, if it is and may help.
func (g *group) join(r *runner, help bool) {
	var (
		t      sched.Task
		w      *wait
		closed bool
	)
	if g.edges != nil {
		defer g.tracing().waited(time.Now(), edge.Wait{Target: g.edges.id})
	}
	defer func() {
		if w != nil {
			w.End()
		}
		if !closed { // a task that it ran called Goexit, or a hook panicked
			(*sched.Runner)(nil).Finish(&t)
			g.abandon(recover())
			return
		}
		g.private.Load().join()
		g.backlog.Close()
		g.Close()
	}()
	if r == nil && !caller.Current().Hosted() {
		g.await()
		closed = true
		return
	}
	for {
		var claimed bool
		switch claimed, closed = g.backlog.Join(&t, r != nil && !r.worker.turnIsOver()); {
		case closed:
			return
		case claimed:
			r.help(&t)
		default:
			if w == nil {
				w = g.newWait(caller.ForGroup, help)
			}
			g.step(w)
		}
	}
}

// await closes the group, for an opener that runs no tasks.
func (g *group) await() {
	var quit <-chan struct{}
	if foreign := g.Foreign(); foreign != nil && g.pool != nil {
		quit = foreign.Done()
	}
	if !g.backlog.Await(quit) {
		_ = g.Err() // ends the node, whose hook skips what is queued
		g.backlog.Await(nil)
	}
}

// step is a step of w, which is a wait for g. A cycle fails the group.
func (g *group) step(w *wait) {
	if w.step(nil, nil) == sched.Deadlocked {
		err := cycleError(w.Cycle)
		g.fail(-1, err)
		g.Cancel(err)
	}
}

// Rated implements [groupctx.Group].
func (g *group) Rated() bool { return g.pool != nil && g.pool.cfg.Rate != nil && !g.backlog.Unrated }

// Width implements [groupctx.Group].
func (g *group) Width() int {
	if g.pool == nil || g.pool.cfg.Workers == Unlimited {
		return g.backlog.Limit()
	}
	return min(g.backlog.Limit(), g.pool.sched.MaxWorkers())
}

// Node implements [groupctx.Group].
func (g *group) Node() groupctx.Node { return groupctx.NodeOf(&g.Base) }

// Await implements [groupctx.Group].
func (g *group) Await(ready <-chan struct{}, outer groupctx.Group) bool {
	if isClosed(ready) {
		return true
	}
	if g.edges != nil {
		defer g.tracing().waited(time.Now(), edge.Wait{})
	}
	w := g.newWait(caller.ForResult, true)
	if w.Offer = true; outer != nil {
		w.On = &outer.(*group).backlog.Target
	}
	for g.Err() == nil {
		if w.step(ready, g.Done()) == sched.Received || isClosed(ready) {
			return true
		}
	}
	return false
}
