package bobbin_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func slowInit(context.Context) (any, func() error, error) {
	time.Sleep(time.Second)
	return nil, nil, nil
}

func TestWorkersForABurstInitialiseTogether(t *testing.T) {
	const tasks = 20
	burst := func(t *testing.T, p *bobbin.Pool, then func()) {
		gate := make(chan struct{})
		defer close(gate)
		for range tasks {
			mustGo(t, p, func(context.Context) { <-gate })
		}
		then()
		pass(time.Second)
		wantEqual(t, "tasks running after one WorkerInit", p.Stats().Busy, tasks)
	}
	for _, workers := range []int{tasks, bobbin.Unlimited} {
		bubble(t, workers, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: workers, WorkerInit: slowInit})
			synctest.Wait()
			burst(t, p, func() {})
		})
	}
	bubble(t, "resized", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, WorkerInit: slowInit})
		burst(t, p, func() {
			synctest.Wait()
			wantErr(t, p.Resize(tasks), nil)
		})
	})
}

func TestLimitedGroupTakesTurnsWithAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var work gauge
		long := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for range 100 {
					g.Go(work.work)
				}
				return nil
			}, bobbin.Limit(1))
		})
		synctest.Wait()
		start := time.Now()
		wantErr(t, p.Group(bg, running(succeed)), nil)
		if waited := time.Since(start); waited > 2*time.Second {
			t.Errorf("the second group waited for %v of one-second tasks", waited)
		}
		wantErr(t, <-long, nil)
	})
}

func TestWorkerIsFreeOnceItsWaiterWakes(t *testing.T) {
	fillAgainAndAgain := func(t *testing.T, workers int, task func(context.Context, *bobbin.Pool) error) {
		p := newPool(t, bg, bobbin.Config{Workers: workers, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
		futures := make([]*bobbin.Future[int], workers)
		for round := range scaled(10000) {
			for i := range futures {
				futures[i] = submit(bg, p, func(ctx context.Context) error { return task(ctx, p) })
			}
			for _, f := range futures {
				if err := await(f); err != nil {
					t.Fatalf("round %d: %v", round, err)
				}
			}
		}
	}
	t.Run("several at once", func(t *testing.T) {
		fillAgainAndAgain(t, 4, func(context.Context, *bobbin.Pool) error { return nil })
	})
	t.Run("after a nested group", func(t *testing.T) {
		fillAgainAndAgain(t, 1, func(ctx context.Context, p *bobbin.Pool) error { return p.Group(ctx, running(succeed)) })
	})
}

func TestUnlimitedThreadsLetANestedGroupsTasksBlockOnEachOther(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many threads")
	}
	const tasks = 1500 // more than a backlog, fewer than the cap on threads
	p := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, Thread: &bobbin.ThreadConfig{}})
	ctx, cancel := context.WithTimeout(bg, 10*time.Second)
	defer cancel()
	wantErr(t, await(submit(ctx, p, func(ctx context.Context) error {
		return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			allAdded := make(chan struct{})
			defer close(allAdded)
			for range tasks {
				g.Go(func(ctx context.Context) error {
					select {
					case <-allAdded:
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				})
			}
			return nil
		})
	})), nil)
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

func TestGroupSurvivesAHookThatExitsOnASkip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(ctx context.Context, task bobbin.TaskInfo) {
			if _, onWorker := bobbin.WorkerOf(ctx); onWorker && task.Outcome == bobbin.OutcomeSkipped {
				runtime.Goexit()
			}
		}})
		p := newPool(t, traced, bobbin.Config{Workers: 1})
		release := occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		result := spawn(func() error {
			return p.Group(ctx, running(func(context.Context) error { cancel(); return nil }, mustNotRun(t)))
		})
		synctest.Wait()
		release()
		wantErr(t, <-result, context.Canceled)
	})
}
