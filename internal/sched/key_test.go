package sched_test

import (
	"runtime/debug"
	"testing"

	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/spare"
)

// queueKeyed submits a traced job that is named after its key.
func (r *rig) queueKeyed(key string, id uint64) *sched.Job {
	t := newTask(key)
	j := &sched.Job{Entry: t.Entry, ID: id, Plan: &sched.Plan{Terms: &sched.Terms{Held: new(sched.Held)}}}
	t.Job = j
	r.Submit(r.t.Context(), t, &sched.Hold{Key: key, Keyed: true}, sched.Reject)
	return j
}

// runKeyed takes a traced job through the first worker. It returns what was so while that was queued.
func (r *rig) runKeyed(key string, id uint64) (sched.KeyView, sched.Held) {
	r.t.Helper()
	j := r.queueKeyed(key, id)
	view, queued := r.View(j).Key, *j.Plan.Terms.Held
	r.expect(0, key, "sleep")
	return view, queued
}

func TestALineThatIsReusedForgetsItsLastJob(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would free the line
	withRig(t, 1, 8, func(r *rig) {
		a, _ := r.runKeyed("a", 1)
		b, held := r.runKeyed("b", 2)
		if b.ID != a.ID {
			r.t.Error("the line was not reused")
		}
		if b.Key != "b" || held.Ahead != 0 {
			r.t.Errorf("the key is %v and job %d was ahead, want b and none", b.Key, held.Ahead)
		}
	})
}

func TestNoLineServesTwoKeysWhileAMonitorLooks(t *testing.T) {
	spare.Look()
	defer spare.EndLook()
	withRig(t, 1, 8, func(r *rig) {
		a, _ := r.runKeyed("a", 1)
		if b, _ := r.runKeyed("b", 2); b.ID == a.ID {
			r.t.Error("two keys have one ID")
		}
	})
}

func TestALineThatADemandHasBeenInIsNotReused(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would free the line
	withRig(t, 1, 8, func(r *rig) {
		r.queueKeyed("a", 1)
		behind := r.queueKeyed("a", 2)
		r.Demand(behind)
		a := r.View(behind).Key
		r.expect(0, "a", "a", "sleep")
		if b, _ := r.runKeyed("b", 3); b.ID == a.ID {
			r.t.Error("the line was reused")
		}
	})
}
