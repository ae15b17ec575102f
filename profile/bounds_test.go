package profile_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/profile"
)

func TestTimelineKeepsTheNewest(t *testing.T) {
	p := record(t, profile.Options{MaxSpans: 10}, func(t *testing.T, ctx context.Context) {
		// The first pool's worker hands over its few old tasks only at the end.
		early, late := newPool(t, ctx, fixed("early", 1)), newPool(t, ctx, fixed("late", 1))
		submit(t, ctx, early, "old", slices.Repeat([]time.Duration{1}, 50)...)
		for i := range 5000 {
			submit(t, ctx, late, strconv.Itoa(i), time.Microsecond)
		}
		ok(t, late.Close())
		ok(t, early.Close())
	})
	equal(t, "omitted", p.OmittedSpans, 5040)
	for i, span := range p.Spans {
		equal(t, "span", span.Name, strconv.Itoa(4990+i))
	}
	equal(t, "busy", named(t, p.Pools, "late").Busy, 5*ms)
	contains(t, output(t, p.WriteText), "newest 10 of 5,050 tasks")
	contains(t, output(t, p.WriteHTML), "newest 10 of 5,050 tasks")
	contains(t, output(t, p.WriteTrace), "newest 10 tasks")
}

func TestNoSpans(t *testing.T) {
	p := record(t, profile.Options{MaxSpans: -1}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "app", func(ctx context.Context) { submit(t, ctx, newPool(t, ctx, fixed("pool", 1)), "task", ms, ms) })
	})
	equal(t, "spans", p.Spans, nil)
	equal(t, "busy", p.Pools[0].Busy, 2*ms)
	checkRoundTrip(t, p)
}

func TestTotalsStayExactPastEveryCap(t *testing.T) {
	skipLarge(t)
	const n = 1100
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		for i := range n {
			inScope(t, ctx, fmt.Sprint("phase", i), func(ctx context.Context) {
				submit(t, ctx, newPool(t, ctx, fixed("pool", 1)), fmt.Sprint("task", i), ms)
				time.Sleep(3 * ms)
			})
		}
	})
	equal(t, "phases, pools and workers", []int{len(p.Phases), len(p.Pools), len(p.Workers)}, []int{1001, 1001, 1001})
	var unnamed int64
	for _, name := range p.Names {
		if name.Name == "(other)" { // each pool has its own
			unnamed += name.Tasks
		}
	}
	phase, pool, worker := named(t, p.Phases, "(other)"), named(t, p.Pools, "(other)"), named(t, p.Workers, "(other)")
	equal(t, "tasks", []int64{phase.Tasks, pool.Tasks, worker.Tasks, unnamed}, []int64{100, 100, 100, 100})
	equal(t, "wall, busy and idle", []time.Duration{phase.Wall, worker.Busy, worker.Idle}, []time.Duration{300 * ms, 100 * ms, 200 * ms})
	checkRoundTrip(t, p)
	contains(t, output(t, p.WriteText), "and 961 more")
}

func TestKeysPastTheCapAreSummedByRule(t *testing.T) {
	skipLarge(t)
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		for i := range 1200 {
			start(ctx, pool, fmt.Sprintf("%s(%d)", []string{"parse", "check"}[i%2], i), sleeper(ms))
		}
		for i := range 200 {
			start(ctx, pool, fmt.Sprintf("rule%d(key)", i), sleeper(ms))
		}
	})
	tasks := func(name string) int64 { return named(t, p.Names, name).Tasks }
	equal(t, "records", len(p.Names), 1101)
	equal(t, "tasks", []int64{tasks("parse (other)"), tasks("check (other)"), tasks("rule97 (other)"), tasks("(other)")}, []int64{100, 100, 1, 102})
}

