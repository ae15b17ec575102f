package bobbin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// Each worker has a buffer of its own, which its tasks use without a lock.
func ExampleWorkerOf() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		WorkerInit: func(context.Context) (state any, cleanup func() error, err error) {
			return new(bytes.Buffer), nil, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	page := bobbin.Submit(ctx, pool, func(ctx context.Context) (string, error) {
		worker, _ := bobbin.WorkerOf(ctx)
		buf := worker.State.(*bytes.Buffer)
		buf.Reset()
		fmt.Fprintf(buf, "page %d", 1)
		return buf.String(), nil
	})
	fmt.Println(page.Wait(ctx))

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: page 1 <nil>
}

func closeWorkers(t *testing.T, owner interface{ Close() error }) {
	t.Helper()
	if err := owner.Close(); err != nil {
		t.Errorf("Close: %v", err)
	}
}

// onEachWorker calls f in n tasks that wait for each other, and so on n workers.
func onEachWorker(t *testing.T, p *bobbin.Pool, n int, f func(ctx context.Context, i int)) {
	t.Helper()
	var met sync.WaitGroup
	met.Add(n)
	for i := range n {
		mustGo(t, p, func(ctx context.Context) {
			f(ctx, i)
			met.Done()
			met.Wait()
		})
	}
	met.Wait()
}

// bothWorkerKinds runs test in a bubble, for goroutines and for threads.
func bothWorkerKinds(t *testing.T, test func(t *testing.T, thread *bobbin.ThreadConfig)) {
	for name, thread := range map[string]*bobbin.ThreadConfig{"goroutines": nil, "threads": {}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, thread) })
		})
	}
}

// An initLedger is a WorkerInit that counts its calls and their cleanups. A
// worker's state is the number of its call.
type initLedger struct {
	calls, live atomic.Int32
	before      func(call int32) error // may be nil
}

func (l *initLedger) init(context.Context) (any, func() error, error) {
	call := l.calls.Add(1)
	if l.before != nil {
		if err := l.before(call); err != nil {
			return nil, nil, err
		}
	}
	l.live.Add(1)
	return call, func() error { l.live.Add(-1); return nil }, nil
}

func (l *initLedger) want(t *testing.T, calls, live int32) {
	t.Helper()
	if c, n := l.calls.Load(), l.live.Load(); c != calls || n != live {
		t.Errorf("%d calls of WorkerInit left %d states live, want %d and %d", c, n, calls, live)
	}
}

var errWorkerInit = errors.New("no connection")

func TestWorkerInitRunsOncePerWorker(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		var ledger initLedger
		p := newPool(t, t.Context(), bobbin.Config{Workers: 3, Thread: thread, WorkerInit: ledger.init})
		ledger.want(t, 1, 1)

		var mu sync.Mutex
		seen := map[bobbin.Worker]bool{}
		for range 5 {
			onEachWorker(t, p, 3, func(ctx context.Context, _ int) {
				w, _ := bobbin.WorkerOf(ctx)
				mu.Lock()
				defer mu.Unlock()
				seen[w] = true
			})
		}
		if len(seen) != 3 {
			t.Errorf("three workers appeared as %v", seen)
		}
		ledger.want(t, 3, 3)
		closeWorkers(t, p)
		ledger.want(t, 3, 0)
	})
}

func TestWorkerCleanupRunsHoweverTheWorkerEnds(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *bobbin.Pool){
		"retirement": func(*testing.T, *bobbin.Pool) { time.Sleep(time.Hour) },
		"abort":      func(_ *testing.T, p *bobbin.Pool) { p.Abort(nil); <-p.Done() },
		"Goexit": func(t *testing.T, p *bobbin.Pool) {
			mustGo(t, p, func(context.Context) { runtime.Goexit() })
			closeWorkers(t, p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
				var ledger initLedger
				p := newPool(t, t.Context(), bobbin.Config{
					Workers: 2, IdleTimeout: time.Second, Thread: thread, WorkerInit: ledger.init,
				})
				onEachWorker(t, p, 2, func(context.Context, int) {})
				end(t, p)
				if live := ledger.live.Load(); live != 0 {
					t.Errorf("%d states were not cleaned up", live)
				}
			})
		})
	}
}

func TestWorkerCleanupIsAwaitedAndItsErrorReturned(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		errs := []error{errors.New("first flush"), errors.New("second flush")}
		var calls atomic.Int32
		var p *bobbin.Pool
		p = newPool(t, t.Context(), bobbin.Config{
			Workers: 2, Thread: thread,
			WorkerInit: func(context.Context) (any, func() error, error) {
				err := errs[calls.Add(1)-1]
				return nil, func() error {
					if err := p.Close(); !errors.Is(err, bobbin.ErrSelfJoin) {
						t.Errorf("Close in a cleanup: %v", err)
					}
					time.Sleep(time.Second)
					return err
				}, nil
			},
		})
		onEachWorker(t, p, 2, func(context.Context, int) {})
		start := time.Now()
		if err := p.Close(); !errors.Is(err, errs[0]) || !errors.Is(err, errs[1]) || time.Since(start) != time.Second {
			t.Errorf("Close returned %v after %v, want both errors after 1s", err, time.Since(start))
		}
	})
}

