package sched_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/sched"
)

const idleTimeout = time.Minute

// A rig is a scheduler whose workers have no goroutines. The test takes each of
// their steps, so it sees every decision, and in one order.
type rig struct {
	sched.Scheduler
	t       *testing.T
	owner   lifetime.Owner
	workers []*worker // in the order hired
}

type worker struct {
	*sched.Worker
	task sched.Task
}

// withRig runs test in a bubble, on a scheduler of the given size.
func withRig(t *testing.T, workers, queueSize int, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.owner.Init(context.Background(), nil, "rig", nil, func() {})
		r.Init(sched.Config{
			Owner: &r.owner, Workers: workers, QueueSize: queueSize, IdleTimeout: idleTimeout,
			PerKey: 1, KeyQueueSize: sched.Unlimited,
			Spawn: func(w *sched.Worker) {
				w.Caller = new(caller.Caller)
				r.workers = append(r.workers, &worker{Worker: w})
			},
		})
		test(r)
	})
}

func newTask(name string) *sched.Task {
	t := new(sched.Task)
	t.Name, t.Go = name, func(context.Context) {}
	return t
}

// offer submits t and requires a verdict.
func (r *rig) offer(t *sched.Task, policy sched.Policy, want sched.Verdict) {
	r.t.Helper()
	if got := r.Submit(r.t.Context(), t, &sched.Hold{}, policy); got != want {
		r.t.Errorf("the verdict on %s is %v, want %v", t.Name, got, want)
	}
}

func (r *rig) queue(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.offer(newTask(name), sched.Reject, sched.Queued)
	}
}

func (r *rig) queueJob(name string) *sched.Job {
	r.t.Helper()
	j, t := &sched.Job{Target: new(caller.Target)}, new(sched.Task)
	j.Name = name
	t.Fill(j)
	r.offer(t, sched.Reject, sched.Queued)
	return j
}

// group opens a backlog in lane, and adds tasks to it.
func group(lane *sched.Lane, limit int, names ...string) *sched.Backlog {
	b := new(sched.Backlog)
	b.Open(lane, limit)
	for _, name := range names {
		b.Add(func(context.Context) error { return nil }, &sched.Origin{Name: name}, sched.UnlessFull)
	}
	return b
}

// expect has a worker ask for its next orders, each a task's name, "sleep" or "exit".
func (r *rig) expect(worker int, want ...string) {
	r.t.Helper()
	var got []string
	for range want {
		w := r.workers[worker]
		switch order := w.Next(&w.task, false); order {
		case sched.Run:
			got = append(got, w.task.Name)
		case sched.Sleep:
			got = append(got, "sleep")
		case sched.Exit:
			got = append(got, "exit")
			r.End(w.Worker, false)
		default:
			r.t.Fatalf("order %v, with no Slots", order)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("worker %d was told %q, want %q", worker, got, want)
	}
}

func (r *rig) expectHired(n int) {
	r.t.Helper()
	if len(r.workers) != n {
		r.t.Fatalf("%d workers were hired, want %d", len(r.workers), n)
	}
}

// wake waits until a sleeping worker is woken, and requires the name of the task that
// it was handed, or "" for none.
func (r *rig) wake(worker int, want string) {
	r.t.Helper()
	w := r.workers[worker]
	if handed := w.Sleep(&w.task); handed != (want != "") || w.task.Name != want {
		r.t.Errorf("worker %d was handed %q (%v), want %q", worker, w.task.Name, handed, want)
	}
}
