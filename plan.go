package bobbin

// From a task's options to the scheduler's plan for it, and the terms that its
// runner keeps to. Terms belong to whoever has the task: its submitter, and then
// whoever claims or withdraws it.

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/sched"
)

// A request is the sum of a task's options, other than its name.
type request struct {
	option.Schedule
	sched.Hold
	sole    [1]option.Uses // its first, until there is another: Schedule would allocate
	after   []dependant
	onDone  []func(error)
	exempt  bool   // DropOldest may not take it
	holding string // the name of one that needs a queue to hold the task
	shares  bool   // it has a Uses of its own
	planned bool   // some option needs a plan
}

func (q *request) add(opts []TaskOption) {
	for _, o := range opts {
		switch o := o.(type) {
		case nil, option.Name:
			continue
		case delay:
			q.Delay, q.holding = o.d, "Delay"
		case keyed:
			q.Key, q.Keyed, q.holding = o.key, true, "Key"
		case after:
			q.after, q.holding = o.appendTo(q.after), "After"
		case onDone:
			q.onDone = append(q.onDone, o.f)
		case option.Uses:
			q.use(o)
		default:
			q.Add(o)
		}
		q.planned = true
	}
	if q.shares {
		q.Merge()
	}
	if len(q.uses()) > 0 {
		q.holding = "Uses"
	}
}

func (q *request) use(u option.Uses) {
	switch {
	case len(q.Uses) > 0:
		q.Add(u)
	case q.shares:
		q.Add(q.sole[0])
		q.Add(u)
	default:
		q.sole[0] = u
	}
	q.shares = true
}

// uses returns the shares that q asks for, one for each resource.
func (q *request) uses() []option.Uses {
	if q.shares && len(q.Uses) == 0 {
		return q.sole[:]
	}
	return q.Uses
}

// A refusalError says why options cannot be met. Two with one text are equal, so that
// a summary lists them once.
type refusalError struct {
	text string
	kind error // may be nil
}

func (e refusalError) Error() string { return e.text }
func (e refusalError) Unwrap() error { return e.kind }

func unsupported(name, why string) error {
	return refusalError{fmt.Sprintf("bobbin: %s cannot be used %s: %v", name, why, errors.ErrUnsupported), errors.ErrUnsupported}
}

// check returns why q can never be met on p, which may be nil.
func (q *request) check(p *Pool) error {
	switch {
	case p == nil && q.Ranked:
		return unsupported("Priority", "with no pool")
	case p == nil && q.Keyed:
		return unsupported("Key", "with no pool")
	}
	for _, u := range q.uses() {
		if r := u.Resource; u.N > r.Size {
			return refusalError{text: fmt.Sprintf("bobbin: Uses asks for %d of the resource %q, whose size is %d", u.N, r.Name, r.Size)}
		}
	}
	return nil
}

// checkQueued is check for a task of Go or Submit.
func (q *request) checkQueued(p *Pool) error {
	switch c := &p.cfg; {
	case q.holding == "", c.Workers == Unlimited:
	case c.QueueSize == NoQueue:
		return unsupported(q.holding, "in Go or Submit under NoQueue, which cannot hold a task")
	case c.WhenFull == CallerRuns:
		return unsupported(q.holding, "in Go or Submit under CallerRuns, which cannot hold a task")
	}
	return q.check(p)
}

// A plannedJob is a task of Go or of a group that has a plan.
type plannedJob struct {
	sched.Job
	plan sched.Plan
}

// terms are what the runner of a task with a plan must know. Most plans have none.
type terms struct {
	sched.Terms
	pool *Pool
	in   *sched.Scheduler
	job  *sched.Job
	home *jobWithTerms // nil unless it is a task of Go

	timeout time.Duration
	retry   RetryPolicy
	onDone  []func(error) // those that have yet to be called
	after   []dependant   // written only by the submitter

	attempts int
	lastErr  error       // of an attempt that is to be followed by another
	work     *[]*promise // if a dependency failed: see promise.tell
	over     atomic.Bool
	awaited  atomic.Bool // by a running task, now or before: see demandElsewhere
	lost     bool        // it was accepted, and has ended without a runner
}

// newPlan returns an empty plan, and terms in the same allocation if it needs any.
func newPlan(needsTerms bool) (*sched.Plan, *terms) {
	if !needsTerms {
		return new(sched.Plan), nil
	}
	both := new(struct {
		plan  sched.Plan
		terms terms
	})
	return &both.plan, &both.terms
}

