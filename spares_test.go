package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// blockFor is a task that spends d in Blocking.
func blockFor(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		bobbin.Blocking(ctx, func() { time.Sleep(d) })
		return nil
	}
}

// wantCapacity checks how many tasks the pool runs at once.
func wantCapacity(t *testing.T, p *bobbin.Pool, want int) {
	t.Helper()
	var g gauge
	wantErr(t, p.Group(bg, repeating(4*want, g.work)), nil)
	wantEqual(t, "most tasks at once", g.peak, want)
}

func TestSpareStandsInForAParkedWorker(t *testing.T) {
	for name, park := range parkings {
		bubble(t, name, func(t *testing.T) {
			p, other, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 3}), busyForAnHour(t), stopwatch(t)
			parked := launch(p, func(ctx context.Context) error { return park(ctx, other) })
			wantCapacity(t, p, 1)
			wantElapsed(4 * time.Second)
			wantErr(t, await(parked), nil)
			wantCapacity(t, p, 1)
		})
	}
}

func TestAtMostSparesWorkersStopCounting(t *testing.T) {
	for _, spares := range []int{0, 1, 3, bobbin.Unlimited} {
		bubble(t, spares, func(t *testing.T) {
			var g gauge
			p := newPool(t, bg, bobbin.Config{Workers: 2, Spares: spares})
			wantErr(t, p.Group(bg, repeating(20, func(ctx context.Context) error {
				bobbin.Blocking(ctx, func() { _ = g.work(ctx) })
				return nil
			})), nil)
			wantEqual(t, "most tasks in Blocking at once", g.peak, 2+min(spares, 18))
			wantCapacity(t, p, 2)
			wantEqual(t, "MaxWorkers", p.Stats().MaxWorkers, 2)
			pass(time.Minute)
			wantEqual(t, "Workers", p.Stats().Workers, 0)
		})
	}
}

func TestWorkerGoesOnAfterBlockingAndTheExcessEndsAsTasksEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1}), stopwatch(t)
		blocked := launch(p, blockFor(time.Second))
		launch(p, sleepFor(time.Minute))
		third := submit(bg, p, succeed)
		wantErr(t, await(blocked), nil)
		wantElapsed(time.Second)
		wantErr(t, await(third), nil)
		wantElapsed(time.Minute)
	})
}

func TestWorkerTakesOneSpareHoweverDeepItBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 5}), poolOf(t, 1)
		launch(p, func(ctx context.Context) (err error) {
			bobbin.Blocking(ctx, func() {
				bobbin.Blocking(ctx, func() { err = sendFuture(ctx, other, sleepFor(time.Minute)) })
				time.Sleep(time.Hour)
			})
			return err
		})
		wantCapacity(t, p, 1)
		pass(time.Minute)
		wantElapsed := stopwatch(t)
		wantCapacity(t, p, 1)
		wantElapsed(4 * time.Second)
	})
}

func TestSpareComesBackHoweverBlockingEnds(t *testing.T) {
	for want, end := range map[error]func(context.Context) error{errBoom: explode, bobbin.ErrGoexit: exitGoroutine} {
		bubble(t, want, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1})
			wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
				bobbin.Blocking(ctx, func() { _ = end(ctx) })
				return nil
			}), want)
			wantCapacity(t, p, 1)
			wantElapsed := stopwatch(t)
			wantErr(t, p.Group(bg, repeating(2, blockFor(time.Second))), nil)
			wantElapsed(time.Second)
		})
	}
}

func TestBlockingGoesByTheGoroutineAndNotTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1}), stopwatch(t)
		wantErr(t, blockFor(time.Second)(bg), nil)
		wantElapsed(time.Second)
		launch(p, func(ctx context.Context) error { return <-spawn(func() error { return blockFor(time.Second)(ctx) }) })
		inTask(t, p, nop)
		wantElapsed(2 * time.Second)
		launch(p, func(context.Context) error { return blockFor(time.Second)(bg) })
		inTask(t, p, nop)
		wantElapsed(2 * time.Second)
	})
}

func TestSpareAdmitsASubmitterToAPoolWithNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1, QueueSize: bobbin.NoQueue}), stopwatch(t)
		launch(p, func(ctx context.Context) error { time.Sleep(time.Second); return blockFor(time.Hour)(ctx) })
		inTask(t, p, nop)
		wantElapsed(time.Second)
	})
}

func TestSparesAreWorkersLikeAnyOther(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		var ledger initLedger
		var j journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1, Thread: thread, WorkerInit: ledger.init})
		gate := make(chan struct{})
		note := func(ctx context.Context) { worker, _ := bobbin.WorkerOf(ctx); j.add(worker.Name) }
		mustGo(t, p, func(ctx context.Context) { note(ctx); bobbin.Blocking(ctx, func() { <-gate; note(ctx) }) })
		mustGo(t, p, func(ctx context.Context) { note(ctx); close(gate) })
		closeWorkers(t, p) // a drain hires spares too
		j.want(t, "pool-1 pool-2 pool-1")
		ledger.want(t, 2, 0)
	})
}

func TestResizeKeepsTheSpares(t *testing.T) {
	for _, size := range []int{1, 4} {
		bubble(t, fmt.Sprint("to ", size), func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 2, Spares: 2})
			first, second := launch(p, blockFor(time.Hour)), launch(p, blockFor(time.Hour))
			wantErr(t, p.Resize(size), nil)
			wantElapsed := stopwatch(t)
			wantCapacity(t, p, size)
			wantElapsed(4 * time.Second)
			wantErr(t, errors.Join(await(first), await(second)), nil)
			wantCapacity(t, p, size)
		})
	}
}

func TestWaitThatCanGiveUpLeavesItsTaskToASpare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, Spares: 1})
		inTask(t, p, func(ctx context.Context) {
			wantElapsed := stopwatch(t)
			wantErr(t, awaitWith(within(t, ctx, time.Second), submit(ctx, p, sleepFor(time.Hour))), context.DeadlineExceeded)
			wantElapsed(time.Second)
			wantErr(t, awaitWith(within(t, ctx, time.Minute), submit(ctx, p, succeed)), nil) // the spare is taken, so it helps
			wantElapsed(time.Second)
		})
		wantErr(t, p.Close(), nil)
	})
}

// countingSlots has no limit. It counts wake-ups, since a waiter takes a slot after each.
type countingSlots struct{ taken atomic.Int32 }

func (s *countingSlots) Acquire(context.Context) (func(), error) {
	s.taken.Add(1)
	return func() {}, nil
}

func TestWaitersThatCountOnOneSpareDoNotKeepWakingEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 32
		gate, slots := newRateGate(2*waiters-1), new(countingSlots)
		p := newPool(t, bg, bobbin.Config{Workers: waiters, Spares: waiters, Rate: gate, Slots: slots})
		for i := range waiters {
			mustGo(t, p, func(ctx context.Context) {
				bobbin.Blocking(ctx, func() { time.Sleep(time.Second) })
				f := submit(ctx, p, succeed)
				if i == 0 {
					wantErr(t, awaitWith(within(t, bg, time.Minute), f), context.DeadlineExceeded)
				}
				wantErr(t, awaitWith(within(t, bg, time.Hour), f), nil)
			})
		}
		release := occupy(t, p, waiters-1)
		pass(time.Minute)
		before := slots.taken.Load()
		pass(time.Minute)
		wantBetween(t, "wake-ups", slots.taken.Load()-before, 1, 3*waiters)
		release()
		gate.allow(waiters)
		wantErr(t, p.Close(), nil)
	})
}
