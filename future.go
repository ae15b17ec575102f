package bobbin

// Invariants:
//   - Whoever takes a job from the scheduler settles it: a worker, a waiter, its
//     cancellation or a drop. A job that is refused is settled by Submit.
//   - A future's result does not change once it has settled.
//
// promise.mu is a leaf lock.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/yield"
)

// A Future is the result of a task given to [Submit], once that task is over.
// Its methods are safe for concurrent use.
type Future[T any] struct {
	promise promise
	task    func(context.Context) (T, error) // nil once it has started or settled
	value   T
}

// A promise is the part of a future that does not depend on its type.
type promise struct {
	job   atomic.Pointer[job] // nil once settled, so that only the result stays reachable
	err   error
	edges *futureEdges // nil unless profiled

	mu         sync.Mutex
	done       chan struct{}        // guarded by mu; made when first needed
	dependants list.List[dependant] // guarded by mu
}

// A job is a future's task, and the context of that task.
type job struct {
	attached
	sched  sched.Job
	target caller.Target
	future interface {
		call(context.Context) error
		settle(error) *promise
	}
}

// jobOf returns the job that t stands for, or nil.
func jobOf(t *sched.Task) *job {
	if t.Go != nil || t.Backlog != nil {
		return nil
	}
	return t.Ctx.(*job)
}

// Submit hands task to the pool, as [Pool.Go] does, and returns a future of its
// result. If the pool refuses the task, the future holds that error. Submit
// panics if task is nil.
//
// The task is attached. Its context has the values, deadline and cancellation of
// ctx, and also ends when the pool aborts and when the task is over. If it ends
// first, the task never starts: the future settles with the cause, and its place
// in the queue is freed, without waiting for a worker. So a future that several
// callers share ends with the context of the one who submitted it. A future that
// submits its own successor needs a long-lived context: its own is about to end, and
// with [context.WithoutCancel] each round would keep the one before.
//
// A task that is dropped settles with an error that is [ErrDropped], and also the
// cause of the abort if there was one. A task that panics settles with a
// [*PanicError], which also goes to OnPanic or else to the log.
func Submit[T any](ctx context.Context, p *Pool, task func(ctx context.Context) (T, error), opts ...TaskOption) *Future[T] {
	if task == nil {
		panic("bobbin: nil task")
	}
	f := &Future[T]{task: task}
	j := &job{future: f}
	var q request
	name, plain := nameIn(opts, "")
	if !plain {
		q.add(opts)
	}
	j.sched.Name, j.sched.PC = name, caller.PC(task)
	p.fillJob(j, &f.promise, &q)
	values, parent, owner := j.prepare(ctx, p)
	j.InitShared(&p.parents, values, parent, owner, &j.hook)
	p.submitJob(ctx, j, &q, p.cfg.WhenFull)
	return f
}

// fillJob makes j the job of a promise. It must come before j's context is linked.
func (p *Pool) fillJob(j *job, of *promise, q *request) {
	of.job.Store(j)
	tracer := p.owner.tracing()
	if tracer.hasEdges() {
		of.edges = newFutureEdges(tracer, j)
	}
	if q.planned || p.plansAll(tracer) || p.cfg.WhenFull == DropOldest {
		plan, terms := newPlan(q.needsTerms(tracer != nil))
		q.plan(&j.sched, plan, terms, p, &p.sched, tracer != nil)
	}
	j.sched.Queued, j.sched.Parent = tracer.stamp()
	j.sched.Ctx, j.sched.Target, j.target.Pool, j.hook = j, &j.target, &p.owner.Owner.Owner, j
}

func (p *Pool) submitJob(ctx context.Context, j *job, q *request, policy FullPolicy) {
	var t sched.Task
	t.Fill(&j.sched)
	if err := q.checkQueued(p); err != nil {
		p.rejected.Add(1)
		j.abandon(err)
	} else if loss, cause := j.loss(); loss == 0 {
		yield.Point()
		if err := p.admit(ctx, &t, &q.Hold, policy); err != nil {
			j.abandon(err)
		} else if yield.Point(); j.node.Ended() {
			j.Ended() // the hook may have come before the job was queued
		}
	} else if p.sched.Lose() {
		defer p.sched.Repay()
		lose(p, &t, loss, cause)
	} else {
		j.abandon(p.refuse(ctx))
	}
}

