package bobbintemporal_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
)

func TestContradictoryOptionsAreRefusedByName(t *testing.T) {
	r := &rig{T: t, ctx: t.Context()}
	p := r.pool(bobbin.Config{})
	tuner, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	r.check(err)
	for name, base := range map[string]worker.Options{
		"MaxConcurrentActivityExecutionSize": {MaxConcurrentActivityExecutionSize: 3},
		"Tuner":                              {Tuner: tuner, MaxConcurrentNexusTaskExecutionSize: 3},
	} {
		if _, err := bobbintemporal.WorkerOptions(p, base); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want an error that names %s", err, name)
		}
	}
	p.Stop()
	if _, err := bobbintemporal.WorkerOptions(p, worker.Options{}); !errors.Is(err, bobbin.ErrStopped) {
		t.Errorf("a stopped pool gave %v", err)
	}
}

func TestSlotsFollowThePool(t *testing.T) {
	r := &rig{T: t, ctx: t.Context()}
	p := r.pool(bobbin.Config{Workers: 3})
	opts, err := bobbintemporal.WorkerOptions(p, worker.Options{MaxConcurrentWorkflowTaskExecutionSize: 7})
	r.check(err)
	if got := opts.Tuner.GetWorkflowTaskSlotSupplier().MaxSlots(); got != 7 {
		t.Errorf("%d workflow slots, want 7", got)
	}
	slots := opts.Tuner.GetActivityTaskSlotSupplier()
	want := func(when string, want int) {
		t.Helper()
		got := 0
		for got < 100 && slots.TryReserveSlot(nil) != nil {
			got++
		}
		for range got {
			slots.ReleaseSlot(nil)
		}
		if got != want {
			t.Errorf("%s: %d slots, want %d", when, got, want)
		}
	}
	occupy := func(workers int) {
		for range workers {
			started := make(chan int)
			r.check(p.Go(r.ctx, func(ctx context.Context) { _, _ = hang(started)(ctx, 0) }))
			<-started
		}
	}
	want("idle", 3)
	r.check(p.Resize(5))
	want("resized", 5)
	p.Pause()
	want("paused", 0)
	p.Resume()
	r.check(p.Go(r.ctx, func(context.Context) {}, bobbin.Delay(time.Hour)))
	want("with a held task", 5)
	occupy(2)
	want("partly busy", 3)
	occupy(3)
	want("busy", 1)
	p.Stop()
	want("stopping", 0)
}

// A hookedContext runs the next of hooks, if there is one, when it is asked for Err.
type hookedContext struct {
	context.Context
	hooks chan func()
}

func (c hookedContext) Err() error {
	select {
	case hook := <-c.hooks:
		hook()
	default:
	}
	return c.Context.Err()
}

func TestSlotIsNotGrantedOnALimitFromBeforeItsRelease(t *testing.T) {
	ctx := hookedContext{t.Context(), make(chan func(), 1)}
	r := &rig{T: t, ctx: ctx}
	p := r.pool(bobbin.Config{Workers: 1})
	opts, err := bobbintemporal.WorkerOptions(p, worker.Options{})
	r.check(err)
	slots := opts.Tuner.GetActivityTaskSlotSupplier()
	slots.TryReserveSlot(nil)
	ctx.hooks <- func() { // it runs once the adapter has the pool's figures
		p.Pause()
		slots.ReleaseSlot(nil)
	}
	if permit := slots.TryReserveSlot(nil); permit != nil || len(ctx.hooks) > 0 {
		t.Errorf("got the permit %v, with %d hooks left", permit, len(ctx.hooks))
	}
}

func TestActivityIsATaskOfThePool(t *testing.T) {
	r := newRig(t)
	names := make(chan string, 1)
	r.ctx = bobbin.WithTrace(r.ctx, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { names <- task.Name }})
	p := r.pool(bobbin.Config{
		Thread:     &bobbin.ThreadConfig{},
		WorkerInit: func(context.Context) (any, func() error, error) { return 40, nil, nil },
	})
	r.work(p, worker.Options{}, func(ctx context.Context, n int) (int, error) {
		w, _ := bobbin.WorkerOf(ctx)
		return w.State.(int) + n + int(activity.GetInfo(ctx).Attempt), nil
	})
	if got, err := r.remote(bobbintemporal.RemoteOptions{})(r.ctx, 1); got != 42 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
	if name := receive(r, names); name != "work" {
		t.Errorf("the task is named %q", name)
	}
}

func TestBusyWorkerLeavesTheRestToOthers(t *testing.T) {
	r := newRig(t)
	started := make(chan int, 10)
	busy := r.pool(bobbin.Config{Workers: 1})
	r.work(busy, worker.Options{}, hang(started))
	r.call(r.ctx, 0)
	receive(r, started)

	var calls []*bobbin.Future[int]
	for n := range 8 {
		calls = append(calls, r.call(r.ctx, n))
	}
	r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
	for n, call := range calls {
		r.want(call, 2*n)
	}
	if accepted := busy.Stats().Accepted; accepted != 1 {
		t.Errorf("the busy pool took %d activities", accepted)
	}
}

func TestOneResultServesTwoWorkers(t *testing.T) {
	r := newRig(t)
	opts, err := bobbintemporal.WorkerOptions(r.pool(bobbin.Config{Workers: 1}), worker.Options{})
	r.check(err)
	ctx, cancel := context.WithTimeout(r.ctx, 40*time.Second) // an idle poll lasts a minute
	defer cancel()
	for range 2 {
		r.queue += "+"
		w := worker.New(r.client, r.queue, opts)
		w.RegisterActivityWithOptions(double, activity.RegisterOptions{Name: "work"})
		r.check(w.Start())
		r.Cleanup(w.Stop)
		r.want(r.call(ctx, 21), 42)
	}
}

