package bobbin_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestWaitersOnALongLineKeepNoRecordOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters, line = 100, 1000
		p, key := poolOf(t, waiters+1), bobbin.Key(1)
		mustGo(t, p, detached(sleepFor(time.Hour)), key)
		for range line {
			mustGo(t, p, nop, key)
		}
		before := testenv.LiveHeap()
		for range waiters {
			mustGo(t, p, func(ctx context.Context) { wantErr(t, awaitWith(ctx, submit(ctx, p, succeed, key)), nil) })
		}
		synctest.Wait()
		wantHeapWithin(t, before, waiters*16<<10)
	})
}

func TestSharesThatComeFreeTogetherReachEveryParkedWaiter(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		const waiters = 8
		p, r, wantElapsed := poolOf(t, waiters), bobbin.NewResource("r", waiters), stopwatch(t)
		launch(poolOf(t, 1), sleepFor(time.Minute), bobbin.Uses(r, waiters))
		synctest.Wait()
		for range waiters {
			mustGo(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, sleepFor(time.Minute), bobbin.Uses(r, 1)), nil) })
		}
		wantErr(t, p.Close(), nil)
		wantElapsed(2 * time.Minute)
	})
}

func TestOpenerRunsATaskThatGetsItsShareBeforeItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r, key, ran := poolOf(t, 2), bobbin.NewResource("r", 1), bobbin.Key(1), make(chan struct{})
		launch(poolOf(t, 1), sleepFor(time.Minute), bobbin.Uses(r, 1))
		synctest.Wait()
		// This runs the group's first task, which is ahead on the key, and then keeps its worker.
		neighbour := launch(p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			err := awaitWith(ctx, submit(ctx, p, succeed, key))
			select {
			case <-ran:
				return err
			case <-time.After(time.Hour):
				return errors.New("the second task waited beside a parked opener")
			}
		})
		opener := launch(p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleepFor(2*time.Minute), key)
				g.Go(func(context.Context) error { close(ran); return nil }, bobbin.Uses(r, 1))
				time.Sleep(2 * time.Second)
				return nil
			}, bobbin.Limit(1))
		})
		wantErr(t, errors.Join(await(neighbour), await(opener)), nil)
	})
}

func TestWaiterTakesAShareThatIsReservedForAWorkerWhichIsSlowToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var workers atomic.Int32
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, WorkerInit: func(context.Context) (any, func() error, error) {
			time.Sleep(time.Duration(workers.Add(1)-1) * time.Hour)
			return nil, nil, nil
		}})
		other, disk := poolOf(t, 1), bobbin.NewResource("disk", 1)
		mustGo(t, other, func(ctx context.Context) { // has the share in the first minute and the third
			for range 2 {
				wantErr(t, awaitWith(ctx, submit(ctx, other, sleepFor(time.Minute), bobbin.Uses(disk, 1))), nil)
				time.Sleep(time.Minute)
			}
		})
		synctest.Wait()
		start := time.Now()
		inTask(t, p, func(ctx context.Context) {
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(succeed, bobbin.Uses(disk, 1))
				time.Sleep(150 * time.Second)
				return nil
			}), nil)
		})
		wantEqual(t, "the group's time", time.Since(start), 3*time.Minute)
	})
}

func TestPoolThatMustStartAWorkerKeepsItsTurnAtAShare(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		slow := newPool(t, t.Context(), bobbin.Config{Workers: 1, WorkerInit: func(context.Context) (any, func() error, error) {
			time.Sleep(time.Second)
			return nil, nil, nil
		}})
		p, uses := poolOf(t, 12), bobbin.Uses(bobbin.NewResource("r", 1), 1)
		defer stopwatch(t)(time.Hour + time.Second)
		launch(p, sleepFor(time.Hour), uses)
		time.Sleep(time.Minute) // its worker retires
		first := launch(slow, succeed, uses)
		for range 10 {
			launch(p, func(ctx context.Context) error { return send(ctx, p, sleepFor(time.Hour), uses) })
		}
		wantErr(t, await(first), nil)
	})
}

func TestWaiterLooksOnAfterATaskHasTurnedOutToLackItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, key, wantElapsed := poolOf(t, 3), poolOf(t, 2), bobbin.Key(1), stopwatch(t)
		taken, free := bobbin.Uses(bobbin.NewResource("taken", 1), 1), bobbin.Uses(bobbin.NewResource("free", 1), 1)
		launch(other, sleepFor(time.Hour), taken)
		// Three groups get work in turn. The first needs the task of the second, which has its key.
		awaited := launch(p, func(ctx context.Context) error {
			return p.Group(ctx, func(ctx context.Context, first *bobbin.Group) error {
				time.Sleep(time.Second)
				first.Go(succeed, taken)
				time.Sleep(3 * time.Second)
				first.Go(succeed, key)
				return p.Group(ctx, func(_ context.Context, third *bobbin.Group) error {
					third.Go(func(context.Context) error { wantElapsed(5 * time.Second); return nil }, bobbin.Priority(1))
					time.Sleep(time.Hour)
					return nil
				})
			})
		})
		launch(p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, second *bobbin.Group) error {
				time.Sleep(2 * time.Second)
				second.Go(succeed, key, free)
				time.Sleep(time.Hour)
				return nil
			})
		})
		waiter := launch(p, func(ctx context.Context) error {
			time.Sleep(5 * time.Second)
			return awaitWith(ctx, awaited)
		})
		time.Sleep(3 * time.Second)
		launch(other, sleepFor(time.Hour), free)
		wantErr(t, await(waiter), nil)
	})
}
