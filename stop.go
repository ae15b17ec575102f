package bobbin

// How a pool stops. The rules that it shares with scopes are in owner.go.

import (
	"context"
)

// Stop starts to drain the pool, and waits for nothing. From now on it refuses
// outside work with [ErrStopped], and it wakes blocked submitters with the same,
// under every policy. Accepted work finishes whole: the queue drains, the pool's
// own tasks may still submit, and open groups run to their end.
//
// Stop is safe anywhere, any number of times.
func (p *Pool) Stop() { p.owner.stop() }

// Abort refuses all further work, drops the queue, and cancels the contexts of
// running tasks with cause, or with [context.Canceled] if that is nil. It waits
// for no task. Cancellation callbacks and OnDrop run on its caller, with no lock held.
//
// Abort is safe anywhere, any number of times, and may follow [Pool.Stop].
func (p *Pool) Abort(cause error) { p.owner.abort(cause) }

// Shutdown stops the pool, as [Pool.Stop] does, and joins it. Once it has
// joined, no task, hook or cleanup is running or will run, the pool's timers are
// stopped, its OS threads have ended, and its goroutines have only to return.
// That holds for every caller.
//
// Lost work never looks like success. If an abort cut work short, Shutdown
// returns its cause, in an error that is also [ErrDropped] if tasks were dropped.
// The errors of workers' cleanups are joined to that.
//
// If ctx ends first, Shutdown returns a [*StuckError]. The pool goes on draining,
// and Shutdown may be called again.
//
// Shutdown never waits for its own caller. Inside a task, it waits until the
// other workers have run out of work or are parked in a bobbin call, and returns
// [ErrSelfJoin]. It does not wait for a worker's cleanup, which might need the
// caller, nor for that worker's replacement. From a hook, a cleanup or the body of
// an open group, it returns ErrSelfJoin at once. Either way the pool is stopping.
//
// A cancellation callback is not part of the pool: its Deregister is what joins
// it. From a callback that a task waits for in that way, call Stop instead.
func (p *Pool) Shutdown(ctx context.Context) error { return p.owner.shutdown(ctx) }

// Close is [Pool.Shutdown] with no deadline.
func (p *Pool) Close() error { return p.Shutdown(context.Background()) }

// Done returns a channel that is closed once the pool has stopped and all that
// [Pool.Shutdown] promises holds.
func (p *Pool) Done() <-chan struct{} { return p.owner.done }

// closeGate applies the stop of p or of a scope above it, if there is one.
func (p *Pool) closeGate() {
	p.mu.Lock()
	p.gate = p.owner.innermostStopped()
	p.refuseBlocked()
	p.unlock() // seals the queue before it looks whether that is empty
}

// report tells the owners of a stopping pool how loaded it is. It requires p.mu.
func (p *Pool) report() {
	var now load
	running := p.occupied + p.callers
	if running > 0 || p.holds > 0 || !p.groups.Empty() || p.queue.len() > 0 {
		now.busy = 1
	}
	// These will soon look for work, or exit and make way for a worker that does.
	underWay := p.workers - p.occupied - p.parked - p.cleaning
	if running > p.paused || underWay > 0 && p.hasWork(1) {
		now.active = 1
	}
	if now != p.reported {
		p.owner.addLoad(load{now.busy - p.reported.busy, now.active - p.reported.active})
		p.reported = now
	}
}

// noteIfAborted is called as work ends: if the pool has been aborted by then,
// that work may have been cut short.
func (p *Pool) noteIfAborted() {
	if p.owner.node.Err() != nil {
		p.cut.Store(true)
	}
}

// finish dismisses and joins the workers of a pool that has drained.
func (p *Pool) finish() {
	p.mu.Lock()
	p.dismissed = true
	for w := range p.idle.All() {
		p.retire(w)
	}
	p.sweeper.stop()
	p.retrier.stop()
	p.dropLogger.stop()
	p.unlock()
	p.exited.Wait()

	p.mu.Lock()
	p.queue.refit()
	dropped, cleanupErrs := p.tally.dropped > p.shed, p.cleanupErrs
	p.mu.Unlock()
	var loss error
	switch {
	case dropped:
		loss = because(ErrDropped, p.owner.node.Cause())
	case p.cut.Load():
		loss = p.owner.node.Cause()
	}
	p.owner.end(loss, cleanupErrs, func() {
		p.logDrops()
		p.tracer.poolEnd(p)
	})
}
