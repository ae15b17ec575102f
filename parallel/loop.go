package parallel

// A loop's items are run by a few tasks, the runners. Each owns a share of the
// indexes and claims them one at a time. One that has run out takes the upper
// half of what is unclaimed in another's share.
//
// Invariants:
//   - An index is claimed once, just before it runs. No runner holds one back.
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
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/goid"
	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/yield"
)

type loop struct {
	item      func(ctx context.Context, i int) error
	keepGoing bool
	takeTurns bool // the workers are a pool's, and have other work
	opener    goid.ID
	group     *bobbin.Group
	runner    func(ctx context.Context) error // l.run, bound once

	mu        sync.Mutex
	open      []*share      // guarded by mu; the least recently split first
	unowned   []*share      // guarded by mu; left by runners for the next to adopt
	queued    int           // guarded by mu; runners that have not started
	remaining int           // guarded by mu; items not yet counted as having returned nil
	failures  []failure     // guarded by mu
	dismissal *time.Timer   // guarded by mu; see dismissSpares
	dismissed chan struct{} // set with dismissal; closed once that has run
}

type failure struct {
	index uint64
	err   error
}

// A share is the unclaimed indexes [next, end). The owner advances next and
// then reads end; a thief lowers end and then reads next. So if they want the
// same index at least one of them notices, and loop.mu settles it.
type share struct {
	next   atomic.Uint64 // advanced by the owner; may overshoot end
	end    atomic.Uint64 // written under loop.mu
	listed bool          // guarded by loop.mu; it is in loop.open
	_      [104]byte     // keeps other shares off this cache line and its pair
}

func (s *share) empty() bool { return s.next.Load() >= s.end.Load() }

// claimed returns the index that the owner claimed last.
func (s *share) claimed() uint64 { return s.next.Load() - 1 }

// runLoop calls item for each index below n.
func runLoop(ctx context.Context, pl plan, n int, item func(ctx context.Context, i int) error) error {
	if n < 1 {
		return nil
	}
	whole := &share{listed: true}
	whole.end.Store(uint64(n))
	l := &loop{
		item: item, keepGoing: pl.KeepGoing, takeTurns: pl.pool != nil, opener: goid.Get(),
		open: []*share{whole}, unowned: []*share{whole}, queued: 1, remaining: n,
	}
	l.runner = l.run
	defer func() {
		if l.dismissal != nil && !l.dismissal.Stop() {
			<-l.dismissed // it runs the callbacks of the items' context
		}
	}()
	return l.result(pl.group(ctx, func(_ context.Context, g *bobbin.Group) error {
		l.group = g
		g.Go(l.runner)
		return nil
	}))
}

// result turns the group's error, which is about runners, into one about items.
func (l *loop) result(groupErr error) error {
	switch {
	case l.remaining == 0:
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
	share     *share
	succeeded int
}

func (l *loop) run(ctx context.Context) (err error) {
	r := runner{loop: l}
	if !r.begin() {
		return nil
	}
	defer r.end(ctx)
	watch(func() { err = r.work(ctx) }, func(bool) { r.fail(bobbin.ErrGoexit) })
	return err
}

// begin finds the runner a share, and queues another runner if there is work for it.
func (r *runner) begin() bool {
	r.mu.Lock()
	r.queued--
	found := r.refill()
	var recruit bool
	if found && r.queued == 0 {
		// The first index of its own share is as good as claimed.
		recruit = r.share.next.Load()+1 < r.share.end.Load() || r.othersHaveWork()
	}
	r.unlockAndQueue(recruit)
	return found
}

// end leaves what is unclaimed in the runner's share to a new runner.
func (r *runner) end(ctx context.Context) {
	r.mu.Lock()
	r.remaining -= r.succeeded
	unfinished := !r.share.empty()
	if unfinished {
		r.unowned = append(r.unowned, r.share)
	}
	r.dismissSpares(ctx)
	r.unlockAndQueue(unfinished && (r.keepGoing || len(r.failures) == 0) && ctx.Err() == nil)
}

// dismissSpares keeps a loop whose items have all ended from waiting for a busy
// pool to start runners that have nothing to do. They get a turn to start first,
// so that a loop seldom shows as skipped tasks. It needs l.mu.
func (l *loop) dismissSpares(ctx context.Context) {
	if !l.takeTurns || l.queued == 0 || l.remaining > len(l.failures) || l.dismissal != nil {
		return
	}
	if goid.Get() != l.opener { // an opener that helps will run them itself
		l.dismissed = make(chan struct{})
		l.dismissal = time.AfterFunc(turn, func() {
			defer close(l.dismissed)
			tree.Of(ctx).Cancel(nil)
		})
	}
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
	maxBurst = 256
)

// work runs items until none is left, the loop has failed, or its turn is over.
func (r *runner) work(ctx context.Context) error {
	began, node := time.Now(), tree.Of(ctx)
	for size := 1; ; size = min(2*size, maxBurst) {
		succeeded, err := r.burst(ctx, node, size)
		switch {
		case err == nil && succeeded < size:
			return nil
		case err == nil:
		case node.Echoes(err):
			return err
		default:
			r.fail(err)
			if !r.keepGoing {
				return cmp.Or(ctx.Err(), err) // the group needs it only as a cause
			}
		}
		if r.takeTurns && time.Since(began) >= turn && !r.share.empty() {
			return nil
		}
	}
}

// burst runs up to n items. It stops at an error, or when no item is left.
// It asks the context's node for Err, as that call is inlined.
func (r *runner) burst(ctx context.Context, node *tree.Node, n int) (succeeded int, err error) {
	s, item, before := r.share, r.item, r.succeeded // loads through r would wait for the atomic add
	for ; succeeded < n; succeeded++ {
		i := s.next.Add(1) - 1
		yield.Point()
		if i >= s.end.Load() {
			if !r.claimSlow() {
				break
			}
			s = r.share
			i = s.claimed()
		}
		if err := node.Err(); err != nil {
			return succeeded, err
		}
		if err := item(ctx, int(i)); err != nil {
			return succeeded, err
		}
		r.succeeded = before + succeeded + 1 // now, in case the next item calls Goexit
	}
	return succeeded, nil
}

// fail records the error of the item that was claimed last.
func (r *runner) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, failure{r.share.claimed(), err})
}

// claimSlow follows a claim that seemed to pass the end of the share. It
// reports whether the runner has an index after all.
func (r *runner) claimSlow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.share.claimed() < r.share.end.Load() {
		return true // a thief had lowered end, and then backed off
	}
	if !r.refill() {
		return false
	}
	r.share.next.Add(1)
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
				r.share = new(share)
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

// othersHaveWork reports whether another share has unclaimed indexes. It needs l.mu.
func (r *runner) othersHaveWork() bool {
	return slices.ContainsFunc(r.open, func(s *share) bool { return s != r.share && !s.empty() })
}

// split takes the upper half of s, rounded up. It returns an empty range only
// if s is empty. It needs loop.mu.
func (s *share) split() (lo, hi uint64) {
	hi = s.end.Load()
	next := s.next.Load()
	if next >= hi {
		return hi, hi
	}
	lo = next + (hi-next)/2
	yield.Point()
	s.end.Store(lo)
	yield.Point()
	if next = s.next.Load(); next > lo { // the owner got there first
		lo = min(next, hi)
		s.end.Store(lo)
	}
	return lo, hi
}
