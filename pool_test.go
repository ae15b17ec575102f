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
	"github.com/bobbin/bobbin/cancellation"
)

func TestZeroConfigHasTheDocumentedDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{})
		wantEqual(t, "Stats", p.Stats(), bobbin.Stats{Name: "pool", MaxWorkers: runtime.GOMAXPROCS(0), QueueSize: 4096})
		inTask(t, p, nop)
		pass(5*time.Second - 1)
		wantEqual(t, "workers just before the timeout", min(p.Stats().Workers, 1), 1)
		pass(1)
		wantEqual(t, "workers at the timeout", p.Stats().Workers, 0)
	})
}

func TestBadConfigIsRefusedByName(t *testing.T) {
	slots := newSlotBudget(t, 1)
	for field, configs := range map[string][]bobbin.Config{
		"Workers":     {{Workers: -1}},
		"MinWorkers":  {{MinWorkers: -1}, {Workers: 2, MinWorkers: 3}, {MinWorkers: runtime.GOMAXPROCS(0) + 1}},
		"IdleTimeout": {{IdleTimeout: -1}},
		"QueueSize":   {{QueueSize: -2}, {Workers: bobbin.Unlimited, QueueSize: 1}, {Workers: bobbin.Unlimited, QueueSize: bobbin.NoQueue}},
		"WhenFull":    {{WhenFull: 99}, {WhenFull: bobbin.DropOldest, QueueSize: bobbin.NoQueue}, {Workers: bobbin.Unlimited, WhenFull: bobbin.Reject}},
		"Slots":       {{Workers: bobbin.Unlimited, Slots: slots}, {WhenFull: bobbin.CallerRuns, Slots: slots}},
		"Thread":      {{WhenFull: bobbin.CallerRuns, Thread: &bobbin.ThreadConfig{}}},
		"WorkerInit":  {{WhenFull: bobbin.CallerRuns, WorkerInit: new(initLedger).init}},
	} {
		for _, cfg := range configs {
			if p, err := bobbin.NewPool(bg, cfg); p != nil || !strings.Contains(fmt.Sprint(err), field) {
				t.Errorf("%+v: got %v, want an error that names %s", cfg, err, field)
			}
		}
	}
}

func TestMisusePanicsInTheCaller(t *testing.T) {
	p := poolOf(t, 1)
	for name, misuse := range map[string]func(){
		"Go":       func() { _ = p.Go(bg, nil) },
		"TryGo":    func() { _ = p.TryGo(bg, nil) },
		"Submit":   func() { bobbin.Submit[int](bg, p, nil) },
		"Group.Go": func() { _ = p.Group(bg, running(nil)) },
		"Limit":    func() { bobbin.Limit(0) },
	} {
		if recovered(misuse) == nil {
			t.Errorf("%s did not panic", name)
		}
	}
	wantEqual(t, "Accepted", p.Stats().Accepted, 0)
}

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

func TestSubmitsAreDequeuedInOrder(t *testing.T) {
	for _, size := range []int{bobbin.NoQueue, 3, 0, bobbin.Unlimited} {
		bubble(t, size, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size})
			time.AfterFunc(time.Second, occupy(t, p, 1))
			next := 0
			for i := range scaled(6000) {
				task := func(context.Context) error {
					wantEqual(t, "task", i, next)
					next = i + 1
					return nil
				}
				if i%200 == 150 {
					submit(bg, p, task)
				} else {
					mustGo(t, p, detached(task))
				}
			}
			wantErr(t, p.Close(), nil)
			wantEqual(t, "tasks run", next, scaled(6000))
		})
	}
}

func TestGoKeepsValuesAndShedsCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		var j journal
		for i := range 3 {
			// Two contexts of this type panic when compared.
			type uncomparable struct {
				context.Context
				_ []int
			}
			ctx, cancel := context.WithTimeout(context.WithValue(bg, ctxKey{}, i), time.Hour)
			wantErr(t, p.Go(uncomparable{Context: ctx}, func(ctx context.Context) {
				_, hasDeadline := ctx.Deadline()
				if hasDeadline || ctx.Err() != nil || context.Cause(ctx) != nil || isClosed(ctx.Done()) || cancellation.New(ctx).Err() != nil {
					t.Error("the task shares its submitter's deadline or cancellation")
				}
				j.add(ctx.Value(ctxKey{}))
			}), nil)
			cancel()
		}
		release()
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 2")
	})
}

func TestContextOfAGoTaskStaysItsOwnAfterItReturns(t *testing.T) {
	p := poolOf(t, 1)
	var kept []context.Context
	for i := range 3 {
		wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, i), func(ctx context.Context) { kept = append(kept, ctx) }), nil)
	}
	wantErr(t, p.Close(), nil)
	for i, ctx := range kept {
		wantEqual[any](t, "value", ctx.Value(ctxKey{}), i)
	}
}

