package bobbin_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
)

// In these tests the key moves on while tasks are parked in its line.

func TestAKeyMovesOnAtOneCostHoweverManyTasksWaitForIt(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		allocationsForEach := func(waiters int) int {
			front, p, key := poolOf(t, bobbin.Unlimited), poolOf(t, 2), bobbin.Key(1)
			launch(p, sleepFor(time.Second), key)
			for range waiters {
				mustGo(t, front, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, key), nil) })
			}
			synctest.Wait()
			return allocationsIn(func() { wantErr(t, front.Wait(bg), nil) }) / waiters
		}
		wantBetween(t, "allocations for each of many waiters", allocationsForEach(500), 0, allocationsForEach(50)+10)
	})
}

func TestAnAbortEndsTheWaitersForAKeyAtOneCostEach(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		allocationsForEach := func(waiters int) int {
			p, uses := poolOf(t, waiters), bobbin.Uses(bobbin.NewResource("r", 1), 1)
			launch(poolOf(t, 1), sleepFor(time.Hour), uses)
			for range waiters {
				launch(p, func(ctx context.Context) error { return send(ctx, p, mustNotRun(t), bobbin.Key(1), uses) })
			}
			return allocationsIn(func() {
				p.Abort(errAbort)
				wantErr(t, p.Close(), errAbort, bobbin.ErrDropped)
			}) / waiters
		}
		wantBetween(t, "allocations for each of many waiters", allocationsForEach(500), 0, allocationsForEach(50)+10)
	})
}

func TestTheNextHolderOfAKeyIsRunByAWaiterIfNoWorkerCan(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key, wantElapsed := poolOf(t, 2), bobbin.Key(1), stopwatch(t)
		launch(p, sleepFor(time.Second), key)
		launch(p, sleepFor(time.Second), key)
		waiter := launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, key) })
		launch(p, sleepFor(time.Hour), bobbin.Priority(1)) // takes the worker that comes free
		wantErr(t, await(waiter), nil)
		wantElapsed(2 * time.Second)
	})
}

func TestWaiterRunsTheGroupsOfTheNextHolderOfAKey(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key, wantElapsed := poolOf(t, 3), bobbin.Key(1), stopwatch(t)
		launch(p, sleepFor(time.Second), key)
		launch(p, func(ctx context.Context) error { return p.Group(ctx, repeating(3, sleepFor(time.Minute))) }, key)
		inTask(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, key), nil) })
		wantElapsed(time.Second + time.Minute)
	})
}

func TestTheNextHolderOfAKeyThatNeedsAWaiterIsACycle(t *testing.T) {
	eachExclusive(t, []int{2, 4}, func(t *testing.T, p *bobbin.Pool, send sender, exclusive func(int) bobbin.TaskOption) {
		key, waiters := bobbin.Key(1), exclusive(2)
		launch(p, sleepFor(time.Second), key)
		next := launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, waiters) }, key, bobbin.Name("next"))
		waiter := launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, key) }, waiters, bobbin.Name("waiter"))
		wantCycleThrough(t, errors.Join(await(next), await(waiter)), "next", "waiter")
	})
}

func TestTheNextHolderOfAKeyThatLacksAWaitersShareIsACycle(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key, share := poolOf(t, 4), bobbin.Key(1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		launch(p, sleepFor(time.Second), key)
		next := launch(p, succeed, key, share, bobbin.Name("next"))
		waiter := launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, key) }, share, bobbin.Name("waiter"))
		wantCycleThrough(t, await(waiter), "next", "waiter")
		wantErr(t, await(next), nil)
	})
}

func TestTheNextHolderOfAKeyThatLacksAWaitersLimitPlaceIsACycle(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key := poolOf(t, 4), bobbin.Key(1)
		launch(p, sleepFor(time.Second), key)
		wantCycleThrough(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error {
				g.Go(succeed, key, bobbin.Name("next"))
				return send(ctx, p, succeed, key)
			}, bobbin.Name("waiter"))
			return nil
		}, bobbin.Limit(1)), "next", "waiter")
	})
}

func TestTheNextHolderOfAnAwaitedKeyPassesALargeRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, disk := poolOf(t, 1), poolOf(t, 2), bobbin.NewResource("disk", 2)
		key, urgent, wantElapsed := bobbin.Key(1), bobbin.Priority(1), stopwatch(t)
		launch(other, sleepFor(time.Hour), bobbin.Uses(disk, 1))
		launch(p, sleepFor(time.Second), key)
		launch(p, sleepFor(time.Minute), bobbin.Priority(2)) // the large request comes while this runs
		launch(p, succeed, key, urgent, bobbin.Uses(disk, 1))
		launch(p, sleepFor(time.Hour))
		waiter := launch(other, func(ctx context.Context) error { return sendFuture(ctx, p, succeed, key, urgent) })
		time.Sleep(2 * time.Second)
		launch(p, succeed, urgent, bobbin.Uses(disk, 2))
		wantErr(t, await(waiter), nil)
		wantElapsed(time.Second + time.Minute)
	})
}

func TestWaitersForAKeyDoNotKeepItsEarlierHolders(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key := poolOf(t, bobbin.Unlimited), bobbin.Key(1)
		data := new([1 << 16]byte)
		kept := weak.Make(data)
		mustGo(t, p, func(context.Context) { time.Sleep(time.Second); data[0]++ }, key)
		launch(p, sleepFor(time.Hour), key)
		launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, key) })
		time.Sleep(time.Minute)
		runtime.GC()
		wantEqual(t, "the data of a task that has ended is kept", kept.Value() != nil, false)
	})
}
