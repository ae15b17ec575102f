package bobbin_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestShutdownInsideATaskWaitsOnlyForTheOthers(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p, start := open(bg, bobbin.Config{Workers: 3}), time.Now()
		var g gauge
		release := occupy(t, p.Pool, 3)
		closer := submit(bg, p.Pool, func(context.Context) error {
			err := p.owner.Close()
			wantEqual(t, "waited", time.Since(start), 3*time.Second)
			pass(time.Hour)
			wantEqual(t, "Done while a task runs", isClosed(p.owner.Done()), false)
			return err
		})
		parked := submit(bg, p.Pool, func(context.Context) error { time.Sleep(time.Second); return await(closer) })
		for range 3 {
			mustGo(t, p.Pool, detached(g.work))
		}
		release()
		<-p.owner.Done()
		wantErr(t, await(parked), bobbin.ErrSelfJoin)
		wantErr(t, p.owner.Close(), nil)
	})
}

func TestShutdownInsideATaskGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		launch(p, sleepFor(time.Hour), bobbin.Name("slow"))
		err := await(submit(bg, p, func(ctx context.Context) error { return p.Shutdown(within(t, ctx, time.Second)) }))
		wantErr(t, err, bobbin.ErrSelfJoin, context.DeadlineExceeded)
		wantText(t, err.Error(), `"slow"`)
	})
}

func TestShutdownInsideATaskWaitsForAWorkerThatIsOnItsWay(t *testing.T) {
	for round := range 400 {
		synctest.Test(t, func(t *testing.T) {
			cfg, futures := bobbin.Config{Workers: 2}, 0 // the workers come from sleep,
			if round%2 == 1 {
				cfg.QueueSize, futures = bobbin.NoQueue, 2 // or from tasks that have just ended
			}
			p, start, release := newPool(t, bg, cfg), time.Now(), make(chan struct{})
			for range futures {
				submit(bg, p, func(context.Context) error { <-release; return nil })
			}
			synctest.Wait()
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				added := make(chan struct{})
				defer close(added)
				close(release)
				g.Go(func(context.Context) error {
					<-added
					wantErr(t, p.Close(), bobbin.ErrSelfJoin)
					wantEqual(t, "waited", time.Since(start), time.Second)
					return nil
				})
				g.Go(func(context.Context) error { time.Sleep(time.Second); return nil })
				return nil
			}), nil)
		})
	}
}

func TestShutdownInsideATaskWaitsForWorkersThatWaitForTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := newRateGate(1)
		p := newPool(t, bg, bobbin.Config{Workers: 2, Rate: rate})
		time.AfterFunc(time.Second, func() { rate.answers <- nil })
		inTask(t, p, func(context.Context) {
			mustGo(t, p, nop)
			wantErr(t, p.Close(), bobbin.ErrSelfJoin)
			wantEqual(t, "Completed", p.Stats().Completed, 1)
		})
	})
}

func TestShutdownInsideATaskDoesNotWaitForTheRateOfAParkedWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := newRateGate(2)
		p := newPool(t, bg, bobbin.Config{Workers: 2, Rate: rate})
		inTask(t, p, func(context.Context) {
			mustGo(t, p, func(ctx context.Context) { wantErr(t, awaitWith(ctx, submit(ctx, p, succeed)), nil) })
			wantErr(t, p.Close(), bobbin.ErrSelfJoin)
		})
		rate.allow(1)
		wantErr(t, p.Close(), nil)
	})
}

func TestShutdownInsideATaskWaitsForTheReplacementAfterAGoexit(t *testing.T) {
	for round := range 200 {
		synctest.Test(t, func(t *testing.T) {
			cfg := bobbin.Config{Workers: 2, Logger: slog.New(slog.DiscardHandler)}
			if round%2 == 1 {
				cfg.Rate = newRateGate(10)
			}
			p := newPool(t, bg, cfg)
			exit := make(chan struct{})
			mustGo(t, p, func(context.Context) { <-exit; runtime.Goexit() })
			mustGo(t, p, func(ctx context.Context) {
				wantErr(t, p.Go(ctx, func(context.Context) { time.Sleep(time.Second) }), nil)
				close(exit)
				wantErr(t, p.Close(), bobbin.ErrSelfJoin)
				wantEqual(t, "completed", p.Stats().Completed, 1)
			})
			<-p.Done()
		})
	}
}

