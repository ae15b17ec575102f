package bobbin

// What package live needs to see. It reads the rest from the schedulers and the callers.

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/watch"
)

// watchOf returns the monitors of what is made from ctx. A task's context has its
// submitter's values, and so may lack those of its pool.
func watchOf(ctx context.Context) *watch.Watch {
	if w := watch.Of(ctx); w != nil {
		return w
	}
	if o := ownerOf(ctx); o != nil {
		return o.watch
	}
	return nil
}

// Watches implements [watch.Group].
func (g *group) Watches(m watch.Monitor) bool {
	o := ownerOf(g)
	return o != nil && o.watch.Has(m) || watch.Of(g).Has(m)
}

// Phase implements [watch.Group].
func (g *group) Phase() any { return phaseOf(g) }

// Runner implements [watch.Host].
func (r *runner) Runner() *sched.Runner { return r.sched }

// Worker implements [watch.Host].
func (r *runner) Worker() any {
	if w := r.worker; w != nil && w.working.Load() {
		return &w.info
	}
	return nil
}

// show lets monitors see the job and group of t, which r is about to start. Once it
// has been called it must be for each task, or one would be taken for the last.
func (r *runner) show(t *sched.Task) {
	r.shows = true
	s := r.Shown()
	job, _ := s.Job.(*sched.Job)
	if backlog, _ := s.Group.(*sched.Backlog); job != t.Job || backlog != t.Backlog {
		r.Show(caller.Shown{Job: t.Job, Group: t.Backlog})
	}
}

// Dependencies implements [sched.Dependant].
func (t *terms) Dependencies(most int) (pending []sched.Ref, tooMany bool) {
	if len(t.after) > most {
		return nil, true
	}
	for i := range t.after {
		p := t.after[i].of
		if j := p.job.Load(); j != nil {
			pending = append(pending, sched.Ref{In: &j.pool.sched, Job: &j.sched})
		} else if p.err != nil {
			return nil, false
		}
	}
	return pending, false
}
