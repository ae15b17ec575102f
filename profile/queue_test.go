package profile_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// checkPeak checks the peak of the first pool's queue, in the record and as drawn.
func checkPeak(t *testing.T, p *profile.Profile, want int) {
	t.Helper()
	equal(t, "peak", [2]int{p.Queues[0].Pool, p.Queues[0].Peak}, [2]int{0, want})
	for _, e := range traceEvents(t, p) {
		if e.Ph == "C" && e.Args.Tasks > want {
			t.Errorf("%d are drawn as queued at %vµs", e.Args.Tasks, e.TS)
		}
	}
}

func TestBlockedSubmittersAreNotQueued(t *testing.T) {
	for size, want := range map[int]int{4: 4, bobbin.NoQueue: 0} {
		checkPeak(t, record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
			pool := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: size})
			var submitters sync.WaitGroup
			for range 30 {
				submitters.Go(func() { submit(t, ctx, pool, "task", ms) })
			}
			submitters.Wait()
			ok(t, pool.Close())
		}), want)
	}
}

func TestQueuePeakOutlivesTheTimeline(t *testing.T) {
	checkPeak(t, record(t, profile.Options{MaxSpans: 5}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 1))
		submit(t, ctx, pool, "task", repeat(201, ms)...)
		ok(t, pool.Close())
	}), 200)
}

func TestQueuePeakTakesInBacklogs(t *testing.T) {
	checkPeak(t, record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: 2})
		ok(t, pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			for range 21 {
				g.Go(sleeper(ms))
			}
			return nil
		}))
		ok(t, pool.Close())
	}), 20)
}

func TestSnapshotSeesTasksThatAreStillQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("pool", 1))
		submit(t, ctx, pool, "task", repeat(8, time.Second)...)
		time.Sleep(ms)
		checkPeak(t, profiler.Snapshot(), 7)
		ok(t, pool.Close())
	})
}

func TestQueueIsDrawnRightWhenTasksStartOutOfOrder(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		for priority := range 4 {
			start(ctx, pool, "task", sleeper(10*ms), bobbin.Priority(priority))
			time.Sleep(ms)
		}
	})
	var queue [][2]int
	for _, e := range traceEvents(t, p) {
		if e.Ph == "C" {
			queue = append(queue, [2]int{int(e.TS) / 1000, e.Args.Tasks})
		}
	}
	equal(t, "depths by the millisecond", queue, [][2]int{{0, 0}, {1, 1}, {2, 2}, {3, 3}, {10, 2}, {20, 1}, {30, 0}})
}

func TestQueuePeakBetweenTwoReadingsIsFound(t *testing.T) {
	checkPeak(t, onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		submit(t, ctx, pool, "read as it ends", 1)
		ok(t, pool.Wait(ctx))
		submit(t, ctx, pool, "too soon for another", repeat(6, 1)...)
	}), 5)
}
