package bobbin

// Dependencies. A future lists its dependants, and whoever settles it tells them.
//
// Invariant: a dependant is told at most once: by whoever takes it off the list, or
// by its submitter if the future had settled. promise.mu guards the list.

import (
	"slices"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/unwind"
)

// A Dependency is a *[Future] of any type.
type Dependency interface{ dependency() *promise }

func (f *Future[T]) dependency() *promise {
	if f == nil {
		return nil
	}
	return &f.promise
}

// After holds a task until all of tasks, which may be of any pool, have succeeded.
// As soon as one fails, the task is skipped with that error, marked by
// [cancellation.Derived]; a task of [Pool.Go] is dropped instead, so that OnDrop or
// the log hears of it. A task of [Submit] or of a group whose context has ended by then
// gets that context's cause. After adds up if it is repeated. It panics on a nil future.
//
// If one has failed before the call of Go, TryGo or Submit, the task needs no room in the
// queue. A call that is waiting for room goes on waiting.
//
// A task that awaits a held future pays, in time and memory, for all that this still
// depends on. So if many tasks each await their turn in one sequence, use [Key].
func After[D Dependency](tasks ...D) TaskOption { return newAfter(tasks) }

type after struct {
	option.TaskOnly
	first *promise // nil if there is none; apart from the rest, so that it needs no allocation
	rest  []*promise
}

// newAfter is apart from After so that the option can stay on its caller's stack.
func newAfter[D Dependency](tasks []D) (a after) {
	if len(tasks) > 0 {
		a.first, a.rest = promiseOf(tasks[0]), make([]*promise, len(tasks)-1)
	}
	for i := range a.rest {
		a.rest[i] = promiseOf(tasks[i+1])
	}
	return a
}

func promiseOf(task Dependency) *promise {
	if task == nil || task.dependency() == nil {
		panic("bobbin: After with a nil future")
	}
	return task.dependency()
}

// appendTo adds a dependant for each of a's futures.
func (a after) appendTo(dependants []dependant) []dependant {
	if a.first == nil {
		return dependants
	}
	dependants = append(slices.Grow(dependants, 1+len(a.rest)), dependant{of: a.first})
	for _, p := range a.rest {
		dependants = append(dependants, dependant{of: p})
	}
	return dependants
}

// A dependant is a task's wait for one future.
type dependant struct {
	of    *promise
	terms *terms
	index int
	link  list.Link[dependant]
}

// failed returns a wait whose future has failed, or nil.
func (t *terms) failed() *dependant {
	for i := range t.after {
		if d := &t.after[i]; d.of.hasSettled() && d.of.err != nil {
			return d
		}
	}
	return nil
}

// follow has the futures that an accepted task depends on tell it of their end.
func (t *terms) follow() {
	for i := range t.after {
		d := &t.after[i]
		if d.terms, d.index = t, i; !d.of.add(d) {
			d.hear(nil)
		}
	}
	if t.over.Load() {
		t.unfollow()
	}
}

func (t *terms) unfollow() {
	for i := range t.after {
		d := &t.after[i]
		d.of.remove(d)
	}
}

// demandElsewhere is called when a running task awaits the task of t, which may be
// nil. A scheduler follows dependencies only among its own jobs, so this tells the
// others. It passes each task once, however many wait.
func (t *terms) demandElsewhere() {
	for work := []*terms{t}; len(work) > 0; {
		t, work = work[len(work)-1], work[:len(work)-1]
		if t == nil || len(t.after) == 0 || t.awaited.Swap(true) {
			continue
		}
		for i := range t.after {
			j := t.after[i].of.job.Load()
			if j == nil {
				continue
			}
			if in := &j.pool.sched; in != t.in {
				in.Demand(&j.sched)
			}
			work = append(work, termsOfJob(&j.sched))
		}
	}
}

// add reports false if p has settled.
func (p *promise) add(d *dependant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	pending := p.job.Load() != nil
	if pending {
		p.dependants.PushBack(&d.link, d)
	}
	return pending
}

func (p *promise) remove(d *dependant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dependants.Remove(&d.link)
}

func (p *promise) next() (d *dependant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first := p.dependants.Front(); first != nil {
		d = first.Value
		p.dependants.Remove(first)
	}
	return d
}

// tell tells the dependants of p, which has settled. Those that fail with it add
// their own promises to the work, so a long chain needs no deep stack.
func (p *promise) tell() {
	if p.err == nil {
		for d := p.next(); d != nil; d = p.next() {
			d.hear(nil)
		}
		return
	}
	defer caller.BeginFailing().End() // a hook must not wait for room that those yet to be told take
	work := []*promise{p}
	unwind.Through(func() bool {
		if len(work) == 0 {
			return false
		}
		if d := work[len(work)-1].next(); d != nil {
			d.hear(&work)
		} else {
			work = work[:len(work)-1]
		}
		return true
	})
}

// hear acts on the end of d's future. work may be nil.
func (d *dependant) hear(work *[]*promise) {
	t := d.terms
	if d.of.err == nil {
		t.in.Release(t.job, d.index)
		return
	}
	// After an abort the task is dropped with the rest, so that Shutdown reports it.
	if t.pool != nil && t.pool.owner.Node.Err() != nil || !t.in.Withdraw(t.job) {
		return
	}
	var task sched.Task
	task.Fill(t.job)
	defer t.in.Repay(task)
	t.work = work
	d.lose(t.pool, &task)
}

// lose ends d's task, which is not queued, because d's future has failed. p may be nil.
func (d *dependant) lose(p *Pool, task *sched.Task) {
	g, j := groupOf(task), jobOf(task)
	loss, cause := OutcomeSkipped, cancellation.Derived(d.of.err)
	switch { // if its own context has ended, that may be why the dependency failed
	case g != nil && g.Err() != nil:
		loss, cause = g.loss()
	case j != nil && j.Err() != nil:
		loss, cause = j.loss()
	case g != nil:
		defer g.fail(task.Order, cause)
	case j == nil:
		loss = OutcomeDropped
		p.shed.Add(1)
	}
	lose(p, task, loss, cause)
}
