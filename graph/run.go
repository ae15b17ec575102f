package graph

// One task's side of a computation: checking the old result, or computing a new
// one. settle.go has its end.
//
// Invariants:
//   - A key has one run at a time. A cancelled run is waited out, not replaced.
//   - A run ends exactly once. Its task ends it by returning. If the task crashed
//     or never started, an asker ends it: the first to see its future settle, or
//     the last to give up.
//   - Askers read their answers from the node. If a run leaves none there that
//     serves them, they start another.
//   - A run is reused only by its first asker, if that ran it and it is not shared.
//
// See graph.go for the lock order.

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/bare"
	"github.com/bobbin/bobbin/internal/caller"
	trace "github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/sameerr"
)

type phase uint32

const (
	queued phase = iota
	running
	crashed // its task panicked or called Goexit, and the pool has the error
	over
)

// A run is one attempt to bring a key up to date.
type run struct {
	future bare.Future
	calls  atomic.Int32 // of Get and GetAll with its context, in progress
	runState
}

// runState is the part of a run that is cleared for reuse.
type runState struct {
	graph *Graph
	node  *node
	began uint64 // that of its first ask

	// Set before the submit.
	name   string
	values context.Context

	submitting sync.WaitGroup
	submitted  atomic.Bool
	state      atomic.Uint32 // a phase; written under Graph.mu
	abandoned  atomic.Bool   // written under Graph.mu

	// Written by the task.
	ctx      *runContext
	id       trace.ID // zero unless it is profiled
	start    revision
	base     revision // since which the key's own inputs have been as they were at start
	computed bool     // Compute was called

	// Guarded by Graph.mu.
	wanted    int32
	onStart   []context.CancelFunc // of standard contexts that no user code sees
	shared    bool                 // others than its task and first ask may refer to it
	deserted  bool                 // an asker has left it unfinished
	forsook   bool                 // one of its own asks has given up
	strayed   bool                 // it has asked for a key since it was abandoned, perhaps only for that reason
	retries   uint8                // the most runs of its key that one of its askers has waited out in vain
	refused   bool                 // it never started; its outcome is for the first asker alone
	waits     list.List[ask]       // for it
	asks      list.List[ask]       // by it
	component *component           // nil unless it is on a cycle
	outcome   *outcome
	crashedAt uint64 // by Graph.unkept, or zero

	mu sync.Mutex // guards inputs, which never change once the run is over
	inputs
}

// inputs is what a run has been given by other keys.
type inputs struct {
	deps     []edge
	since    revision // the latest of theirs
	errors   received
	batches  uint32
	distinct int32 // len(deps) when it last had no repeats
	tainted  bool  // the outcome must not be kept
}

func (r *run) profiled() bool { return r != nil && r.id != 0 }

func (r *run) phase() phase     { return phase(r.state.Load()) }
func (r *run) setPhase(p phase) { r.state.Store(uint32(p)) }

// spareRuns saves a small key over half of what it would allocate, and a third of its time.
var spareRuns sync.Pool

// newRun requires g.mu. The caller must go on to submit the run.
func (g *Graph) newRun(n *node, began uint64) *run {
	r, _ := spareRuns.Get().(*run)
	if r == nil {
		r = new(run)
		r.future = bare.New(r.task)
	}
	r.graph, r.node, r.began, r.start, r.base = g, n, began, g.now(), g.now()
	r.submitting.Add(1)
	g.stats.Pending++
	n.run = r
	return r
}

// recycle is called by the first asker once it is done with r, which is not shared.
// The asker has waited for r.submitting, so no synctest bubble has a claim on that.
func (r *run) recycle() {
	if r.future.Reset() {
		r.runState = runState{}
		spareRuns.Put(r)
	}
}

func (r *run) submit(values context.Context) {
	defer r.submitting.Done()
	r.values, r.name = values, r.node.typed.name(r.node)
	r.future.Submit(values, r.graph.pool, r.name)
	if r.submitted.Store(true); r.abandoned.Load() {
		r.graph.cancel([]*run{r}) // an earlier call may have come too soon
	}
}

