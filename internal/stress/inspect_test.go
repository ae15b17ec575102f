package stress

// The checks that the main goroutine makes while every other is blocked.

import (
	"cmp"
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// settle lets the program run until it is at rest. The clock moves only while
// something is known to be waiting for it, so no timer can rescue a hang.
func (w *program) settle() {
	for !w.failed.Load() {
		synctest.Wait()
		w.inspections++
		busy, ticking := w.clients.Load() > 0, w.naps.Load() > 0 || time.Now().UnixNano() < w.timersEnd.Load()
		for _, p := range w.allPools() {
			if p.inspect() {
				busy, ticking = true, ticking || p.backingOff()
			}
		}
		w.inspectWaiting()
		w.inspectSnapshot()
		switch {
		case ticking:
			time.Sleep(tick)
		case busy:
			w.failf("hang: %d clients and these goroutines wait for nothing that will come", w.clients.Load())
		default:
			w.inspectRest()
			return
		}
	}
}

// inspectGroups counts the tasks that wait in the groups of p, and reports
// whether one is free to start.
func (w *program) inspectGroups(p *pool) (waiting int, runnable bool) {
	w.mu.Lock()
	groups := slices.Collect(w.groups.All())
	w.mu.Unlock()
	holding := w.unpooled.holding.Load()
	if p != nil {
		holding = p.holding.Load() || p.rate.isAwaited()
	}
	for _, g := range groups {
		if g.pool != p || g.ctx.Err() != nil {
			continue
		}
		ready := g.waiting() > 0 && g.running.Load() < g.limit && !holding
		waiting, runnable = waiting+g.waiting(), runnable || ready
		switch {
		case w.slots.size > 0: // whoever has been woken may be waiting for a slot
		case ready && g.hasIdleHelper() && (p.cfg.Workers != bobbin.Unlimited || p.stalled.Load() == 0): // else it has a worker on its way
			w.failf("a waiter in %s is parked although it could run a task that it awaits", p.name)
		case g.flooding.Load() && g.opener == nil && g.waiting() < backlogSize && !holding:
			w.failf("Group.Go waits although only %d tasks do", g.waiting())
		}
	}
	return waiting, runnable
}

// hasIdleHelper reports whether a task is known to be parked in the join of g,
// or of a group above it.
func (g *group) hasIdleHelper() bool {
	for ; g != nil && g.opener != nil; g = g.opener.group {
		if state := g.opener.state; state != nil && state.top.Load() == g.opener && g.joining.Load() {
			return true
		}
	}
	return false
}

// inspect reports whether the pool has work.
func (p *pool) inspect() bool {
	s := p.Stats()
	backlog, runnable := p.inspectGroups(p)
	queued, size := s.Queued-backlog, max(s.QueueSize, 0)
	slotless := p.cfg.Slots != nil && len(p.slots.taken) == p.slots.size
	unfinished := int64(s.Accepted - ended(s))
	unclaimed := unfinished - p.running() - int64(backlog) // unlike queued, it includes tasks that a free worker should have
	holding := p.holding.Load()
	if holding { // only the pool knows which tasks could start
		unclaimed = unfinished - p.running() - int64(s.Held)
	}
	stalled := int64(p.stalled.Load())
	understaffed := p.backingOff() || p.rate.isAwaited() || stalled > 0 && (p.flaky || s.Workers >= s.MaxWorkers || stalled >= unclaimed)
	if p.rate != nil && stalled > 0 {
		understaffed = true // the one permit is for the worker that is starting
	}
	most := size
	switch {
	case p.cfg.Workers == bobbin.Unlimited:
		if most = s.Held; stalled > 0 || p.flaky {
			most = s.Queued
		}
	case size < bobbin.Unlimited && p.mayLoseAFreeWorker(size):
		most += int(p.ceiling.Load())
	}
	blocks := p.cfg.WhenFull == bobbin.Block || p.cfg.WhenFull == bobbin.CallerRuns && p.everPaused.Load()
	fullElsewhere := holding && (backlog > 0 || p.cfg.KeyQueueSize > 0)
	switch {
	case queued < 0 && !holding:
		p.failf("%s: %d tasks wait in groups, but it has %+v", p.name, backlog, s)
	case (runnable || s.Blocked > 0 && !holding || unclaimed > 0) && s.Busy < s.MaxWorkers && !slotless && !understaffed:
		p.failf("%s: a task waits although a worker could take it: %+v", p.name, s)
	case s.Blocked > 0 && (queued < size && !fullElsewhere || !blocks):
		p.failf("%s: a submitter waits for no reason: %+v", p.name, s)
	case queued > most && !p.overfilled.Load() && !p.resized.Load() && !p.flaky && p.cfg.Slots == nil:
		p.failf("%s: %d tasks wait, beyond its QueueSize: %+v", p.name, queued, s)
	case s.Queued+s.Blocked > 0 && (p.aborted.has(p.chain) || p.cancelled.has(p.chain)):
		p.failf("%s: tasks wait after an abort: %+v", p.name, s)
	case s.Workers > int(p.ceiling.Load()):
		p.failf("%s has too many workers: %+v", p.name, s)
	case s.Retried != uint64(p.retried.Load()) || s.Completed != uint64(p.completed.Load()-p.between.Load()) || s.Panicked != uint64(p.crashed.Load()):
		p.failf("%s: %d tasks returned and %d crashed, with %d retries, but it has %+v", p.name, p.completed.Load()-p.between.Load(), p.crashed.Load(), p.retried.Load(), s)
	}
	p.inspectKeys()
	if queued <= size && !holding || s.Queued == 0 && s.Busy == 0 {
		p.overfilled.Store(false)
	}
	if unfinished == 0 && s.Blocked == 0 && !s.Paused && p.clients.Load() == 0 {
		p.holding.Store(false)
	}
	p.ceiling.Store(max(p.mostWorkers(s.MaxWorkers), int64(s.Workers)))
	return unfinished != 0 || s.Blocked > 0
}

// mayLoseAFreeWorker reports whether a task that was accepted for one can be left
// without, as Config.QueueSize describes.
func (p *pool) mayLoseAFreeWorker(size int) bool {
	odds, replaces := p.odds.options, p.cfg.WhenFull == bobbin.DropOldest && p.cfg.KeyQueueSize > 0
	return p.everPaused.Load() || odds.uses > 0 || odds.priority > 0 || p.cfg.Spares > 0 || replaces || size == 0 && p.rate != nil
}

// inspectWaiting checks the futures, and the groups that have no pool.
func (w *program) inspectWaiting() {
	if _, runnable := w.inspectGroups(nil); runnable {
		w.failf("a task of RunGroup waits although its Limit lets it start")
	}
	w.mu.Lock()
	futures := w.futures
	w.mu.Unlock()
	futures = slices.DeleteFunc(futures, (*future).check)
	for _, f := range futures {
		if fate(f.fate.Load()) == undecided && (f.cancelled.Load() || f.submitter.ctx.Err() != nil) {
			w.failf("a future of %s still waits although its context has ended", f.pool.name)
		}
	}
	w.mu.Lock()
	w.futures = futures
	w.mu.Unlock()
}

// inspectRest checks a program that has no work left.
func (w *program) inspectRest() {
	if futures, callbacks := len(w.futures), w.callbacks.Load(); futures != 0 || callbacks != 0 {
		w.failf("at rest, %d futures have not settled and %d callbacks have not run", futures, callbacks)
	}
	if n := w.unheard.Load(); n != 0 {
		w.failf("at rest, %d calls of OnDone are missing", n)
	}
	w.unpooled.holding.Store(false)
	if held, pending := len(w.slots.taken), w.slots.pending.Load(); held != 0 || pending != 0 {
		w.failf("at rest, %d slots are held and %d asked for", held, pending)
	}
	for _, o := range w.owners {
		mustEnd := w.stopped.has(o.chain) || w.aborted.has(o.chain) || w.cancelled.has(o.chain)
		mayEnd := w.stopping.has(o.chain) || w.aborting.has(o.chain)
		if done := closed(o.stopper.Done()); done && !mayEnd || mustEnd && !done {
			w.failf("at rest, Done of %s is closed: %v", o.name, done)
		}
	}
	for _, p := range w.allPools() {
		s := p.Stats()
		if n := p.unaccounted(); n != 0 && (p.cfg.OnDrop != nil || closed(p.Done())) {
			w.failf("at rest, %d tasks of %s were neither run, refused nor reported lost: %+v", n, p.name, s)
		}
		few := s.Workers < p.cfg.MinWorkers && !p.flaky && !closed(p.Done())
		if s.Busy != 0 || s.Queued != 0 || s.Paused || int64(s.Workers) > p.mostWorkers(s.MaxWorkers) || few {
			w.failf("at rest, %s has %+v", p.name, s)
		}
	}
}

// idle lets time pass, and checks that workers retire.
func (w *program) idle() {
	const defaultIdleTimeout = 5 * time.Second
	span := pick(&w.dice, tick, 3*tick, defaultIdleTimeout)
	if w.odds.hook > 0 || w.odds.nap > 0 {
		span = tick // a retiring worker's cleanup may start something
	}
	time.Sleep(span)
	w.settle()
	for _, p := range w.shared {
		if s := p.Stats(); w.odds.hook == 0 && cmp.Or(p.cfg.IdleTimeout, defaultIdleTimeout) <= span && s.Workers > p.cfg.MinWorkers {
			w.failf("after %v idle, %s has %+v", span, p.name, s)
		}
	}
}

// audit checks a program that has been torn down, and adds it to sum.
func (w *program) audit(sum *totals) {
	ran, retried, crashed := w.unpooled.started.Load(), w.unpooled.retried.Load(), w.unpooled.crashed.Load()
	skipped, dropped := w.unpooled.lost.Load(), int64(0)
	for _, p := range w.allPools() {
		s := p.Stats()
		p.audit(s)
		ran, retried, crashed = ran+p.started.Load(), retried+p.retried.Load(), crashed+p.crashed.Load()
		skipped, dropped = skipped+int64(s.Skipped), dropped+int64(s.Dropped)
		sum.refused.Add(int64(s.Rejected))
	}
	for _, o := range w.owners {
		if scope, ok := o.stopper.(*bobbin.Scope); ok && len(scope.Stats()) > 0 {
			w.failf("%s has ended, but remembers %+v", o.name, scope.Stats())
		}
		if err := o.verdict.Load().err; err != nil && w.aborting.Load() == 0 && !o.cleanupFailed.Load() {
			w.failf("%s lost nothing, but Shutdown returned %v", o.name, err)
		}
	}
	if w.trace != nil {
		w.trace.check(w, ran, retried, crashed, skipped+dropped)
	}
	sum.ran.Add(ran)
	sum.retried.Add(retried)
	sum.crashed.Add(crashed)
	sum.skipped.Add(skipped)
	sum.dropped.Add(dropped)
	sum.inspections.Add(w.inspections)
}

func (p *pool) audit(s bobbin.Stats) {
	refusedFutures := int64(s.Rejected) - p.refused.Load()
	if int64(s.Accepted+s.Rejected) != p.submitted.Load() || refusedFutures < 0 || refusedFutures > p.lostFutures.Load() {
		p.failf("%s was offered %d tasks and refused %d of Go, but has %+v", p.name, p.submitted.Load(), p.refused.Load(), s)
	}
	if ctx := p.detachedCtx.Load(); ctx != nil && (*ctx).Err() != nil && !p.aborting.has(p.chain) {
		p.failf("the drain of %s cancelled the context of a task of Go", p.name)
	}
	if !closed(p.Done()) || s.Workers != 0 || p.states.Load() != 0 {
		p.failf("%s has not ended: %d states, %+v", p.name, p.states.Load(), s)
	}
	dropped := int64(s.Dropped) > p.shed.Load() && (p.cfg.OnDrop != nil || !p.sheds() && p.odds.options.after == 0)
	if dropped && !p.aborting.has(p.chain) {
		p.failf("%s dropped tasks with no abort: %+v", p.name, s)
	}
	// Each owner must report the loss, unless one below it may have done so.
	var between ownerSet
	for o := p.owner; o != nil; o = o.parent {
		if v := o.verdict.Load(); v != nil && v.joining&between == 0 {
			if dropped && !errors.Is(v.err, bobbin.ErrDropped) || (p.cut.Load() || p.cleanupFailed.Load()) && v.err == nil {
				p.failf("%s lost work or failed to clean up, but Shutdown of %s returned %v: %+v", p.name, o.name, v.err, s)
			}
		}
		between |= o.self
	}
}
