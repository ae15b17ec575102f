package bobbin_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
)

func TestStatsCountEveryEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Name: "io", Workers: 2, MinWorkers: 2, QueueSize: 2})
		wantErr(t, await(submit(bg, p, failWith(errBoom))), errBoom)
		wantPanicError(t, await(submit(bg, p, explode)), errBoom)
		synctest.Wait()
		want := bobbin.Stats{Name: "io", MaxWorkers: 2, QueueSize: 2, Workers: 2, PeakWorkers: 2, Accepted: 2, Completed: 1, Panicked: 1}
		wantEqual(t, "idle", p.Stats(), want)

		release := occupy(t, p, 2)
		submit(bg, p, succeed).Cancel(nil)
		mustGo(t, p, nop)
		mustGo(t, p, nop)
		wantErr(t, p.TryGo(bg, nop), bobbin.ErrFull)
		blocked := spawn(func() error { return p.Go(bg, nop) })
		synctest.Wait()
		want.Busy, want.Queued, want.Blocked, want.Accepted, want.Rejected, want.Skipped = 2, 2, 1, 7, 1, 1
		wantEqual(t, "full", p.Stats(), want)

		p.Abort(errAbort)
		wantErr(t, <-blocked, bobbin.ErrStopped)
		release()
		<-p.Done()
		want.Workers, want.Busy, want.Queued, want.Blocked, want.Rejected, want.Completed, want.Dropped = 0, 0, 0, 0, 2, 3, 2
		wantEqual(t, "closed", p.Stats(), want)
	})
}

func TestWorkerBetweenBriskTasksIsNotBusy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		const rounds = 100
		p, ran, busy := poolOf(t, 1), make(chan struct{}, 1), 0
		for range rounds {
			mustGo(t, p, func(context.Context) { ran <- struct{}{} })
			<-ran
			busy += p.Stats().Busy
		}
		if busy > rounds/2 { // a worker may be preempted on its way out of a task, but seldom
			t.Errorf("the worker was busy after %d of %d tasks", busy, rounds)
		}
	})
}