func hasPlan(t *sched.Task) bool { return t.Job != nil && t.Job.Plan != nil }

// termsOf returns the terms of t, or nil.
func termsOf(t *sched.Task) *terms {
	if t.Job == nil {
		return nil
	}
	return termsOfJob(t.Job)
}

func termsOfJob(j *sched.Job) *terms {
	if j.Plan == nil || j.Plan.Terms == nil {
		return nil
	}
	t, _ := j.Plan.Terms.Data.(*terms)
	return t
}

// onlyTimeout reports whether a timeout is all that q asks for.
func (q *request) onlyTimeout() bool {
	return q.Timeout > 0 && !q.Ranked && q.Retry == nil && q.holding == "" && len(q.onDone) == 0
}

// needsTerms reports whether the task needs more than a bare plan can hold.
func (q *request) needsTerms(traced bool) bool {
	return traced || q.Timeout > 0 || q.Retry != nil || len(q.uses())+len(q.after)+len(q.onDone) > 0
}

// plan gives j the plan for q on the scheduler in, which is that of p unless p is
// nil. It fills in t, which may be nil unless q.needsTerms.
func (q *request) plan(j *sched.Job, plan *sched.Plan, t *terms, p *Pool, in *sched.Scheduler, traced bool) {
	j.Plan, plan.Priority, plan.Exempt = plan, q.Priority, q.exempt
	if t == nil {
		return
	}
	t.pool, t.in, t.job, t.timeout, t.retry, t.onDone, t.after = p, in, j, q.Timeout, q.Retry, q.onDone, q.after
	if plan.Terms, t.Data = &t.Terms, t; traced {
		if t.Held = new(sched.Held); j.ID == 0 {
			j.ID = uint64(edge.New())
		}
	}
	for _, u := range q.uses() {
		if u.N > 0 {
			t.Shares = append(t.Shares, sched.Share{Resource: u.Resource, N: u.N})
		}
	}
	if len(t.after) > 0 {
		t.After = make([]*sched.Job, len(t.after))
	}
	for i := range t.after {
		if dependency := t.after[i].of.job.Load(); dependency != nil && dependency.pool == p {
			t.After[i] = &dependency.sched
		}
	}
}

// done calls OnDone. If one call does not return, a further call of done goes on
// with the next. It does nothing to nil terms.
func (t *terms) done(err error) {
	if t == nil {
		return
	}
	if len(t.after) > 0 && !t.over.Swap(true) {
		t.unfollow()
	}
	for len(t.onDone) > 0 {
		f := t.onDone[0]
		t.onDone = t.onDone[1:]
		f(err)
	}
}

// doneAway is done, for a goroutine that is not running the task.
func (t *terms) doneAway(err error) {
	if t != nil {
		defer func() {
			if len(t.onDone) > 0 {
				t.doneAway(err)
			}
		}()
		t.pool.endHook(t.lost, func() { t.done(err) })
	}
}

// attempt calls a task with terms, and says whether and when to try again.
func (r *runner) attempt(ctx context.Context, task *sched.Task, t *terms) (wait time.Duration, again bool, err error) {
	if t.attempts++; t.attempts > 1 && r.pool != nil {
		r.pool.retried.Add(1)
	}
	t.lastErr = nil
	if t.timeout > 0 {
		err = callTimed(ctx, r.Top(), t.timeout, func(ctx context.Context) error { return call(ctx, task) })
	} else {
		err = call(ctx, task)
	}
	if err != nil && t.retry != nil && ctx.Err() == nil && !cancellation.IsDerived(err) {
		if wait, again = t.retry(ctx, t.attempts, err); again {
			t.lastErr = err
		}
	}
	return wait, again, err
}

// again hands the innermost task back for another attempt.
func (r *runner) again(task *sched.Task, wait time.Duration) {
	f, g, j := r.Top(), groupOf(task), jobOf(task)
	if r.Discard(); r.worker != nil {
		defer r.worker.left(f)
	}
	var own *attached
	if j != nil {
		own, task.Job.Queued = &j.attached, r.pool.owner.tracing().now()
	} else {
		own, task.Job.Queued = &g.attached, g.tracing().now()
	}
	switch task.Queued = task.Job.Queued; {
	case !termsOf(task).in.Again(task, wait):
		loss, cause := own.loss()
		lose(r.pool, task, loss, cause)
	case own.Ended():
		own.hook.Ended() // that may have come while the task was running
	}
}