func TestErrorsOfManyCleanupsAreEachKeptOrLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const retired, kept = 300, 256
		var log journal
		p := newPool(t, bg, bobbin.Config{
			Workers: 1, IdleTimeout: time.Second, Logger: log.logger(), WorkerInit: onWorkerExit(func() error { return errBoom }),
		})
		for range retired {
			pass(time.Minute)
			inTask(t, p, nop)
		}
		wantEqual(t, "errors returned, with that of the last worker", strings.Count(p.Close().Error(), "boom"), kept+1)
		wantEqual(t, "errors logged", strings.Count(log.String(), "boom"), retired-kept)
	})
}

func TestWorkerInitFailureFailsNewPool(t *testing.T) {
	for name, tt := range map[string]struct {
		fail func(int32) error
		want error
	}{
		"error":  {func(int32) error { return errWorkerInit }, errWorkerInit},
		"panic":  {func(int32) error { panic(errWorkerInit) }, errWorkerInit},
		"Goexit": {func(int32) error { runtime.Goexit(); return nil }, bobbin.ErrGoexit},
	} {
		t.Run(name, func(t *testing.T) {
			bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
				ctx, scope := bobbin.NewScope(t.Context(), "app")
				ledger := initLedger{before: tt.fail}
				p, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 4, MinWorkers: 4, Thread: thread, WorkerInit: ledger.init})
				if p != nil || !errors.Is(err, tt.want) {
					t.Errorf("NewPool: %v, want %v", err, tt.want)
				}
				wantText(t, fmt.Sprint(err), "WorkerInit")
				if stats := scope.Stats(); len(stats) != 0 {
					t.Errorf("the scope still has %+v", stats)
				}
				closeWorkers(t, scope)
				ledger.want(t, 1, 0)
			})
		})
	}
}

func TestFailureThatNewPoolReturnsIsNotLoggedToo(t *testing.T) {
	var log journal
	ledger := initLedger{before: func(int32) error { return errWorkerInit }}
	_, err := bobbin.NewPool(bg, bobbin.Config{WorkerInit: ledger.init, Logger: log.logger()})
	wantErr(t, err, errWorkerInit)
	log.want(t, "")
}

func TestWorkerStateIsSharedWithTasksThatAWaiterRuns(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		p := newPool(t, t.Context(), bobbin.Config{Name: "db", Workers: 1, Thread: thread, WorkerInit: new(initLedger).init})
		check := func(ctx context.Context) error {
			if w, ok := bobbin.WorkerOf(ctx); !ok || w != (bobbin.Worker{Name: "db-1", State: int32(1)}) {
				return fmt.Errorf("WorkerOf = %+v, %v", w, ok)
			}
			return nil
		}
		mustGo(t, p, func(ctx context.Context) {
			_, futureErr := bobbin.Submit(ctx, p, func(ctx context.Context) (any, error) { return nil, check(ctx) }).Wait(ctx)
			groupErr := p.Group(ctx, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(check)
				return check(ctx)
			})
			if err := errors.Join(check(ctx), futureErr, groupErr); err != nil {
				t.Error(err)
			}
		})
		closeWorkers(t, p)
	})
}

func TestWorkerOfIsFalseOffTheWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantNoWorker := func(ctx context.Context, where string) {
			if w, ok := bobbin.WorkerOf(ctx); ok || w != (bobbin.Worker{}) {
				t.Errorf("WorkerOf %s = %+v, %v", where, w, ok)
			}
		}
		wantNoWorker(t.Context(), "outside any task")

		p := newPool(t, t.Context(), bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns})
		leaked := make(chan context.Context)
		mustGo(t, p, func(ctx context.Context) {
			_ = bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(ctx context.Context) error { wantNoWorker(ctx, "in a task of RunGroup"); return nil })
				return nil
			})
			leaked <- ctx
			time.Sleep(time.Second)
		})
		wantNoWorker(<-leaked, "with a task's context on another goroutine")
		mustGo(t, p, func(ctx context.Context) { wantNoWorker(ctx, "in a task that its caller runs") })
		inTask(t, poolOf(t, 1), func(context.Context) {
			mustGo(t, p, func(ctx context.Context) { wantNoWorker(ctx, "in a task that another pool's worker runs") })
		})
		closeWorkers(t, p)
	})
}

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
