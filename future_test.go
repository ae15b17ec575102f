package bobbin_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestFutureGivesEveryWaiterTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := bobbin.Submit(bg, poolOf(t, 1), func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return "partial", errBoom
		})
		check := func() {
			got, err := f.Wait(bg)
			wantEqual(t, "value", got, "partial")
			wantEqual(t, "error", err, errBoom)
		}
		var waiters sync.WaitGroup
		for range 3 {
			waiters.Go(check)
		}
		waiters.Wait()
		f.Cancel(errOther)
		check()
	})
}

// eachAttached runs test for both ways to start one attached task and wait for it.
func eachAttached(t *testing.T, test func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error)) {
	bubble(t, "Submit", func(t *testing.T) {
		p := poolOf(t, 1)
		test(t, p, func(ctx context.Context, task func(context.Context) error) error { return await(submit(ctx, p, task)) })
	})
	bubble(t, "Group", func(t *testing.T) {
		p := poolOf(t, 1)
		test(t, p, func(ctx context.Context, task func(context.Context) error) error { return p.Group(ctx, running(task)) })
	})
}

func TestAttachedTaskSeesValuesAndDeadlineAndItsContextEndsWithIt(t *testing.T) {
	eachAttached(t, func(t *testing.T, _ *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		deadline := time.Now().Add(time.Second)
		ctx, cancel := context.WithDeadline(context.WithValue(bg, ctxKey{}, 1), deadline)
		defer cancel()
		var kept context.Context
		wantErr(t, run(ctx, func(ctx context.Context) error { kept = ctx; return ctx.Err() }), nil)
		wantEqual[any](t, "value", kept.Value(ctxKey{}), 1)
		got, _ := kept.Deadline()
		wantEqual(t, "deadline", got, deadline)
		wantEqual(t, "Err afterwards", kept.Err(), context.Canceled)
		wantErr(t, run(ctx, untilCanceled), context.DeadlineExceeded)
	})
}

func TestAttachedTaskSeesTheAbort(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		time.AfterFunc(time.Second, func() { p.Abort(errAbort) })
		wantErr(t, run(bg, func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) }), errAbort)
	})
}

func TestSkippedTaskSettlesWithoutAWorker(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		occupy(t, p, 1)
		ctx, cancel := context.WithTimeoutCause(bg, time.Second, errBoom)
		defer cancel()
		wantErr(t, run(ctx, mustNotRun(t)), errBoom)
		synctest.Wait()
		wantEqual(t, "Skipped", p.Stats().Skipped, 1)
		wantEqual(t, "Queued", p.Stats().Queued, 0)
	})
}

func TestTaskNeverStartsTheInstantAfterAStandardCancel(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		for range 20 {
			ctx, cancel := context.WithCancelCause(bg)
			mustGo(t, p, func(context.Context) { time.Sleep(time.Second); cancel(errBoom) })
			synctest.Wait()
			wantErr(t, run(cancellation.New(ctx), mustNotRun(t)), errBoom)
		}
	})
}

func TestSkippedFutureFreesItsPlaceThoughNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 2})
		occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		submit(ctx, p, mustNotRun(t))
		f := submit(bg, p, mustNotRun(t))
		for _, skip := range []func(){cancel, func() { f.Cancel(errBoom) }} {
			blocked := spawn(func() error { return p.Go(bg, nop) })
			synctest.Wait()
			skip()
			wantErr(t, <-blocked, nil)
		}
		wantErr(t, await(f), errBoom)
	})
}

func TestWaitGivesUpAndLeavesTheTaskAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		f := submit(bg, p, func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() })
		synctest.Wait()
		giveUp := func(context.Context) {
			ctx, cancel := context.WithTimeout(bg, time.Second)
			defer cancel()
			_, err := f.Wait(ctx)
			wantErr(t, err, context.DeadlineExceeded)
		}
		giveUp(bg)
		inTask(t, p, giveUp)
		wantErr(t, await(f), nil)
	})
}

func TestWaitThatRunsTheTaskSeesItThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		inTask(t, p, func(context.Context) {
			ctx, cancel := context.WithTimeout(bg, time.Second)
			defer cancel()
			_, err := submit(bg, p, func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() }).Wait(ctx)
			wantErr(t, err, nil)
		})
	})
}

func TestCancelDoesNotSettleARunningFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := submit(bg, poolOf(t, 1), func(ctx context.Context) error {
			<-ctx.Done()
			wantErr(t, context.Cause(ctx), errBoom)
			time.Sleep(time.Second)
			return errOther
		})
		synctest.Wait()
		f.Cancel(errBoom)
		synctest.Wait()
		wantEqual(t, "done while the task runs", isClosed(f.Done()), false)
		<-f.Done()
		wantErr(t, await(f), errOther)
	})
}
