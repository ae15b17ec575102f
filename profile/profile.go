// Package profile shows where a parallel program's time went: per phase, pool,
// worker and task, and along its critical path.
//
// [Start] returns a context. Pools, groups and scopes made from it are
// profiled, and each scope is a phase. [Profiler.Stop] returns a [Profile],
// which writes itself as text, CSV, a web page, or a trace that Perfetto,
// [Read] and the bobbin command open.
package profile

import (
	"time"

	"github.com/bobbin/bobbin"
)

// None stands where a record has no phase, pool or worker to refer to.
const None = -1

// A Profile is what a [Profiler] recorded.
//
// Records refer to each other by index, or by [None]. A field that is a point
// in time is an offset from Start. A figure that was not measured is nil, never
// zero.
//
// Every list has a cap, so a profile's size is bounded. Further phases, pools,
// workers and task names are added to records named "(other)", or "parse (other)"
// for task names such as "parse(a.go)". Of Spans, Bands and Pauses the newest are
// kept. No cap changes a count or a total, or takes a task out of Slowest.
type Profile struct {
	Start      time.Time     `json:"start"`
	Wall       time.Duration `json:"wall"`
	GOMAXPROCS int           `json:"gomaxprocs"`
	Process    Process       `json:"process"`

	Phases  []Phase    `json:"phases,omitempty"` // parents come before their children
	Pools   []Pool     `json:"pools,omitempty"`
	Workers []Worker   `json:"workers,omitempty"`
	Names   []TaskName `json:"names,omitempty"`
	Shares  []Share    `json:"shares,omitempty"`
	Queues  []Queue    `json:"queues,omitempty"`
	Holds   []Hold     `json:"holds,omitempty"`

	// Path is nil if the timeline has no task, or the profile was saved without it.
	Path *Path `json:"path,omitempty"`

	// Slowest has the 50 tasks that ran longest and the 50 that were busy longest,
	// each once and the longest run first, whether or not Spans still has them.
	// It is nil if the profile was saved without it.
	Slowest []Span `json:"slowest,omitempty"`

	// The timeline, in order of start, and how much of it was not kept.
	Spans         []Span  `json:"spans,omitempty"`
	Bands         []Band  `json:"bands,omitempty"`
	Pauses        []Pause `json:"pauses,omitempty"`
	OmittedSpans  int64   `json:"omittedSpans"`
	OmittedBands  int64   `json:"omittedBands"`
	OmittedPauses int64   `json:"omittedPauses"`
}

// Process holds the figures that Go measures only for the whole process. They
// include whatever else ran at the time, such as other phases.
type Process struct {
	CPU       *CPUTime      `json:"cpu,omitempty"`
	Allocated uint64        `json:"allocated"` // bytes
	Heap      uint64        `json:"heap"`      // bytes in objects at the end, unswept garbage included
	GCs       int64         `json:"gcs"`       // collections finished
	GCPause   time.Duration `json:"gcPause"`   // how long they stopped the world
}

// CPUTime is processor time as the operating system counts it.
type CPUTime struct {
	User  time.Duration `json:"user"`
	Total time.Duration `json:"total"` // user and system
}

// A Phase stands for the scopes of one full name. A task counts toward the
// phase of the context that submitted it, whichever pool runs it. Tasks
// submitted outside any scope make up a phase named "(no scope)".
type Phase struct {
	Name   string `json:"name"`
	Parent int    `json:"parent"`
	Scopes int64  `json:"scopes"` // how many were seen to start

	// Wall is the time during which one of its scopes was open. If tasks
	// outlast the last of them, Wall and End reach to the end of those tasks.
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	Wall  time.Duration `json:"wall"`

	// These leave out the phases below it.
	Tasks       int64         `json:"tasks"`
	Busy        time.Duration `json:"busy"`
	Longest     string        `json:"longest"` // the name of the task with the most busy time
	LongestBusy time.Duration `json:"longestBusy"`

	// Utilization, from 0 to 1, is how much it and the phases below it used of
	// the worker time that their pools could have given meanwhile. It is nil if
	// they used no worker, or took no time.
	Utilization *float64 `json:"utilization,omitempty"`

	// Process covers the time that its scopes were open. It is nil if Scopes is 0.
	Process *Process `json:"process,omitempty"`
}

// A Pool stands for the pools of one full name.
type Pool struct {
	Name        string        `json:"name"`
	Phase       int           `json:"phase"` // of the scope that owns it
	Limit       int           `json:"limit"` // the most workers allowed at once; 0 if unlimited
	PeakWorkers int           `json:"peakWorkers"`
	Start       time.Duration `json:"start"`
	End         time.Duration `json:"end"`
	Wall        time.Duration `json:"wall"` // time open
	Totals
}

// A Queue tells how many tasks waited for one pool's workers.
type Queue struct {
	Pool int `json:"pool"`

	// Peak is the most that were queued at once, as [bobbin.Stats] counts them:
	// with the backlogs of groups, and without submitters that the queue blocked. Those
	// that a full key blocked can count. The pool is asked only so often, so a peak of a
	// few milliseconds can read low.
	Peak int `json:"peak"`

	// Time is how long its tasks waited in all, less the time in the pool's Holds.
	// A task that is running counts once it has ended.
	Time time.Duration `json:"time"`
}

