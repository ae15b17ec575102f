package bobbin

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/watch"
)

// A Trace is a set of hooks for watching scopes, pools, workers and tasks. Any
// of them may be nil. They are called concurrently and with no lock held, and
// should be quick. If one panics or calls [runtime.Goexit], the traces after it
// do not hear of that event, though they may hear of the end that follows it.
//
// Each *ScopeInfo, *PoolInfo and *WorkerInfo is the same pointer from start to
// end, so it can serve as a key. Hooks must not change what it points to.
//
// With or without a Trace, each task is a region under its name while Go's
// execution tracer is running.
type Trace struct {
	// ScopeEnd comes after the scope's members have ended and its cleanups have run.
	ScopeStart, ScopeEnd func(*ScopeInfo)

	// PoolEnd comes after the pool's last WorkerEnd.
	PoolStart, PoolEnd func(*PoolInfo)

	// Both run on the worker, between its WorkerInit and its cleanup. Goexit in
	// WorkerStart is logged and, while work waits, retried, as a later failure of WorkerInit is.
	WorkerStart, WorkerEnd func(*WorkerInfo)

	// Both run on the task's goroutine and get its context. They nest when a
	// waiter helps, and come once for each attempt. A task that is skipped, dropped or
	// cut short between attempts gets TaskEnd alone, on any goroutine.
	TaskStart, TaskEnd func(ctx context.Context, task TaskInfo)

	// TaskContext comes just before TaskStart. It returns the context for the task
	// and for the hooks that follow: ctx, or one that adds values to it. Nil stands for ctx.
	TaskContext func(ctx context.Context, task TaskInfo) context.Context

	profiler edge.Hooks[TaskInfo] // set by package profile, in place of the hooks for tasks
}

// WithTrace returns a context whose pools, groups and scopes report to t, after
// any traces that ctx already has. A group also reports to the traces of its
// pool. So a trace can hear of a task whose pool, worker or scope it never saw
// start. Pools and groups with no trace read no clock for their tasks.
func WithTrace(ctx context.Context, t *Trace) context.Context {
	if t == nil {
		panic("bobbin: nil Trace")
	}
	return context.WithValue(ctx, traceKey{}, &tracer{traces: union(tracesOf(ctx), []*Trace{t})})
}

// ScopeInfo describes a scope to a [Trace].
type ScopeInfo struct {
	Name   string     // in full, as in "compile-parse"
	Parent *ScopeInfo // nil at the top
}

// PoolInfo describes a pool to a [Trace].
type PoolInfo struct {
	Name  string       // in full
	Scope *ScopeInfo   // nil if it has none
	Stats func() Stats // like the pool's method; any hook may call it
}

// WorkerInfo describes a worker to a [Trace].
type WorkerInfo struct {
	Name   string
	Pool   *PoolInfo
	Thread int // the OS's id for the worker's own thread, or 0
}

// TaskInfo describes a task to a [Trace].
type TaskInfo struct {
	Name string

	// Scope is the task's phase: the innermost scope of the context that submitted
	// it, or nil. What a task submits with its own context has the same phase.
	Scope  *ScopeInfo
	Pool   *PoolInfo   // nil for a task of RunGroup
	Worker *WorkerInfo // nil unless a worker runs it

	Start time.Time     // when it started, or was skipped or dropped
	Wait  time.Duration // from its submit, or the end of the attempt before, to Start

	// Held is the part of Wait in which its options, a Limit, a pause or Rate held it.
	// It is an estimate if both a Limit and one of the others did: time at the Limit
	// during a pause can count twice, up to Wait.
	Held time.Duration

	// The rest are set for TaskEnd only.
	Run     time.Duration // from Start to its end; about one call of each hook falls within it
	Self    time.Duration // Run, less the tasks that it ran while waiting and its time parked in bobbin calls
	Outcome Outcome
	Err     error // what it returned, or else why it did not

	edges edge.Task
}

// An Outcome is how a task ended.
type Outcome uint8

const (
	OutcomeCompleted Outcome = iota + 1 // it returned, with no error
	OutcomeFailed                       // it returned an error
	OutcomePanicked                     // it panicked or called Goexit
	OutcomeSkipped                      // its context ended, or a dependency failed, before it could start
	OutcomeDropped                      // by an abort or a full queue, or for a task of Go by a failed dependency
	OutcomeRetried                      // an attempt returned an error, and the task is held for another

	outcomes = iota + 1
)

// String returns "completed", "failed", "panicked", "skipped", "dropped" or
// "retried", and "running" for the zero value.
func (o Outcome) String() string {
	if o >= outcomes {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return [...]string{"running", "completed", "failed", "panicked", "skipped", "dropped", "retried"}[o]
}

// A tracer calls the hooks of some traces. It never changes, and its methods
// do nothing on a nil one.
type tracer struct {
	traces    []*Trace
	profilers []*edge.Hooks[TaskInfo] // of those traces that have one
	epoch     time.Time               // of its clock
	phase     *ScopeInfo              // for a group's

	recording *watch.Recording       // if the last of traces is a monitor's
	recorded  atomic.Pointer[tracer] // the last that with made from it
}

func newTracer(traces []*Trace) *tracer {
	if len(traces) == 0 {
		return nil
	}
	t := &tracer{traces: traces, epoch: time.Now()}
	for _, trace := range traces {
		if trace.profiler.TaskEnd != nil {
			t.profilers = append(t.profilers, &trace.profiler)
		}
	}
	return t
}

// onlyProfiles reports whether all of t's traces are a profiler's.
func (t *tracer) onlyProfiles() bool { return len(t.profilers) == len(t.traces) }

// groupTracer returns the tracer for a group on p, which may be nil.
func groupTracer(ctx context.Context, p *Pool) *tracer {
	if outer, ok := ctx.(*group); ok && (p == nil || p == outer.pool) {
		return outer.tracer
	}
	traces := tracesOf(ctx)
	if p != nil {
		traces = union(p.owner.tracer.all(), traces)
	}
	t := newTracer(traces)
	if t != nil {
		t.phase = phaseOf(ctx)
	}
	return t
}

func tracesOf(ctx context.Context) []*Trace {
	t, _ := ctx.Value(traceKey{}).(*tracer)
	return t.all()
}

func union(traces, more []*Trace) []*Trace {
	for _, t := range more {
		if !slices.Contains(traces, t) {
			traces = append(slices.Clip(traces), t)
		}
	}
	return traces
}

func (t *tracer) all() []*Trace {
	if t == nil {
		return nil
	}
	return t.traces
}

// phaseFor returns the phase of a task whose context is ctx.
func (t *tracer) phaseFor(ctx context.Context) *ScopeInfo {
	if _, ok := ctx.(*group); ok && t.recording == nil {
		return t.phase
	}
	return phaseOf(ctx)
}

func (t *tracer) now() time.Duration {
	if t == nil {
		return 0
	}
	return time.Since(t.epoch)
}

// notify calls one hook of each trace.
func notify[Info any](t *tracer, info *Info, pick func(*Trace) func(*Info)) {
	for _, trace := range t.all() {
		if hook := pick(trace); hook != nil {
			hook(info)
		}
	}
}
