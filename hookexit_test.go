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

// exitingTraces have one hook each, which always calls Goexit, as a mock with t.Fatal does.
var exitingTraces = map[string]*bobbin.Trace{
	"ScopeStart":  {ScopeStart: func(*bobbin.ScopeInfo) { runtime.Goexit() }},
	"ScopeEnd":    {ScopeEnd: func(*bobbin.ScopeInfo) { runtime.Goexit() }},
	"PoolStart":   {PoolStart: func(*bobbin.PoolInfo) { runtime.Goexit() }},
	"PoolEnd":     {PoolEnd: func(*bobbin.PoolInfo) { runtime.Goexit() }},
	"WorkerStart": {WorkerStart: func(*bobbin.WorkerInfo) { runtime.Goexit() }},
	"WorkerEnd":   {WorkerEnd: func(*bobbin.WorkerInfo) { runtime.Goexit() }},
	"TaskStart":   {TaskStart: func(context.Context, bobbin.TaskInfo) { runtime.Goexit() }},
	"TaskEnd":     {TaskEnd: func(context.Context, bobbin.TaskInfo) { runtime.Goexit() }},
	"TaskContext": {TaskContext: func(context.Context, bobbin.TaskInfo) context.Context { runtime.Goexit(); return nil }},
}

// A pairCount is the starts that a trace has heard of, less the ends.
type pairCount struct{ scopes, pools, workers, tasks atomic.Int32 }

func (c *pairCount) trace() *bobbin.Trace {
	return &bobbin.Trace{
		ScopeStart:  func(*bobbin.ScopeInfo) { c.scopes.Add(1) },
		ScopeEnd:    func(*bobbin.ScopeInfo) { c.scopes.Add(-1) },
		PoolStart:   func(*bobbin.PoolInfo) { c.pools.Add(1) },
		PoolEnd:     func(*bobbin.PoolInfo) { c.pools.Add(-1) },
		WorkerStart: func(*bobbin.WorkerInfo) { c.workers.Add(1) },
		WorkerEnd:   func(*bobbin.WorkerInfo) { c.workers.Add(-1) },
		TaskStart:   func(context.Context, bobbin.TaskInfo) { c.tasks.Add(1) },
		TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Outcome != bobbin.OutcomeSkipped && task.Outcome != bobbin.OutcomeDropped {
				c.tasks.Add(-1)
			}
		},
	}
}

func (c *pairCount) wantEven(t *testing.T) {
	t.Helper()
	open := [...]int32{c.scopes.Load(), c.pools.Load(), c.workers.Load(), c.tasks.Load()}
	wantEqual(t, "scopes, pools, workers and tasks left open", open, [4]int32{})
}

func TestEverythingEndsWhicheverHookExits(t *testing.T) {
	for hook, exiting := range exitingTraces {
		bubble(t, hook, func(t *testing.T) {
			var earlier pairCount
			ctx := bobbin.WithTrace(bobbin.WithTrace(bg, earlier.trace()), exiting)
			left := make(chan struct{})
			go func() {
				defer close(left)
				_ = bobbin.RunScope(ctx, "scope", func(ctx context.Context, _ *bobbin.Scope) error {
					p := newPool(t, ctx, bobbin.Config{Workers: 2})
					mustGo(t, p, nop)
					_ = await(submit(ctx, p, succeed))
					return p.Group(ctx, running(succeed, succeed))
				})
			}()
			<-left
			synctest.Wait()
			earlier.wantEven(t)
		})
	}
}

func TestWorkerStartThatAlwaysExitsAbortsThePool(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{
		"plain":      {Workers: 4},
		"MinWorkers": {Workers: 8, MinWorkers: 8},
		"NoQueue":    {Workers: 4, QueueSize: bobbin.NoQueue},
		"Unlimited":  {Workers: bobbin.Unlimited},
		"WorkerInit": {Workers: 4, WorkerInit: onWorkerExit(nil)},
	} {
		bubble(t, name, func(t *testing.T) {
			var log journal
			cfg.Logger = log.logger()
			p := newPool(t, bobbin.WithTrace(bg, exitingTraces["WorkerStart"]), cfg)
			start := time.Now()
			wantErr(t, await(submit(bg, p, mustNotRun(t))), bobbin.ErrGoexit)
			wantBetween(t, "time until the abort", time.Since(start), time.Second/2, 2*time.Second)
			wantText(t, log.String(), "worker failed to start", "WorkerStart")
		})
	}
}

func TestWorkerStartThatAlwaysExitsAbortsThePoolAfterASlowWorkerInit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bobbin.WithTrace(bg, exitingTraces["WorkerStart"]), bobbin.Config{
			Workers: 4,
			WorkerInit: func(context.Context) (any, func() error, error) {
				time.Sleep(2 * time.Second)
				return nil, nil, nil
			},
		})
		defer p.Abort(nil)
		for range 8 {
			mustGo(t, p, detached(mustNotRun(t)))
		}
		wantErr(t, p.Shutdown(within(t, bg, time.Minute)), bobbin.ErrDropped, bobbin.ErrGoexit)
	})
}

func TestWorkerStartThatExitsNowAndThenCostsNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts atomic.Int32
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{WorkerStart: func(*bobbin.WorkerInfo) {
			if starts.Add(1)%4 != 0 {
				runtime.Goexit()
			}
		}})
		p := newPool(t, ctx, bobbin.Config{Workers: 1, IdleTimeout: time.Second})
		for range 5 {
			wantErr(t, await(submit(bg, p, succeed)), nil)
			pass(2 * time.Second)
		}
		wantEqual(t, "workers started", starts.Load(), 20)
	})
}

func TestWorkerStartThatExitsIsNotRetriedWithoutWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts atomic.Int32
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{WorkerStart: func(*bobbin.WorkerInfo) {
			if starts.Add(1) == 1 {
				runtime.Goexit()
			}
		}})
		slowCleanup := func() error { time.Sleep(time.Minute); return nil }
		p := newPool(t, ctx, bobbin.Config{Workers: 1, MinWorkers: 1, WorkerInit: onWorkerExit(slowCleanup)})
		pass(time.Hour)
		wantEqual(t, "workers started", starts.Load(), 1)
		wantErr(t, await(submit(bg, p, succeed)), nil)
	})
}

func TestWorkerStartThatPanicsWithNilIsEndedOnce(t *testing.T) {
	t.Setenv("GODEBUG", "panicnil=1") // recover then takes the panic for Goexit
	synctest.Test(t, func(t *testing.T) {
		var starts, ends atomic.Int32
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{
			WorkerStart: func(*bobbin.WorkerInfo) {
				if starts.Add(1) == 1 {
					panic(nil)
				}
			},
			WorkerEnd: func(*bobbin.WorkerInfo) { ends.Add(1) },
		})
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		wantErr(t, await(submit(bg, p, succeed)), nil)
		wantErr(t, p.Close(), nil)
		wantEqual(t, "workers ended", ends.Load(), starts.Load())
	})
}
