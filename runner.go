package bobbin

// Running a task. A runner belongs to one goroutine.

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/watch"
)

// A runner runs tasks: it is a worker, a submitter under CallerRuns, or a
// goroutine of RunGroup, which has no pool.
type runner struct {
	caller.Caller
	pool     *Pool
	sched    *sched.Runner // nil with no pool
	worker   *worker
	contexts contextCache
	clock    *spanClock // made when first needed
	parks    int        // more than one if a hook that Park calls waits in turn
	shows    bool       // see show
}

// runnerOf returns the runner behind c, or nil.
func runnerOf(c *caller.Caller) *runner {
	if c == nil {
		return nil
	}
	r, _ := c.Host.(*runner)
	return r
}

// runnerIn returns the runner by which c is inside a task of p, or nil. p may be nil.
func (p *Pool) runnerIn(c *caller.Caller) *runner {
	if p == nil {
		return nil
	}
	return runnerOf(c.InTask(&p.owner.Owner.Owner))
}

// run runs a task that r has claimed. Only Goexit, or a panic in a hook, gets past it.
// After a plain task, a worker may go on with those that follow it in its queue or backlog.
func (r *runner) run(t *sched.Task) {
	var (
		ctx    context.Context
		of     *caller.Target
		tracer *tracer
		loss   Outcome
		err    error
	)
	g, j := groupOf(t), jobOf(t)
	switch {
	case g != nil:
		ctx, of, tracer = g, &g.backlog.Target, g.tracer
		loss, err = g.loss()
	case j != nil:
		ctx, tracer = r.contextOf(j), r.pool.owner.tracer
		loss, err = j.loss()
	default:
		ctx, tracer = r.contexts.get(r.pool, &t.Ctx), r.pool.owner.tracer
	}
	if loss != 0 {
		lose(r.pool, t, loss, err)
		return
	}

	var terms *terms
	if t.Job != nil && g == nil {
		of = t.Job.Target
	}
	if r.shows || watch.Any() {
		if r.show(t); watch.AnyRecording() {
			tracer = r.tracing(g)
		}
	}
	series := t.Job == nil && r.worker != nil && r.Top() == nil
	f := r.Push(ctx, t.Label(), of)
	if t.Job != nil {
		f.Job, terms = t.Job, termsOfJob(t.Job)
	}
	outcome := OutcomePanicked
	defer func() {
		if outcome == OutcomePanicked {
			r.crashed(t, recover())
		}
	}()
	if observed(tracer) {
		ctx, series = r.beginSpan(ctx, tracer, t), series && g == nil
	}
	if series && g == nil {
		for ; ctx != nil; ctx = r.worker.replace(t) {
			t.Go(ctx)
		}
	} else if series {
		for err = t.Func(ctx); err == nil && r.worker.replaceIn(g, t); {
			err = t.Func(ctx)
		}
	} else if terms == nil {
		err = call(ctx, t)
	} else if wait, again, failure := r.attempt(ctx, t, terms); again {
		r.endSpan(OutcomeRetried, failure)
		outcome = OutcomeRetried
		r.again(t, wait)
		return
	} else {
		err = failure
	}
	ending := OutcomeCompleted
	if err != nil {
		if ending = OutcomeFailed; g != nil {
			g.fail(t.Order, err)
		}
	}
	if r.clock != nil {
		r.endSpan(ending, err)
	}
	if j != nil {
		j.Close()
	}
	if terms != nil {
		f.Aside++
		terms.done(err)
	}
	outcome = ending
	r.leave(j, outcome, err)
}

func call(ctx context.Context, t *sched.Task) error {
	switch {
	case t.Go != nil:
		t.Go(ctx)
		return nil
	case t.Backlog != nil:
		return t.Func(ctx)
	}
	return t.Ctx.(*job).future.call(ctx)
}

// crashed ends the task t, which panicked or called Goexit.
func (r *runner) crashed(t *sched.Task, recovered any) {
	p, f, g, j := r.pool, r.Top(), groupOf(t), jobOf(t)
	panicked, err := crashError(recovered, f.Label().String())
	if panicked != nil && t.Go != nil && p.cfg.OnPanic == nil {
		// Raised here, the panic could be recovered by a submitter under CallerRuns,
		// and unwinding would let Close return and main exit before the crash.
		go panic(panicked)
		select {}
	}
	f.Aside++
	defer r.leave(j, OutcomePanicked, err)
	defer termsOf(t).doneAway(err)
	if j != nil {
		defer j.Close()
	}
	defer r.endSpan(OutcomePanicked, err)
	switch {
	case g != nil:
		g.crashed(t.Order, panicked)
	case panicked != nil:
		p.reportPanic(f.Ctx, panicked)
	case j == nil:
		p.logError(f.Ctx, "task did not return", "task", f.Label().String(), "error", err)
	}
}

// leave counts the innermost task as ended, and then settles j, unless that is nil.
func (r *runner) leave(j *job, outcome Outcome, err error) {
	f := r.Top()
	if outcome == OutcomePanicked {
		r.Discard()
	} else {
		r.Pop()
	}
	if p := r.pool; p != nil {
		if p.noteIfAborted(); outcome != OutcomeCompleted {
			p.ended[outcome].Add(1)
		}
	}
	if j != nil {
		r.settle(j, err)
	}
	if r.worker != nil {
		r.worker.left(f)
	}
}

func (r *runner) settle(j *job, err error) {
	outermost := r.worker != nil && r.Top() == nil
	if outermost {
		r.pool.sched.Vacate(r.worker.sched)
	}
	if p := j.settle(err); p != nil {
		if outermost && err != nil {
			r.pool.sched.Occupy(r.worker.sched) // skipping the dependants runs user code
		}
		p.tell()
	}
}

// Park implements [caller.Host].
func (r *runner) Park() {
	if r.parks++; r.parks > 1 {
		return
	}
	r.clock.park()
	if r.sched != nil && r.Top() != nil {
		r.sched.SetParked(true)
	}
	if r.worker != nil {
		r.worker.park()
	}
}

// Resume implements [caller.Host].
func (r *runner) Resume() {
	defer func() { r.parks-- }()
	if r.parks > 1 {
		return
	}
	if r.sched != nil {
		r.sched.SetParked(false)
	}
	if r.worker != nil {
		r.worker.resume()
	}
	r.clock.resume()
}

// reportPanic gives a panic to OnPanic, or else to the log. The pool may be nil.
func (p *Pool) reportPanic(ctx context.Context, err *PanicError) {
	if p != nil && p.cfg.OnPanic != nil {
		p.hook(func() { p.cfg.OnPanic(ctx, err) })
		return
	}
	p.logError(ctx, "task panicked", "task", err.Task, "panic", err.Value, "stack", string(err.Stack))
}
