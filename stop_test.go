package bobbin_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// A stopper is a pool or a scope.
type stopper interface {
	Stop()
	Abort(cause error)
	Shutdown(ctx context.Context) error
	Close() error
	Done() <-chan struct{}
}

// An ownedPool is a pool, with that pool or a scope above it as the thing to stop.
type ownedPool struct {
	*bobbin.Pool
	owner stopper
}

type poolMaker = func(context.Context, bobbin.Config) ownedPool

// eachOwner runs test once for a pool that is stopped itself, and once for a pool two scopes below.
func eachOwner(t *testing.T, test func(t *testing.T, open poolMaker)) {
	bubble(t, "pool", func(t *testing.T) {
		test(t, func(ctx context.Context, cfg bobbin.Config) ownedPool {
			p := newPool(t, ctx, cfg)
			return ownedPool{p, p}
		})
	})
	bubble(t, "scope", func(t *testing.T) {
		test(t, func(ctx context.Context, cfg bobbin.Config) ownedPool {
			ctx, outer := newScope(t, ctx, "outer")
			ctx, _ = newScope(t, ctx, "inner")
			return ownedPool{newPool(t, ctx, cfg), outer}
		})
	})
}

func onWorkerExit(cleanup func() error) func(context.Context) (any, func() error, error) {
	return func(context.Context) (any, func() error, error) { return nil, cleanup, nil }
}

func wantRefused(t *testing.T, ctx context.Context, p *bobbin.Pool) {
	t.Helper()
	wantErr(t, p.Go(ctx, detached(mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, p.TryGo(ctx, detached(mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, await(submit(ctx, p, mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, p.Group(ctx, func(ctx context.Context, _ *bobbin.Group) error { return mustNotRun(t)(ctx) }), bobbin.ErrStopped)
}

func TestStopRefusesOutsideWorkAndDrainsUnderEveryPolicy(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, policy := range allPolicies {
			p := open(bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy})
			release := occupy(t, p.Pool, 1)
			var j journal
			mustGo(t, p.Pool, j.task("queued"))
			p.owner.Stop()
			p.owner.Stop()
			wantRefused(t, bg, p.Pool)
			release()
			<-p.owner.Done() // Stop alone gets there.
			j.want(t, "queued")
			wantRefused(t, bg, p.Pool)
			wantErr(t, p.owner.Close(), nil)
		}
	})
}

func TestStopFromATaskWakesBlockedSubmitters(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p, start := open(bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue}), time.Now()
		mustGo(t, p.Pool, func(context.Context) { time.Sleep(time.Second); p.owner.Stop(); time.Sleep(time.Hour) })
		future := spawn(func() error { return await(submit(bg, p.Pool, mustNotRun(t))) })
		wantErr(t, p.Go(bg, detached(mustNotRun(t))), bobbin.ErrStopped)
		wantErr(t, <-future, bobbin.ErrStopped)
		wantEqual(t, "woken after", time.Since(start), time.Second)
	})
}

func TestAcceptedWorkFinishesWhole(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 1})
		var j journal
		mustGo(t, p.Pool, func(ctx context.Context) {
			<-bobbin.Stopping(ctx)
			wantErr(t, ctx.Err(), nil)
			wantErr(t, p.Group(bg, running(j.step("group"))), nil)
			wantErr(t, await(submit(bg, p.Pool, j.step("future"))), nil)
			wantErr(t, p.Go(bg, j.task("go")), nil)
			wantErr(t, <-spawn(func() error { return p.Go(ctx, nop) }), bobbin.ErrStopped)
		})
		group := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				time.Sleep(time.Hour)
				g.Go(j.step("open"))
				return nil
			})
		})
		synctest.Wait()
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "group future go open")
		wantErr(t, <-group, nil)
	})
}

func TestStoppingReachesEveryKindOfTask(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, stop := range []func(stopper){stopper.Stop, func(s stopper) { s.Abort(nil) }} {
			p := open(bg, bobbin.Config{Workers: 4})
			watch := func(ctx context.Context) error { <-bobbin.Stopping(cancellation.New(ctx)); return nil }
			mustGo(t, p.Pool, detached(watch))
			submit(bg, p.Pool, watch)
			submit(bg, p.Pool, func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(watch)) })
			group := spawn(func() error { return p.Group(bg, running(watch)) })
			synctest.Wait()
			wantEqual(t, "Busy", p.Stats().Busy, 4)
			stop(p.owner)
			<-p.owner.Done()
			wantErr(t, <-group, nil)
		}
		wantEqual(t, "stopping with no owner", isClosed(bobbin.Stopping(bg)), false)
	})
}

func TestAbortDropsTheQueueAndCancelsOnItsCaller(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		var p ownedPool
		reenter := func(event string, cause error) {
			wantErr(t, cause, errAbort)
			p.Stats()
			p.owner.Stop()
			p.owner.Abort(errOther)
			wantErr(t, p.Go(bg, nop), bobbin.ErrStopped)
			j.add(event)
		}
		p = open(bg, bobbin.Config{Workers: 1, OnDrop: func(_ context.Context, d bobbin.Dropped) { reenter("hook", d.Cause) }})
		mustGo(t, p.Pool, func(ctx context.Context) {
			_, err := cancellation.Register(ctx, func(cause error) { reenter("hook", cause) })
			wantErr(t, err, nil)
			<-ctx.Done()
			wantErr(t, context.Cause(ctx), errAbort)
			wantRefused(t, bg, p.Pool)
			time.Sleep(time.Second)
			j.add("task")
		})
		mustGo(t, p.Pool, detached(mustNotRun(t)))
		future := submit(bg, p.Pool, mustNotRun(t))
		synctest.Wait()
		group := spawn(func() error { return p.Group(bg, running(mustNotRun(t))) })
		synctest.Wait()

		p.owner.Stop()
		p.owner.Abort(errAbort)
		j.want(t, "hook hook")
		wantErr(t, await(future), bobbin.ErrDropped, errAbort)
		wantErr(t, <-group, bobbin.ErrDropped, errAbort)
		j.want(t, "hook hook")
		for range 2 {
			wantErr(t, p.owner.Close(), bobbin.ErrDropped, errAbort)
		}
		j.want(t, "hook hook task")
		wantEqual(t, "Dropped", p.Stats().Dropped, 3)
	})
}

