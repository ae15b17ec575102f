package sched

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
)

func TestTimerThatFiresLateReleasesEveryJobThatIsDueInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			s      Scheduler
			owner  lifetime.Owner
			worker *Worker
			task   Task
		)
		owner.Init(context.Background(), nil, "pool", nil, func() {})
		s.Init(Config{Owner: &owner, Workers: 1, QueueSize: Unlimited, Spawn: func(w *Worker) { worker, w.Caller = w, new(caller.Caller) }})
		jobs := make([]Job, 3*dueBatch+1)
		for i := range jobs {
			jobs[i].Plan = new(Plan)
			task.Fill(&jobs[i])
			s.Submit(t.Context(), &task, &Hold{Delay: time.Duration(i+1) * time.Millisecond}, Reject)
		}
		s.epoch = s.epoch.Add(-time.Hour) // a bubble's timers are never late
		s.fire()
		task = Task{}
		for i := range jobs {
			if worker.Next(&task, false) != Run || task.Job != &jobs[i] {
				t.Fatalf("job %d of %d did not come next", i, len(jobs))
			}
		}
	})
}
