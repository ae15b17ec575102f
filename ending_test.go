package bobbin_test

// What holds at the very end of a pool or scope, and while an abort spreads.

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestScopeMadeByATaskIsCleanedUpInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := bobbin.NewScope(bg, "app")
		cleaned := make(chan string, 2)
		mustGo(t, newPool(t, ctx, bobbin.Config{}), func(ctx context.Context) {
			for _, name := range []string{"older", "newer"} {
				ctx, child := bobbin.NewScope(ctx, name)
				child.Defer(func() error {
					cleaned <- name
					return ctx.Err()
				})
			}
		})
		if err := s.Close(); err != nil {
			t.Errorf("a scope's context ended before its cleanup: %v", err)
		}
		if got := []string{<-cleaned, <-cleaned}; !slices.Equal(got, []string{"newer", "older"}) {
			t.Errorf("cleaned up in the order %v", got)
		}
	})
}

func TestAbortIsReportedWhenATaskSeesItOnTheScopeFirst(t *testing.T) {
	for range 5 {
		ctx, s := bobbin.NewScope(bg, "app")
		for range 5000 {
			cancellation.New(ctx) // the abort reaches these before the pool
		}
		started := make(chan struct{})
		mustGo(t, newPool(t, ctx, bobbin.Config{}), func(context.Context) {
			close(started)
			<-ctx.Done()
		})
		<-started
		cause := errors.New("out of time")
		s.Abort(cause)
		if err := s.Close(); !errors.Is(err, cause) {
			t.Fatalf("Close = %v after an abort cut a task short", err)
		}
	}
}

func TestFutureLostToAnAbortIsDroppedAndNotSkipped(t *testing.T) {
	cause := errors.New("out of time")
	for i := range scaled(2000) {
		p := newPool(t, bg, bobbin.Config{Workers: 1})
		f := bobbin.Submit(bg, p, func(context.Context) (int, error) { return 1, nil })
		for range i % 4 {
			runtime.Gosched()
		}
		p.Abort(cause)
		closeErr := p.Close()
		if _, err := f.Wait(bg); err != nil && (!errors.Is(err, bobbin.ErrDropped) || closeErr == nil) {
			t.Fatalf("the future ended with %v, and the pool with %v", err, closeErr)
		}
	}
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

func TestIdleTracedWorkerKeepsNothingOfAnEndedScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bobbin.WithTrace(bg, &bobbin.Trace{}), bobbin.Config{Workers: 1, MinWorkers: 1})
		type key struct{}
		value := new([1 << 10]byte)
		held := weak.Make(value)
		ctx, s := bobbin.NewScope(context.WithValue(context.Background(), key{}, value), "request")
		wantErr(t, p.Go(ctx, nop), nil)
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		synctest.Wait()
		runtime.GC()
		if held.Value() != nil {
			t.Error("the request's value is still reachable")
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestWorkerKeepsItsLabelsAfterATaskSetsItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1})
		err := p.Go(pprof.WithLabels(bg, pprof.Labels("request", "first")), func(ctx context.Context) {
			pprof.Do(ctx, pprof.Labels("step", "parse"), nop)
		})
		wantErr(t, err, nil)
		synctest.Wait()
		var dump bytes.Buffer
		mustGo(t, p, func(context.Context) { _ = pprof.Lookup("goroutine").WriteTo(&dump, 1) })
		if err := p.Close(); err != nil {
			t.Error(err)
		}
		own, foreign := strings.Contains(dump.String(), `"labelled-1"`), strings.Contains(dump.String(), `"request"`)
		if !own || foreign {
			t.Errorf("the worker has its own labels: %t; an earlier submitter's: %t", own, foreign)
		}
	})
}

func TestShutdownWaitsForAFutureThatIsBeingSkipped(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Outcome == bobbin.OutcomeSkipped {
				time.Sleep(time.Second)
				j.add("hook")
			}
		}})
		p := open(traced, bobbin.Config{Workers: 1})
		release := occupy(t, p.Pool, 1)
		f := submit(bg, p.Pool, mustNotRun(t))
		go f.Cancel(errBoom)
		synctest.Wait()
		release()
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "hook")
		wantEqual(t, "settled at the join", isClosed(f.Done()), true)
		wantErr(t, await(f), errBoom)
	})
}

func TestFutureIsSettledWhenCancelReturnsThoughAnotherGoroutineWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		traced := bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(context.Context, bobbin.TaskInfo) { time.Sleep(time.Hour) }})
		p := newPool(t, traced, bobbin.Config{Workers: 1})
		defer occupy(t, p, 1)()
		token := cancellation.New(t.Context())
		_, err := cancellation.Register(token, func(error) { time.Sleep(time.Second) })
		wantErr(t, err, nil)
		f := submit(token, p, mustNotRun(t))
		waited := spawn(func() error {
			<-token.Done()
			return token.Wait(t.Context())
		})
		token.Cancel(nil)
		wantEqual(t, "settled", isClosed(f.Done()), true)
		wantErr(t, <-waited, nil)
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
