package bobbin

// The futures of package graph: see internal/bare, and future.go for the invariants.

import (
	"cmp"
	"context"

	"github.com/bobbin/bobbin/internal/bare"
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/spare"
)

func init() {
	bare.New = func(task func(context.Context) error) bare.Future { return &bareFuture{task: task} }
	bare.Values = func(ctx context.Context, pool any) context.Context { return pool.(*Pool).bareValues(ctx) }
}

func (p *Pool) bareValues(ctx context.Context) context.Context {
	d := p.detach(ctx)
	for {
		c, ok := d.values.(bare.Context)
		if !ok {
			return valuesOf(&d)
		}
		outer := p.detach(c.TaskContext())
		d.values, d.phase = outer.values, cmp.Or(d.phase, outer.phase)
	}
}

type bareFuture struct {
	promise
	own  job
	task func(context.Context) error

	// unseen is set by a waiter that has claimed, run and finished the job where no
	// monitor could see it. No worker is then left with a pointer to it.
	unseen bool
}

func (f *bareFuture) Submit(values context.Context, pool any, name string) {
	p, j, q := pool.(*Pool), &f.own, &request{exempt: true}
	j.future, j.sched.Name = f, name
	j.target.AllowReuse()
	p.fillJob(j, &f.promise, q)
	j.prepare(values, p)
	j.Init(values, nil, nil, &j.hook)
	p.submitJob(values, j, q, FullPolicy(sched.Exceed))
}

func (f *bareFuture) call(ctx context.Context) error { return f.task(ctx) }

func (f *bareFuture) Wait(ctx context.Context) error {
	j, c := &f.own, caller.Current()
	if r := j.pool.runnerIn(c); r != nil && f.job.Load() != nil {
		if _, nested := r.Top().Ctx.(bare.Context); !nested {
			defer r.contexts.rest() // the waiter may go on for long, and has no more use for those values
		}
		if f.edges == nil && j.pool.owner.watch == nil && j.runOn(ctx, r, j.offers(ctx, c)) {
			f.unseen = !r.shows && !spare.Looking()
		}
	}
	if err := f.wait(ctx); err != nil {
		return err
	}
	return f.err
}

func (f *bareFuture) Done() <-chan struct{} { return f.channel() }

func (f *bareFuture) Cancel() { f.own.Cancel(nil) }

func (f *bareFuture) Reset() bool {
	if !f.unseen || !f.own.target.Reusable() || f.done != nil { // a waiter that parked has made the channel
		return false
	}
	*f = bareFuture{task: f.task}
	return true
}

// contextOf returns the context for the task of j.
func (r *runner) contextOf(j *job) context.Context {
	if _, bare := j.future.(*bareFuture); bare {
		values := j.Values()
		return r.contexts.get(r.pool, &values)
	}
	return j
}