func TestShutdownInsideATaskDoesNotWaitForACleanupThatNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closed := make(chan struct{})
		p := newPool(t, bg, bobbin.Config{
			Workers: 2, IdleTimeout: time.Second,
			WorkerInit: func(context.Context) (any, func() error, error) {
				return nil, func() error { <-closed; return nil }, nil
			},
		})
		occupy(t, p, 2)()
		mustGo(t, p, func(ctx context.Context) {
			time.Sleep(time.Minute) // the other worker retires
			wantErr(t, p.Go(ctx, nop), nil)
			wantErr(t, p.Close(), bobbin.ErrSelfJoin)
			close(closed)
		})
		<-p.Done()
		wantEqual(t, "completed", p.Stats().Completed, 4)
	})
}

func TestEveryTaskMayCloseItsOwnerAtOnce(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, workers := range []int{1, 4} {
			p := open(bg, bobbin.Config{Workers: workers})
			release := occupy(t, p.Pool, workers)
			for range 6 {
				mustGo(t, p.Pool, func(context.Context) { wantErr(t, p.owner.Close(), bobbin.ErrSelfJoin) })
			}
			release()
			<-p.owner.Done()
		}
	})
}

func TestTasksThatCloseTogetherReturnTogether(t *testing.T) {
	for range scaled(500) {
		synctest.Test(t, func(t *testing.T) {
			const tasks = 2
			p := newPool(t, bg, bobbin.Config{Workers: tasks})
			var started, returned sync.WaitGroup
			started.Add(tasks)
			returned.Add(tasks)
			for range tasks {
				mustGo(t, p, func(context.Context) {
					started.Done()
					started.Wait()
					if err := p.Close(); !errors.Is(err, bobbin.ErrSelfJoin) {
						t.Errorf("Close = %v", err)
					}
					returned.Done()
					returned.Wait()
				})
			}
			<-p.Done()
		})
	}
}

func TestShutdownFromAHookOrBodyReturnsAtOnce(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var p ownedPool
		var j journal
		closeFrom := func(place string) {
			start := time.Now()
			wantErr(t, p.owner.Close(), bobbin.ErrSelfJoin)
			wantEqual(t, place+" waited", time.Since(start), 0)
			j.add(place)
		}
		for _, trigger := range []func(){
			func() { mustGo(t, p.Pool, detached(explode)) },
			func() { mustGo(t, p.Pool, hangOnPurpose); synctest.Wait(); mustGo(t, p.Pool, nop) },
			func() {
				wantErr(t, p.Group(bg, func(context.Context, *bobbin.Group) error { closeFrom("body"); return nil }), nil)
			},
		} {
			p = open(bg, bobbin.Config{
				Workers: 2, QueueSize: bobbin.NoQueue, WhenFull: bobbin.DropNewest,
				OnPanic: func(context.Context, *bobbin.PanicError) { closeFrom("OnPanic") },
				OnDrop:  func(context.Context, bobbin.Dropped) { closeFrom("OnDrop") },
			})
			mustGo(t, p.Pool, hangOnPurpose)
			trigger()
			<-p.owner.Done()
		}
		p = open(bg, bobbin.Config{WorkerInit: onWorkerExit(func() error { closeFrom("cleanup"); return nil })})
		wantErr(t, p.owner.Close(), nil)
		p = open(bobbin.WithTrace(bg, &bobbin.Trace{PoolEnd: func(*bobbin.PoolInfo) { closeFrom("PoolEnd") }}), bobbin.Config{})
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "OnPanic OnDrop body cleanup PoolEnd")
	})
}

func TestShutdownInsideATaskDoesNotWaitForParkedWorkers(t *testing.T) {
	for name, park := range parkings {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				p, other, start := open(bg, bobbin.Config{Workers: 2}), busyForAnHour(t), time.Now()
				parked := submit(bg, p.Pool, func(ctx context.Context) error { time.Sleep(time.Second); return park(ctx, other) })
				wantErr(t, await(submit(bg, p.Pool, func(context.Context) error { return p.owner.Close() })), bobbin.ErrSelfJoin)
				wantEqual(t, "waited", time.Since(start), time.Second)
				wantEqual(t, "Done while a task is parked", isClosed(p.owner.Done()), false)
				wantErr(t, await(parked), nil)
			})
		})
	}
}

func TestShutdownInsideATaskDoesNotWaitForTheOthersCleanups(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 3, MinWorkers: 3, WorkerInit: onWorkerExit(func() error { time.Sleep(time.Hour); return nil })})
		start := time.Now()
		mustGo(t, p.Pool, detached(sleepFor(time.Second)))
		wantErr(t, await(submit(bg, p.Pool, func(context.Context) error { return p.owner.Close() })), bobbin.ErrSelfJoin)
		wantEqual(t, "waited", time.Since(start), time.Second)
		<-p.owner.Done()
		wantEqual(t, "ended after", time.Since(start), time.Hour+time.Second)
	})
}
