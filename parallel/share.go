package parallel

// The race to close is a share's owner against a thief, both after one index.
// Each writes first and looks second:
//
//	owner: advance next; read end
//	thief: lower end; read next
//
// So at least one of them notices, and loop.mu settles it. A thief holds that
// lock throughout.
//
// In a burst the owner reads stop instead of end. A thief clears that too before
// it reads next, and the owner reads end again whenever it has raised stop.

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/groupctx"
	"github.com/bobbin/bobbin/internal/yield"
)

// A job is what to do with an index. Every share of a loop has a copy.
type job struct {
	item itemFunc
	ctx  context.Context
	node groupctx.Node // of ctx
}

// A share is the unclaimed indexes [next, end).
type share struct {
	job // set before the share is first used

	next   atomic.Uint64 // advanced by the owner; may overshoot end
	end    atomic.Uint64 // written under loop.mu
	stop   atomic.Uint64 // where the present burst ends; set by the owner, cleared by thieves and the alarm
	below  *share        // guarded by loop.mu; the next in loop.unowned
	listed bool          // guarded by loop.mu; it is in loop.open
	_      [64]byte      // keeps other shares off this cache line and its pair
}

func (s *share) empty() bool { return s.next.Load() >= s.end.Load() }

// claim takes the next index for the owner. It may lie past the end.
func (s *share) claim() uint64 {
	i := s.next.Add(1) - 1
	yield.Point()
	return i
}

// claimed returns the index that the owner claimed last.
func (s *share) claimed() uint64 { return s.next.Load() - 1 }

// claimStands reports whether the index claimed last is the owner's. Without
// loop.mu, only a yes is final.
func (s *share) claimStands() bool { return s.claimed() < s.end.Load() }

// burst claims indexes up to stop and runs all but the last, which is the
// caller's to settle. It stops sooner at the end of the context. If an item
// fails, that item is the last claimed.
//
// For short items these loops are the whole cost of [For], and each further
// store or branch adds about a tenth. That is why there are two, and why they
// find everything through s: a variable is reloaded after each item.
func (s *share) burst() error {
	if foreign := s.node.Foreign(); foreign != nil {
		for !s.node.Ended() && foreign.Err() == nil {
			i := s.claim()
			if i >= s.stop.Load() {
				return nil
			}
			if err := s.item(s.ctx, int(i)); err != nil {
				return err
			}
		}
	} else {
		for !s.node.Ended() {
			i := s.claim()
			if i >= s.stop.Load() {
				return nil
			}
			if err := s.item(s.ctx, int(i)); err != nil {
				return err
			}
		}
	}
	s.claim()
	return nil
}

// limitBurst sets stop to the last of the next n indexes, or to end if that is lower.
func (s *share) limitBurst(n uint64) {
	last := s.next.Load() + n - 1
	s.stop.Store(last)
	yield.Point()
	if end := s.end.Load(); end < last {
		yield.Point()
		s.stop.CompareAndSwap(last, end) // unless a thief has cleared it since
	}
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
	s.stop.Store(0)
	yield.Point()
	if next = s.next.Load(); next > lo { // the owner got there first
		lo = min(next, hi)
		s.end.Store(lo)
	}
	return lo, hi
}