// Ended frees the place of a queued job whose context has ended.
func (j *job) Ended() {
	loss, cause := j.loss() // first, since its going may lead to an abort
	if p := j.pool; p.sched.Withdraw(&j.sched) {
		var t sched.Task
		t.Fill(&j.sched)
		defer p.sched.Repay(t)
		lose(p, &t, loss, cause)
	}
}

// Pool implements [tree.Queued].
func (j *job) Pool() *caller.Owner { return j.target.Pool }

// Waiting implements [tree.Queued].
func (j *job) Waiting() bool { return j.pool.sched.IsQueued(&j.sched) }

// abandon settles a job that will not run.
func (j *job) abandon(err error) {
	terms := termsOfJob(&j.sched)
	defer func() {
		switch p := j.settle(err); {
		case p == nil:
		case terms != nil && terms.work != nil:
			*terms.work = append(*terms.work, p)
		default:
			p.tell()
		}
	}()
	defer terms.doneAway(err)
	j.Close()
}

// settle returns j's promise if that has dependants, which the caller must tell.
func (j *job) settle(err error) *promise {
	f := j.future
	j.future = nil // the task may have left its context somewhere
	return f.settle(err)
}

func (f *Future[T]) call(ctx context.Context) (err error) {
	var zero T
	f.value = zero // or an attempt that panics would leave the value of the one before
	f.value, err = f.task(ctx)
	return err
}

func (f *Future[T]) settle(err error) *promise {
	f.task = nil
	return f.promise.settle(err)
}

func (p *promise) settle(err error) *promise {
	p.err = err
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done != nil {
		close(p.done)
	}
	if p.job.Store(nil); p.dependants.Empty() {
		return nil
	}
	return p
}

// hasSettled locks because whoever settles p wakes its waiters before it clears job.
func (p *promise) hasSettled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.job.Load() == nil
}

// Wait returns the task's result. If ctx ends first, Wait returns its cause and
// leaves the task alone.
//
// Inside a task of the same pool, Wait runs the task itself if that is still
// queued, and helps with the groups that it opens, its dependencies on that pool
// and, with a PerKey of 1, the tasks ahead of it on its key. It cannot give up while it is
// running one of those. So if ctx can end apart from the waiting task's context,
// Wait leaves them to another worker for as long as one is free and the pool is not paused.
//
// A wait that would close a cycle of tasks on one pool returns a [*CycleError],
// and leaves the task alone. A task counts as waiting for the groups that it has
// open. One that is held waits for its dependencies, and for those who have the key,
// share or place under a [Limit] that it needs, if nobody else can free that.
// A waiter waits for any task that it is running, even one that it no longer needs.
// A cycle is not reported if a wait in it has a deadline that will break it.
// The deadline of a group does not count for that.
func (f *Future[T]) Wait(ctx context.Context) (value T, err error) {
	if err := f.promise.wait(ctx); err != nil {
		return value, err
	}
	return f.value, f.promise.err
}

// wait returns nil once p has settled.
func (p *promise) wait(ctx context.Context) error {
	if p.edges != nil {
		defer p.waited(time.Now())
	}
	if j := p.job.Load(); j != nil {
		return j.await(ctx, p)
	}
	return nil
}

// Done returns a channel that is closed once the task is over, or is sure never
// to start. Inside a task prefer [Future.Wait]: a receive does not help, so it
// can leave the task with no worker to run on.
func (f *Future[T]) Done() <-chan struct{} { return f.promise.channel() }

func (p *promise) channel() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil {
		if p.done = make(chan struct{}); p.job.Load() == nil {
			close(p.done)
		}
	}
	return p.done
}

// Cancel ends the task's context with cause, or with [context.Canceled] if that
// is nil. A task that has not started is skipped. One that is running goes on
// until it returns, and the future gets its result.
func (f *Future[T]) Cancel(cause error) {
	if j := f.promise.job.Load(); j != nil {
		j.Cancel(cause)
	}
}