func TestInterruptedActivityGoesToAnotherWorker(t *testing.T) {
	for name, interrupt := range map[string]func(*bobbin.Pool, worker.Worker, context.CancelFunc){
		"the pool aborts":            func(p *bobbin.Pool, _ worker.Worker, _ context.CancelFunc) { p.Abort(nil) },
		"the worker's stop runs out": func(_ *bobbin.Pool, w worker.Worker, _ context.CancelFunc) { w.Stop() },
		"the worker's context ends": func(p *bobbin.Pool, _ worker.Worker, cancel context.CancelFunc) {
			p.Pause() // or it would poll again
			cancel()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			started := make(chan int, 1)
			p := r.pool(bobbin.Config{Workers: 1})
			background, cancel := context.WithCancel(r.ctx)
			defer cancel()
			w := r.work(p, worker.Options{WorkerStopTimeout: time.Millisecond, BackgroundActivityContext: background}, hang(started))
			call := r.call(r.ctx, 21)
			receive(r, started)
			interrupt(p, w, cancel)
			r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
			r.want(call, 42)
		})
	}
}

// A lateContext shows its end, but never gets round to telling the contexts made from it.
type lateContext struct{ context.Context }

func (lateContext) Value(any) any                { return nil }
func (lateContext) AfterFunc(func()) func() bool { return func() bool { return true } }

func TestActivityThatSeesThePoolsContextEndFirstIsInterrupted(t *testing.T) {
	app, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, err := bobbin.NewPool(lateContext{app}, bobbin.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = p.Close() }()
	opts, err := bobbintemporal.WorkerOptions(p, worker.Options{})
	if err != nil {
		t.Fatal(err)
	}
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment().SetWorkerOptions(opts)
	env.RegisterActivityWithOptions(func(context.Context) error {
		cancel()
		return app.Err()
	}, activity.RegisterOptions{Name: "work"})
	_, err = env.ExecuteActivity("work")
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); !ok || failure.Type() != "bobbin.Interrupted" {
		t.Errorf("got %v, want an interruption", err)
	}
}

// runWorkflow runs f, which a worker of the rig has, and returns its result.
func (r *rig) runWorkflow(f any) (result int, err error) {
	run, err := r.client.ExecuteWorkflow(r.ctx, client.StartWorkflowOptions{TaskQueue: r.queue}, f)
	r.check(err)
	err = run.Get(r.ctx, &result)
	return result, err
}

func tryOnce(ctx workflow.Context) (result int, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err = workflow.ExecuteActivity(ctx, "work", 21).Get(ctx, &result)
	return result, err
}

func TestRefusedActivityFailsAsRetryable(t *testing.T) {
	r := newRig(t)
	p := r.pool(bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
	r.check(p.Go(r.ctx, func(ctx context.Context) { <-ctx.Done() }))
	r.work(p, worker.Options{}, double, tryOnce)
	_, err := r.runWorkflow(tryOnce)
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); !ok || refusal.Type() != "bobbin.Interrupted" || refusal.NonRetryable() {
		t.Fatalf("got %v", err)
	}
}

func TestPendingResultIsCompletedLater(t *testing.T) {
	r := newRig(t)
	tokens := make(chan []byte, 1)
	p := r.pool(bobbin.Config{Workers: 1})
	w := r.work(p, worker.Options{}, func(ctx context.Context, _ int) (int, error) {
		tokens <- activity.GetInfo(ctx).TaskToken
		return 0, activity.ErrResultPending
	})
	call := r.call(r.ctx, 0)
	token := receive(r, tokens)
	w.Stop() // so that a failure would have been reported by now
	r.work(p, worker.Options{}, double)
	r.check(r.client.CompleteActivity(r.ctx, token, 42, nil))
	r.want(call, 42)
}

func inSession(ctx workflow.Context) (int, error) {
	ctx, err := workflow.CreateSession(ctx, &workflow.SessionOptions{CreationTimeout: time.Minute, ExecutionTimeout: time.Hour})
	if err != nil {
		return 0, err
	}
	defer workflow.CompleteSession(ctx)
	return tryOnce(ctx)
}

func TestSessionDoesNotOccupyTheOnlyWorker(t *testing.T) {
	r := newRig(t)
	r.work(r.pool(bobbin.Config{Workers: 1}), worker.Options{EnableSessionWorker: true}, double, inSession)
	if got, err := r.runWorkflow(inSession); got != 42 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
}

func doubleLocally(ctx workflow.Context) (n int, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Hour})
	err = workflow.ExecuteLocalActivity(ctx, double, 21).Get(ctx, &n)
	return n, err
}

func TestLocalActivityDoesNotWaitForThePool(t *testing.T) {
	r := newRig(t)
	p := r.pool(bobbin.Config{})
	p.Pause()
	r.work(p, worker.Options{}, double, doubleLocally)
	if got, err := r.runWorkflow(doubleLocally); got != 42 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
}

func TestFullPoolDoesNotUseUpTheAttemptsOfTheWholeQueue(t *testing.T) {
	r := newRig(t)
	p := r.pool(bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
	r.check(p.Go(r.ctx, func(ctx context.Context) { <-ctx.Done() }))
	for range 20 {
		_, err := r.client.ExecuteWorkflow(r.ctx, client.StartWorkflowOptions{TaskQueue: r.queue}, tryOnce)
		r.check(err)
	}
	began := time.Now()
	r.work(p, worker.Options{}, double, tryOnce)
	for p.Stats().Rejected < 5 {
		r.check(r.ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	if n, took := p.Stats().Rejected, time.Since(began); float64(n) > 1+took.Seconds() {
		t.Errorf("it took and failed %d activities in %v, want one a second", n, took)
	}
}
