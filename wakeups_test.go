package bobbin_test

// Which of many parked waiters are woken, and which gets a permit of Rate.

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// onWorkers runs task on n workers of p, from the moment that the last has started.
func onWorkers(t *testing.T, p *bobbin.Pool, n int, task func(ctx context.Context, i int)) {
	var started sync.WaitGroup
	started.Add(n)
	for i := range n {
		mustGo(t, p, func(ctx context.Context) {
			started.Done()
			started.Wait()
			task(ctx, i)
		})
	}
	wantErr(t, p.Wait(t.Context()), nil)
}

// A waitCounter counts the calls of Err, which a wait makes each time it is woken.
type waitCounter struct {
	context.Context
	calls *atomic.Int64
}

func (c waitCounter) Err() error {
	c.calls.Add(1)
	return c.Context.Err()
}

func TestPermitWakesFewOfThoseWhoWaitForOne(t *testing.T) {
	const waiters = 400
	for _, with := range []string{"nothing else", "busy slots", "a free worker and timeouts"} {
		bubble(t, with, func(t *testing.T) {
			cfg := bobbin.Config{Workers: waiters, Rate: slowRate(100 * time.Millisecond)}
			switch with {
			case "busy slots":
				cfg.Slots = slowSlots(3 * time.Millisecond)
			case "a free worker and timeouts":
				cfg.Workers++
			}
			p := newPool(t, t.Context(), cfg)
			var calls atomic.Int64
			onWorkers(t, p, waiters, func(ctx context.Context, _ int) {
				if cfg.Workers > waiters {
					ctx = within(t, ctx, time.Hour)
				}
				wantErr(t, awaitWith(waitCounter{ctx, &calls}, submit(ctx, p, sleepFor(time.Millisecond))), nil)
				time.Sleep(time.Hour) // no more workers come free
			})
			wantBetween(t, "wake-ups for each waiter", calls.Load()/waiters, 1, 10)
		})
	}
}

// slowSlots has as many slots as are asked for, but each takes this long to get.
type slowSlots time.Duration

func (s slowSlots) Acquire(context.Context) (func(), error) {
	time.Sleep(time.Duration(s))
	return nil, nil
}

func TestWaitersWithNothingToRunSleepOnWhileThePoolFills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 100
		p := poolOf(t, waiters+2)
		bursts := submit(t.Context(), p, func(ctx context.Context) error {
			for range waiters {
				time.Sleep(time.Minute)
				mustGo(t, p, nop)
				mustGo(t, p, nop)
			}
			return nil
		})
		synctest.Wait()
		var calls atomic.Int64
		onWorkers(t, p, waiters, func(ctx context.Context, _ int) {
			wantErr(t, awaitWith(waitCounter{within(t, ctx, 24*time.Hour), &calls}, bursts), nil)
		})
		wantBetween(t, "wake-ups for each waiter", calls.Load()/waiters, 1, 3)
	})
}

func TestWaitersLeavePermitsToAFreeWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 6
		p := newPool(t, t.Context(), bobbin.Config{Workers: waiters + 2, Rate: slowRate(time.Second)})
		onWorkers(t, p, waiters+1, func(ctx context.Context, i int) {
			for range 20 {
				if i < waiters {
					wantErr(t, awaitWith(ctx, submit(ctx, p, succeed)), nil)
					continue
				}
				time.Sleep(3 * time.Second / 2)
				start := time.Now()
				<-submit(ctx, p, succeed, bobbin.Priority(1)).Done()
				wantBetween(t, "the wait of an urgent task", time.Since(start), 0, 2*time.Second)
			}
		})
	})
}

func TestFreeWorkerLeavesPermitsToAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 4, Rate: slowRate(time.Second)})
		inTask(t, p, func(ctx context.Context) {
			for range 1000 {
				mustGo(t, p, nop)
			}
			start := time.Now()
			for range 10 {
				wantErr(t, awaitWith(ctx, submit(ctx, p, succeed)), nil)
			}
			wantBetween(t, "ten waits behind a long queue", time.Since(start), 0, 500*time.Second)
		})
	})
}