// task returns the key's error only so that the pool can count and report it.
func (r *run) task(own context.Context) error {
	g, ctx := r.graph, &runContext{Context: own}
	old, unchanged, ok := g.begin(r, ctx)
	if !ok {
		return nil
	}
	ctx.run.Store(r)
	defer ctx.cancel()
	defer g.noteCrash(r)

	// The pool must take ctx for the task's own, or a wait with it would first offer its
	// key to another worker. OnPanic gets the original back, since ctx has ended by then.
	frame := caller.Current().InTask(g.owner).Top()
	defer func(original context.Context) { frame.Ctx = original }(frame.Ctx)
	frame.Ctx = ctx

	var o *outcome
	transient := false
	switch {
	case unchanged && r.depsHold(ctx):
		o = &outcome{value: old.value, failure: old.failure, changed: old.changed}
	case ctx.Err() != nil:
		o = &outcome{failure: failureAt(r.node, context.Cause(ctx))}
	default:
		o, transient = r.compute(ctx, old)
	}
	err := o.failure.error()
	g.finish(r, o, transient || ctx.Err() != nil)
	return err
}

// begin starts r. It returns the key's last outcome, and whether that stands if its
// dependencies do. It reports false if r has been given up.
func (g *Graph) begin(r *run, ctx *runContext) (old *outcome, unchanged, ok bool) {
	id := trace.Running()
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.phase() != queued {
		return nil, false, false
	}
	r.ctx, r.id, r.start = ctx, id, g.now()
	r.base = r.node.steadySince(r.start)
	r.setPhase(running)
	for _, cancel := range r.onStart {
		cancel()
	}
	r.onStart = nil
	return r.node.last, r.node.last.serves(r.node.readRare().invalidated), true
}

// untilStart has cancel called as r starts, or reports false if r is no longer queued.
func (g *Graph) untilStart(r *run, cancel context.CancelFunc) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.phase() != queued {
		return false
	}
	r.onStart = append(r.onStart, cancel)
	return true
}

// depsHold asks again what the last computation asked, and stops at the first
// answer that differs: the computation might not have gone on as it did.
func (r *run) depsHold(ctx context.Context) bool {
	for deps := r.node.deps; len(deps) > 0; {
		size := 1
		for size < len(deps) && deps[size].batch == deps[0].batch {
			size++
		}
		a := r.graph.newAsk(ctx, r, size)
		slots := a.slots
		for i := range slots {
			slots[i].node = deps[i].to
		}
		a.answerAll()
		for i, s := range slots {
			if s.got.changed > deps[i].seen {
				if ctx.Err() != nil { // Compute will not be called, and a cycle needs these edges
					r.record(slots, nil)
					return false
				}
				r.mu.Lock()
				defer r.mu.Unlock()
				r.inputs = inputs{}
				return false
			}
		}
		r.record(slots, nil)
		a.recycle()
		deps = deps[size:]
	}
	return true
}

func (r *run) compute(ctx context.Context, old *outcome) (o *outcome, transient bool) {
	r.computed = true
	value, err := r.node.typed.compute(ctx, r.node)
	if o = (&outcome{value: value}); err == nil && old == nil {
		return o, false
	}
	r.mu.Lock()
	errs, tainted := r.errors, r.tainted
	r.errors = nil // a stray goroutine must not write to it while blame reads
	r.mu.Unlock()
	switch {
	case err != nil:
		o.failure, transient = errs.blame(r.node, err)
	case old != nil && old.failure == nil && !tainted && ctx.Err() == nil && r.node.typed.equal(old.value, value):
		o.changed = old.changed
	}
	return o, transient
}

// record notes the answers to one call, which returned failed.
func (r *run) record(slots []slot, failed *failure) {
	r.mu.Lock()
	if r.phase() != running {
		r.mu.Unlock()
		return
	}
	r.batches++
	r.deps = slices.Grow(r.deps, len(slots))
	for _, s := range slots {
		r.deps = append(r.deps, edge{to: s.node, seen: s.seen, batch: r.batches, unkept: s.unkept()})
		r.since, r.tainted = max(r.since, s.got.since), r.tainted || s.unkept()
	}
	if failed != nil {
		if r.errors == nil {
			r.errors = received{}
		}
		r.errors[sameerr.Key(failed.err)] = failed.origin
	}
	crowded := r.batches > 1 && len(r.deps) > 2*int(r.distinct)+1024
	r.mu.Unlock()
	if crowded {
		r.graph.dropRepeats(r)
	}
}

// dropRepeats bounds the memory of a computation that asks for the same keys in a loop.
func (g *Graph) dropRepeats(r *run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.dropRepeats()
}

// dropRepeats requires Graph.mu, which guards the marks on the nodes.
func (r *run) dropRepeats() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase() == running {
		r.deps = withoutRepeats(r.deps)
		r.distinct = int32(len(r.deps))
	}
}

// eachDep calls f, with r.mu held, for each key that r has had an answer from.
func (r *run) eachDep(f func(*node)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.deps {
		f(e.to)
	}
}

func (r *run) setTainted(tainted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tainted = tainted
}
