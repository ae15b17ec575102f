package profile_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/osthread"
	"github.com/bobbin/bobbin/profile"
)

func TestKnownWorkGivesExactTimes(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		time.Sleep(5 * ms)
		inScope(t, ctx, "parse", func(ctx context.Context) {
			submit(t, ctx, newPool(t, ctx, fixed("cpu", 1)), "file", 10*ms, 20*ms, 30*ms)
			time.Sleep(100 * ms)
		})
	})
	equal(t, "wall", p.Wall, 105*ms)
	equal(t, "workers", p.Workers, []profile.Worker{
		{Name: "parse-cpu-1", Start: 5 * ms, End: 105 * ms, Tasks: 3, Busy: 60 * ms, Idle: 40 * ms},
	})
	totals := profile.Totals{
		Tasks: 3, Busy: 60 * ms,
		Wait: &profile.Distribution{Mean: 40 * ms / 3, P50: 10 * ms, P90: 30 * ms, P99: 30 * ms, Max: 30 * ms},
		Run:  &profile.Distribution{Mean: 20 * ms, P50: 20 * ms, P90: 30 * ms, P99: 30 * ms, Max: 30 * ms},
	}
	equal(t, "names", p.Names, []profile.TaskName{{Name: "file", Totals: totals}})
	equal(t, "pools", p.Pools, []profile.Pool{
		{Name: "parse-cpu", Limit: 1, PeakWorkers: 1, Start: 5 * ms, End: 105 * ms, Wall: 100 * ms, Totals: totals},
	})
	equal(t, "phases", p.Phases, []profile.Phase{{
		Name: "parse", Parent: profile.None, Scopes: 1, Start: 5 * ms, End: 105 * ms, Wall: 100 * ms, Tasks: 3, Busy: 60 * ms,
		Longest: "file", LongestBusy: 30 * ms, Utilization: new(0.6), Process: p.Phases[0].Process,
	}})
	equal(t, "bands", p.Bands, []profile.Band{{Start: 5 * ms, End: 105 * ms}})
	equal(t, "last span", p.Spans[2], profile.Span{
		Name: "file", Start: 35 * ms, Wait: 30 * ms, Run: 30 * ms, Busy: 30 * ms, Outcome: bobbin.OutcomeCompleted,
	})
	checkRoundTrip(t, p)
}

func TestPercentilesAreClose(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 4))
		for i := range 1000 {
			submit(t, ctx, pool, fmt.Sprint(i%3), time.Duration(i+1)*ms)
		}
		ok(t, pool.Close())
	})
	run := p.Pools[0].Run
	for want, got := range map[time.Duration]time.Duration{500 * ms: run.P50, 900 * ms: run.P90, 990 * ms: run.P99} {
		if (got - want).Abs() > want*7/100 {
			t.Errorf("got %v, want %v within 7%%", got, want)
		}
	}
	equal(t, "mean and max", []time.Duration{run.Mean, run.Max}, []time.Duration{1001 * ms / 2, 1000 * ms})
}

// submitNested gives the pool a task that takes 10 ms, and then waits for two more.
func submitNested(t *testing.T, ctx context.Context, pool *bobbin.Pool) {
	ok(t, pool.Go(ctx, func(ctx context.Context) {
		time.Sleep(10 * ms)
		ok(t, pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleeper(20*ms), bobbin.Name("inner"))
			g.Go(sleeper(30*ms), bobbin.Name("inner"))
			return nil
		}))
	}, bobbin.Name("outer")))
}

func TestNestedTimeCountsOnce(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 1))
		submitNested(t, ctx, pool)
		ok(t, pool.Close())
	})
	outer := named(t, p.Names, "outer")
	equal(t, "outer's busy and run", []time.Duration{outer.Busy, outer.Run.Max}, []time.Duration{10 * ms, 60 * ms})
	equal(t, "worker's busy", p.Workers[0].Busy, 60*ms)
}

func TestTaskCountsTowardThePhaseThatSubmittedIt(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "app", func(ctx context.Context) {
			shared := newPool(t, ctx, fixed("shared", 2))
			inScope(t, ctx, "waits", func(ctx context.Context) {
				submit(t, ctx, shared, "a", 10*ms, 10*ms)
				time.Sleep(10 * ms)
			})
			inScope(t, ctx, "leaves", func(ctx context.Context) { submit(t, ctx, shared, "b", 30*ms) })
			time.Sleep(30 * ms)
		})
	})
	type figures struct {
		tasks       int64
		wall, busy  time.Duration
		utilization float64
	}
	for name, want := range map[string]figures{
		"app":        {0, 40 * ms, 0, 0.625},
		"app-waits":  {2, 10 * ms, 20 * ms, 1},
		"app-leaves": {1, 30 * ms, 30 * ms, 0.5},
	} {
		phase := named(t, p.Phases, name)
		equal(t, name, figures{phase.Tasks, phase.Wall, phase.Busy, *phase.Utilization}, want)
	}
}