func TestEndedContextIsRefusedWithItsCause(t *testing.T) {
	p := poolOf(t, 1)
	ctx, cancel := context.WithCancelCause(bg)
	wantErr(t, p.Go(ctx, nop), nil)
	cancel(errBoom)
	wantErr(t, p.Go(ctx, detached(mustNotRun(t))), errBoom)
	wantErr(t, p.TryGo(ctx, detached(mustNotRun(t))), errBoom)
	wantErr(t, await(submit(ctx, p, mustNotRun(t))), errBoom)
	wantErr(t, p.Group(ctx, running(mustNotRun(t))), errBoom)
	wantErr(t, bobbin.RunGroup(ctx, running(mustNotRun(t))), errBoom)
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

func TestResizeGrowsAtOnceAndShrinksAsTasksEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var g gauge
		for range 8 {
			mustGo(t, p, detached(g.work))
		}
		group := spawn(func() error { return p.Group(bg, running(g.work, g.work, g.work, g.work)) })
		synctest.Wait()
		wantErr(t, p.Resize(4), nil)
		synctest.Wait()
		wantEqual(t, "busy after growing", p.Stats().Busy, 4)
		wantErr(t, p.Resize(2), nil)
		wantEqual(t, "MaxWorkers", p.Stats().MaxWorkers, 2)
		wantEqual(t, "busy just after shrinking", p.Stats().Busy, 4)
		for range 4 {
			pass(time.Second)
			wantEqual(t, "busy once tasks have ended", p.Stats().Busy, 2)
		}
		wantErr(t, <-group, nil)
	})
}

// The worker that has just ended a task races with Resize for the next one.
func TestTaskSubmittedAfterShrinkingIsBoundByTheNewLimit(t *testing.T) {
	race := func(t *testing.T, p *bobbin.Pool, submit func(task func())) {
		release, ending := make(chan struct{}), make(chan struct{})
		submit(func() { <-release })
		submit(func() { close(ending) })
		<-ending
		wantErr(t, p.Resize(1), nil)
		var started atomic.Bool
		submit(func() { started.Store(true) })
		synctest.Wait()
		wantEqual(t, "started beside a running task", started.Load(), false)
		close(release)
	}
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		for i := 0; i < 500 && !t.Failed(); i++ {
			wantErr(t, p.Resize(2), nil)
			race(t, p, func(task func()) { mustGo(t, p, func(context.Context) { task() }) })
			synctest.Wait()

			wantErr(t, p.Resize(2), nil)
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				race(t, p, func(task func()) { g.Go(func(context.Context) error { task(); return nil }) })
				return nil
			}), nil)
		}
	})
}

func TestResizeBindsIdleWorkersAndAdmitsBlockedSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 4, QueueSize: bobbin.NoQueue})
		occupy(t, p, 4)()
		synctest.Wait()
		wantErr(t, p.Resize(1), nil)
		occupy(t, p, 1)
		blocked := spawn(func() error { return p.Go(bg, nop) })
		synctest.Wait()
		wantEqual(t, "Blocked", p.Stats().Blocked, 1)
		wantErr(t, p.Resize(2), nil)
		wantErr(t, <-blocked, nil)
	})
}

func TestBadResizeIsRefusedByName(t *testing.T) {
	for _, tc := range []struct {
		cfg   bobbin.Config
		to    int
		field string
	}{
		{bobbin.Config{Workers: 4}, 0, "Workers"},
		{bobbin.Config{Workers: 4}, -1, "Workers"},
		{bobbin.Config{Workers: 4, MinWorkers: 2}, 1, "MinWorkers"},
		{bobbin.Config{Workers: 4}, bobbin.Unlimited, "Workers"},
		{bobbin.Config{Workers: bobbin.Unlimited}, 4, "Workers"},
	} {
		p := newPool(t, bg, tc.cfg)
		wantText(t, fmt.Sprint(p.Resize(tc.to)), tc.field)
		wantEqual(t, "MaxWorkers", p.Stats().MaxWorkers, tc.cfg.Workers)
	}
}

func TestStatsCountEveryEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Name: "io", Workers: 2, MinWorkers: 2, QueueSize: 2})
		wantErr(t, await(submit(bg, p, failWith(errBoom))), errBoom)
		wantPanicError(t, await(submit(bg, p, explode)), errBoom)
		synctest.Wait()
		want := bobbin.Stats{Name: "io", MaxWorkers: 2, QueueSize: 2, Workers: 2, PeakWorkers: 2, Accepted: 2, Completed: 1, Panicked: 1}
		wantEqual(t, "idle", p.Stats(), want)

		release := occupy(t, p, 2)
		submit(bg, p, succeed).Cancel(nil)
		mustGo(t, p, nop)
		mustGo(t, p, nop)
		wantErr(t, p.TryGo(bg, nop), bobbin.ErrFull)
		blocked := spawn(func() error { return p.Go(bg, nop) })
		synctest.Wait()
		want.Busy, want.Queued, want.Blocked, want.Accepted, want.Rejected, want.Skipped = 2, 2, 1, 7, 1, 1
		wantEqual(t, "full", p.Stats(), want)

		p.Abort(errAbort)
		wantErr(t, <-blocked, bobbin.ErrStopped)
		release()
		<-p.Done()
		want.Workers, want.Busy, want.Queued, want.Blocked, want.Rejected, want.Completed, want.Dropped = 0, 0, 0, 0, 2, 3, 2
		wantEqual(t, "closed", p.Stats(), want)
	})
}
