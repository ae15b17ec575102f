package bobbin

// A worker's loop. Only the worker's own goroutine changes its fields.

import (
	"context"
	"runtime/pprof"
	"runtime/trace"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/osthread"
	"github.com/bobbin/bobbin/internal/proflabel"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/watch"
)

// Worker describes one of a pool's workers.
type Worker struct {
	// Name joins the names of the pool's scopes, the pool's name and a number
	// from 1, as in "compile-parse-io-3". The worker's goroutine carries it as the
	// pprof label "worker", and the pool's full name as "pool". [pprof.Do] with a
	// task's context keeps both, and each task starts with those alone. The exception is
	// a task that a waiter runs: the two share the goroutine's labels, whoever set them.
	Name string
	// State is what WorkerInit returned. The tasks that a waiter runs share it
	// with that waiter, so leave it consistent across a wait.
	State any
}

// WorkerOf describes the worker that is running the calling task. It returns
// false on any other goroutine, even one that was handed the task's context,
// and in a task that [CallerRuns] runs away from its pool's workers.
func WorkerOf(ctx context.Context) (Worker, bool) {
	w, innermost := currentWorker()
	if w == nil || innermost.pool != w.pool && ownerOf(ctx) != &w.pool.owner {
		return Worker{}, false
	}
	return Worker{Name: w.info.Name, State: w.state}, true
}

// currentWorker returns the calling goroutine's worker, if it is one, and the
// runner that is innermost there.
func currentWorker() (w *worker, innermost *runner) {
	for c := caller.Current(); c != nil; c = c.Outer() {
		if r := runnerOf(c); r != nil {
			if w = r.worker; innermost == nil {
				innermost = r
			}
		}
	}
	return w, innermost
}

// labelled returns values, with the calling worker's labels if key asks for
// those. [pprof.Do] leaves a goroutine with the labels of the context that it was given.
func labelled(values context.Context, key any) context.Context {
	if proflabel.IsKey(key) {
		if w, _ := currentWorker(); w != nil {
			w.labelledIn = w.Top()
			return w.label(values)
		}
	}
	return values
}

type worker struct {
	runner
	sched   *sched.Worker
	info    WorkerInfo
	state   any
	cleanup func() error
	thread  *osthread.Thread
	working atomic.Bool // from WorkerStart to WorkerEnd; monitors read it, and then info

	labels     context.Context
	labelledIn *caller.Frame // the last task to ask its context for labels

	slot      func() // gives back the slot that it holds, if any
	slotSince time.Time
	slotOwed  bool // it gave one back to park
}

func (w *worker) label(ctx context.Context) context.Context {
	return pprof.WithLabels(ctx, pprof.Labels("pool", w.pool.owner.Name, "worker", w.info.Name))
}

func (w *worker) loop() {
	var t sched.Task
	defer w.sched.Finish(&t)
	for {
		order := w.sched.Next(&t, w.slot != nil)
		if j := w.sched.Spent(); j != nil {
			w.pool.spare.put(j)
		}
		switch order {
		case sched.Run:
			if t.Go == nil {
				w.contexts.rest()
			}
			w.run(&t)
			if w.turnIsOver() {
				w.sched.Finish(&t)
				w.releaseSlot()
			}
		case sched.Acquire:
			w.contexts.rest()
			w.acquireSlot(w.sched.Wanted())
		case sched.Release:
			w.releaseSlot()
		case sched.Sleep:
			w.contexts.rest()
			w.clock.rest()
			w.Rest()
			if w.sched.Sleep(&t) {
				w.run(&t)
			}
		case sched.Exit:
			return
		}
	}
}

// replace ends t, a plain task of Go that has returned, if the next can take its
// frame at once, and returns the context for that. Otherwise it returns nil, and
// has ended only the span. It saves a third of the cost of an empty task.
func (w *worker) replace(t *sched.Task) context.Context {
	if w.clock != nil {
		w.endSpan(OutcomeCompleted, nil)
	}
	owner := &w.pool.owner
	if watch.AnyRecording() || owner.Node.Err() != nil || !w.sched.NextInQueue(&t.Entry) {
		return nil
	}
	pprof.SetGoroutineLabels(w.labels)
	ctx := w.contexts.get(w.pool, &t.Ctx)
	if w.Renew(ctx, caller.Label{Name: t.Name, PC: caller.PC(t.Go)}); observed(owner.tracer) {
		return w.beginSpan(ctx, owner.tracer, t)
	}
	return ctx
}

// replaceIn is replace for t, a plain task of g that has succeeded with no span. It
// reports whether the next has taken its frame. If not, t may be one that it has lost.
func (w *worker) replaceIn(g *group, t *sched.Task) bool {
	if watch.Any() && !w.shows || watch.AnyRecording() || trace.IsEnabled() || !w.sched.NextInBacklog(t) {
		return false
	}
	if loss, cause := g.loss(); loss != 0 {
		lose(w.pool, t, loss, cause)
		return false
	}
	pprof.SetGoroutineLabels(w.labels)
	w.Renew(g, caller.Label{Name: t.Name, PC: caller.PC(t.Func)})
	return true
}

// left is called once the task of f has ended.
func (w *worker) left(f *caller.Frame) {
	if w.Top() == nil || w.labelledIn == f { // a waiter may have labels of its own
		pprof.SetGoroutineLabels(w.labels)
		w.labelledIn = nil
	}
}

// park is called as w is about to block in a bobbin call.
func (w *worker) park() {
	if w.Top() == nil {
		w.pool.sched.StandAside(w.sched) // its cleanup may be waiting for a task that needs its place
	}
	w.slotOwed = w.releaseSlot()
}

func (w *worker) resume() {
	if w.slotOwed {
		// Not even an abort excuses it, since the task would go on beyond the budget.
		w.acquireSlot(context.WithoutCancel(w.pool.context()))
	}
}
