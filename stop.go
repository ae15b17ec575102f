package bobbin

// How a pool stops. Package lifetime has the rules that it shares with scopes.

import (
	"context"
	"fmt"
	"sync"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
)

// Stop starts to drain the pool, and waits for nothing. From now on it refuses
// outside work with [ErrStopped], and it wakes blocked submitters with the same,
// under every policy. Accepted work finishes whole: the queue drains, the pool's
// own tasks may still submit, and open groups run to their end.
//
// Stop is safe anywhere, any number of times.
func (p *Pool) Stop() { p.owner.Stop() }

// Abort refuses all further work, drops the queue, and cancels the contexts of
// running tasks with cause, or with [context.Canceled] if that is nil. It waits
// for no task. Cancellation callbacks and OnDrop run on its caller, with no lock held.
//
// Abort is safe anywhere, any number of times, and may follow [Pool.Stop].
func (p *Pool) Abort(cause error) { p.owner.Abort(cause) }

// Shutdown stops the pool, as [Pool.Stop] does, and joins it. Once it has
// joined, no task, hook or cleanup is running or will run, the pool's timers are
// stopped, its OS threads have ended, and its goroutines have only to return.
// That holds for every caller.
//
// Lost work never looks like success. If an abort cut work short, Shutdown
// returns its cause. If tasks were dropped, the error is also [ErrDropped], and
// gives the pool's name and their count. The errors of workers' cleanups are
// joined to that.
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
func (p *Pool) Done() <-chan struct{} { return p.owner.Done() }

// noteIfAborted is called as work ends: if the pool has been aborted by then,
// that work may have been cut short.
func (p *Pool) noteIfAborted() {
	if p.owner.Node.Err() != nil {
		p.cut.Store(true)
	}
}

// A poolLife is a pool, seen as a [lifetime.Pool].
type poolLife Pool

func (l *poolLife) Gate(o *caller.Owner) { l.sched.Gate(o) }

func (l *poolLife) Drop() {
	p := (*Pool)(l)
	if lost, first := p.sched.Drop(); first {
		defer p.sched.Repay(lost...)
		defer p.drops.flush(p)
		p.Stop()
		loseAll(p, lost, OutcomeDropped, p.owner.Node.Cause())
	}
}

func (l *poolLife) Join() lifetime.Report {
	p := (*Pool)(l)
	p.sched.Dismiss()
	p.exited.Go(func() { p.drops.flush(p) }) // not here, where Goexit in the log would keep the pool from ending
	p.exited.Wait()
	report, cause := lifetime.Report{CleanupErrs: p.cleanups.errs}, p.owner.Node.Cause()
	if n := p.ended[OutcomeDropped].Load() - p.shed.Load(); n > 0 {
		report.Losses = []error{fmt.Errorf("%w: %d of pool %s: %w", ErrDropped, n, p.owner.Name, cause)}
	} else if p.cut.Load() {
		report.Losses = []error{cause}
	}
	return report
}

func (p *Pool) last() {
	p.owner.watch.Remove(&p.owner.Owner)
	notify(p.owner.tracer, &p.info, func(t *Trace) func(*PoolInfo) { return t.PoolEnd })
}

// A cleanupLog keeps the errors of workers' cleanups for Shutdown.
type cleanupLog struct {
	mu   sync.Mutex // a leaf lock
	errs []error    // guarded by mu
}

// noteCleanup logs err instead of keeping it if many are kept already, since
// workers may come and go for years.
func (p *Pool) noteCleanup(err error) {
	const most = 256
	if l := &p.cleanups; err != nil && !l.keep(err, most, isClosed(p.owner.Stopping())) {
		p.logError(p.context(), "cleanup failed", "error", err)
	}
}

func (l *cleanupLog) keep(err error, most int, always bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if always = always || len(l.errs) < most; always {
		l.errs = append(l.errs, err)
	}
	return always
}