func TestScopesOfOneNameAreOnePhase(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		var wg sync.WaitGroup
		for _, start := range []time.Duration{0, 5 * ms, 50 * ms} {
			wg.Go(func() {
				time.Sleep(start)
				inScope(t, ctx, "request", func(context.Context) { time.Sleep(10 * ms) })
			})
		}
		wg.Wait()
	})
	equal(t, "scopes", p.Phases[0].Scopes, 3)
	equal(t, "wall", p.Phases[0].Wall, 25*ms)
	equal(t, "bands", p.Bands, []profile.Band{{End: 15 * ms}, {Start: 50 * ms, End: 60 * ms}})
}

func TestCallersAreCountedApart(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns})
		submit(t, ctx, pool, "task", 50*ms)
		synctest.Wait()
		submit(t, ctx, pool, "task", 50*ms, 7*ms)
		ok(t, pool.Close())
	})
	equal(t, "tasks and by callers", []int64{p.Pools[0].Tasks, p.Pools[0].ByCallers}, []int64{3, 1})
	equal(t, "pool's and worker's busy", []time.Duration{p.Pools[0].Busy, p.Workers[0].Busy}, []time.Duration{107 * ms, 100 * ms})
	contains(t, output(t, p.WriteText), "callers ran 1 of its 3 tasks")
}

func TestEveryOutcomeIsCounted(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		cfg := fixed("pool", 1)
		cfg.OnPanic = func(context.Context, *bobbin.PanicError) {}
		cfg.OnDrop = func(context.Context, bobbin.Dropped) {}
		pool := newPool(t, ctx, cfg)
		fail := func(context.Context) (int, error) { return 0, errors.New("failed") }
		bobbin.Submit(ctx, pool, fail)
		ok(t, pool.Go(ctx, func(context.Context) { panic("panicked") }))
		submit(t, ctx, pool, "slow", 10*ms, 0)
		synctest.Wait()
		bobbin.Submit(ctx, pool, fail).Cancel(nil)
		pool.Abort(nil)
		<-pool.Done()
	})
	got := p.Pools[0].Totals
	got.Wait, got.Run = nil, nil
	equal(t, "totals", got, profile.Totals{Tasks: 3, Failed: 1, Panicked: 1, Skipped: 1, Dropped: 1, Busy: 10 * ms})
	checkRoundTrip(t, p)
}

func TestGroupsWithNoPoolAreProfiled(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		ok(t, bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			for range 3 {
				g.Go(sleeper(10*ms), bobbin.Name("fetch"))
			}
			return nil
		}))
	})
	equal(t, "shares", p.Shares, []profile.Share{{Pool: profile.None, Worker: profile.None, Tasks: 3, Busy: 30 * ms}})
	equal(t, "by callers", p.Names[0].ByCallers, 0)
	equal(t, "phase, with nothing that was not measured", p.Phases[0], profile.Phase{
		Name: "(no scope)", Parent: profile.None, End: 10 * ms, Wall: 10 * ms, Tasks: 3, Busy: 30 * ms, Longest: "fetch", LongestBusy: 10 * ms,
	})
}

func TestOnlyWorkFromItsContextIsProfiled(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		outside := newPool(t, t.Context(), fixed("outside", 1))
		submit(t, t.Context(), outside, "unseen", 5*ms)
		synctest.Wait()
		ok(t, outside.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleeper(10*ms), bobbin.Name("seen"))
			return nil
		}))
		time.Sleep(time.Second)
		ok(t, outside.Close())
	})
	equal(t, "names", len(p.Names), 1)
	equal(t, "workers", p.Workers, []profile.Worker{{Name: "outside-1", Start: 5 * ms, End: 15 * ms, Tasks: 1, Busy: 10 * ms}})
}

func TestLimitFollowsResize(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		resized := newPool(t, ctx, bobbin.Config{Name: "resized", Workers: 1})
		elastic := newPool(t, ctx, bobbin.Config{Name: "elastic", Workers: bobbin.Unlimited})
		ok(t, resized.Resize(5))
		submit(t, ctx, elastic, "task", ms, ms, ms)
		ok(t, errors.Join(resized.Close(), elastic.Close()))
	})
	equal(t, "limits", []int{p.Pools[0].Limit, p.Pools[1].Limit}, []int{5, 0})
}

func TestPoolsOfOneNameHaveNoLimitIfOneHasNone(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		for _, workers := range []int{bobbin.Unlimited, 2} {
			ok(t, newPool(t, ctx, bobbin.Config{Name: "pool", Workers: workers}).Close())
		}
	})
	equal(t, "limit", p.Pools[0].Limit, 0)
}

