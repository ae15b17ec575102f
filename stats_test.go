package bobbin_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestStatsCountEveryEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Name: "io", Workers: 2, MinWorkers: 2, QueueSize: 2})
		wantErr(t, await(submit(bg, p, failWith(errBoom))), errBoom)
		wantPanicError(t, await(submit(bg, p, explode)), errBoom)
		synctest.Wait()
		want := bobbin.Stats{Name: "io", MaxWorkers: 2, QueueSize: 2, Workers: 2, PeakWorkers: 2, Accepted: 2, Completed: 1, Panicked: 1, Failed: 1}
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

func TestStatsCountFailuresThatNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		want := func(completed, failed uint64) {
			t.Helper()
			synctest.Wait()
			s := p.Stats()
			wantEqual(t, "Completed and Failed", [2]uint64{s.Completed, s.Failed}, [2]uint64{completed, failed})
		}
		submit(bg, p, failWith(errBoom))
		submit(bg, p, succeed)
		mustGo(t, p, nop)
		want(3, 1)
		_ = p.Group(bg, running(failWith(errBoom), succeed, failWith(errBoom)), bobbin.KeepGoing())
		want(6, 3)
		inTask(t, p, func(ctx context.Context) { _ = await(submit(ctx, p, failWith(errBoom))) })
		want(8, 4)

		// Neither a panic, a skip, a body's error nor a task with no pool counts.
		submit(bg, p, explode)
		inTask(t, p, func(ctx context.Context) {
			submit(ctx, p, succeed).Cancel(errBoom)
			_ = p.Group(ctx, func(context.Context, *bobbin.Group) error { return errBoom })
			_ = bobbin.RunGroup(ctx, running(failWith(errBoom)))
		})
		want(9, 4)
		pass(time.Minute) // the worker retires
		want(9, 4)
	})
}

func TestStatsCountFailuresOfTasksThatCallersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, runOnCaller)
		occupy(t, p, 1)
		submit(bg, p, failWith(errBoom))
		wantEqual(t, "Failed", p.Stats().Failed, 1)
	})
}

func wantBusyAndParked(t *testing.T, p *bobbin.Pool, busy, parked int) {
	t.Helper()
	synctest.Wait()
	s := p.Stats()
	wantEqual(t, "Busy and Parked", [2]int{s.Busy, s.Parked}, [2]int{busy, parked})
}

func TestStatsCountWorkersThatAreParked(t *testing.T) {
	for name, park := range parkings {
		bubble(t, name, func(t *testing.T) {
			p, other := poolOf(t, 3), busyForAnHour(t)
			occupy(t, p, 1)
			mustGo(t, p, func(ctx context.Context) {
				wantErr(t, park(ctx, other), nil)
				time.Sleep(time.Minute)
			})
			wantBusyAndParked(t, p, 2, 1)
			pass(time.Hour)
			wantBusyAndParked(t, p, 2, 0)
		})
	}
}

func TestWaiterIsNotParkedWhileItHelps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		slow := submit(bg, p, sleepFor(time.Hour))
		mustGo(t, p, func(ctx context.Context) {
			wantErr(t, p.Group(ctx, running(func(ctx context.Context) error {
				time.Sleep(time.Minute)
				return awaitWith(ctx, slow)
			})), nil)
		})
		outsider := spawn(func() error { return await(slow) })
		pass(time.Second)
		wantBusyAndParked(t, p, 2, 0)
		pass(time.Minute)
		wantBusyAndParked(t, p, 2, 1)
		wantErr(t, <-outsider, nil)
		wantBusyAndParked(t, p, 0, 0)
	})
}

func TestHeldNeverOutnumbersQueuedWhileOthersSubmit(t *testing.T) {
	p := poolOf(t, bobbin.Unlimited)
	held := submit(bg, p, mustNotRun(t), bobbin.Delay(time.Hour))
	defer held.Cancel(nil)
	submitted := spawn(func() (err error) {
		for i := 0; i < scaled(300_000) && err == nil; i++ {
			err = p.Go(bg, nop)
		}
		return err
	})
	for len(submitted) == 0 {
		if s := p.Stats(); s.Held > s.Queued {
			t.Errorf("%d are held, of %d queued", s.Held, s.Queued)
			break
		}
	}
	wantErr(t, <-submitted, nil)
}
