package bobbin

// Holding back a whole pool, waiting for it, and letting spares stand in.

import (
	"context"
	"runtime/pprof"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/sched"
)

// Pause holds the pool's tasks until [Pool.Resume]. Once it has returned, no task
// is claimed but those that the pool's running tasks await. Each waiter runs those
// itself, one at a time, even if workers are idle. The pool goes on
// accepting tasks. WhenFull still applies, with [CallerRuns] acting as [Block].
// A task that CallerRuns has already given to its submitter counts as claimed, even
// while it waits for Rate. [Pool.Stop] resumes the pool for good.
func (p *Pool) Pause() { p.sched.Pause(true) }

// Resume undoes any number of calls of [Pool.Pause].
func (p *Pool) Resume() { p.sched.Pause(false) }

// Wait returns once no task of the pool is running and, unless it is paused, none
// is queued or held. It stops nothing. If ctx ends first, Wait returns its cause.
// Inside a task, hook or group of the pool it returns [ErrSelfJoin].
func (p *Pool) Wait(ctx context.Context) error {
	c, pool := caller.Current(), &p.owner.Owner.Owner
	if tied, _ := c.Standing(pool); tied {
		return ErrSelfJoin
	}
	quiet, over := p.sched.Quiet(), false
	if p.owner.tracing().hasEdges() {
		defer p.owner.waited(time.Now(), &over)
	}
	if over = isClosed(quiet); over {
		return nil
	}
	w := &caller.Wait{Kind: caller.ForOwner, Owner: pool, Record: quiet}
	w.Begin(ctx, c)
	w.Park()
	defer w.Resume()
	select {
	case <-quiet:
		over = true
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Blocking calls f, which is expected to block and not to compute. If the calling
// goroutine is running a task on a worker, and its pool has one of [Config].Spares
// left, another worker may stand in meanwhile. Afterwards the task goes on at once,
// and the excess ends as tasks end. Anywhere else, Blocking just calls f.
func Blocking(ctx context.Context, f func()) {
	if w, _ := currentWorker(); w != nil && w.pool.cfg.Spares > 0 && w.Top() != nil {
		defer w.sched.SetBlocking(w.sched.SetBlocking(true))
	}
	f()
}

// askRate is the scheduler's Ask.
func (p *Pool) askRate(wanted context.Context) {
	p.exited.Add(1)
	go func() {
		defer p.exited.Done()
		pprof.SetGoroutineLabels(context.Background())
		permit := false
		defer func() { p.sched.Answer(permit) }()
		permit = p.callLimiter(wanted, "Rate", p.cfg.Rate.Wait)
	}()
}

// awaitRateOnce waits for Rate on behalf of g, whose tasks do not. An empty task does
// the waiting, so that it goes by priority, gives back its slot and shows in reports.
func (g *group) awaitRateOnce() {
	settings := option.Settings{Name: g.name}
	if g.defaults != nil {
		settings.Schedule = *g.defaults
	}
	err := g.pool.Group(g, func(_ context.Context, first *Group) error {
		first.Go(func(context.Context) error { return nil })
		return nil
	}, settings)
	if err != nil && g.Err() == nil { // the pool has begun to drain since g opened
		g.pool.awaitRate(g, g.pool.cfg.Rate.Wait)
	}
}

// awaitRateOnCaller holds t, which its submitter is to run, for Rate. Unless it reports
// true it has lost t, even if Rate, or a hook of the abort that Rate causes, does not return.
func (p *Pool) awaitRateOnCaller(t *sched.Task) (run bool) {
	var loss Outcome
	var cause error
	defer func() {
		if run {
			return
		}
		if loss == 0 {
			loss, cause = OutcomeDropped, p.owner.Node.Cause()
		}
		lose(p, t, loss, cause)
	}()
	if terms := termsOf(t); terms != nil && terms.Held != nil {
		defer func(start time.Time) { terms.Held.Rate += time.Since(start) }(time.Now())
	}
	if j := jobOf(t); j != nil {
		p.awaitRate(j, func(wanted context.Context) error {
			defer func() { loss, cause = j.loss() }() // before a failure of Rate aborts the pool
			return p.cfg.Rate.Wait(wanted)
		})
	} else {
		p.awaitRate(p.context(), p.cfg.Rate.Wait)
	}
	return p.owner.Node.Err() == nil // a runner looks at a job's own context
}

// awaitRate waits for Rate by calling wait, on behalf of work that the scheduler does
// not start, until the context of that work ends.
func (p *Pool) awaitRate(work context.Context, wait func(context.Context) error) {
	p.callersAtRate.Add(1)
	defer p.callersAtRate.Add(-1)
	wanted, cancel := context.WithCancel(context.WithoutCancel(work))
	defer cancel()
	defer context.AfterFunc(work, cancel)()
	Blocking(work, func() { p.callLimiter(wanted, "Rate", wait) })
}