func TestPoolsOfOneNameCountOnlyWhileTheyAreOpen(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		for range 3 {
			pool := newPool(t, ctx, fixed("pool", 2))
			time.Sleep(10 * ms)
			ok(t, pool.Close())
			time.Sleep(5 * ms)
		}
	})
	equal(t, "wall and end", []time.Duration{p.Pools[0].Wall, p.Pools[0].End}, []time.Duration{30 * ms, 40 * ms})
	equal(t, "limit", p.Pools[0].Limit, 2)
}

func TestPhaseLastsAsLongAsTheTasksBelowIt(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 1))
		inScope(t, ctx, "outer", func(ctx context.Context) {
			inScope(t, ctx, "inner", func(ctx context.Context) { submit(t, ctx, pool, "outlasts", 10*ms) })
		})
		ok(t, pool.Close())
	})
	equal(t, "outer's wall", named(t, p.Phases, "outer").Wall, 10*ms)
}

func TestPoolThatIsNotProfiledIsKnownByItsTasks(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, t.Context(), fixed("pool", 2))
		time.Sleep(5 * ms)
		ok(t, pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleeper(30 * ms))
			time.Sleep(5 * ms)
			g.Go(sleeper(ms)) // the first to end
			return nil
		}))
		ok(t, pool.Close())
		time.Sleep(5 * ms)
	})
	want := []time.Duration{5 * ms, 35 * ms}
	equal(t, "the pool's start and end", []time.Duration{p.Pools[0].Start, p.Pools[0].End}, want)
	equal(t, "the phase's", []time.Duration{p.Phases[0].Start, p.Phases[0].End}, want)
}

func TestBandsAreInOrderOfStart(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "outer", func(ctx context.Context) {
			time.Sleep(ms)
			inScope(t, ctx, "inner", func(context.Context) { time.Sleep(ms) })
			time.Sleep(ms)
		})
	})
	equal(t, "bands", p.Bands, []profile.Band{{Phase: 0, End: 3 * ms}, {Phase: 1, Start: ms, End: 2 * ms}})
}

func TestTasksThatNeverRanCountTowardTheirOwnPoolAndNoShare(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		late, cancel := context.WithCancel(ctx)
		pools := []*bobbin.Pool{newPool(t, ctx, fixed("a", 1)), newPool(t, ctx, fixed("b", 1))}
		for i := range 100 {
			start(late, pools[i%2], "late", sleeper(ms), bobbin.Delay(time.Hour))
		}
		cancel()
		ok(t, errors.Join(pools[0].Close(), pools[1].Close()))
	})
	equal(t, "skipped", []int64{p.Pools[0].Skipped, p.Pools[1].Skipped}, []int64{50, 50})
	equal(t, "shares", p.Shares, nil)
}

func TestPausesWithNoPlaceOnTheTimelineAreCounted(t *testing.T) {
	p := record(t, profile.Options{}, func(*testing.T, context.Context) { runtime.GC() })
	if p.Pauses != nil || p.OmittedPauses < 1 {
		t.Errorf("on a fake clock, %d pauses are omitted and these are kept: %v", p.OmittedPauses, p.Pauses)
	}
}

func TestUnlimitedPoolOffersTheWorkersThatItHad(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "fetch", func(ctx context.Context) {
			pool := newPool(t, ctx, bobbin.Config{Workers: bobbin.Unlimited, IdleTimeout: bobbin.Forever})
			submit(t, ctx, pool, "long", 20*ms)
			time.Sleep(10 * ms)
			submit(t, ctx, pool, "short", 4*ms)
		})
	})
	var lifetimes time.Duration
	for _, w := range p.Workers {
		lifetimes += w.End - w.Start
	}
	equal(t, "utilization", *p.Phases[0].Utilization, float64(24*ms)/float64(lifetimes))
}

func TestRunningTasksCountAsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("pool", 1))
		submitNested(t, ctx, pool)
		var during *profile.Profile
		ok(t, bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleeper(40*ms), bobbin.Name("loose"))
			time.Sleep(35 * ms)
			during = profiler.Snapshot()
			return nil
		}))
		before := output(t, during.WriteTrace)
		ok(t, pool.Close())
		after := profiler.Stop()

		for name, want := range map[string][2]time.Duration{"outer": {10 * ms, 10 * ms}, "inner": {25 * ms, 50 * ms}, "loose": {35 * ms, 40 * ms}} {
			then, now := named(t, during.Names, name), named(t, after.Names, name)
			equal(t, name+" busy", [2]time.Duration{then.Busy, now.Busy}, want)
			equal(t, name+" running", [2]int64{then.Running, now.Running}, [2]int64{1, 0})
		}
		equal(t, "idle", during.Workers[0].Idle, 0)
		equal(t, "snapshot after more work", output(t, during.WriteTrace), before)
		checkSums(t, during)
		checkSums(t, after)
		checkRoundTrip(t, during)
	})
}

func TestWorkAfterStopChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		ctx, scope := bobbin.NewScope(ctx, "app")
		pool := newPool(t, ctx, fixed("pool", 2))
		submit(t, ctx, pool, "task", 10*ms)
		time.Sleep(4 * ms)
		p := profiler.Stop()
		saved := output(t, p.WriteTrace)
		equal(t, "busy at Stop", p.Pools[0].Busy, 4*ms)

		submit(t, ctx, pool, "late", slices.Repeat([]time.Duration{ms}, 500)...)
		inScope(t, ctx, "late", func(ctx context.Context) {
			submit(t, ctx, newPool(t, ctx, fixed("pool", 1)), "late", ms)
			ok(t, bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleeper(ms))
				return nil
			}))
		})
		ok(t, scope.Close())
		equal(t, "second Stop", output(t, profiler.Stop().WriteTrace), saved)
		equal(t, "Snapshot after Stop", output(t, profiler.Snapshot().WriteTrace), saved)
	})
}

func TestSnapshotsUnderLoadAddUp(t *testing.T) {
	ctx, profiler := profile.Start(t.Context(), profile.Options{MaxSpans: 100})
	pool := newPool(t, ctx, bobbin.Config{Workers: 4})
	const tasks = 3000
	for i := range tasks {
		ok(t, pool.Go(ctx, func(context.Context) {
			if i%300 == 0 {
				checkSums(t, profiler.Snapshot())
			}
		}))
	}
	ok(t, pool.Close())
	p := profiler.Stop()
	equal(t, "tasks", p.Pools[0].Tasks, tasks)
	checkSums(t, p)
	checkRoundTrip(t, p)
}

var garbage []byte

func TestProcessFiguresPerPhase(t *testing.T) {
	ctx, profiler := profile.Start(t.Context(), profile.Options{})
	inScope(t, ctx, "allocate", func(context.Context) { garbage = make([]byte, 8<<20) })
	inScope(t, ctx, "collect", func(context.Context) {
		garbage = nil
		runtime.GC()
		runtime.GC()
	})
	p := profiler.Stop()
	allocate, collect := p.Phases[0].Process, p.Phases[1].Process
	if allocate.Allocated < 8<<20 || allocate.Heap < 8<<20 || collect.Allocated > 4<<20 || collect.GCs < 2 {
		t.Errorf("allocate: %+v\ncollect: %+v", allocate, collect)
	}
	if len(p.Pauses) == 0 || int64(len(p.Pauses))+p.OmittedPauses != p.Process.GCs {
		t.Errorf("%d pauses and %d omitted, for %d collections", len(p.Pauses), p.OmittedPauses, p.Process.GCs)
	}
	checkRoundTrip(t, p)
}

func TestThreadThatSpinsShowsCPUTime(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "windows" {
		t.Skip("no CPU time per thread here")
	}
	const spin = 60 * ms
	ctx, profiler := profile.Start(t.Context(), profile.Options{})
	pools := map[string]*bobbin.Pool{}
	for name, thread := range map[string]*bobbin.ThreadConfig{"spins": {}, "sleeps": {}, "goroutine": nil} {
		cfg := fixed(name, 1)
		cfg.Thread = thread
		pools[name] = newPool(t, ctx, cfg)
	}
	spun := make(chan struct{})
	ok(t, pools["sleeps"].Go(ctx, func(context.Context) { <-spun }))
	ok(t, pools["spins"].Go(ctx, func(context.Context) {
		defer close(spun)
		thread := named(t, profiler.Snapshot().Workers, "spins-1").Thread
		_, start, _ := osthread.CPUTime(thread)
		for used, known := start, true; known && used-start < spin; {
			_, used, known = osthread.CPUTime(thread)
		}
	}))
	<-spun
	alive := profiler.Snapshot()
	for _, pool := range pools {
		ok(t, pool.Close())
	}
	ended := profiler.Stop()
	for _, p := range []*profile.Profile{alive, ended} {
		if cpu := named(t, p.Workers, "spins-1").CPU; cpu == nil || cpu.Total < spin || cpu.User > cpu.Total {
			t.Errorf("the thread that spun: %+v", cpu)
		}
	}
	if cpu := named(t, ended.Workers, "sleeps-1").CPU; cpu == nil || cpu.Total > spin/2 {
		t.Errorf("the thread that slept: %+v", cpu)
	}
	equal(t, "a goroutine's CPU time", named(t, ended.Workers, "goroutine-1").CPU, nil)
	if cpu := ended.Process.CPU; cpu == nil || cpu.Total < spin/2 {
		t.Errorf("the process: %+v", cpu)
	}
}
