package bobbin

// Invariants:
//   - A runner belongs to one goroutine. It has a frame for each task in
//     progress there: more than one while a waiter helps.
//   - Other goroutines read only the atomic counters and, under runner.mu, the
//     labels of the frames. The runner takes that lock only to change a label.
//
// See pool.go for the lock order.

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/bobbin/bobbin/internal/funcname"
	"github.com/bobbin/bobbin/internal/list"
)

// A runner runs tasks on one goroutine: a worker, a submitter under CallerRuns,
// or a goroutine of RunGroup, which has no pool.
type runner struct {
	pool     *Pool
	visit    visit
	link     list.Link[runner] // guarded by Pool.mu
	lane     lane              // of the groups that its tasks open on pool
	contexts contextCache
	top      *frame // nil between tasks
	pauses   int
	yields   int // how often it may yet linger
	clock    spanClock

	depth     atomic.Int32 // frames in use
	completed atomic.Uint64
	panicked  atomic.Uint64

	mu   sync.Mutex
	base frame
}

// A frame is a task in progress. Frames are reused.
type frame struct {
	label label  // written under runner.mu
	above *frame // written under runner.mu
	below *frame

	unit   *unit  // the group or future that the task belongs to, if any
	group  *group // the same, if it is a group
	nested int    // hooks and group bodies that the task is in the middle of
	span   *span  // made when first needed
}

// A label is enough to name a task later.
type label struct {
	name string
	pc   uintptr
}

func labelOf[F any](name string, f F) label {
	// A func value points to a record that starts with its code address.
	// reflect reads the same word, at a cost that shows in the benchmarks.
	return label{name, **(**uintptr)(unsafe.Pointer(&f))}
}

// same is a quick ==, which may miss equal names that lie apart in memory.
func (l label) same(other label) bool {
	return l.pc == other.pc && len(l.name) == len(other.name) && unsafe.StringData(l.name) == unsafe.StringData(other.name)
}

func (l label) String() string {
	if l.name != "" {
		return l.name
	}
	return funcname.At(l.pc)
}

func (r *runner) init(p *Pool, w *worker) {
	r.pool = p
	r.lane.kind = nestedLane
	r.visit = visit{runner: r, worker: w}
	if p != nil {
		r.visit.owner = &p.owner
	}
}

// push opens a frame for a task of u.
func (r *runner) push(u *unit) *frame {
	f := &r.base
	if r.top != nil {
		if r.top.above == nil {
			r.mu.Lock()
			r.top.above = &frame{below: r.top}
			r.mu.Unlock()
		}
		f = r.top.above
	}
	f.unit, r.top = u, f
	r.depth.Add(1)
	return f
}

func (r *runner) pop() {
	f := r.top
	f.unit, f.group, f.nested = nil, nil, 0
	r.top = f.below
	r.depth.Add(-1)
}

// setLabel says which task f stands for.
func (r *runner) setLabel(f *frame, l label) {
	r.mu.Lock()
	f.label = l
	r.mu.Unlock()
}

// hook runs user code for the current task, such that it cannot join the pool.
func (r *runner) hook(f func()) {
	top := r.top
	top.nested++
	defer func() { top.nested-- }()
	f()
}

// runEntry runs a task of Go or Submit.
func (r *runner) runEntry(e *entry) {
	if j := e.job(); j != nil {
		r.runJob(j, nil)
		return
	}
	r.runDetached(e, false)
}

// reportPanic gives a panic to OnPanic, or else to the log. The pool may be nil.
func (p *Pool) reportPanic(ctx context.Context, err *PanicError) {
	if p != nil && p.cfg.OnPanic != nil {
		p.cfg.OnPanic(ctx, err)
		return
	}
	p.logError(ctx, "task panicked", "task", err.Task, "panic", err.Value, "stack", string(err.Stack))
}

// forget drops a runner that has ended, and keeps its counts. It requires p.mu.
func (p *Pool) forget(r *runner) {
	p.runners.Remove(&r.link)
	p.tally.completed += r.completed.Load()
	p.tally.panicked += r.panicked.Load()
	p.forgetLane(&r.lane)
}