func TestEndOfTheOwnersContextAborts(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		ctx, cancel := context.WithCancelCause(bg)
		p, idle := open(ctx, bobbin.Config{}), open(ctx, bobbin.Config{MinWorkers: 1})
		mustGo(t, p.Pool, detached(untilCanceled))
		synctest.Wait()
		cancel(errAbort)
		<-p.owner.Done()
		<-idle.owner.Done()
		err := p.owner.Close()
		wantErr(t, err, errAbort)
		wantEqual(t, "is ErrDropped, with nothing dropped", errors.Is(err, bobbin.ErrDropped), false)
		wantErr(t, idle.owner.Close(), nil)
	})
}

func TestAbortThatCostsNothingIsNoError(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{})
		inTask(t, p.Pool, nop)
		synctest.Wait()
		p.owner.Abort(errAbort)
		wantErr(t, p.owner.Close(), nil)
	})
}

func TestEveryCallerOfShutdownWaitsForTasksHooksAndCleanups(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		after := func(d time.Duration, event string) { time.Sleep(d); j.add(event) }
		p := open(bg, bobbin.Config{
			Workers:    1,
			OnPanic:    func(context.Context, *bobbin.PanicError) { after(time.Second, "OnPanic") },
			WorkerInit: onWorkerExit(func() error { after(time.Second, "cleanup"); return errOther }),
		})
		mustGo(t, p.Pool, func(context.Context) { after(time.Second, "task"); panic(errBoom) })
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				wantErr(t, p.owner.Shutdown(bg), errOther)
				j.want(t, "task OnPanic cleanup")
				wantEqual(t, "Done", isClosed(p.owner.Done()) && isClosed(p.Done()), true)
			})
		}
		callers.Wait()
	})
}

func TestShutdownWaitsForOnDropOnAnotherGoroutine(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, abort := range []bool{false, true} {
			var j journal
			p := open(bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.DropNewest,
				OnDrop: func(context.Context, bobbin.Dropped) { time.Sleep(time.Hour); j.add("OnDrop") }})
			release := occupy(t, p.Pool, 1)
			mustGo(t, p.Pool, nop)
			if abort {
				go p.owner.Abort(errAbort)
			} else {
				go mustGo(t, p.Pool, nop)
			}
			synctest.Wait()
			release()
			wantEqual(t, "Close reports lost work", p.owner.Close() != nil, abort)
			j.want(t, "OnDrop")
		}
	})
}

func hangOnPurpose(context.Context) { time.Sleep(time.Hour) }

func TestShutdownNamesStuckTasksAndGoesOnDraining(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 2})
		var j journal
		mustGo(t, p.Pool, hangOnPurpose)
		mustGo(t, p.Pool, hangOnPurpose, bobbin.Name("upload"))
		mustGo(t, p.Pool, j.task("queued"))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		err := p.owner.Shutdown(ctx)
		wantErr(t, err, context.DeadlineExceeded)
		stuck, ok := errors.AsType[*bobbin.StuckError](err)
		if !ok || len(stuck.Tasks) != 2 {
			t.Fatalf("got %v, want two stuck tasks", err)
		}
		wantText(t, stuck.Tasks[0].Task+stuck.Tasks[1].Task, "upload", "hangOnPurpose")
		wantText(t, stuck.Tasks[0].Worker+stuck.Tasks[1].Worker, p.Stats().Name+"-1", p.Stats().Name+"-2")
		for _, task := range stuck.Tasks {
			wantText(t, task.Stack, "hangOnPurpose", "time.Sleep")
			wantText(t, err.Error(), task.Task)
		}
		wantErr(t, p.owner.Shutdown(bg), nil)
		j.want(t, "queued")
		wantErr(t, p.owner.Shutdown(ctx), nil)
	})
}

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

func TestShutdownInsideATaskWaitsForTheReplacementAfterAGoexit(t *testing.T) {
	for range 200 {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 2, Logger: slog.New(slog.DiscardHandler)})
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

func TestImportStartsNoGoroutine(t *testing.T) {
	if strings.Contains(goroutinesAtStart, "created by github.com/bobbin/bobbin") {
		t.Error(goroutinesAtStart)
	}
}

var goroutinesAtStart = func() string {
	stacks := make([]byte, 64<<10)
	return string(stacks[:runtime.Stack(stacks, true)])
}()

func TestDrainDoesNotCancelWhatAGoTaskLeftRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		first, second := newPool(t, ctx, bobbin.Config{}), newPool(t, ctx, bobbin.Config{})
		slow := func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() }
		var handedOn, inNewPool *bobbin.Future[int]
		inTask(t, first, func(ctx context.Context) {
			handedOn = submit(ctx, second, slow)
			inNewPool = submit(bg, newPool(t, ctx, bobbin.Config{}), slow)
		})
		wantErr(t, first.Close(), nil)
		wantErr(t, await(handedOn), nil)
		wantErr(t, await(inNewPool), nil)
		wantErr(t, s.Close(), nil)
	})
}
