package bobbin

// A worker's loop. It claims a first task under Pool.mu, and is then occupied:
// it goes on taking tasks from the same place, without that lock, until there
// are none or Pool.flags calls it back. See dispatch.go for parking and waking.

import (
	"cmp"
	"context"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/osthread"
	"github.com/bobbin/bobbin/internal/yield"
)

// Worker describes one of a pool's workers.
type Worker struct {
	// Name joins the names of the pool's scopes, the pool's name and a number
	// from 1, as in "compile-parse-io-3". The worker's goroutine carries it as the
	// pprof label "worker", and the pool's full name as "pool". If a task changes
	// them, they come back when the worker next looks for work.
	Name string
	// State is what WorkerInit returned. The tasks that a waiter runs share it
	// with that waiter, so leave it consistent across a wait.
	State any
}

// WorkerOf describes the worker that is running the calling task. It returns
// false on any other goroutine, even one that was handed the task's context,
// and in a task that [CallerRuns] runs away from its pool's workers.
func WorkerOf(ctx context.Context) (Worker, bool) {
	w := currentVisit().onWorker(ctx)
	if w == nil {
		return Worker{}, false
	}
	return Worker{Name: w.info.Name, State: w.state}, true
}

type worker struct {
	runner runner
	wake   chan struct{} // gets one value each time the worker is taken off the idle list

	// Used by the worker's goroutine alone.
	info    WorkerInfo
	labels  context.Context // for pprof
	state   any
	cleanup func() error
	thread  *osthread.Thread
	slot    func() // gives back the slot that it holds, if any
	turn    int    // where it looks for work next
	served  bool   // it got as far as its loop

	// Guarded by Pool.mu.
	idleLink  list.Link[worker]
	idleSince time.Duration
	starting  bool
	occupied  bool
	leaving   bool
}

func (w *worker) loop() {
	for {
		var a assignment
		if !w.next(&a) {
			return
		}
		switch {
		case a.group != nil:
			w.serveGroup(&a)
		case a.entry.task != nil:
			w.runner.runDetached(&a.entry, true)
			if w.runner.pool.needsRefill() {
				runtime.Gosched()
			}
		default:
			w.runner.contexts.rest()
			w.runner.runJob(a.entry.job(), nil)
		}
		pprof.SetGoroutineLabels(w.labels) // pprof.Do in a task leaves its submitter's behind
	}
}

// serveGroup runs a's task, and then more of its group while nothing else waits.
func (w *worker) serveGroup(a *assignment) {
	r, g := &w.runner, a.group
	p := r.pool
	r.contexts.rest()
	for streak := 1; ; streak++ {
		outcome := g.run(r, &a.member)
		if p.wantsBackFrom(g.lane) {
			w.vacate()
			g.advance(outcome, nil, asWorker)
			return
		}
		yield.Point()
		claimed, _ := g.advance(outcome, &a.member, asWorker)
		if !claimed && streak >= shortStreak {
			fallBehind()
			if streak = 0; !p.wantsBackFrom(g.lane) {
				claimed, _ = g.advance(0, &a.member, asWorker)
			}
		}
		if !claimed {
			return
		}
	}
}

// wantsBackFrom reports whether a worker that serves l must claim under Pool.mu.
func (p *Pool) wantsBackFrom(l *lane) bool {
	flags := p.flags.Load()
	otherLane := flags&manyLanes != 0 || flags&oneLane != 0 && !l.listed.Load()
	return p.queueSize == 0 || flags&overstaffed != 0 || otherLane || !p.queue.looksEmpty()
}

// vacate counts w as free before the end of its task is made known. Otherwise a
// pool with no queue could refuse the very next task of whoever waited for it.
func (w *worker) vacate() {
	p := w.runner.pool
	if p.queueSize > 0 || p.elastic() {
		return
	}
	p.mu.Lock()
	if p.blocked.Empty() && p.gate == nil {
		w.setOccupied(false)
		p.searcher = cmp.Or(p.searcher, w)
	}
	p.unlock()
}

// setOccupied requires Pool.mu.
func (w *worker) setOccupied(on bool) {
	switch p := w.runner.pool; {
	case on && !w.occupied:
		p.occupied++
	case w.occupied && !on:
		p.occupied--
	}
	w.occupied = on
}

// next waits until w has claimed a task. It returns false if w is to exit.
func (w *worker) next(a *assignment) bool {
	p := w.runner.pool
	for {
		_ = p.owner.node.Err() // notices at once that NewPool's context has ended
		p.mu.Lock()
		wasFree := !w.occupied
		w.setOccupied(false)
		w.stopSearching()
		switch {
		case w.leaving || p.dismissed || p.staff() > p.limit:
			w.leave()
			p.unlock()
			return false
		case p.cfg.Slots != nil && w.slot == nil:
			if p.searcher == nil && p.hasWork(1) {
				w.awaitSlot()
				continue
			}
		case p.claim(w, wasFree, a):
			w.setOccupied(true)
			p.unlock()
			return true
		case w.slot != nil:
			w.giveSlotBack()
			continue
		}
		w.park()
	}
}

// stopSearching requires Pool.mu.
func (w *worker) stopSearching() {
	p := w.runner.pool
	if p.searcher == w {
		p.searcher = nil
	}
	if w.starting {
		w.starting = false
		p.starting--
	}
}

// leave requires Pool.mu.
func (w *worker) leave() {
	if !w.leaving {
		w.leaving = true
		w.runner.pool.leaving++
	}
}

// park unlocks Pool.mu and sleeps until w is summoned or retired. If work has
// come meanwhile, that same unlock summons w.
func (w *worker) park() {
	p := w.runner.pool
	now := time.Since(p.epoch)
	w.runner.yields = p.yieldsAfter(now - w.idleSince)
	w.idleSince = now
	p.idle.PushBack(&w.idleLink, w)
	p.parked++
	p.scheduleSweep(w.idleSince)
	p.unlock()
	w.runner.contexts.rest()
	<-w.wake
}
