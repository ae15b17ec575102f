// Package edge says what each task had to wait for. Package bobbin reports it
// beside a Trace, and package profile finds the critical path from it.
package edge

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/internal/goid"
)

// An ID stands for a task, a group, or a goroutine that is outside any task.
// Zero is none.
type ID uint64

const goroutineBit = 1 << 63

// Goroutine returns the ID of the calling goroutine. Once that has ended,
// another may get the same ID.
func Goroutine() ID { return ID(goid.Get()) | goroutineBit }

// IsGoroutine reports whether id came from [Goroutine].
func (id ID) IsGoroutine() bool { return id&goroutineBit != 0 }

var taken atomic.Uint64

// New returns an ID for a task or group that no other in the process has.
func New() ID { return ID(taken.Add(1)) }

// A Source does as [New] for one goroutine at a time, and seldom touches shared
// memory. The zero value works.
type Source struct{ last, end ID }

// Next returns a new ID.
func (s *Source) Next() ID {
	const block = 1024
	if s.last == s.end {
		s.end = ID(taken.Add(block))
		s.last = s.end - block
	}
	s.last++
	return s.last
}

// A Task is the part of a bobbin.TaskInfo that only a profiler reads.
type Task struct {
	// It started so long after Epoch. The TaskInfo's own Start costs more to work
	// out, and is not set for a profiler.
	Epoch   *time.Time
	Started time.Duration

	ID        ID    // the same for all its attempts
	Submitter ID    // the innermost task on the goroutine that submitted it, or else that goroutine
	Group     ID    // zero if it is in none
	Items     int   // if its group's tasks share out the items of a loop, how many those are
	Hold      *Hold // nil if nothing could have held it; valid only until the hook returns
}

// StartedAfter returns how long after t the task started.
func (task *Task) StartedAfter(t time.Time) time.Duration { return task.Epoch.Sub(t) + task.Started }

// Hooks are a profiler's part of a bobbin.Trace. They are spared the copy of the
// TaskInfo that other hooks get, so they must not change it, or run tasks. What
// TaskStart gets stays as it is until TaskEnd returns, but for the fields set for TaskEnd only.
type Hooks[TaskInfo any] struct {
	TaskStart, TaskEnd func(*TaskInfo)
	WaitEnd            func(Wait)
}

// A Reason is why a task could not start even on a free worker.
type Reason uint8

const (
	Delay Reason = iota
	After
	Key
	Backoff
	Resource
	Rate
	Limit
	Pause
	Reasons // how many there are
)

// A Hold says what held a task, or one attempt of it.
type Hold struct {
	After    []ID                   // the tasks that it was to run after
	Ahead    ID                     // the task that had its key before it, if one at a time may
	For      [Reasons]time.Duration // parts of TaskInfo.Wait, with no moment counted twice
	Resource string                 // the name of the resource that held it longest
}

// A Wait is a stay in a bobbin call that waits, whether or not it had to.
type Wait struct {
	Waiter ID     // as a task's Submitter
	Target ID     // the task or group whose end it saw; zero if it gave up, or waited for something else
	Owner  string // or the full name of the pool or scope whose work it saw end
	Asked  []ID   // or the tasks whose results it got through [Ask]; valid only until the hook returns
	Start  time.Time
	Length time.Duration // with the time that it spent helping
}

// Package bobbin sets these, for package graph.
var (
	// Running returns the ID of the innermost task on the calling goroutine, or zero
	// if no trace follows its edges.
	Running func() ID

	// Ask calls get, and reports all its waits as one. get returns the tasks whose
	// results it got, each of which is submitted by whoever asks for it first.
	Ask func(get func() []ID)
)

// Package bobbin sets these too. It imports this package, so its types cannot be
// written here.
var (
	TaskOffset uintptr // where in a bobbin.TaskInfo its Task lies
	HooksOf    any     // a func(*bobbin.Trace) *Hooks[bobbin.TaskInfo]
)

// HooksIn returns the Hooks in a bobbin.Trace, where they are unexported.
func HooksIn[TaskInfo, Trace any](t *Trace) *Hooks[TaskInfo] {
	return HooksOf.(func(*Trace) *Hooks[TaskInfo])(t)
}

// In is the same for the Task in a bobbin.TaskInfo. It runs for each task, and so makes no call.
func In[TaskInfo any](info *TaskInfo) *Task {
	return (*Task)(unsafe.Add(unsafe.Pointer(info), TaskOffset))
}
