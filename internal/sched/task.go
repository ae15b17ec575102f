package sched

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/rank"
)

// An Entry is a task in its smallest form. With its stamp in the ring it fills a
// cache line, so workers that take neighbouring tasks share none.
type Entry struct {
	Go  func(context.Context) // nil unless it is a task of Go
	Ctx context.Context
	Origin
}

// An Origin is what a task's submit leaves for its reports.
type Origin struct {
	Name   string
	Queued time.Duration // by the clock of whoever traces it
	Parent uint64        // the traced task that submitted it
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

// A Job is a task that has an identity, so that it can be awaited or withdrawn.
type Job struct {
	Entry
	PC     uintptr        // of its function
	Target *caller.Target // what it is part of

	// Guarded by Scheduler.mu.
	entry rank.Entry[source]
	after uint64 // how many entries were pushed on the ring before it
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
func (t *Task) Fill(j *Job) { *t = Task{Entry: j.Entry, Job: j} }

func (j *Job) runnable(*Scheduler, int) int { return 1 }

func (j *Job) claim(s *Scheduler, t *Task) bool {
	s.queue.jobs.Remove(&j.entry)
	t.Fill(j)
	return true
}

// Withdraw takes j out of the queue if it is there. Then the caller has a debt to
// settle with [Scheduler.Repay].
func (s *Scheduler) Withdraw(j *Job) bool {
	s.mu.Lock()
	defer s.unlock()
	if !j.entry.Listed() {
		return false
	}
	s.queue.jobs.Remove(&j.entry)
	s.stop.debts++
	return true
}
