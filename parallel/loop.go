package parallel

// A loop's items are run by a few tasks, the runners. Each owns a share of the
// indexes and claims them one at a time. One that has run out takes the upper
// half of what is unclaimed in another's share.
//
// Invariants:
//   - An index is claimed just before it runs, and only once unless its item
//     gives way. No runner holds one back.
//   - A claimed index returns nil, or shows in loop.failures or loop.echoed. So
//     successes need no counting.
//   - Every share with unclaimed indexes is in loop.open.
//   - While there are such shares a runner is queued in the group, so whichever
//     worker comes free joins in. The loop need not know the pool's size.
//
// loop.mu is never held across an item or a call to the group.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/groupctx"
)

type itemFunc = func(ctx context.Context, i int) error

type loop struct {
	whole share // the first runner's; it starts with every index

	keepGoing bool
	takeTurns bool // the workers are a pool's, and have other work
	group     *bobbin.Group
	runner    func(ctx context.Context) error // l.run, bound once
	alarm     alarm

	mu        sync.Mutex
	open      []*share      // guarded by mu; the least recently split first
	unowned   *share        // guarded by mu; a stack of those left for the next runner to adopt
	queued    int           // guarded by mu; runners that have not started
	running   int           // guarded by mu; runners that have found work and not ended
	echoed    bool          // guarded by mu; the end of the context cost it a claimed item
	failures  []failure     // guarded by mu
	dismissal *time.Timer   // guarded by mu; see dismissSpares
	dismissed chan struct{} // set with dismissal; closed once that has run
	firstOpen [4]*share     // saves a short loop from allocating open
}

type failure struct {
	index uint64
	err   error
}

// each calls item for each index below n, which is at least one.
func (l *loop) each(ctx context.Context, pl plan, n int, item itemFunc) error {
	l.keepGoing, l.takeTurns, l.runner = pl.KeepGoing, pl.pool != nil, l.run
	l.whole.end.Store(uint64(n))
	pl.Items = n
	l.open, l.unowned = l.firstOpen[:0], &l.whole
	l.list(&l.whole)
	defer l.stopTimers()
	return l.result(pl.group(ctx, func(ctx context.Context, g *bobbin.Group) error {
		if pl.itemOption() != "" || !pl.RateOnce && groupctx.Of(ctx).Rated() {
			return taskForEach(ctx, g, n, item) // with no index claimed, the group's error is the result
		}
		l.group, l.whole.job = g, job{item, ctx, groupctx.Of(ctx).Node()} // its tasks get this same context
		// A pool can wake two workers at once. Without one, the group would have to
		// wait for a second goroutine to be scheduled, however short the loop.
		if l.queued = 1; l.takeTurns && n > 1 {
			l.queued = 2
		}
		for range l.queued {
			g.Go(l.runner)
		}
		return nil
	}))
}

// stopTimers follows the end of the last runner.
func (l *loop) stopTimers() {
	l.alarm.stop()
	if l.dismissal != nil && !l.dismissal.Stop() {
		<-l.dismissed // it runs the callbacks of the items' context
	}
}

// result turns the group's error, which is about runners, into one about items.
func (l *loop) result(groupErr error) error {
	switch {
	case len(l.failures) == 0 && !l.echoed && !l.hasUnclaimed(nil):
		return nil // at worst a runner with nothing to do was skipped
	case len(l.failures) == 0:
		return groupErr
	}
	slices.SortFunc(l.failures, func(a, b failure) int { return cmp.Compare(a.index, b.index) })
	errs := make([]error, len(l.failures))
	for i, f := range l.failures {
		errs[i] = f.err
	}
	err := cancellation.Summarize(errs...)
	if errors.Is(groupErr, bobbin.ErrDropped) && !errors.Is(err, bobbin.ErrDropped) {
		return cancellation.Summarize(append(errs, groupErr)...)
	}
	return err
}

// A runner is the state of one task of a loop.
type runner struct {
	*loop
	share *share
}

func (l *loop) run(context.Context) (err error) {
	r := runner{loop: l}
	if !r.begin() {
		return nil
	}
	defer r.end()
	try(func() { err = r.work() }, func(bool) { r.fail(bobbin.ErrGoexit) })
	return err
}

