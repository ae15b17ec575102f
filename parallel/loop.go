package parallel

// A loop's items are run by a few tasks, the runners. Each owns a share of the
// indexes and claims them one at a time. One that has run out takes the upper
// half of what is unclaimed in another's share.
//
// Invariants:
//   - An index is claimed once, just before it runs. No runner holds one back.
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
	keepGoing bool
	takeTurns bool // the workers are a pool's, and have other work
	group     *bobbin.Group
	runner    func(ctx context.Context) error // l.run, bound once

	mu        sync.Mutex
	open      []*share      // guarded by mu; the least recently split first
	unowned   []*share      // guarded by mu; left by runners for the next to adopt
	queued    int           // guarded by mu; runners that have not started
	running   int           // guarded by mu; runners that have found work and not ended
	echoed    bool          // guarded by mu; the end of the context cost it a claimed item
	failures  []failure     // guarded by mu
	dismissal *time.Timer   // guarded by mu; see dismissSpares
	dismissed chan struct{} // set with dismissal; closed once that has run
}

type failure struct {
	index uint64
	err   error
}

// runLoop calls item for each index below n.
func runLoop(ctx context.Context, pl plan, n int, item itemFunc) error {
	if n < 1 {
		return nil
	}
	whole := &share{listed: true}
	whole.end.Store(uint64(n))
	// A pool can wake two workers at once. Without one, the group would have to
	// wait for a second goroutine to be scheduled, however short the loop.
	first := 1
	if pl.pool != nil {
		first = min(n, 2)
	}
	l := &loop{
		keepGoing: pl.KeepGoing, takeTurns: pl.pool != nil,
		open: []*share{whole}, unowned: []*share{whole}, queued: first,
	}
	l.runner = l.run
	defer func() {
		if l.dismissal != nil && !l.dismissal.Stop() {
			<-l.dismissed // it runs the callbacks of the items' context
		}
	}()
	return l.result(pl.group(ctx, func(ctx context.Context, g *bobbin.Group) error {
		l.group, whole.job = g, job{item, ctx, groupctx.Of(ctx).Node()} // its tasks get this same context
		for range first {
			g.Go(l.runner)
		}
		return nil
	}))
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
	watch(func() { err = r.work() }, func(bool) { r.fail(bobbin.ErrGoexit) })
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
	r.mu.Lock()
	r.running--
	unfinished := !r.share.empty()
	if unfinished {
		r.unowned = append(r.unowned, r.share)
	}
	r.dismissSpares(r.share.node)
	r.unlockAndQueue(unfinished && (r.keepGoing || len(r.failures) == 0) && r.share.node.Err() == nil)
}

// dismissSpares keeps a loop whose items have all ended from waiting for a busy
// pool to start runners that have nothing to do. They get a turn to start first,
// so that a loop seldom shows as skipped tasks. It needs l.mu.
func (l *loop) dismissSpares(node *groupctx.Node) {
	if !l.takeTurns || l.queued == 0 || l.running > 0 || l.dismissal != nil || l.hasUnclaimed(nil) {
		return
	}
	l.dismissed = make(chan struct{})
	l.dismissal = time.AfterFunc(turn, func() {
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

const (
	// After a turn a runner hands its worker back to the pool, so that a long
	// loop neither starves other tasks nor outlasts a Resize.
	turn = 2 * time.Millisecond
	// maxBurst is the most items between two readings of the clock.
	maxBurst = 1024
)

// work runs items until none is left, the loop has failed, or its turn is over.
func (r *runner) work() error {
	began, node := time.Now(), r.share.node
	for size := uint64(1); ; size = min(2*size, maxBurst) {
		err := r.share.burst(size)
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
		case node.Echoes(err):
			r.noteEcho()
			return err
		default:
			r.fail(err)
			if !r.keepGoing {
				return cmp.Or(node.Err(), err) // the group needs it only as a cause
			}
		}
		if r.takeTurns && time.Since(began) >= turn && !r.share.empty() {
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
	for len(r.unowned) > 0 {
		last := len(r.unowned) - 1
		s := r.unowned[last]
		r.unowned = r.unowned[:last]
		if !s.empty() {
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
