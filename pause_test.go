package bobbin_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestPausedPoolStartsNothingUntilResumed(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{"idle": {Workers: 5, MinWorkers: 5}, "new": {Workers: 5}, "unlimited": {Workers: bobbin.Unlimited}} {
		bubble(t, name, func(t *testing.T) {
			var g gauge
			p := newPool(t, bg, cfg)
			p.Resume()
			p.Pause()
			p.Pause()
			mustGo(t, p, detached(g.work))
			mustGo(t, p, detached(g.work), bobbin.Priority(9))
			submit(bg, p, g.work, bobbin.Delay(time.Second))
			group := spawn(func() error { return p.Group(bg, repeating(2, g.work)) })
			pass(time.Hour)
			wantQueuedAndHeld(t, p, 5, 5)
			wantEqual(t, "Paused", p.Stats().Paused, true)
			p.Resume()
			wantEqual(t, "Paused", p.Stats().Paused, false)
			wantErr(t, errors.Join(<-group, p.Wait(bg)), nil)
			wantEqual(t, "most tasks at once", g.peak, 5)
		})
	}
}

func TestNoTaskIsClaimedOncePauseHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 3
		p := poolOf(t, workers)
		var starts atomic.Int32
		for round := range raceRounds() / 2 {
			for range 30 {
				mustGo(t, p, func(context.Context) { starts.Add(1); stagger(round) })
			}
			stagger(round)
			p.Pause()
			before := starts.Load()
			mustGo(t, p, func(context.Context) { wantEqual(t, "Paused", p.Stats().Paused, false) })
			synctest.Wait()
			wantBetween(t, "starts of tasks that were claimed in time", starts.Load()-before, 0, workers)
			p.Resume()
			wantErr(t, p.Wait(bg), nil)
		}
	})
}

func TestPauseLetsRunningTasksFinishWhatTheyAwait(t *testing.T) {
	for _, workers := range []int{1, 3} {
		bubble(t, workers, func(t *testing.T) {
			var j journal
			p := poolOf(t, workers)
			wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
				p.Pause()
				mustGo(t, p, j.task("other"))
				dependency := submit(ctx, p, j.step("dependency"))
				mustGo(t, p, j.task("ahead"), bobbin.Key(1))
				return errors.Join(
					sendFuture(ctx, p, func(ctx context.Context) error { return sendInGroup(ctx, p, j.step("nested")) }),
					sendFuture(ctx, p, j.step("dependant"), bobbin.After(dependency)),
					sendInGroup(ctx, p, j.step("keyed"), bobbin.Key(1)),
					sendFuture(ctx, p, failTimes(1), bobbin.Delay(time.Second), retryAfter(time.Second, 2)),
					awaitWith(within(t, ctx, time.Hour), submit(ctx, p, j.step("offered"))),
					p.Group(ctx, repeating(groupBacklog+1, succeed)),
				)
			}), nil)
			pass(time.Hour)
			j.want(t, "nested dependency dependant ahead keyed offered")
		})
	}
}

func TestPauseHoldsTheNextAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, flaky := poolOf(t, 1), failTimes(1)
		f := submit(bg, p, func(ctx context.Context) error { j.add("attempt"); p.Pause(); return flaky(ctx) }, retryAfter(0, 2))
		pass(time.Hour)
		j.want(t, "attempt")
		p.Resume()
		wantErr(t, await(f), nil)
	})
}

func TestPauseStopsAWorkerThatWaitsForRateOrASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		rate, slots := newRateGate(0), newSlotBudget(t, 1)
		release := slots.hold()
		pools := []*bobbin.Pool{newPool(t, bg, bobbin.Config{Rate: rate}), newPool(t, bg, bobbin.Config{Slots: slots})}
		for _, p := range pools {
			launch(p, j.step("ran"))
			p.Pause()
		}
		release()
		rate.allow(2)
		j.want(t, "")
		slots.want(0, 0)
		wantErr(t, errors.Join(pools[0].Close(), pools[1].Close()), nil)
		j.want(t, "ran ran")
	})
}

func TestWhenFullStillAppliesWhilePaused(t *testing.T) {
	for policy, want := range map[bobbin.FullPolicy]struct {
		err error
		ran string
	}{
		bobbin.Block:      {context.DeadlineExceeded, "0"},
		bobbin.CallerRuns: {context.DeadlineExceeded, "0"},
		bobbin.Reject:     {bobbin.ErrFull, "0"},
		bobbin.DropNewest: {nil, "0"},
		bobbin.DropOldest: {nil, "1"},
	} {
		bubble(t, policy, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, bobbin.Config{Workers: 2, MinWorkers: 2, QueueSize: 1, WhenFull: policy})
			p.Pause()
			mustGo(t, p, j.task(0))
			wantErr(t, p.TryGo(bg, nop), bobbin.ErrFull)
			wantErr(t, p.Go(within(t, bg, time.Second), j.task(1)), want.err)
			j.want(t, "")
			wantErr(t, p.Close(), nil)
			j.want(t, want.ran)
		})
	}
}

func TestResumeAdmitsTheSubmittersThatAPauseBlocked(t *testing.T) {
	for _, policy := range []bobbin.FullPolicy{bobbin.Block, bobbin.CallerRuns} {
		bubble(t, policy, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: policy})
			wantElapsed := stopwatch(t)
			inTask(t, p, func(ctx context.Context) {
				p.Pause()
				mustGo(t, p, func(context.Context) { wantElapsed(time.Hour) }) // goes beyond QueueSize
			})
			time.AfterFunc(time.Hour, p.Resume)
			inTask(t, p, nop)
			wantElapsed(time.Hour)
		})
	}
}

func TestStopResumesForGood(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		p := open(bg, bobbin.Config{Workers: 1})
		p.Pause()
		mustGo(t, p.Pool, func(context.Context) { p.Pause(); j.add(p.Stats().Paused) })
		mustGo(t, p.Pool, j.task("ran"))
		p.owner.Stop()
		p.Pause()
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "false ran")
	})
}

func TestPausedPoolSkipsAndDrops(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		p.Pause()
		wantErr(t, send(within(t, bg, time.Second), p, mustNotRun(t)), context.DeadlineExceeded)
		time.AfterFunc(time.Second, func() { p.Abort(errAbort) })
		wantErr(t, send(bg, p, mustNotRun(t)), bobbin.ErrDropped, errAbort)
	})
}
