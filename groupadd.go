package bobbin

// Adding tasks to a group. See group.go for the invariants.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/sched"
)

// Go adds a task to the group. The body, the group's tasks and other goroutines
// may call it until the group has ended; after that it panics, as it does if
// task is nil. If the task's options cannot be met, the group fails with that error.
//
// Tasks wait in the group's own backlog, to which QueueSize and WhenFull do not
// apply. While 1024 are waiting there, Go waits in the body and outside any
// task; a body that is inside a task runs some of them meanwhile. Elsewhere Go
// never waits, and it never runs task inline. Tasks that keep the backlog full
// starve nobody: one waiting call is let in for each 1024 that start.
//
// Nor does Go wait in a hook that the group's tasks may be waiting behind, unless
// that hook opened the group: one between a worker's tasks, the [OnDone] of a task
// that was accepted, any that runs because an [After] dependency failed, or a callback
// of a cancellation that reaches the pool's tasks (see [Block]). Once the group's
// context has ended, the task is skipped with no wait.
func (g *Group) Go(task func(ctx context.Context) error, opts ...TaskOption) {
	g.g.add(task, opts, sched.UnlessFull)
}

// TryGo is like [Group.Go], but never waits. It reports false, and leaves the task
// out, if [Limit] of the group's tasks are unfinished or its backlog is full.
func (g *Group) TryGo(task func(ctx context.Context) error, opts ...TaskOption) bool {
	return g.g.add(task, opts, sched.UnderLimit)
}

func (g *group) add(task func(context.Context) error, opts []TaskOption, mode sched.Mode) bool {
	if task == nil {
		panic("bobbin: nil task")
	}
	name, plain := nameIn(opts, g.name)
	origin, added := sched.Origin{Name: name}, sched.NeedsJob
	origin.Queued, origin.Parent = g.tracing().stamp()
	if plain && g.defaults == nil {
		added = g.addPlain(task, &origin, mode)
	}
	if added == sched.NeedsJob {
		added = g.addRequest(task, &origin, opts, mode)
	}
	switch {
	case added == sched.Closed:
		panic("bobbin: Go on a Group that has ended")
	case added == sched.NoRoom:
		if g.pool != nil {
			g.pool.rejected.Add(1)
		}
		return false
	case g.node.Ended():
		g.Ended()
	case added == sched.Limited:
		g.Arm() // nobody may come to ask whether its context has ended
	}
	return true
}

func (g *group) addPlain(task func(context.Context) error, origin *sched.Origin, mode sched.Mode) sched.Added {
	if added := g.backlog.Add(task, origin, mode); added != sched.NoRoom {
		return added
	}
	return g.addWhenRoom(mode, func(mode sched.Mode) sched.Added { return g.backlog.Add(task, origin, mode) })
}

// addRequest adds a task with its own options and the group's.
func (g *group) addRequest(task func(context.Context) error, origin *sched.Origin, opts []TaskOption, mode sched.Mode) sched.Added {
	var q request
	if g.defaults != nil {
		q.Schedule = *g.defaults
	}
	if q.add(opts); q.onlyTimeout() && !g.Rated() { // nothing can hold it, so it needs no job
		origin.Name = caller.Label{Name: origin.Name, PC: caller.PC(task)}.String()
		if added := g.addPlain(withTimeout(task, q.Timeout), origin, mode); added != sched.NeedsJob {
			return added
		}
	}
	return g.addJob(task, origin, &q, mode)
}

// addJob adds a task that needs a plan. If it is refused, the result is NoRoom.
func (g *group) addJob(task func(context.Context) error, origin *sched.Origin, q *request, mode sched.Mode) sched.Added {
	in, j, t := g.scheduler(), new(plannedJob), new(terms)
	q.plan(&j.Job, &j.plan, t, g.pool, in, g.tracing() != nil)
	j.Origin, j.PC, t.Func = *origin, caller.PC(task), task
	if err := q.check(g.pool); err != nil {
		return g.backlog.WhileOpen(func() {
			defer g.fail(-1, err)
			t.doneAway(err)
		})
	}
	add := func(mode sched.Mode) sched.Added { return in.AddJob(&g.backlog, &j.Job, &q.Hold, mode) }
	added := add(mode)
	if added == sched.NoRoom {
		refusal := ErrGoexit // of a task that it runs while it waits
		defer func() {
			if added == sched.NoRoom {
				t.doneAway(refusal)
			}
		}()
		added, refusal = g.addWhenRoom(mode, add), ErrFull
	}
	if added != sched.NoRoom && added != sched.Closed {
		if t.follow(); g.backlog.Opener() != nil {
			t.demandElsewhere()
		}
	}
	return added
}

// addWhenRoom adds a task to a backlog that had no room, after waiting if the caller may.
func (g *group) addWhenRoom(mode sched.Mode, add func(sched.Mode) sched.Added) sched.Added {
	if g.Arm(); mode == sched.UnderLimit {
		return sched.NoRoom
	}
	c := caller.Current()
	if f := c.Frame(); f != nil && f != g.backlog.Opener() || c.HoldsUpTasks(&g.backlog.Target) || g.node.Ended() {
		return add(sched.Always) // to wait here could be to wait for itself
	}
	if g.edges != nil {
		defer g.tracing().waited(time.Now(), edge.Wait{})
	}
	w := g.newWait(caller.ForBacklog, true)
	defer w.End()
	for {
		if g.step(w); w.Due() {
			mode = sched.Always
		}
		if added := add(mode); added != sched.NoRoom {
			return added
		}
	}
}
