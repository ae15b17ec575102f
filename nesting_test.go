package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestNestedWaitsNeverDeadlock(t *testing.T) {
	for _, cfg := range []bobbin.Config{
		{Workers: 1, QueueSize: bobbin.NoQueue},
		{Workers: 2, QueueSize: bobbin.NoQueue},
		{Workers: 2, QueueSize: 1, WhenFull: bobbin.CallerRuns},
		{Workers: 8},
		{Workers: bobbin.Unlimited},
	} {
		bubble(t, fmt.Sprint(cfg.Workers, cfg.QueueSize), func(t *testing.T) {
			p := newPool(t, bg, cfg)
			var leaves gauge
			var tree func(depth int) func(context.Context) error
			tree = func(depth int) func(context.Context) error {
				if depth == 0 {
					return leaves.work
				}
				return func(ctx context.Context) error {
					switch child := tree(depth - 1); depth % 3 {
					case 0:
						return p.Group(ctx, running(child, child))
					case 1:
						a, b := submit(ctx, p, child), submit(bg, p, child)
						return errors.Join(await(b), await(a))
					default:
						return p.Group(bg, running(child, child), bobbin.Limit(1))
					}
				}
			}
			wantErr(t, await(submit(bg, p, tree(7))), nil)
			wantEqual(t, "leaves", leaves.total, 128)
			if leaves.peak > cfg.Workers && cfg.WhenFull != bobbin.CallerRuns {
				t.Errorf("%d tasks ran at once", leaves.peak)
			}
		})
	}
}

func TestDeepNestingOnOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
		depth := scaled(5000)
		var descend func(context.Context) error
		descend = func(ctx context.Context) error {
			if depth--; depth == 0 {
				return errBoom
			}
			return p.Group(ctx, running(descend))
		}
		wantEqual(t, "result", descend(bg), errBoom)
	})
}

func TestWaiterRunsOnlyWhatItAwaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		var j journal
		slow := submit(bg, p, failAfter(time.Minute, nil))
		synctest.Wait()
		inTask(t, p, func(ctx context.Context) {
			stranger := j.step("stranger")
			mustGo(t, p, detached(stranger))
			submit(ctx, p, stranger)
			go func() { wantErr(t, p.Group(bg, running(stranger)), nil) }()
			wantErr(t, p.Group(ctx, func(ctx context.Context, outer *bobbin.Group) error {
				outer.Go(j.step("outer"))
				wantErr(t, await(submit(ctx, p, j.step("future"))), nil)
				wantErr(t, p.Group(ctx, running(j.step("inner"))), nil)

				parked, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err := slow.Wait(parked)
				wantErr(t, err, context.DeadlineExceeded)
				j.add("body")
				return nil
			}), nil)
		})
		wantErr(t, p.Close(), nil)
		j.want(t, "future inner body outer stranger stranger stranger")
	})
}

func TestWaiterRunsTheGroupsThatAwaitedTasksOpen(t *testing.T) {
	for _, viaFuture := range []bool{false, true} {
		bubble(t, viaFuture, func(t *testing.T) {
			p := poolOf(t, 2)
			var g gauge
			opener := func(ctx context.Context) error {
				time.Sleep(time.Minute) // By now the waiter has parked.
				return p.Group(ctx, running(g.work, g.work))
			}
			inTask(t, p, func(ctx context.Context) {
				if viaFuture {
					f := submit(ctx, p, opener)
					time.Sleep(time.Second)
					wantErr(t, await(f), nil)
					return
				}
				wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(opener)
					time.Sleep(time.Second)
					return nil
				}), nil)
			})
			wantEqual(t, "most at once", g.peak, 2)
		})
	}
}

func TestWaiterAmongManyRunsTheGroupOfTheTaskThatItAwaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 40
		p, wantElapsed := poolOf(t, waiters+2), stopwatch(t)
		opener := launch(p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return p.Group(ctx, repeating(2, sleepFor(time.Second)))
		})
		other := launch(p, sleepFor(time.Hour))
		for range waiters - 1 {
			launch(p, func(ctx context.Context) error { return awaitWith(ctx, other) })
		}
		wantErr(t, await(launch(p, func(ctx context.Context) error { return awaitWith(ctx, opener) })), nil)
		wantElapsed(2 * time.Second)
	})
}

func TestTaskMayWaitForAFutureQueuedBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		chain := make([]*bobbin.Future[int], 10)
		for i := range 9 {
			chain[i] = submit(bg, p, func(context.Context) error { return await(chain[i+1]) })
		}
		chain[9] = submit(bg, p, failWith(errBoom))
		release()
		wantErr(t, await(chain[0]), errBoom)
	})
}

func TestWaiterOutsideThePoolRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := poolOf(t, 1), time.Now()
		time.AfterFunc(time.Second, occupy(t, p, 1))
		task := func(context.Context) error { wantEqual(t, "start", time.Since(start), time.Second); return nil }
		mustGo(t, poolOf(t, 1), func(ctx context.Context) { wantErr(t, await(submit(ctx, p, task)), nil) })
		wantErr(t, p.Group(bg, running(task)), nil)
	})
}

func TestWaiterHelpsAnUnlimitedPoolThatCannotGrow(t *testing.T) {
	waits := map[string]func(context.Context, *bobbin.Pool) error{
		"future": func(ctx context.Context, p *bobbin.Pool) error { return await(submit(ctx, p, succeed)) },
		"full backlog": func(ctx context.Context, p *bobbin.Pool) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for range 2000 {
					g.Go(succeed)
				}
				return nil
			})
		},
	}
	for name, wait := range waits {
		bubble(t, name, func(t *testing.T) {
			var inits atomic.Int32
			p := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, WorkerInit: func(context.Context) (any, func() error, error) {
				if inits.Add(1) > 1 {
					return nil, nil, errBoom
				}
				return nil, nil, nil
			}})
			ctx, cancel := context.WithTimeout(bg, time.Minute)
			defer cancel()
			wantErr(t, await(submit(ctx, p, func(ctx context.Context) error { return wait(ctx, p) })), nil)
		})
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