func TestAwaitedTaskGetsAPermitThoughOthersKeepTakingItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 1, Rate: slowRate(15 * time.Second)})
		other, disk := poolOf(t, 1), bobbin.NewResource("disk", 1)
		inTask(t, p, func(ctx context.Context) {
			p.Pause()
			takeShare := func(context.Context) error {
				p.Pause() // has p look at its work while the share is taken
				time.Sleep(time.Second)
				return nil
			}
			mustGo(t, other, func(ctx context.Context) {
				for range 10 {
					wantErr(t, awaitWith(ctx, submit(ctx, other, takeShare, bobbin.Uses(disk, 1))), nil)
					time.Sleep(9 * time.Second)
				}
			})
			time.Sleep(time.Second / 2)
			start := time.Now()
			wantErr(t, awaitWith(ctx, submit(ctx, p, succeed, bobbin.Uses(disk, 1))), nil)
			wantBetween(t, "the wait", time.Since(start), 15*time.Second, 16*time.Second)
		})
	})
}

func TestWaiterRunsTheGroupOfADependencyThatAWorkerTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 4, Rate: slowRate(time.Second)})
		onWorkers(t, p, 2, func(ctx context.Context, i int) {
			if i == 0 { // it is ahead of the other in line for a permit
				wantErr(t, awaitWith(ctx, submit(ctx, p, succeed, bobbin.Priority(-1))), nil)
				time.Sleep(time.Hour)
				return
			}
			time.Sleep(time.Millisecond)
			var running gauge
			dependency := submit(ctx, p, func(ctx context.Context) error {
				return parallel.Chunks(ctx, p, 3, func(ctx context.Context, _, _ int) error { return running.work(ctx) })
			})
			wantErr(t, awaitWith(ctx, submit(ctx, p, succeed, bobbin.After(dependency))), nil)
			wantEqual(t, "chunks at once", running.peak, 3)
		})
	})
}

func TestRateIsAskedOnceForATaskThatManyAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 8
		var permits atomic.Int32
		p := newPool(t, t.Context(), bobbin.Config{Workers: waiters, Rate: rateFunc(func(ctx context.Context) error {
			permits.Add(1)
			return slowRate(time.Second).Wait(ctx)
		})})
		shared := sync.OnceValue(func() *bobbin.Future[int] { return submit(t.Context(), p, sleepFor(time.Hour)) })
		onWorkers(t, p, waiters, func(ctx context.Context, _ int) { wantErr(t, awaitWith(ctx, shared()), nil) })
		wantEqual(t, "calls of Rate", permits.Load(), waiters+1)
	})
}

func TestWaitersTakeTurnsAtTheRate(t *testing.T) {
	for _, waiters := range []int{2, 3, 4, 5} {
		bubble(t, waiters, func(t *testing.T) {
			const rounds = 200
			p := newPool(t, t.Context(), bobbin.Config{Workers: waiters, Rate: slowRate(time.Second)})
			onWorkers(t, p, waiters, func(ctx context.Context, _ int) {
				var longest time.Duration
				for range rounds {
					start := time.Now()
					wantErr(t, awaitWith(ctx, submit(ctx, p, succeed)), nil)
					longest = max(longest, time.Since(start))
				}
				wantBetween(t, "the longest wait", longest, time.Second, rounds*time.Second/4)
			})
		})
	}
}

func TestPermitPassesOnIfItsWaiterHasNoUseForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 8
		p := newPool(t, t.Context(), bobbin.Config{Workers: waiters, Rate: slowRate(time.Second)})
		shared := sync.OnceValue(func() *bobbin.Future[int] { return submit(t.Context(), p, sleepFor(time.Hour)) })
		onWorkers(t, p, waiters, func(ctx context.Context, i int) {
			if i > 0 {
				wantErr(t, awaitWith(ctx, shared()), nil) // one of them runs it, and the others then need no permit
				return
			}
			time.Sleep(3 * time.Second / 2)
			start := time.Now()
			wantErr(t, awaitWith(ctx, submit(ctx, p, succeed)), nil)
			wantBetween(t, "the wait of the last in line", time.Since(start), 0, time.Second)
		})
	})
}
