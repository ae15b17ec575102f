package bobbin

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/yield"
)

// Go hands task to the pool and does not wait for it. If it returns an error,
// the task never runs: [ErrStopped], [ErrFull], the cause of ctx, or one that
// names an option which cannot be met.
//
// The task is detached. ctx bounds the wait for room in the queue and nothing
// after it. The task's context has the values of ctx, and ends only if the pool
// is aborted; its deadline is that of the context given to [NewPool]. Go allocates
// nothing while ctx repeats and the task has no option but [Name], unless the pool has
// both Rate and a trace, or the queue is full. It panics if task is nil.
//
// A task may resubmit itself for ever with its own context, or that of a token, scope
// or group. A wrapper from package context keeps the one that it wraps, so a chain of
// tasks that each add one grows without end: wrap a long-lived context instead.
func (p *Pool) Go(ctx context.Context, task Task, opts ...TaskOption) error {
	return p.submit(ctx, task, opts, p.cfg.WhenFull)
}

// TryGo is like [Pool.Go], but if the queue is full it returns [ErrFull],
// whatever the pool's policy.
func (p *Pool) TryGo(ctx context.Context, task Task, opts ...TaskOption) error {
	return p.submit(ctx, task, opts, Reject)
}

func (p *Pool) submit(ctx context.Context, task Task, opts []TaskOption, policy FullPolicy) error {
	if task == nil {
		panic("bobbin: nil task")
	}
	name, plain := nameIn(opts, "")
	tracer := p.owner.tracing()
	if !plain || p.plansAll(tracer) {
		return p.submitPlanned(ctx, task, name, opts, policy)
	}
	if ctx.Err() != nil || p.owner.Node.Err() != nil {
		return p.refuse(ctx)
	}
	queued, parent := tracer.stamp()
	if c := p.sched.Reserve(); c != nil {
		yield.Point()
		e := &c.Value
		e.Go, e.Ctx, e.Name, e.Queued, e.Parent = task, ctx, name, queued, parent
		c.Publish()
		return nil
	}
	var t sched.Task
	t.Go, t.Ctx, t.Name, t.Queued, t.Parent = task, ctx, name, queued, parent
	return p.admit(ctx, &t, &sched.Hold{}, policy)
}

// plansAll reports whether even a task with no options needs a plan, to time what holds it.
func (p *Pool) plansAll(t *tracer) bool { return t != nil && p.cfg.Rate != nil }

func (p *Pool) submitPlanned(ctx context.Context, task Task, name string, opts []TaskOption, policy FullPolicy) error {
	var q request
	q.add(opts)
	tracer := p.owner.tracing()
	j, plan, terms := p.spare.get(q.needsTerms(tracer != nil))
	j.Go, j.Ctx, j.Name, j.PC = task, ctx, name, caller.PC(task)
	j.Queued, j.Parent = tracer.stamp()
	q.plan(j, plan, terms, p, &p.sched, tracer != nil)
	err := q.checkQueued(p)
	if q.Retry != nil {
		err = unsupported("Retry", "on a task that returns no error")
	}
	switch {
	case err != nil:
		p.rejected.Add(1)
	case ctx.Err() != nil || p.owner.Node.Err() != nil:
		err = p.refuse(ctx)
	default:
		var t sched.Task
		t.Fill(j)
		err = p.admit(ctx, &t, &q.Hold, policy)
	}
	if err != nil {
		terms.doneAway(err)
	}
	return err
}

// admit offers t to the scheduler, and acts on the verdict.
func (p *Pool) admit(ctx context.Context, t *sched.Task, hold *sched.Hold, policy FullPolicy) error {
	job, terms := t.Job, termsOf(t)
	dependent := terms != nil && len(terms.after) > 0 // any other job may be reused as soon as it is queued
	if dependent {
		if d := terms.failed(); d != nil {
			return p.admitLost(ctx, t, d)
		}
	}
	verdict := p.sched.Submit(ctx, t, hold, sched.Policy(policy))
	if dependent && (verdict == sched.Queued || verdict == sched.Shed && t.Job != job) {
		defer terms.follow()
	}
	switch verdict {
	case sched.Queued:
	case sched.Full:
		p.rejected.Add(1)
		return ErrFull
	case sched.Stopped, sched.GaveUp:
		return p.refuse(ctx)
	case sched.RunHere:
		p.runOnCaller(t)
	case sched.Shed:
		defer p.sched.Repay(*t)
		p.shed.Add(1)
		lose(p, t, OutcomeDropped, ErrFull)
	}
	return nil
}

// admitLost accepts and ends t, whose dependency d has failed. In the queue it could
// cost another task its place.
func (p *Pool) admitLost(ctx context.Context, t *sched.Task, d *dependant) error {
	if !p.sched.Lose() {
		return p.refuse(ctx)
	}
	defer p.sched.Repay()
	d.lose(p, t)
	return nil
}

// refuse turns away a submit because ctx has ended or the pool is stopping.
func (p *Pool) refuse(ctx context.Context) error {
	p.rejected.Add(1)
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return ErrStopped
	case p.owner.Node.Err() != nil:
		return stoppedIn(ctx)
	default:
		return cause
	}
}

func (p *Pool) runOnCaller(t *sched.Task) {
	r := &runner{pool: p, sched: new(sched.Runner)}
	r.Owner, r.Host, r.Name, r.sched.Caller = &p.owner.Owner.Owner, r, p.owner.Name+"-caller", &r.Caller
	p.sched.AddCaller(r.sched)
	defer p.sched.RemoveCaller(r.sched)
	defer r.sched.Finish(t)
	if p.cfg.Rate != nil && !p.awaitRateOnCaller(t) {
		return
	}
	r.Do(func() { r.run(t) })
}
