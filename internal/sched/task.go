package sched

// The forms that a task takes. See sched.go for the invariants and the lock order.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
)

// An Entry is a task in its smallest form. With its stamp in the ring it is the size
// of a cache line, so workers that take neighbouring tasks share as little as they can.
type Entry struct {
	Go  func(context.Context) // nil unless it is a task of Go
	Ctx context.Context
	Origin
}

// An Origin is what a task's submit leaves for its reports.
type Origin struct {
	Name   string
	Queued time.Duration // by the clock of whoever traces it
	Parent uint64        // the ID of whoever submitted it, if that is traced
}

// A Task is a task on its way in, or one that has been claimed. Whoever claims
// one must pass it to [Runner.Finish], or to a call that says it does that.
type Task struct {
	Entry
	Func    func(context.Context) error // nil unless it is a task of a group
	Backlog *Backlog
	Order   int64 // of submission to its backlog
	Job     *Job
}

// A Job is a task that has an identity, so that it can be awaited, withdrawn or held.
type Job struct {
	Entry
	PC     uintptr        // of its function
	Target *caller.Target // what it is part of; may be nil if it has a plan
	Plan   *Plan          // nil if it waits only for a worker
	ID     uint64         // for whoever traces it

	// Guarded by Scheduler.mu.
	entry     rank.Entry[source]
	after     uint64 // how many entries were pushed on the ring before it
	inDemands list.List[demanded]
}

// Label returns the label of t.
func (t *Task) Label() caller.Label {
	switch {
	case t.Job != nil:
		return caller.Label{Name: t.Name, PC: t.Job.PC}
	case t.Go != nil:
		return caller.Label{Name: t.Name, PC: caller.PC(t.Go)}
	}
	return caller.Label{Name: t.Name, PC: caller.PC(t.Func)}
}

// Fill makes t stand for j.
func (t *Task) Fill(j *Job) {
	if *t = (Task{Entry: j.Entry, Job: j}); j.Plan != nil && j.Plan.Terms != nil {
		terms := j.Plan.Terms
		t.Func, t.Backlog, t.Order = terms.Func, terms.backlog, terms.order
	}
}

func (j *Job) runnable(*Scheduler) int { return 1 }

func (j *Job) claim(s *Scheduler, t *Task) bool {
	if j.Plan != nil {
		return s.start(j, t)
	}
	s.queue.jobs.Remove(&j.entry)
	s.queue.counted--
	s.changed(j)
	t.Fill(j)
	return true
}

// Withdraw takes j out if it is queued. Then the caller has a debt to settle with
// [Scheduler.Repay].
func (s *Scheduler) Withdraw(j *Job) bool {
	s.lock()
	defer s.unlock()
	if !j.queued() {
		return false
	}
	if s.stop.debts++; j.Plan != nil {
		s.take(j, withdrawn)
	} else {
		j.claim(s, new(Task))
	}
	return true
}

// IsQueued reports whether j could be withdrawn.
func (s *Scheduler) IsQueued(j *Job) bool {
	s.lock()
	defer s.unlock()
	return j.queued()
}

// HasQueuedJob reports whether a job of b, which is a backlog of s, could be withdrawn.
func (s *Scheduler) HasQueuedJob(b *Backlog) bool {
	s.lock()
	defer s.unlock()
	return b.jobs != nil && b.jobs.roll.Len() > 0
}