// begin finds the runner a share, and queues another runner if there is work for it.
func (r *runner) begin() bool {
	r.mu.Lock()
	r.queued--
	found := r.refill()
	var recruit bool
	if found {
		r.running++
		// The first index of its own share is as good as claimed.
		recruit = r.queued == 0 && (r.share.next.Load()+1 < r.share.end.Load() || r.hasUnclaimed(r.share))
	}
	r.unlockAndQueue(recruit)
	return found
}

// end leaves what is unclaimed in the runner's share to a new runner.
func (r *runner) end() {
	live := r.share.node.Err() == nil
	r.mu.Lock()
	r.running--
	unfinished := !r.share.empty()
	if unfinished {
		r.share.below, r.unowned = r.unowned, r.share
	}
	r.dismissSpares(r.share.node)
	r.unlockAndQueue(unfinished && (r.keepGoing || len(r.failures) == 0) && live)
}

// dismissSpares keeps a loop whose items have all ended from waiting for a busy
// pool to start runners that have nothing to do. They get a turn to start first,
// so that a loop seldom shows as skipped tasks. It needs l.mu.
func (l *loop) dismissSpares(node *groupctx.Node) {
	if !l.takeTurns || l.queued == 0 || l.running > 0 || l.dismissal != nil || l.hasUnclaimed(nil) {
		return
	}
	l.dismissed = make(chan struct{})
	l.dismissal = time.AfterFunc(turnLength, func() {
		defer close(l.dismissed)
		node.Cancel(nil)
	})
}

func (l *loop) unlockAndQueue(queue bool) {
	if queue {
		l.queued++
	}
	l.mu.Unlock()
	if queue {
		l.group.Go(l.runner)
	}
}

// work runs items until none is left, the loop has failed, or its turn is over.
func (r *runner) work() error {
	node := r.share.node
	for t := r.beginTurn(); ; {
		r.share.limitBurst(t.burst)
		if r.takeTurns && t.burst > shortBurst {
			r.setAlarm()
		}
		err := r.share.burst()
		if err == nil {
			if !r.settleClaim() {
				return nil
			}
			if err = node.Err(); err == nil {
				err = r.share.item(r.share.ctx, int(r.share.claimed()))
			}
		}
		switch {
		case err == nil:
		case errors.Is(err, errGaveWay):
			r.unclaim()
			return nil
		case node.Echoes(err):
			r.noteEcho()
			return err
		default:
			r.fail(err)
			if !r.keepGoing {
				return cmp.Or(node.Err(), err) // the group needs it only as a cause
			}
		}
		if r.takeTurns && !t.goOn() && !r.share.empty() {
			return nil
		}
	}
}

// fail records the error of the item that was claimed last.
func (r *runner) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, failure{r.share.claimed(), err})
}

// unclaim puts back the index that was claimed last.
func (r *runner) unclaim() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.share.next.Store(r.share.claimed())
	r.list(r.share)
}

func (l *loop) noteEcho() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.echoed = true
}

// settleClaim follows a claim that may have passed the end of the share. It
// reports whether the runner has an index, that one or another.
func (r *runner) settleClaim() bool {
	if r.share.claimStands() {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.share.claimStands() {
		return true // a thief had lowered end, and then backed off
	}
	if !r.refill() {
		return false
	}
	r.share.claim()
	return true
}

// refill gives the runner a share that is not empty, if it can. It needs l.mu.
func (r *runner) refill() bool {
	for r.unowned != nil {
		s := r.unowned
		if r.unowned = s.below; !s.empty() {
			r.share = s
			return true
		}
	}
	for len(r.open) > 0 {
		victim := r.open[0]
		r.open = r.open[1:]
		victim.listed = false
		if lo, hi := victim.split(); lo < hi {
			if r.share == nil {
				r.share = &share{job: victim.job}
			}
			r.share.next.Store(lo)
			r.share.end.Store(hi)
			r.list(victim)
			r.list(r.share)
			return true
		}
	}
	return false
}

func (l *loop) list(s *share) {
	if !s.listed {
		s.listed = true
		l.open = append(l.open, s)
	}
}

// hasUnclaimed reports whether any share but except has unclaimed indexes. It needs l.mu.
func (l *loop) hasUnclaimed(except *share) bool {
	return slices.ContainsFunc(l.open, func(s *share) bool { return s != except && !s.empty() })
}
