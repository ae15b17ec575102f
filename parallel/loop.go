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
	r := runner{l, l.begin()}
	if r.share == nil {
		return nil
	}
	defer func() { l.end(r.share) }()
	try(func() { err = r.work() }, func(bool) { l.fail(r.share, bobbin.ErrGoexit) })
	return err
}

// begin returns a share for a new runner, or nil, and queues another runner if there is work for it.
func (l *loop) begin() *share {
	l.mu.Lock()
	l.queued--
	s := l.refill(nil)
	var recruit bool
	if s != nil {
		l.running++
		// The first index of its own share is as good as claimed.
		recruit = l.queued == 0 && (s.next.Load()+1 < s.end.Load() || l.hasUnclaimed(s))
	}
	l.unlockAndQueue(recruit)
	return s
}

// end leaves what is unclaimed in s, whose runner is ending, to a new runner.
func (l *loop) end(s *share) {
	live := s.node.Err() == nil
	l.mu.Lock()
	l.running--
	unfinished := !s.empty()
	if unfinished {
		s.below, l.unowned = l.unowned, s
	}
	l.dismissSpares(s.node)
	l.unlockAndQueue(unfinished && (l.keepGoing || len(l.failures) == 0) && live)
}

// dismissSpares keeps a loop whose items have all ended from waiting for a busy
// pool to start runners that have nothing to do. They get a turn to start first,
// so that a loop seldom shows as skipped tasks. It needs l.mu.
func (l *loop) dismissSpares(node groupctx.Node) {
	if !l.takeTurns || l.queued == 0 || l.running > 0 || l.dismissal != nil || l.hasUnclaimed(nil) {
		return
	}
	l.dismissed = make(chan struct{})
	l.dismissal = time.AfterFunc(turnLength, func() {
		defer close(l.dismissed)
		node.Cancel()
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
			r.unclaim(r.share)
			return nil
		case node.Echoes(err):
			r.noteEcho()
			return err
		default:
			r.fail(r.share, err)
			if !r.keepGoing {
				return cmp.Or(node.Err(), err) // the group needs it only as a cause
			}
		}
		if r.takeTurns && !t.goOn() && !r.share.empty() {
			return nil
		}
	}
}

// fail records the error of the item that was claimed last from s.
func (l *loop) fail(s *share, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, failure{s.claimed(), err})
}

// unclaim puts back the index that was claimed last from s.
func (l *loop) unclaim(s *share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.next.Store(s.claimed())
	l.list(s)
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
	s := r.claimAgain(r.share)
	r.share = cmp.Or(s, r.share)
	return s != nil
}

// claimAgain returns a share in which the runner of own has claimed an index, or nil.
func (l *loop) claimAgain(own *share) *share {
	l.mu.Lock()
	defer l.mu.Unlock()
	if own.claimStands() {
		return own // a thief had lowered end, and then backed off
	}
	s := l.refill(own)
	if s != nil {
		s.claim()
	}
	return s
}

// refill returns a share that is not empty, or nil. It may reuse own, which is empty
// or nil. It needs l.mu.
func (l *loop) refill(own *share) *share {
	for l.unowned != nil {
		s := l.unowned
		if l.unowned = s.below; !s.empty() {
			return s
		}
	}
	for len(l.open) > 0 {
		victim := l.open[0]
		l.open = l.open[1:]
		victim.listed = false
		if lo, hi := victim.split(); lo < hi {
			if own == nil {
				own = &share{job: victim.job}
			}
			own.next.Store(lo)
			own.end.Store(hi)
			l.list(victim)
			l.list(own)
			return own
		}
	}
	return nil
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
