package bobbin_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/trace"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// lifeTrace notes the start and end of scopes, pools and workers, and checks that both get one pointer.
func lifeTrace(t *testing.T, j *journal) *bobbin.Trace {
	var live sync.Map
	start := func(info any, name string) { live.Store(info, true); j.add("+" + name) }
	end := func(info any, name string) {
		_, started := live.LoadAndDelete(info)
		wantEqual(t, name+" started with the same pointer", started, true)
		j.add("-" + name)
	}
	return &bobbin.Trace{
		ScopeStart:  func(s *bobbin.ScopeInfo) { start(s, s.Name) },
		ScopeEnd:    func(s *bobbin.ScopeInfo) { end(s, s.Name) },
		PoolStart:   func(p *bobbin.PoolInfo) { start(p, p.Stats().Name) },
		PoolEnd:     func(p *bobbin.PoolInfo) { end(p, p.Stats().Name) },
		WorkerStart: func(w *bobbin.WorkerInfo) { start(w, w.Name) },
		WorkerEnd:   func(w *bobbin.WorkerInfo) { end(w, w.Name) },
		TaskStart:   func(_ context.Context, task bobbin.TaskInfo) { j.add("+" + task.Name) },
		TaskEnd:     func(_ context.Context, task bobbin.TaskInfo) { j.add("-" + task.Name) },
	}
}

// traceTasks returns a traced context, and a function that gives the one TaskEnd of a name.
func traceTasks(t *testing.T) (context.Context, func(name string) bobbin.TaskInfo) {
	var ends sync.Map
	ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
		if _, repeated := ends.Swap(task.Name, task); repeated {
			t.Errorf("%s ended twice", task.Name)
		}
	}})
	return ctx, func(name string) bobbin.TaskInfo {
		t.Helper()
		synctest.Wait()
		task, ok := ends.Load(name)
		if !ok {
			t.Fatalf("%s never ended", name)
		}
		return task.(bobbin.TaskInfo)
	}
}

func TestTraceEventsNest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second journal
		ctx := bobbin.WithTrace(bobbin.WithTrace(bobbin.WithTrace(bg, lifeTrace(t, &first)), &bobbin.Trace{}), lifeTrace(t, &second))
		wantErr(t, bobbin.RunScope(ctx, "s", func(ctx context.Context, s *bobbin.Scope) error {
			s.Defer(func() error { first.add("cleanup"); second.add("cleanup"); return nil })
			p := newPool(t, ctx, bobbin.Config{Name: "p", Workers: 1})
			return p.Go(ctx, func(ctx context.Context) {
				wantErr(t, p.Group(ctx, running(succeed), bobbin.Name("inner")), nil)
			}, bobbin.Name("outer"))
		}), nil)
		first.want(t, "+s +s-p +s-p-1 +outer +inner -inner -outer -s-p-1 -s-p cleanup -s")
		second.want(t, first.String())
	})
}

func TestTraceTimesAreExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, ended := traceTasks(t)
		p, start := newPool(t, ctx, bobbin.Config{Workers: 1}), time.Now()
		mustGo(t, p, detached(failAfter(time.Second, nil)), bobbin.Name("first"))
		submit(ctx, p, func(ctx context.Context) error {
			helped := submit(ctx, p, failAfter(4*time.Second, nil), bobbin.Name("helped"))
			time.Sleep(2 * time.Second)
			wantErr(t, await(helped), nil)
			wantErr(t, await(submit(bg, poolOf(t, 1), failAfter(8*time.Second, nil))), nil)
			return bobbin.RunGroup(ctx, running(failAfter(16*time.Second, nil)), bobbin.Name("apart"))
		}, bobbin.Name("waiter"))
		wantErr(t, p.Close(), nil)
		for name, want := range map[string]string{ // start, wait, run, self
			"first":  "0s 0s 1s 1s",
			"waiter": "1s 1s 30s 2s",
			"helped": "3s 2s 4s 4s",
			"apart":  "15s 0s 16s 16s",
		} {
			task := ended(name)
			wantEqual(t, name, fmt.Sprint(task.Start.Sub(start), task.Wait, task.Run, task.Self), want)
		}
	})
}

func TestTraceReportsEveryOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, ended := traceTasks(t)
		var j journal
		ctx = bobbin.WithTrace(ctx, &bobbin.Trace{TaskStart: func(_ context.Context, task bobbin.TaskInfo) { j.add(task.Name) }})
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		submit(bg, p, succeed, bobbin.Name("completed"))
		submit(bg, p, failWith(errBoom), bobbin.Name("failed"))
		submit(bg, p, explode, bobbin.Name("panicked"))
		mustGo(t, p, detached(exitGoroutine), bobbin.Name("panicked/Goexit"))
		mustGo(t, p, detached(untilCanceled), bobbin.Name("completed/Go"))
		synctest.Wait()
		skipped := submit(bg, p, succeed, bobbin.Name("skipped"))
		timed, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		mustGo(t, p, nop, bobbin.Name("dropped"))
		submit(bg, p, succeed, bobbin.Name("dropped/future"))
		go func() { _ = p.Group(bg, running(succeed), bobbin.Name("dropped/group")) }()
		_ = p.Group(timed, running(succeed), bobbin.Name("skipped/group"))
		skipped.Cancel(nil)
		p.Abort(errAbort)

		const ran = "completed failed panicked panicked/Goexit completed/Go"
		for name := range strings.FieldsSeq(ran + " skipped skipped/group dropped dropped/future dropped/group") {
			task := ended(name)
			outcome, _, _ := strings.Cut(name, "/")
			wantEqual(t, name, task.Outcome.String(), outcome)
			if task.Outcome >= bobbin.OutcomeSkipped && (task.Worker != nil || task.Wait != time.Second || task.Run != 0) {
				t.Errorf("%+v, want a second's wait and no run", task)
			}
		}
		j.want(t, ran)
	})
}

func TestTraceGivesEachTasksPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, ended := traceTasks(t)
		app, _ := newScope(t, ctx, "app")
		phase, _ := newScope(t, app, "phase")
		p := newPool(t, app, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns})
		release := occupy(t, p, 1)
		wantErr(t, p.Go(phase, func(ctx context.Context) { wantErr(t, p.Go(ctx, nop, bobbin.Name("heir")), nil) }, bobbin.Name("queued")), nil)
		mustGo(t, p, nop)
		release()

		queued := ended("queued")
		wantEqual(t, "places", fmt.Sprint([]string{queued.Scope.Name, queued.Pool.Name, queued.Worker.Name}), "[app-phase app-pool app-pool-1]")
		wantEqual(t, "the phase's parent", queued.Scope.Parent, queued.Pool.Scope)
		wantEqual(t, "the worker's pool", queued.Worker.Pool, queued.Pool)
		wantEqual(t, "the inherited phase", ended("heir").Scope, queued.Scope)
		if inline := ended("bobbin_test.nop"); inline.Worker != nil || inline.Scope != nil || inline.Pool != queued.Pool {
			t.Errorf("the task that its caller ran: %+v", inline)
		}

		wantErr(t, bobbin.RunGroup(phase, running(succeed), bobbin.Name("bare")), nil)
		if bare := ended("bare"); bare.Worker != nil || bare.Pool != nil || bare.Scope != queued.Scope {
			t.Errorf("the task of RunGroup: %+v", bare)
		}
	})
}

func TestTracedGroupOnAnUntracedPool(t *testing.T) {
	p := poolOf(t, 1)
	var j journal
	note := func(ctx context.Context, task bobbin.TaskInfo) {
		j.add(fmt.Sprint(task.Name, ":", ctx.Value(ctxKey{})))
	}
	ctx := bobbin.WithTrace(context.WithValue(bg, ctxKey{}, 7), &bobbin.Trace{TaskStart: note, TaskEnd: note})
	wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
		g.Go(succeed)
		g.Go(succeed, bobbin.Name("own"))
		return nil
	}, bobbin.Name("group")), nil)
	j.want(t, "group:7 group:7 own:7 own:7")
}

func TestGroupOnATracedPoolIsTracedInsideAnUntracedOne(t *testing.T) {
	var j journal
	traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { j.add(task.Name) }})
	p := newPool(t, traced, bobbin.Config{})
	wantErr(t, bobbin.RunGroup(bg, running(func(ctx context.Context) error {
		return p.Group(ctx, running(succeed), bobbin.Name("inner"))
	})), nil)
	j.want(t, "inner")
}

func TestTracedTaskIsNotChargedForAnUntracedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		var run time.Duration
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { run += task.Run }})
		quick := spawn(func() error { return p.Group(traced, repeating(10, sleepFor(time.Second))) })
		slow := spawn(func() error { return p.Group(bg, repeating(10, sleepFor(time.Hour))) })
		synctest.Wait()
		release()
		wantErr(t, <-quick, nil)
		wantErr(t, <-slow, nil)
		wantEqual(t, "time run", run, 10*time.Second)
	})
}

func TestTaskIsNotChargedForOneThatItRunsAsItsSubmitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			j.add(fmt.Sprint(task.Name, " ", task.Run, " ", task.Self, ";"))
		}})
		p, inline := newPool(t, traced, bobbin.Config{}), newPool(t, traced, runOnCaller)
		occupy(t, inline, 1)
		wantErr(t, await(submit(bg, p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return inline.Go(ctx, detached(sleepFor(time.Minute)), bobbin.Name("inner"))
		}, bobbin.Name("outer"))), nil)
		j.want(t, "inner 1m0s 1m0s; outer 1m1s 1s;")
	})
}

func TestTasksAppearByNameInAnExecutionTrace(t *testing.T) {
	p := poolOf(t, 1)
	var capture bytes.Buffer
	if err := trace.Start(&capture); err != nil {
		t.Skip("the execution tracer is in use:", err)
	}
	mustGo(t, p, nop, bobbin.Name("traced go"))
	submit(bg, p, succeed, bobbin.Name("traced future"))
	wantErr(t, p.Group(bg, running(succeed), bobbin.Name("traced group")), nil)
	wantErr(t, bobbin.RunGroup(bg, running(succeed), bobbin.Name("traced RunGroup")), nil)
	wantErr(t, p.Close(), nil)
	trace.Stop()
	for _, name := range []string{"traced go", "traced future", "traced group", "traced RunGroup"} {
		wantEqual(t, name, bytes.Contains(capture.Bytes(), []byte(name)), true)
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

func TestPanicInScopeStartReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{ScopeStart: func(s *bobbin.ScopeInfo) {
			if s.Parent != nil {
				panic("hook")
			}
		}})
		defer func() {
			if v := recover(); v != "hook" {
				t.Errorf("recovered %v", v)
			}
		}()
		_ = bobbin.RunScope(ctx, "outer", func(ctx context.Context, _ *bobbin.Scope) error {
			return bobbin.RunScope(ctx, "inner", func(context.Context, *bobbin.Scope) error { return nil })
		})
	})
}
