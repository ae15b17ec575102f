package graph

// One call's side of a computation: starting it, waiting for it and giving up.
//
// Invariants:
//   - Until it gives up, an ask counts in run.wanted for each slot that has a run.
//   - An ask is in the waits of a run while it is in Future.Wait for that run.
//   - Once all its slots are answered, it is in no list.
//
// See graph.go for the lock order.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/bare"
	"github.com/bobbin/bobbin/internal/caller"
	trace "github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/list"
)

// A slot is one key of a call, and then its answer.
type slot struct {
	node *node
	got  *outcome
	seen revision // as in an edge

	// Written under Graph.mu, by the asker alone.
	run     *run
	first   bool  // it started run
	retries uint8 // earlier runs that left it no answer, up to strayRetries
}

// unkept reports whether what is computed from s must not be kept.
func (s *slot) unkept() bool { return s.got.changed == never && s.seen != never }

// peek answers s if its node is current.
func (s *slot) peek(g *Graph) bool {
	now := g.now() // first: see graph.go
	o := s.node.current.Load()
	if o != nil {
		s.got, s.seen = o, max(now, o.since, o.changed)
	}
	return o != nil
}

// An ask is a call for some keys.
type ask struct {
	graph  *Graph
	ctx    context.Context
	values context.Context // for the runs that it starts
	by     *run            // nil outside any computation
	rev    revision        // in which it began
	began  uint64          // Graph.unkept when the outermost call began
	slots  []slot
	shared bool // a callback may still refer to it

	// Guarded by Graph.mu.
	gaveUp   bool
	wants    int32
	waitsFor *run
	link     list.Link[ask] // in waitsFor.waits
	byLink   list.Link[ask] // in by.asks, while it wants a run
}

var spareAsks = sync.Pool{New: func() any { return new(ask) }}

// newAsk returns an ask with n slots, whose nodes the caller must set.
func (g *Graph) newAsk(ctx context.Context, by *run, n int) *ask {
	a := spareAsks.Get().(*ask)
	a.graph, a.ctx, a.by, a.slots = g, ctx, by, slices.Grow(a.slots, n)[:n]
	return a
}

// recycle may be called once the answers have been read.
func (a *ask) recycle() {
	const fewSlots = 64
	if !a.shared && cap(a.slots) <= fewSlots {
		clear(a.slots)
		*a = ask{slots: a.slots[:0]}
		spareAsks.Put(a)
	}
}

func (g *Graph) askOne(ctx context.Context, by *run, n *node) slot {
	a := g.newAsk(ctx, by, 1)
	a.slots[0].node = n
	a.answerAll()
	s := a.slots[0]
	a.recycle()
	return s
}

// answerAll answers every slot.
func (a *ask) answerAll() {
	if !a.by.profiled() {
		a.fill()
		return
	}
	// A known value takes no wait, but the critical path may still lead through it.
	trace.Ask(func() []trace.ID {
		a.fill()
		return a.graph.tasksOf(a.slots)
	})
}

