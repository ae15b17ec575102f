package bobbin_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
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

func TestDoneIsClosedOnceWaitHasTheResult(t *testing.T) {
	p := poolOf(t, 1)
	ended, cancel := context.WithCancel(bg)
	cancel()
	for round := range scaled(50000) {
		f := submit(bg, p, succeed)
		for tries := 1; ; tries++ {
			if _, err := f.Wait(ended); err == nil {
				break
			}
			if tries%64 == 0 {
				runtime.Gosched()
			}
		}
		if !isClosed(f.Done()) {
			t.Fatalf("round %d: Wait returned the result while Done was open", round)
		}
	}
}
