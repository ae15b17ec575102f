package quicksort

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/chunk"
)

// minStripes is the length, in grains, from which a span is split in parallel.
const minStripes = 8

// forkAll runs step(0) to step(n-1) as tasks. The last to finish calls then.
func (s *Sorter) forkAll(ctx context.Context, n int, step func(ctx context.Context, i int), then func(context.Context)) {
	if n == 0 {
		then(ctx)
		return
	}
	var started, finished atomic.Int32
	task := func(ctx context.Context) error {
		step(ctx, int(started.Add(1))-1)
		if int(finished.Add(1)) == n {
			then(ctx)
		}
		return ctx.Err()
	}
	for range n {
		s.fork(task)
	}
}

func (s *Sorter) stripe(lo, hi int) chunk.Cut {
	return chunk.Cut{Lo: lo, Hi: hi, Count: (hi - lo) / s.grain}
}

// sortStriped is sort for a span so long that each pass over it is shared out.
func (s *Sorter) sortStriped(ctx context.Context, r span) {
	descending := s.falls(r)
	switch {
	case !s.ordered(r.lo, r.lo+minLookLen, descending):
		s.pivotStriped(ctx, r)
	case descending:
		s.reverseStriped(ctx, r)
	default:
		cut := s.stripe(r.lo+1, r.hi)
		s.sortUnlessAll(ctx, r, cut.Count, func(i int) bool {
			lo, hi := cut.Bounds(i)
			return s.ordered(lo-1, hi, false)
		})
	}
}

// reverseStriped is sortStriped for a span that begins in descending order. Each
// pair of stripes is checked and mirrored at once, while it is in one core's cache.
func (s *Sorter) reverseStriped(ctx context.Context, r span) {
	half := r.len() / 2
	cut := s.stripe(0, half)
	// The seams are checked first, since the stripes on both sides of one will move.
	seamsFall := s.ordered(r.lo+half-1, r.hi-half+1, true)
	for i := 1; i < cut.Count && seamsFall; i++ {
		at, _ := cut.Bounds(i)
		seamsFall = s.ordered(r.lo+at-1, r.lo+at+1, true) && s.ordered(r.hi-at-1, r.hi-at+1, true)
	}
	if !seamsFall {
		s.pivotStriped(ctx, r)
		return
	}
	s.sortUnlessAll(ctx, r, cut.Count, func(i int) bool {
		lo, hi := cut.Bounds(i)
		falls := s.ordered(r.lo+lo, r.lo+hi, true) && s.ordered(r.hi-hi, r.hi-lo, true)
		if falls {
			s.mirror(r.lo+lo, r.hi-lo, hi-lo)
		}
		return falls
	})
}

// sortUnlessAll tries a short cut on n stripes, and sorts r in full if one fails.
// It tries them all, or which ones a reversal mirrored would depend on the schedule.
func (s *Sorter) sortUnlessAll(ctx context.Context, r span, n int, shortCut func(i int) bool) {
	var failed atomic.Bool
	s.forkAll(ctx, n, func(_ context.Context, i int) {
		if !shortCut(i) {
			failed.Store(true)
		}
	}, func(ctx context.Context) {
		if failed.Load() {
			s.pivotStriped(ctx, r)
		}
	})
}

// pivotStriped chooses a pivot and goes on to partition r. Its safe pivot is
// the median of the stripes' medians.
func (s *Sorter) pivotStriped(ctx context.Context, r span) {
	if r.stalls < maxSampledStalls {
		s.partitionStriped(ctx, r, s.sampledPivot(r))
		return
	}
	cut := s.stripe(r.lo, r.hi)
	s.forkAll(ctx, cut.Count, func(ctx context.Context, i int) {
		s.median(ctx, newSpan(cut.Bounds(i)))
	}, func(ctx context.Context) {
		for i := range cut.Count {
			s.swap(r.lo+i, newSpan(cut.Bounds(i)).middle())
		}
		s.partitionStriped(ctx, r, s.median(ctx, newSpan(r.lo, r.lo+cut.Count)))
	})
}

// partitionStriped partitions each stripe by itself, swaps the pieces that are
// then on the wrong side of the whole, and goes on to sort both sides.
func (s *Sorter) partitionStriped(ctx context.Context, r span, pivot int) {
	ties := s.liftPivot(r, pivot)
	cut := s.stripe(r.lo+1, r.hi)
	boundaries := make([]int, cut.Count)
	s.forkAll(ctx, cut.Count, func(_ context.Context, i int) {
		lo, hi := cut.Bounds(i)
		boundaries[i] = s.partition(r, lo, hi, ties)
	}, func(ctx context.Context) {
		boundary, swaps := planSwaps(cut, boundaries)
		s.forkAll(ctx, len(swaps), func(_ context.Context, i int) {
			s.swapRanges(swaps[i].front, swaps[i].back, swaps[i].n)
		}, func(ctx context.Context) {
			left, right := s.placePivot(r, boundary, ties)
			s.sortBoth(ctx, left, right)
		})
	})
}

// A rangeSwap exchanges n elements from front with n from back.
type rangeSwap struct{ front, back, n int }

// planSwaps takes the boundary within each stripe. It returns the boundary of
// the whole range, and the swaps that make it one.
func planSwaps(c chunk.Cut, boundaries []int) (boundary int, swaps []rangeSwap) {
	boundary = c.Lo
	for i, b := range boundaries {
		lo, _ := c.Bounds(i)
		boundary += b - lo
	}
	swaps = make([]rangeSwap, 0, c.Count)
	back, backEnd, next := 0, 0, 0 // low elements past the boundary, and the stripe to look in for more
	for i, front := range boundaries {
		_, hi := c.Bounds(i)
		for frontEnd := min(hi, boundary); front < frontEnd; {
			for ; back >= backEnd; next++ {
				lo, _ := c.Bounds(next)
				back, backEnd = max(lo, boundary), boundaries[next]
			}
			n := min(frontEnd-front, backEnd-back)
			swaps = append(swaps, rangeSwap{front, back, n})
			front, back = front+n, back+n
		}
	}
	return boundary, swaps
}
