package bobbin

// Invariants:
//   - Whoever takes a job from the queue, under Pool.mu, settles it: a worker, a
//     waiter, its cancellation or a drop. A job that is refused is settled by Submit.
//   - A future's result is written once, before done is closed.
//
// See pool.go for the lock order.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/yield"
)

// A Future is the result of a task given to [Submit], once that task is over.
// Its methods are safe for concurrent use.
type Future[T any] struct {
	job   atomic.Pointer[job] // nil once settled, so that only the result stays reachable
	done  chan struct{}
	value T
	err   error
}

// A job is the untyped side of a future, and the context of its task.
type job struct {
	attached
	unit    unit
	promise promise
	label   label
	queued  time.Duration // by the tracer's clock, if there is one
	ticket  *ticket       // guarded by Pool.mu; not nil while it is in the queue
}

// A promise is the typed side.
type promise interface {
	call(ctx context.Context) error
	settle(err error)
}

type typedJob[T any] struct {
	job
	future *Future[T]
	task   func(context.Context) (T, error)
}

func (j *typedJob[T]) call(ctx context.Context) (err error) {
	j.future.value, err = j.task(ctx)
	return err
}

func (j *typedJob[T]) settle(err error) {
	f := j.future
	j.future, j.task = nil, nil
	f.err = err
	close(f.done)
	f.job.Store(nil)
}

// Submit hands task to the pool, as [Pool.Go] does, and returns a future of its
// result. If the pool refuses the task, the future holds that error. Submit
// panics if task is nil.
//
// The task is attached. Its context has the values, deadline and cancellation of
// ctx, and also ends when the pool aborts and when the task is over. If it ends
// first, the task never starts: the future settles with the cause, and its place
// in the queue is freed, without waiting for a worker.
//
// A task that is dropped settles with an error that is [ErrDropped], and also the
// cause of the abort if there was one. A task that panics settles with a
// [*PanicError], which also goes to OnPanic or else to the log.
func Submit[T any](ctx context.Context, p *Pool, task func(ctx context.Context) (T, error), opts ...TaskOption) *Future[T] {
	if task == nil {
		panic("bobbin: nil task")
	}
	f := &Future[T]{done: make(chan struct{})}
	j := &typedJob[T]{future: f, task: task}
	j.promise, j.label, j.queued = j, labelOf(nameIn(opts, ""), task), p.tracer.now()
	f.job.Store(&j.job)
	p.submitJob(ctx, &j.job)
	return f
}

func (p *Pool) submitJob(ctx context.Context, j *job) {
	j.init(ctx, p, j)
	if j.loss() != 0 {
		p.skipUnqueued(ctx, j)
		return
	}
	yield.Point()
	if err := p.admit(ctx, &entry{ctx: &ticket{j}}, p.cfg.WhenFull); err != nil {
		j.settle(err)
		return
	}
	yield.Point()
	if j.node.Ended() {
		j.Ended() // the hook may have come before the job was queued
	}
}

// skipUnqueued settles a job whose context had ended before it was submitted.
func (p *Pool) skipUnqueued(ctx context.Context, j *job) {
	caller := currentVisit()
	p.mu.Lock()
	if !p.admits(caller) {
		p.mu.Unlock()
		j.settle(p.refuse(ctx))
		return
	}
	p.tally.accepted++
	j.loseAndUnlock(OutcomeSkipped)
}

// Wait returns the task's result. If ctx ends first, Wait returns its cause and
// leaves the task alone.
//
// Inside a task of the same pool, Wait runs the task itself if that is still
// queued, and helps with the groups that it opens. It cannot give up while it
// is running one of those tasks.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	if j := f.job.Load(); j != nil && !j.await(ctx, f.done) {
		var zero T
		return zero, context.Cause(ctx)
	}
	return f.value, f.err
}

// Done returns a channel that is closed once the task is over, or is sure never
// to start. Inside a task prefer [Future.Wait]: a receive does not help, so it
// can leave the task with no worker to run on.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Cancel ends the task's context with cause, or with [context.Canceled] if that
// is nil. A task that has not started is skipped. One that is running goes on
// until it returns, and the future gets its result.
func (f *Future[T]) Cancel(cause error) {
	if j := f.job.Load(); j != nil {
		j.node.Cancel(cause)
	}
}

// await reports whether done was closed before ctx ended.
func (j *job) await(ctx context.Context, done <-chan struct{}) bool {
	p, caller := j.pool, currentVisit()
	r := caller.runnerIn(p)
	if r == nil || p.sureToGrow() {
		pause := caller.pause()
		defer pause.resume()
		select {
		case <-done:
		case <-ctx.Done():
		}
		return isClosed(done)
	}
	if ctx.Err() == nil {
		p.mu.Lock()
		mine := p.queue.withdraw(j)
		p.unlock()
		if mine {
			r.runJob(j, r.top.unit)
		}
	}
	for !isClosed(done) && ctx.Err() == nil {
		j.unit.wait(r, func() bool { return false }, done, ctx.Done())
	}
	return isClosed(done)
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// runJob runs a job that r has taken from the queue, for the waiter's unit if
// there is one.
func (r *runner) runJob(j *job, waiter *unit) {
	p := r.pool
	yield.Point()
	if loss := j.loss(); loss != 0 {
		p.mu.Lock()
		j.loseAndUnlock(loss)
		return
	}
	j.unit.parent = waiter
	if f := r.push(&j.unit); !f.label.same(j.label) {
		r.setLabel(f, j.label)
	}
	var err error
	defer func() { j.promise.settle(err) }()
	defer r.leaveJob()
	defer j.node.Close()

	returned := false
	defer func() {
		if returned {
			return
		}
		var panicked *PanicError
		panicked, err = crashError(recover(), j.label.String())
		r.panicked.Add(1)
		r.endSpan(OutcomePanicked)
		if panicked != nil {
			r.hook(func() { p.reportPanic(j, panicked) })
		}
	}()
	if observed(p.tracer) {
		r.beginSpan(j, p.tracer, phaseOf(j), j.queued)
	}
	err = j.promise.call(j)
	returned = true
	r.completed.Add(1)
	if err != nil {
		r.endSpan(OutcomeFailed)
	} else {
		r.endSpan(OutcomeCompleted)
	}
}

func (r *runner) leaveJob() {
	r.pool.noteIfAborted()
	r.pop()
	if w := r.visit.worker; w != nil && r.top == nil {
		w.vacate()
	}
}

// Ended frees the place of a queued job whose context has ended.
func (j *job) Ended() {
	p, loss := j.pool, j.loss()
	p.mu.Lock()
	if !p.queue.withdraw(j) {
		p.mu.Unlock()
		return
	}
	j.loseAndUnlock(loss)
}

// loseAndUnlock counts a job as skipped or dropped by an abort, unlocks Pool.mu
// and settles it.
func (j *job) loseAndUnlock(loss Outcome) {
	p := j.pool
	p.tally.count(loss, 1)
	p.holds++
	p.unlock()
	defer p.release()
	if loss == OutcomeDropped {
		j.lose(loss, because(ErrDropped, p.owner.node.Cause()))
	} else {
		j.lose(loss, j.node.Cause())
	}
}

// lose settles an accepted job that will never run.
func (j *job) lose(loss Outcome, err error) {
	defer j.settle(err)
	if p := j.pool; p.tracer != nil {
		p.tracer.taskLost(j, p, j.label, phaseOf(j), j.queued, loss)
	}
}

// settle ends a job that did not run.
func (j *job) settle(err error) {
	j.node.Close()
	j.promise.settle(err)
}