// tasksOf returns the profiled tasks that computed the keys of slots.
func (g *Graph) tasksOf(slots []slot) (tasks []trace.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range slots {
		if task := s.node.readRare().task; task != 0 {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (a *ask) fill() {
	known := true
	for i := range a.slots {
		known = a.slots[i].peek(a.graph) && known
	}
	if !known {
		a.compute()
	}
}

// compute answers the slots that have no answer yet.
func (a *ask) compute() {
	g, by, slots := a.graph, a.by, a.slots
	if a.rev, a.began = g.now(), g.unkept.Load(); by != nil {
		a.began = by.began
	}
	answered := false
	defer func() {
		if !answered { // a panic or a Goexit is passing through
			g.leave(a)
		}
	}()

	// The waiter may be running one of the keys itself when its context ends, so it
	// cannot be the one to notice. Only cancel and the pool's abort end a
	// computation's own context, and both reach the keys below it.
	if !a.endsWithAsker() {
		callback, _ := cancellation.Register(a.ctx, a.giveUp) // if ctx has ended, giveUpIfEnded sees that
		defer func() { a.shared = !callback.TryDeregister() }()
	}
	a.giveUpIfEnded()
	for i := range slots {
		if slots[i].got == nil {
			g.step(a, &slots[i], false)
		}
	}

	// First run what no worker has taken. Workers start at the other end, so when one
	// beats the asker to a key, they have all the rest. Then the last key is the likeliest
	// to end last, so that one wait does for all.
	for i := len(slots) - 1; by != nil && i >= 0; i-- {
		if r := slots[i].run; r != nil && r.phase() == queued {
			a.await(&slots[i])
		}
	}
	for i := range slices.Backward(slots) {
		a.await(&slots[i])
	}
	answered = true
}

// endsWithAsker reports whether a was given the very context of a computation.
func (a *ask) endsWithAsker() bool { return a.by != nil && a.ctx == context.Context(a.by.ctx) }

// await answers s.
func (a *ask) await(s *slot) {
	g, unexplained := a.graph, false
	for s.got == nil {
		r := g.step(a, s, true)
		if r == nil {
			return
		}
		r.submitting.Wait()
		if r.phase() == queued && g.awaitedButOutside() {
			a.handOver(r)
		}
		err := r.future.Wait(withoutDeadline(a.ctx))
		if r.phase() == over {
			continue
		}
		a.giveUpIfEnded()
		select {
		case <-r.future.Done():
			g.lose(r, r.future.Wait(context.Background()))
			continue
		default:
		}
		if _, ok := errors.AsType[*bobbin.CycleError](err); !ok || a.ctx.Err() != nil || g.closeCycle(a, r) {
			continue
		}
		// Either the cycle has just come apart, or it passes through a wait that the
		// graph does not know of. Another try tells which.
		if unexplained {
			a.fail(s, err)
			g.step(a, s, false)
		}
		unexplained = true
	}
}

// awaitedButOutside reports whether a task of g's pool waits for the caller, who is
// not such a task itself: it is one of RunGroup, say.
func (g *Graph) awaitedButOutside() bool {
	c := caller.Current()
	return c.InTask(g.owner) == nil && c.WorksBelow(g.owner)
}

// handOver gets r started for an asker who cannot run it. The task above that
// asker may have the only worker. While it waits it helps with the groups
// below it, though not with the futures.
func (a *ask) handOver(r *run) {
	_ = a.graph.pool.Group(withoutDeadline(a.ctx), func(_ context.Context, g *bobbin.Group) error {
		g.Go(func(ctx context.Context) error {
			// With a context of its own, the wait leaves r to a free worker. Were it to
			// run r, the asker could not leave the group before that had ended. It ends as
			// r starts, so that one key does not take up two workers.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if a.graph.untilStart(r, cancel) {
				_ = r.future.Wait(ctx)
			}
			return nil
		})
		return nil
	}, bobbin.Name("graph.Get")) // the asker's own wait meets any error again
}

// step answers s, a slot of a, or else sees to it that its key has a run. If wait is
// set, it returns what the caller must then wait for.
func (g *Graph) step(a *ask, s *slot, wait bool) (target *run) {
	var fresh *run
	g.mu.Lock()
	a.endWait()
	old, first, gaveUp := s.run, s.first, a.gaveUp
	if old != nil && old.refused && first {
		s.got, s.seen = old.outcome, g.now()
	}
	if s.run = nil; s.got == nil && !a.answer(s) && !gaveUp {
		if s.node.run == nil {
			fresh = g.newRun(s.node, a.began)
		}
		if s.run = s.node.run; s.run != old {
			if s.first = fresh != nil; old != nil {
				s.retries = min(s.retries+1, strayRetries)
			}
			s.run.retries = max(s.run.retries, s.retries)
			s.run.shared = s.run.shared || !s.first
			a.want(s.run)
		}
		if wait {
			target = s.run.unfinished()
			a.beginWait(target)
		}
	}
	var abandoned []*run
	if old != nil && old != s.run && !gaveUp {
		abandoned = a.release(old, nil)
	}
	spent := old != nil && old != s.run && first && !old.shared
	g.mu.Unlock()

	if spent {
		old.recycle()
	}
	g.cancel(abandoned)
	if fresh != nil {
		fresh.submit(a.detachedValues())
	}
	if gaveUp && s.got == nil {
		a.fail(s, context.Cause(a.ctx))
	}
	return target
}

// answer answers s if that needs no wait. It requires Graph.mu.
func (a *ask) answer(s *slot) bool {
	for s.node.rare == forgotten {
		s.node = s.node.typed.renew(s.node)
	}
	switch n, rare := s.node, s.node.readRare(); {
	case s.peek(a.graph):
	case a.by.sharesCycleWith(n.run):
		s.got, s.seen = a.by.component.provisional, never
	case rare.unkept.serves(a.rev) && rare.unkeptAt > a.began:
		// Without this, each path to a key that panics would run it again.
		s.got, s.seen = rare.unkept, rare.unkept.until
	case n.last.serves(a.rev):
		s.got, s.seen = n.last, n.last.until
	}
	return s.got != nil
}

// fail answers s with an error that is the asker's own.
func (a *ask) fail(s *slot, err error) {
	s.got, s.seen = &outcome{failure: failureAt(s.node, err), changed: never}, a.graph.now()
}

func (a *ask) beginWait(target *run) {
	if a.by != nil {
		a.waitsFor = target
		target.waits.PushBack(&a.link, a)
	}
}

func (a *ask) endWait() {
	if a.waitsFor != nil {
		a.waitsFor.waits.Remove(&a.link)
		a.waitsFor = nil
	}
}

func (a *ask) giveUpIfEnded() {
	if a.ctx.Err() != nil {
		a.graph.giveUp(a)
	}
}

// giveUp is [Graph.giveUp] as a callback of a's context.
func (a *ask) giveUp(error) { a.graph.giveUp(a) }

// giveUp cancels the runs that nobody but a wants. Any goroutine may call it.
func (g *Graph) giveUp(a *ask) {
	g.mu.Lock()
	abandoned := a.releaseAll(nil)
	g.mu.Unlock()
	g.cancel(abandoned)
}

// releaseAll is the part of giveUp that requires Graph.mu.
func (a *ask) releaseAll(abandoned []*run) []*run {
	if a.by != nil && a.wants > 0 {
		a.by.forsook = true
	}
	for i := 0; i < len(a.slots) && !a.gaveUp; i++ {
		if r := a.slots[i].run; r != nil {
			abandoned = a.release(r, abandoned)
		}
	}
	a.gaveUp = true
	return abandoned
}

// leave ends an ask that will not return.
func (g *Graph) leave(a *ask) {
	g.mu.Lock()
	a.endWait()
	g.mu.Unlock()
	g.giveUp(a)
}

// detachedValues returns the values of the asker's context.
func (a *ask) detachedValues() context.Context {
	switch {
	case a.values != nil:
	case a.endsWithAsker():
		a.values = a.by.values // or a lookup would take a step for each key above
	case a.ctx.Value(runKey{}) != nil:
		a.values = bare.Values(a.ctx, a.graph.pool) // or each would keep the one before
	default:
		a.values = context.WithoutCancel(a.ctx)
	}
	return a.values
}

// withoutDeadline hides the deadline of ctx, but not its end. The pool lets a wait
// that has a deadline complete a cycle, since the deadline will break it.
func withoutDeadline(ctx context.Context) context.Context {
	if _, ok := ctx.Deadline(); ok {
		return hiddenDeadline{ctx}
	}
	return ctx
}

type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }
