package bobbin_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestPoolWaitReturnsWhenAllWorkHasEndedAndStopsNothing(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		wantElapsed := stopwatch(t)
		mustGo(t, p, func(ctx context.Context) {
			time.Sleep(time.Second)
			submit(ctx, p, failTimes(1), retryAfter(time.Minute, 2))
			wantEqual(t, "Stopping", isClosed(bobbin.Stopping(ctx)), false)
		}, held)
		other := spawn(func() error { return p.Wait(bg) })
		wantErr(t, errors.Join(p.Wait(bg), <-other), nil)
		wantElapsed(time.Hour + time.Minute + time.Second)
		wantErr(t, sendFuture(bg, p, succeed), nil)
	})
}

func TestPoolWaitReturnsAtOnceWithNoWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 2, MinWorkers: 1}), stopwatch(t)
		wantErr(t, errors.Join(p.Wait(bg), p.Close(), p.Wait(bg)), nil)
		wantElapsed(0)
	})
}

func TestPoolWaitMissesNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 3)
		for round := range 2 * raceRounds() {
			left := 1 + round%4 // plain, so that the race detector checks the wait
			var again bobbin.Task
			again = func(ctx context.Context) {
				if left--; left > 0 {
					wantErr(t, p.Go(ctx, again), nil)
				}
			}
			mustGo(t, p, again)
			stagger(round / 4)
			wantErr(t, p.Wait(bg), nil)
			wantEqual(t, "tasks left", left, 0)
		}
	})
}

func TestPoolWaitCoversGroupsAndTasksThatCallersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, runOnCaller), stopwatch(t)
		group := spawn(func() error { return p.Group(bg, repeating(3, sleepFor(time.Second))) })
		synctest.Wait()
		go mustGo(t, p, hangOnPurpose)
		synctest.Wait()
		wantErr(t, p.Wait(bg), nil)
		wantElapsed(time.Hour)
		wantErr(t, <-group, nil)
	})
}

func TestPoolWaitReturnsWhenTheLastTaskIsSkippedOrDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		submit(within(t, bg, time.Second), p, mustNotRun(t), bobbin.Delay(time.Hour))
		wantErr(t, p.Wait(bg), nil)
		wantElapsed(time.Second)
		mustGo(t, p, nop, bobbin.Delay(time.Hour))
		time.AfterFunc(time.Second, func() { p.Abort(errAbort) })
		_ = p.Wait(bg)
		wantElapsed(2 * time.Second)
	})
}

func TestPoolWaitOnAPausedPoolWaitsOnlyForRunningTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		launch(p, sleepFor(time.Second))
		mustGo(t, p, nop)
		mustGo(t, p, nop, bobbin.Delay(time.Hour))
		p.Pause()
		wantErr(t, p.Wait(bg), nil)
		wantElapsed(time.Second)
		wantEqual(t, "Queued", p.Stats().Queued, 2)
		p.Resume()
		time.AfterFunc(time.Minute, p.Pause)
		wantErr(t, p.Wait(bg), nil)
		wantElapsed(time.Second + time.Minute)
	})
}

func TestPoolWaitGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		f := submit(bg, p, func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() })
		wantErr(t, p.Wait(within(t, bg, time.Second)), context.DeadlineExceeded)
		wantElapsed(time.Second)
		wantErr(t, await(f), nil)
	})
}

func TestPoolWaitNeverWaitsForItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 2), poolOf(t, 1)
		wait := func(context.Context) error { return p.Wait(bg) }
		for _, send := range pooledSenders {
			wantErr(t, send(bg, p, wait), bobbin.ErrSelfJoin)
			wantErr(t, send(bg, other, wait), nil)
		}
		wantErr(t, p.Group(bg, func(ctx context.Context, _ *bobbin.Group) error { return wait(ctx) }), bobbin.ErrSelfJoin)
		wantErr(t, sendFuture(bg, p, func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(wait)) }), bobbin.ErrSelfJoin)
		wantErr(t, sendFuture(bg, p, succeed, bobbin.OnDone(func(error) { wantErr(t, wait(bg), bobbin.ErrSelfJoin) })), nil)
	})
}

// The group's only place is taken by the OnDone of a task that it refused, so no worker has work.
func TestPoolWaitCoversATaskThatALimitHoldsWhileNoneRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed, ran := poolOf(t, 1), stopwatch(t), false
		tooMuch, slowly := bobbin.Uses(bobbin.NewResource("r", 1), 2), bobbin.OnDone(func(error) { time.Sleep(time.Hour) })
		group := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				go g.Go(mustNotRun(t), tooMuch, slowly)
				time.Sleep(time.Second)
				g.Go(func(context.Context) error { ran = true; return nil })
				return nil
			}, bobbin.Limit(1), bobbin.KeepGoing())
		})
		pass(time.Minute)
		wantErr(t, p.Wait(bg), nil)
		wantElapsed(time.Hour)
		wantEqual(t, "ran", ran, true)
		wantText(t, (<-group).Error(), "whose size is 1")
	})
}

func TestPoolWaitCoversAGroupsTasksUntilTheyAreSkipped(t *testing.T) {
	for _, paused := range []bool{false, true} {
		bubble(t, paused, func(t *testing.T) {
			traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
				if task.Outcome == bobbin.OutcomeSkipped {
					time.Sleep(time.Hour)
				}
			}})
			p := newPool(t, traced, bobbin.Config{Workers: 1})
			release := occupy(t, p, 1)
			if paused {
				p.Pause()
			}
			ctx, cancel := context.WithCancel(traced)
			group := spawn(func() error { return p.Group(ctx, repeating(3, mustNotRun(t))) })
			synctest.Wait()
			cancel()
			synctest.Wait()
			release()
			wantErr(t, p.Wait(bg), nil)
			wantEqual(t, "skipped", p.Stats().Skipped, 3)
			wantErr(t, <-group, context.Canceled)
		})
	}
}

// The only worker is in its cleanup, so none comes to find the group empty.
func TestPoolWaitReturnsAsSoonAsAGroupIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowExit := onWorkerExit(func() error { time.Sleep(time.Hour); return nil })
		p := newPool(t, bg, bobbin.Config{Workers: 1, IdleTimeout: time.Second, WorkerInit: slowExit})
		mustGo(t, p, nop)
		pass(time.Second)
		ctx, cancel := context.WithCancel(bg)
		group := spawn(func() error { return p.Group(ctx, repeating(3, mustNotRun(t))) })
		synctest.Wait()
		waiting, wantElapsed := spawn(func() error { return p.Wait(bg) }), stopwatch(t)
		synctest.Wait()
		cancel()
		wantErr(t, <-waiting, nil)
		wantElapsed(0)
		wantErr(t, <-group, context.Canceled)
	})
}
