package bobbin_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestConcurrentSubmittersKeepExactlyWorkersBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := poolOf(t, 4), time.Now()
		var g gauge
		var submitters sync.WaitGroup
		for range 20 {
			submitters.Go(func() {
				mustGo(t, p, detached(g.work))
				submit(bg, p, g.work)
				wantErr(t, p.Group(bg, running(g.work, g.work)), nil)
			})
		}
		submitters.Wait()
		wantErr(t, p.Close(), nil)
		wantEqual(t, "most at once", g.peak, 4)
		wantEqual(t, "PeakWorkers", p.Stats().PeakWorkers, 4)
		wantEqual(t, "time for 80 seconds of work", time.Since(start), 20*time.Second)
	})
}

func TestWorkerIsFreeOnceItsWaiterWakes(t *testing.T) {
	fillAgainAndAgain := func(t *testing.T, workers int, task func(context.Context, *bobbin.Pool) error) {
		p := newPool(t, bg, bobbin.Config{Workers: workers, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
		futures := make([]*bobbin.Future[int], workers)
		for round := range scaled(10000) {
			for i := range futures {
				futures[i] = submit(bg, p, func(ctx context.Context) error { return task(ctx, p) })
			}
			for _, f := range futures {
				if err := await(f); err != nil {
					t.Fatalf("round %d: %v", round, err)
				}
			}
		}
	}
	t.Run("several at once", func(t *testing.T) {
		fillAgainAndAgain(t, 4, func(context.Context, *bobbin.Pool) error { return nil })
	})
	t.Run("after a nested group", func(t *testing.T) {
		fillAgainAndAgain(t, 1, func(ctx context.Context, p *bobbin.Pool) error { return p.Group(ctx, running(succeed)) })
	})
}

func TestUnlimitedTasksMayBlockOnEachOtherAndWorkersAreReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 150
		p := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, IdleTimeout: time.Minute})
		for range 3 {
			var all sync.WaitGroup
			all.Add(n)
			meet := func(context.Context) error { all.Done(); all.Wait(); return nil }
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for range n / 3 {
					wantErr(t, p.TryGo(bg, detached(meet)), nil)
					submit(bg, p, meet)
					g.Go(meet)
				}
				return nil
			}), nil)
			pass(time.Second)
		}
		if peak := p.Stats().PeakWorkers; peak < n || peak > n+n/10 {
			t.Errorf("three rounds of %d tasks used %d workers", n, peak)
		}
		pass(time.Minute)
		wantEqual(t, "workers after the timeout", p.Stats().Workers, 0)
	})
}

func TestSurplusWorkersRetireUnderLightLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 16)
		occupy(t, p, 16)()
		for range 100 {
			pass(100 * time.Millisecond)
			inTask(t, p, nop)
		}
		if n := p.Stats().Workers; n > 2 {
			t.Errorf("%d workers remain for one task at a time", n)
		}
	})
}

func TestWorkersThatNeverRetire(t *testing.T) {
	for want, cfg := range map[int]bobbin.Config{2: {Workers: 4, MinWorkers: 2}, 4: {Workers: 4, IdleTimeout: bobbin.Forever}} {
		bubble(t, want, func(t *testing.T) {
			p := newPool(t, bg, cfg)
			wantEqual(t, "workers at the start", p.Stats().Workers, cfg.MinWorkers)
			occupy(t, p, 4)()
			// A pool that spun or polled would never let a century pass.
			pass(100 * 365 * 24 * time.Hour)
			wantEqual(t, "workers", p.Stats().Workers, want)
		})
	}
}

func TestSubmitRacingRetirementAndResizeIsNeverStranded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 2, IdleTimeout: time.Second})
		for round := range raceRounds() {
			resized := spawn(func() error { return p.Resize(1 + round%3) })
			inTask(t, p, nop)
			wantErr(t, <-resized, nil)
			time.Sleep(time.Second)
		}
	})
}

func TestImportStartsNoGoroutine(t *testing.T) {
	if strings.Contains(goroutinesAtStart, "created by github.com/bobbin/bobbin") {
		t.Error(goroutinesAtStart)
	}
}

var goroutinesAtStart = func() string {
	stacks := make([]byte, 64<<10)
	return string(stacks[:runtime.Stack(stacks, true)])
}()

func TestUnlimitedThreadsLetANestedGroupsTasksBlockOnEachOther(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many threads")
	}
	const tasks = 1500 // more than a backlog, fewer than the cap on threads
	p := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, Thread: &bobbin.ThreadConfig{}})
	ctx, cancel := context.WithTimeout(bg, 10*time.Second)
	defer cancel()
	wantErr(t, await(submit(ctx, p, func(ctx context.Context) error {
		return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			allAdded := make(chan struct{})
			defer close(allAdded)
			for range tasks {
				g.Go(func(ctx context.Context) error {
					select {
					case <-allAdded:
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				})
			}
			return nil
		})
	})), nil)
}

func TestRetiringWorkersCleanupMayUseItsPool(t *testing.T) {
	for name, roundTrip := range roundTrips {
		for _, size := range []int{0, bobbin.NoQueue} {
			t.Run(fmt.Sprint(name, "/queue ", size), func(t *testing.T) {
				bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
					var cleanups atomic.Int32
					made, used := make(chan *bobbin.Pool, 1), make(chan error)
					p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size, Thread: thread, WorkerInit: onWorkerExit(func() error {
						if cleanups.Add(1) == 1 {
							used <- roundTrip(<-made)
						}
						return nil
					})})
					made <- p
					wantErr(t, <-used, nil)
					wantErr(t, p.Close(), nil)
					wantEqual(t, "cleanups", cleanups.Load(), 2)
				})
			})
		}
	}
}

func TestSlowCleanupOfARetiringWorkerDelaysNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, WorkerInit: onWorkerExit(func() error { time.Sleep(time.Hour); return nil })})
		pass(time.Minute)
		start := time.Now()
		inTask(t, p, nop)
		wantEqual(t, "waited", time.Since(start), 0)
	})
}
