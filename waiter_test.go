package bobbin_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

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

func TestHelpedTaskFindsItsWorkerAboveAnotherPoolsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		inline := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns})
		occupy(t, inline, 1)
		inTask(t, p, func(context.Context) {
			mustGo(t, inline, func(ctx context.Context) {
				wantErr(t, await(submit(ctx, p, func(ctx context.Context) error {
					w, _ := bobbin.WorkerOf(ctx)
					wantEqual(t, "worker", w.Name, "pool-1")
					return nil
				})), nil)
			})
		})
	})
}

func TestNoTaskStartsOnceItsTokenIsSeenToHaveEnded(t *testing.T) {
	token := cancellation.New(bg)
	for range scaled(200000) {
		cancellation.New(token) // older children, which the cancellation reaches first
	}
	p := poolOf(t, 1)
	started := make(chan struct{})
	mustGo(t, p, func(context.Context) { close(started); <-token.Done() })
	<-started
	f := submit(token, p, mustNotRun(t))
	token.Cancel(errBoom)
	wantErr(t, await(f), errBoom)
}

func TestBusyWorkerForgetsAFinishedTasksContext(t *testing.T) {
	p := poolOf(t, 1)
	release := occupy(t, p, 1)
	var freed atomic.Bool
	value := new([1024]byte)
	runtime.AddCleanup(value, func(b *atomic.Bool) { b.Store(true) }, &freed)
	wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, value), nop), nil)
	f := submit(bg, p, func(context.Context) error {
		for range 10 {
			runtime.GC()
			time.Sleep(time.Millisecond)
		}
		wantEqual(t, "freed", freed.Load(), true)
		return nil
	})
	release()
	wantErr(t, await(f), nil)
}