// A TaskName sums up the tasks of one name in one pool.
type TaskName struct {
	Name string `json:"name"`
	Pool int    `json:"pool"` // None for tasks of bobbin.RunGroup
	Totals
}

// Totals sums up a set of tasks.
type Totals struct {
	Tasks     int64 `json:"tasks"`     // those that started, which include the next four
	ByCallers int64 `json:"byCallers"` // run by their submitter, so credited to no worker
	Running   int64 `json:"running"`
	Failed    int64 `json:"failed"`
	Panicked  int64 `json:"panicked"`
	Skipped   int64 `json:"skipped"`
	Dropped   int64 `json:"dropped"`

	// Retried counts the attempts after which a task was held for another. They are not in
	// Tasks, but they add to Busy, Wait and Run, and each has a Span.
	Retried int64 `json:"retried,omitempty"`

	// Busy counts no moment twice: it leaves out the time that a task spent
	// running other tasks, or parked, while it waited in a bobbin call.
	Busy time.Duration `json:"busy"`

	// Both are nil until a task has started. One that is running counts with its
	// time so far.
	Wait *Distribution `json:"wait,omitempty"` // from submit to start
	Run  *Distribution `json:"run,omitempty"`  // from start to end
}

// A Distribution describes a set of durations. Its percentiles are within 7%.
type Distribution struct {
	Mean time.Duration `json:"mean"`
	P50  time.Duration `json:"p50"`
	P90  time.Duration `json:"p90"`
	P99  time.Duration `json:"p99"`
	Max  time.Duration `json:"max"`
}

// A Worker is one worker of a pool. Busy and Idle add up to its lifetime, which
// is from Start to End. A worker of a pool that is not itself profiled is seen
// only from its first profiled task to its last.
type Worker struct {
	Name   string        `json:"name"`
	Pool   int           `json:"pool"`
	Merged bool          `json:"merged,omitempty"` // the sum of the pool's workers past the cap
	Thread int           `json:"thread,omitempty"` // OS thread id; 0 if it owns no thread
	Start  time.Duration `json:"start"`
	End    time.Duration `json:"end"`
	Tasks  int64         `json:"tasks"`
	Busy   time.Duration `json:"busy"`
	Idle   time.Duration `json:"idle"`
	CPU    *CPUTime      `json:"cpu,omitempty"` // of its thread
}

// A Share is the part of a phase's work that one worker did. With no Worker it
// is what submitters ran themselves, or with no Pool either, what
// bobbin.RunGroup ran.
type Share struct {
	Phase  int           `json:"phase"`
	Pool   int           `json:"pool"`
	Worker int           `json:"worker"`
	Tasks  int64         `json:"tasks"`
	Busy   time.Duration `json:"busy"`
}

// A Span is one task on the timeline, or one attempt of it. For a task that was
// skipped or dropped, Start is when that happened.
type Span struct {
	Name    string         `json:"name"`
	Phase   int            `json:"phase"`
	Pool    int            `json:"pool"`
	Worker  int            `json:"worker"`
	Start   time.Duration  `json:"start"`
	Wait    time.Duration  `json:"wait"` // spent queued or held, before Start
	Run     time.Duration  `json:"run"`
	Busy    time.Duration  `json:"busy"`    // the part of Run that counts as in [Totals]
	Outcome bobbin.Outcome `json:"outcome"` // 0 if it was still running

	// Held is the part of Wait in which a free worker would not have helped, and
	// HeldBy is the reason, as in a [Hold], for most of that.
	Held   time.Duration `json:"held,omitempty"`
	HeldBy string        `json:"heldBy,omitempty"`
}

// A Band is a stretch of time during which a phase was under way.
type Band struct {
	Phase int           `json:"phase"`
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
}

// A Pause is the time for which one garbage collection stopped the process.
// Go reports a collection's stops as one sum, placed at the last of them.
type Pause struct {
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
}

// running is the outcome of a task that has none yet.
const running bobbin.Outcome = 0

// started reports whether a task with this outcome ever ran.
func started(o bobbin.Outcome) bool {
	return o != bobbin.OutcomeSkipped && o != bobbin.OutcomeDropped
}

// add adds all of u but its distributions.
func (t *Totals) add(u *Totals) {
	t.Tasks += u.Tasks
	t.ByCallers += u.ByCallers
	t.Running += u.Running
	t.Failed += u.Failed
	t.Panicked += u.Panicked
	t.Skipped += u.Skipped
	t.Dropped += u.Dropped
	t.Retried += u.Retried
	t.Busy = sum(t.Busy, u.Busy)
}

// sum adds two lengths of time. It stops at the largest Duration, which the
// lifetimes of 50,000 workers reach in two days.
func sum(a, b time.Duration) time.Duration {
	if a > bobbin.Forever-max(b, 0) {
		return bobbin.Forever
	}
	return a + b
}

// plus returns a new sum of c, which may be nil, and the time used between two
// readings. If either reading is missing, it returns c.
func (c *CPUTime) plus(from, to *CPUTime) *CPUTime {
	if from == nil || to == nil {
		return c
	}
	used := CPUTime{User: max(to.User-from.User, 0), Total: max(to.Total-from.Total, 0)}
	// User time is counted in coarser steps, and can get ahead.
	used.User = min(used.User, used.Total)
	if c != nil {
		used.User += c.User
		used.Total += c.Total
	}
	return &used
}
