package sched_test

import (
	"testing"

	"github.com/bobbin/bobbin/internal/sched"
)

// withIdleWorkers runs test on a scheduler whose two workers are asleep. Worker 1 is
// the next to be woken.
func withIdleWorkers(t *testing.T, queueSize int, test func(*rig)) {
	withRig(t, 2, queueSize, func(r *rig) {
		r.Hire(2)
		r.expect(0, "sleep")
		r.expect(1, "sleep")
		test(r)
	})
}

func TestATaskThatWasHandedOffIsCountedOnce(t *testing.T) {
	for _, taken := range []bool{false, true} {
		withIdleWorkers(t, 10, func(r *rig) {
			r.queueJob("a")
			queued := 1
			if taken {
				r.wake(1, "a")
				queued = 0
			}
			if st := r.Stats(); st.Accepted != 1 || st.Queued != queued {
				r.t.Errorf("taken is %v, and the stats are %+v", taken, st)
			}
		})
	}
}

func TestATaskThatItsWorkerHasYetToTakeKeepsItsPlace(t *testing.T) {
	withIdleWorkers(t, 10, func(r *rig) {
		r.queue("a", "b")
		r.wake(1, "")
		r.expect(1, "a", "b", "sleep")
	})
}

func TestATaskThatItsWorkerHasYetToTakeGoesToOneThatComesFree(t *testing.T) {
	withIdleWorkers(t, 10, func(r *rig) {
		r.queue("a")
		r.wake(1, "a")
		r.queue("b")
		r.expect(1, "b")
		r.wake(0, "")
		r.expect(0, "sleep")
	})
}

func TestATaskThatItsWorkerHasYetToTakeIsStillQueued(t *testing.T) {
	for name, takeAway := range map[string]func(*rig, *sched.Job) bool{
		"Withdraw": func(r *rig, j *sched.Job) bool { return r.Withdraw(j) },
		"Pause":    func(r *rig, _ *sched.Job) bool { r.Pause(true); return r.Stats().Held == 1 },
		"Drop":     func(r *rig, j *sched.Job) bool { lost, _ := r.Drop(); return len(lost) == 1 && lost[0].Job == j },
	} {
		withIdleWorkers(t, 10, func(r *rig) {
			if !takeAway(r, r.queueJob("a")) {
				r.t.Errorf("%s did not find the task", name)
			}
			r.wake(1, "")
			r.expect(1, "sleep")
		})
	}
}

func TestHandOffsDoNotOutnumberTheWorkersWithNoQueue(t *testing.T) {
	withIdleWorkers(t, 0, func(r *rig) {
		r.queue("a")
		r.wake(1, "a")
		r.queue("b")
		r.offer(newTask("c"), sched.Reject, sched.Full)
	})
}

func TestATaskThatItsWorkerHasYetToTakeGetsItsTurnBesideAGroupAtItsLimit(t *testing.T) {
	withIdleWorkers(t, 10, func(r *rig) {
		group(r.EnterGroup(nil), 1, "g1", "g2", "g3")
		r.wake(1, "")
		r.expect(1, "g1")
		r.queue("a")
		r.expect(1, "a", "g2")
	})
}
