package bobbin

// The goroutines of RunGroup. Its backlog starts them until a task has a plan. From
// then on they are the workers of a scheduler of the group's own.
//
// Invariant: the group waits for each of them to find that no task is left.

import (
	"sync"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/sched"
)

// Serve is a goroutine of RunGroup. Often another has taken the task that it was
// started for, and then it allocates nothing.
func (g *group) Serve() {
	var (
		t      sched.Task
		stride sched.Stride
	)
	if !g.backlog.Next(&t, &stride) {
		return
	}
	r := new(struct {
		runner
		frame caller.Frame
	})
	r.Host = &r.runner
	r.Give(&r.frame)
	r.Do(func() {
		defer r.sched.Finish(&t)
		for r.run(&t); g.backlog.Next(&t, &stride); {
			r.run(&t)
		}
	})
}

// A privateScheduler starts a goroutine whenever a job of its one group can start.
type privateScheduler struct {
	sched.Scheduler
	exited sync.WaitGroup
}

// scheduler returns the one for g's jobs.
func (g *group) scheduler() *sched.Scheduler {
	if g.pool != nil {
		return &g.pool.sched
	}
	if g.private.Load() == nil {
		s := new(privateScheduler)
		s.Init(sched.Config{
			Owner: new(lifetime.Owner), Spawn: s.spawn,
			Workers: Unlimited, QueueSize: Unlimited, Elastic: true, Transient: true,
		})
		g.private.CompareAndSwap(nil, s)
	}
	return &g.private.Load().Scheduler
}

func (s *privateScheduler) spawn(w *sched.Worker) {
	r := &runner{sched: &w.Runner}
	r.Host, w.Caller = r, &r.Caller
	s.exited.Add(1)
	go r.Do(func() {
		var t sched.Task
		defer s.exited.Done()
		defer s.End(w, false)
		defer w.Finish(&t)
		for w.Next(&t, false) == sched.Run {
			r.run(&t)
		}
	})
}

// join waits for the workers of s, which may be nil, once its group has closed.
func (s *privateScheduler) join() {
	if s != nil {
		s.exited.Wait()
	}
}