func TestSharesAreCapped(t *testing.T) {
	skipLarge(t)
	const phases, workers = 105, 200
	p := record(t, profile.Options{MaxSpans: -1}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", workers))
		for i := range phases {
			inScope(t, ctx, strconv.Itoa(i), func(ctx context.Context) {
				submit(t, ctx, pool, "task", slices.Repeat([]time.Duration{ms}, workers)...)
				time.Sleep(ms)
				synctest.Wait()
			})
		}
		ok(t, pool.Close())
	})
	if len(p.Shares) > 20_000+phases {
		t.Errorf("%d shares", len(p.Shares))
	}
	for _, phase := range p.Phases {
		equal(t, "busy", phase.Busy, workers*ms)
		equal(t, "utilization", *phase.Utilization, 1)
	}
}

func TestHoldsAreCapped(t *testing.T) {
	const resources = 1100
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 2))
		for i := range resources {
			uses := bobbin.Uses(bobbin.NewResource(fmt.Sprint(i), 1), 1)
			start(ctx, pool, "holder", sleeper(ms), uses)
			synctest.Wait()
			start(ctx, pool, "held", sleeper(0), uses)
			ok(t, pool.Wait(ctx))
		}
		ok(t, pool.Close())
	})
	equal(t, "records", len(p.Holds), 1001)
	equal(t, "the last", p.Holds[1000], profile.Hold{Reason: "resource (other)", Tasks: 100, Time: 100 * ms, Longest: ms})
}

func TestPhasesPastTheCapLieBelowNone(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "outer", func(ctx context.Context) {
			for i := range 1000 {
				inScope(t, ctx, fmt.Sprint(i), func(context.Context) {})
			}
		})
	})
	equal(t, "parent", named(t, p.Phases, "(other)").Parent, profile.None)
}

func TestManyWorkersOfAPoolThatIsNotProfiled(t *testing.T) {
	const n = 1100
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		outside := newPool(t, t.Context(), bobbin.Config{Workers: bobbin.Unlimited})
		ok(t, outside.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			for range n {
				g.Go(sleeper(ms))
			}
			return nil
		}))
		ok(t, outside.Close())
	})
	equal(t, "workers", len(p.Workers), 1001)
	equal(t, "busy", p.Pools[0].Busy, n*ms)
	equal(t, "by callers", p.Pools[0].ByCallers, 0)
	checkTracksNest(t, p)
}

func TestRetiredWorkersOfAPoolThatIsNotProfiledRaiseNoPeak(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		outside := newPool(t, t.Context(), bobbin.Config{Workers: 1, IdleTimeout: ms})
		for range 3 {
			ok(t, outside.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleeper(ms))
				return nil
			}))
			time.Sleep(2 * ms)
		}
		ok(t, outside.Close())
	})
	equal(t, "workers", len(p.Workers), 3)
	equal(t, "peak", p.Pools[0].PeakWorkers, 1)
}

func TestMemoryStopsGrowing(t *testing.T) {
	skipLarge(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{MaxSpans: 1000})
		serial, padding := 0, strings.Repeat("x", 1000)
		churn := func(n int) int64 {
			for range n {
				serial++
				name := strconv.Itoa(serial) + padding
				inScope(t, ctx, name, func(ctx context.Context) { submit(t, ctx, newPool(t, ctx, fixed("pool", 1)), name, ms) })
			}
			return testenv.LiveHeap()
		}
		full := churn(3000)
		if grown := churn(3000) - full; grown > 1<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		equal(t, "spans", len(profiler.Stop().Spans), 1000)
	})
}

func TestTasksAllocateNothing(t *testing.T) {
	ctx, profiler := profile.Start(t.Context(), profile.Options{MaxSpans: 100})
	pool := newPool(t, ctx, fixed("pool", 1))
	const batch = 1000
	var ran atomic.Int64
	done := make(chan struct{})
	task := func(context.Context) {
		if ran.Add(1)%batch == 0 {
			done <- struct{}{}
		}
	}
	allocs := testing.AllocsPerRun(10, func() {
		for range batch {
			ok(t, pool.Go(ctx, task))
		}
		<-done
	})
	if allocs > batch/50 {
		t.Errorf("%v allocations for %d tasks", allocs, batch)
	}
	ok(t, pool.Close())
	equal(t, "tasks", profiler.Stop().Pools[0].Tasks, ran.Load())
}
