package bobbin_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// impatientContexts each end 100ms after a task has made them from its own.
var impatientContexts = map[string]func(*testing.T, context.Context) context.Context{
	"derived timeout":   func(t *testing.T, ctx context.Context) context.Context { return within(t, ctx, 100*time.Millisecond) },
	"unrelated timeout": func(t *testing.T, _ context.Context) context.Context { return within(t, bg, 100*time.Millisecond) },
	"cancel": func(_ *testing.T, ctx context.Context) context.Context {
		ctx, cancel := context.WithCancel(ctx)
		time.AfterFunc(100*time.Millisecond, cancel)
		return ctx
	},
	"token": func(_ *testing.T, ctx context.Context) context.Context {
		token := cancellation.New(ctx)
		time.AfterFunc(100*time.Millisecond, func() { token.Cancel(nil) })
		return token
	},
}

func TestWaitThatCanGiveUpLeavesTheTaskToAnotherWorker(t *testing.T) {
	for pool, cfg := range map[string]bobbin.Config{
		"idle":          {Workers: 4, MinWorkers: 4},
		"not started":   {Workers: 2},
		"slow to start": {Workers: 2, WorkerInit: slowInit},
		"no queue":      {Workers: 2, QueueSize: bobbin.NoQueue},
		"unlimited":     {Workers: bobbin.Unlimited},
	} {
		for kind, impatient := range impatientContexts {
			bubble(t, pool+"/"+kind, func(t *testing.T) {
				p := newPool(t, bg, cfg)
				for range 10 {
					var slow *bobbin.Future[int]
					inTask(t, p, func(ctx context.Context) {
						start, waitCtx := time.Now(), impatient(t, ctx)
						slow = submit(ctx, p, func(ctx context.Context) error { time.Sleep(10 * time.Second); return ctx.Err() })
						err := awaitWith(waitCtx, slow)
						wantEqual(t, "waited", time.Since(start), 100*time.Millisecond)
						wantErr(t, err, waitCtx.Err())
					})
					wantErr(t, await(slow), nil)
					synctest.Wait()
				}
			})
		}
	}
}

func TestWaitThatCanGiveUpLeavesTheTasksGroupsToOtherWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 5)
		for range 20 {
			f := submit(bg, p, func(ctx context.Context) error {
				time.Sleep(time.Second) // by now the waiter has parked
				return p.Group(ctx, repeating(3, sleepFor(time.Hour)))
			})
			inTask(t, p, func(ctx context.Context) {
				start := time.Now()
				wantErr(t, awaitWith(within(t, ctx, time.Minute), f), context.DeadlineExceeded)
				wantEqual(t, "waited", time.Since(start), time.Minute)
			})
			wantErr(t, await(f), nil)
		}
	})
}

func TestWaitThatCanGiveUpRunsWhatNoOtherWorkerTakes(t *testing.T) {
	wantRunByTheWaiter := func(t *testing.T, ctx context.Context, p *bobbin.Pool, latest time.Duration) {
		start := time.Now()
		waiter, _ := bobbin.WorkerOf(ctx)
		wantErr(t, awaitWith(within(t, ctx, time.Minute), submit(ctx, p, func(ctx context.Context) error {
			worker, _ := bobbin.WorkerOf(ctx)
			wantEqual(t, "worker", worker.Name, waiter.Name)
			return nil
		})), nil)
		wantBetween(t, "waited", time.Since(start), 0, latest)
	}
	bubble(t, "the other is busy", func(t *testing.T) {
		p := poolOf(t, 2)
		occupy(t, p, 1)
		inTask(t, p, func(ctx context.Context) { wantRunByTheWaiter(t, ctx, p, 0) })
	})
	for _, workers := range []int{2, 8, bobbin.Unlimited} {
		bubble(t, fmt.Sprint("the others fail to start/", workers), func(t *testing.T) {
			p, _ := laterInitsFail(t, bobbin.Config{Workers: workers})
			inTask(t, p, func(ctx context.Context) { wantRunByTheWaiter(t, ctx, p, 0) })
		})
	}
	bubble(t, "the other takes other work", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 2, MinWorkers: 2})
		for range 200 {
			inTask(t, p, func(ctx context.Context) {
				mustGo(t, p, hangOnPurpose)
				wantRunByTheWaiter(t, ctx, p, 0)
			})
			pass(time.Hour)
		}
	})
	bubble(t, "the other starts late and takes other work", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 2, WorkerInit: slowInit})
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, p, hangOnPurpose)
			wantRunByTheWaiter(t, ctx, p, time.Second)
		})
	})
}

func TestWaitThatEndsOnlyWithItsTaskHelpsAtOnce(t *testing.T) {
	for name, derive := range map[string]func(context.Context) context.Context{
		"own":        func(ctx context.Context) context.Context { return ctx },
		"with value": func(ctx context.Context) context.Context { return context.WithValue(ctx, ctxKey{}, 1) },
		"background": func(context.Context) context.Context { return bg },
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 2, WorkerInit: slowInit})
			start := time.Now()
			wantErr(t, await(submit(within(t, bg, time.Hour), p, func(ctx context.Context) error {
				return awaitWith(derive(ctx), submit(ctx, p, succeed))
			})), nil)
			wantEqual(t, "waited", time.Since(start), 0)
		})
	}
}

func TestWaitWhoseContextHasEndedStartsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var j journal
		inTask(t, p, func(ctx context.Context) {
			wantErr(t, awaitWith(within(t, ctx, 0), submit(ctx, p, j.step("task"))), context.DeadlineExceeded)
			j.add("gave up")
		})
		wantErr(t, p.Close(), nil)
		j.want(t, "gave up task")
	})
}

func TestWaitGivesUpBetweenTheTasksThatItHelps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		start := time.Now()
		opened := make(chan struct{})
		waiter := submit(bg, p, func(ctx context.Context) error {
			f := submit(bg, p, func(ctx context.Context) error {
				close(opened)
				return p.Group(ctx, repeating(100, sleepFor(time.Second)))
			})
			<-opened
			return awaitWith(within(t, ctx, 2500*time.Millisecond), f)
		})
		wantErr(t, await(waiter), context.DeadlineExceeded)
		wantBetween(t, "waited", time.Since(start), 2500*time.Millisecond, 3*time.Second)
	})
}
