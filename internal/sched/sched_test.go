package sched_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
)

func TestTasksAndJobsLeaveInTheOrderTheyCame(t *testing.T) {
	withRig(t, 1, 10, func(r *rig) {
		r.queue("a")
		r.queueJob("b")
		withdrawn := r.queueJob("withdrawn")
		r.queue("c", "d")
		last := r.queueJob("e")
		if !r.Withdraw(withdrawn) {
			r.t.Error("a queued job could not be withdrawn")
		}
		r.expect(0, "a", "b", "c", "d", "e", "sleep")
		if r.Withdraw(last) {
			r.t.Error("a job was both claimed and withdrawn")
		}
	})
}

func TestEachWorkerSummonsTheNext(t *testing.T) {
	withRig(t, 3, 10, func(r *rig) {
		r.expectHired(0)
		r.queue("a", "b", "c", "d")
		for i, name := range []string{"a", "b", "c"} {
			r.expectHired(i + 1)
			r.expect(i, name)
		}
		r.expectHired(3)
	})
}

func TestTheNewestIdleWorkerIsSummonedAndTheOldestRetires(t *testing.T) {
	withRig(t, 2, 10, func(r *rig) {
		r.queue("a", "b")
		r.expect(0, "a")
		r.expect(1, "b")
		r.expect(0, "sleep")
		r.expect(1, "sleep")
		start := time.Now()
		time.Sleep(idleTimeout / 2)
		r.queue("c")
		r.wake(1, "c")
		r.expect(1, "sleep")
		r.wake(0, "")
		if slept := time.Since(start); slept != idleTimeout {
			r.t.Errorf("woken after %v, want %v", slept, idleTimeout)
		}
		r.expect(0, "exit")
	})
}

func TestTheQueueAndGroupsTakeTurns(t *testing.T) {
	withRig(t, 1, 10, func(r *rig) {
		r.queue("q1", "q2", "q3")
		group(r.EnterGroup(nil), 10, "a1", "a2")
		group(r.EnterGroup(nil), 10, "b1", "b2")
		r.expect(0, "q1", "a1", "q2", "b1", "q3", "a2", "b2", "sleep")
	})
}

func TestALimitedTaskSummonsNobody(t *testing.T) {
	withRig(t, 2, 10, func(r *rig) {
		group(r.EnterGroup(nil), 1, "a", "b")
		r.expect(0, "a", "b", "sleep")
		r.expectHired(1)
	})
}

func TestResizing(t *testing.T) {
	withRig(t, 1, 10, func(r *rig) {
		r.queue("a", "b", "c")
		r.expect(0, "a")
		r.Resize(2)
		r.expectHired(2)
		r.expect(1, "b")
		r.Resize(1)
		r.expect(0, "exit")
		r.expect(1, "c", "sleep")
	})
}

func TestAWorkerThatIsToldToExitNoLongerCountsAsSurplus(t *testing.T) {
	withRig(t, 2, 10, func(r *rig) {
		r.queue("a", "b", "c")
		r.expect(0, "a")
		r.expect(1, "b")
		r.Resize(1)
		if w := r.workers[0]; w.Next(&w.task, false) != sched.Exit {
			r.t.Fatal("the first to end its task was not told to exit")
		}
		r.expect(1, "c")
	})
}

func TestAFullQueue(t *testing.T) {
	withRig(t, 1, 2, func(r *rig) {
		r.queue("running", "oldest", "a") // the first is a free worker's
		r.expect(0, "running")
		r.offer(newTask("rejected"), sched.Reject, sched.Full)
		r.offer(newTask("inline"), sched.CallerRuns, sched.RunHere)
		r.offer(newTask("newest"), sched.DropNewest, sched.Shed)
		shed := newTask("b")
		if r.offer(shed, sched.DropOldest, sched.Shed); shed.Name != "oldest" {
			r.t.Errorf("DropOldest shed %s", shed.Name)
		}
		for _, name := range []string{"c", "d"} {
			go r.offer(newTask(name), sched.Block, sched.Queued)
			synctest.Wait()
		}
		r.expect(0, "a")
		r.offer(newTask("latecomer"), sched.Reject, sched.Full)
		r.expect(0, "b", "c", "d", "sleep")
	})
}

func TestAWaiterIsGivenOnlyWhatItAwaits(t *testing.T) {
	withRig(t, 1, 10, func(r *rig) {
		r.queue("waiter", "unrelated")
		r.expect(0, "waiter")
		runner := &r.workers[0].Runner
		group(runner.Lane(), 10, "outer")
		job := r.queueJob("awaited")

		w := &sched.Wait{In: &r.Scheduler, Runner: runner, Job: job}
		w.Kind, w.On, w.Bounded = caller.ForFuture, job.Target, true
		defer w.End()
		var task sched.Task
		if step := w.Step(&task, nil, nil); step != sched.Claimed || task.Job != job {
			r.t.Fatalf("step %v with task %q, want the awaited job", step, task.Name)
		}
		runner.Finish(&task)
		done := make(chan struct{})
		close(done)
		if step := w.Step(&task, done, nil); step != sched.Received {
			r.t.Errorf("step %v with task %q, want it to park", step, task.Name)
		}
	})
}

func TestAGateRefusesOutsidersAndKeepsTheQueue(t *testing.T) {
	withRig(t, 1, 1, func(r *rig) {
		r.queue("a", "b")
		go r.offer(newTask("blocked"), sched.Block, sched.Stopped)
		synctest.Wait()
		r.Gate(&r.owner.Owner)
		r.expect(0, "a", "b")
		r.offer(newTask("late"), sched.Block, sched.Stopped)
		if r.Reserve() != nil || r.EnterGroup(nil) != nil {
			r.t.Error("work got past the gate without the lock")
		}
		r.expect(0, "sleep")
		r.Dismiss()
		r.wake(0, "")
		r.expect(0, "exit")
	})
}
