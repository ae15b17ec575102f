package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func wantTimeoutAfter(t *testing.T, d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		wantElapsed := stopwatch(t)
		deadline, _ := ctx.Deadline()
		wantEqual(t, "time left", time.Until(deadline), d)
		<-ctx.Done()
		wantElapsed(d)
		wantEqual(t, "Err", ctx.Err(), context.DeadlineExceeded)
		return context.Cause(ctx)
	}
}

func TestTimeoutRunsFromTheStartOfEachAttempt(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		launch(p, sleepFor(time.Minute))
		wantErr(t, send(bg, p, wantTimeoutAfter(t, time.Second),
			bobbin.TaskTimeout(time.Second), bobbin.Delay(time.Minute), retryAfter(time.Hour, 3)), context.DeadlineExceeded)
		wantElapsed(time.Minute + 2*time.Hour + 3*time.Second)
	})
}

func TestTimeoutEndsATaskOfGoAndNoOther(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{"queued": {Workers: 1}, "run by its caller": runOnCaller} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, cfg)
			launch(p, sleepFor(time.Minute))
			endless := func(ctx context.Context) {
				time.Sleep(time.Hour)
				_, timed := ctx.Deadline()
				j.add(timed || ctx.Err() != nil)
			}
			mustGo(t, p, func(ctx context.Context) {
				wantErr(t, poolOf(t, 1).Go(ctx, endless), nil)
				_ = wantTimeoutAfter(t, time.Second)(ctx)
			}, bobbin.TaskTimeout(time.Second))
			mustGo(t, p, endless)
			pass(3 * time.Hour)
			wantErr(t, p.Close(), nil)
			j.want(t, "false false")
		})
	}
}

func TestEarlierOfTimeoutAndDeadlineEndsTheTask(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for _, timeout := range []time.Duration{time.Second, time.Hour, bobbin.Forever} {
			task := wantTimeoutAfter(t, min(timeout, time.Minute))
			wantErr(t, send(within(t, bg, time.Minute), p, task, bobbin.TaskTimeout(timeout)), context.DeadlineExceeded)
		}
	})
}

func TestTaskThatOutlastsItsTimeoutKeepsItsResult(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		wantElapsed := stopwatch(t)
		wantErr(t, send(bg, poolOf(t, 1), sleepFor(time.Hour), bobbin.TaskTimeout(time.Second), retryAfter(0, 3)), nil)
		wantElapsed(time.Hour)
	})
}

func TestTimeoutReachesWhatTheTaskAttached(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
			return send(ctx, p, wantTimeoutAfter(t, time.Second))
		}, bobbin.TaskTimeout(time.Second)), context.DeadlineExceeded)
	})
}

func TestTimeoutOfOneTaskOfAKeepGoingGroupSparesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantErr(t, poolOf(t, 2).Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(untilCanceled, bobbin.TaskTimeout(time.Second))
			g.Go(func(ctx context.Context) error { time.Sleep(time.Hour); wantErr(t, ctx.Err(), nil); return errBoom })
			return nil
		}, bobbin.KeepGoing()), context.DeadlineExceeded, errBoom)
	})
}

func TestTimedTaskKeepsItsWorkerAndSeesTheStopAndTheAbort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		mustGo(t, p, func(ctx context.Context) {
			worker, _ := bobbin.WorkerOf(ctx)
			j.add(worker.Name)
			<-bobbin.Stopping(ctx)
			<-ctx.Done()
			j.add(context.Cause(ctx))
		}, bobbin.TaskTimeout(time.Hour))
		synctest.Wait()
		p.Abort(errAbort)
		wantErr(t, p.Close(), errAbort)
		j.want(t, "pool-1 abort")
	})
}

func TestTimedTaskEndsTogetherWithItsScope(t *testing.T) {
	for name, ended := range map[string]func(context.Context) bool{
		"Err":  func(ctx context.Context) bool { return ctx.Err() != nil },
		"Done": func(ctx context.Context) bool { return isClosed(ctx.Done()) },
	} {
		bubble(t, name, func(t *testing.T) {
			ctx, scope := bobbin.NewScope(bg, "app")
			for range 20_000 { // the abort reaches these before the pool
				cancellation.New(ctx).Done()
			}
			mustGo(t, newPool(t, ctx, bobbin.Config{}), func(own context.Context) {
				<-ctx.Done()
				wantEqual(t, "the task's context has ended", ended(own), true)
			}, bobbin.TaskTimeout(time.Hour))
			synctest.Wait()
			scope.Abort(errAbort)
			wantErr(t, scope.Close(), errAbort)
		})
	}
}

func TestTimeoutsThatDidNotFireLeaveNoMemory(t *testing.T) {
	wantNothingLeftOf(t, million()/20, func(int) bobbin.TaskOption { return bobbin.TaskTimeout(time.Hour) })
}
