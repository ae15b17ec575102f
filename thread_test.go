//go:build linux || windows

package bobbin_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/osthread/threadtest"
)

// threadsOf returns the settings of n of p's threads, all at work at once.
func threadsOf(t *testing.T, p *bobbin.Pool, n int) []threadtest.Settings {
	t.Helper()
	threads := make([]threadtest.Settings, n)
	onEachWorker(t, p, n, func(_ context.Context, i int) { threads[i] = threadtest.Current(t) })
	return threads
}

func wantThreadsEnded(t *testing.T, threads ...threadtest.Settings) {
	t.Helper()
	for _, thread := range threads {
		if threadtest.Alive(thread.ID) {
			t.Errorf("thread %d (%s) is still alive", thread.ID, thread.Name)
		}
	}
}

func TestThreadRunsAllOfItsWorkersCode(t *testing.T) {
	onOwnThread := func(ctx context.Context) error {
		runtime.Gosched() // an unlocked goroutine could move now
		w, _ := bobbin.WorkerOf(ctx)
		if id := threadtest.ID(); w.State != id || id == os.Getpid() {
			t.Errorf("%s started on thread %v and is on %d, in process %d", w.Name, w.State, id, os.Getpid())
		}
		return nil
	}
	p := newPool(t, t.Context(), bobbin.Config{
		Workers: 3,
		Thread:  &bobbin.ThreadConfig{},
		WorkerInit: func(context.Context) (any, func() error, error) {
			id := threadtest.ID()
			return id, func() error {
				if threadtest.ID() != id {
					return errors.New("the cleanup is on another thread")
				}
				return nil
			}, nil
		},
	})
	for range 50 {
		mustGo(t, p, func(ctx context.Context) {
			_ = onOwnThread(ctx)
			err := p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(onOwnThread)
				g.Go(onOwnThread)
				return nil
			})
			if err := errors.Join(err, onOwnThread(ctx)); err != nil {
				t.Error(err)
			}
		})
	}
	closeWorkers(t, p)
}

func TestThreadsHaveTheirNamesPriorityAndCPUs(t *testing.T) {
	normal := threadsOf(t, newPool(t, t.Context(), bobbin.Config{Thread: &bobbin.ThreadConfig{}}), 1)[0]
	cpu := normal.CPUs[len(normal.CPUs)-1]
	want := []string{"compile-parse-io-1", "compile-parse-io-2"}
	if runtime.GOOS == "linux" {
		want = []string{"pile-parse-io-1", "pile-parse-io-2"}
	}

	ctx, scope := bobbin.NewScope(t.Context(), "compile")
	settings := &bobbin.ThreadConfig{Priority: bobbin.PriorityLow, CPUs: []int{cpu}}
	p := newPool(t, ctx, bobbin.Config{Name: "parse-io", Workers: 2, IdleTimeout: bobbin.Forever, Thread: settings})
	settings.Priority, settings.CPUs[0] = bobbin.PriorityNormal, -1 // too late to matter

	var names []string
	threads := threadsOf(t, p, 2)
	for _, thread := range threads {
		names = append(names, thread.Name)
		if thread.Priority >= normal.Priority || !slices.Equal(thread.CPUs, []int{cpu}) {
			t.Errorf("got %+v, want CPU %d and a priority below %d", thread, cpu, normal.Priority)
		}
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		t.Errorf("the threads are named %q, want %q", names, want)
	}
	closeWorkers(t, scope)
	wantThreadsEnded(t, threads...)
}

func TestThreadPrioritiesKeepTheirOrder(t *testing.T) {
	var got []int
	for _, priority := range []bobbin.ThreadPriority{bobbin.PriorityBackground, bobbin.PriorityLow, bobbin.PriorityNormal, bobbin.PriorityHigh} {
		p, err := bobbin.NewPool(t.Context(), bobbin.Config{Thread: &bobbin.ThreadConfig{Priority: priority}})
		if priority == bobbin.PriorityHigh && errors.Is(err, os.ErrPermission) && strings.Contains(err.Error(), "Priority") {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		got = append(got, threadsOf(t, p, 1)[0].Priority)
		closeWorkers(t, p)
	}
	if !slices.IsSorted(got) || got[1] == got[2] {
		t.Errorf("from PriorityBackground upward, the OS has %v", got)
	}
}

func TestThreadSettingsDoNotSpread(t *testing.T) {
	plain := bobbin.Config{Workers: 16, Thread: &bobbin.ThreadConfig{}}
	before := threadsOf(t, newPool(t, t.Context(), plain), 1)[0]
	tuned := newPool(t, t.Context(), bobbin.Config{
		Thread: &bobbin.ThreadConfig{Priority: bobbin.PriorityBackground, CPUs: before.CPUs[:1]},
	})
	// The new threads are asked for from the tuned one.
	onEachWorker(t, tuned, 1, func(context.Context, int) {
		for _, thread := range threadsOf(t, newPool(t, t.Context(), plain), 16) {
			if thread.Priority != before.Priority || !slices.Equal(thread.CPUs, before.CPUs) {
				t.Errorf("got %+v, want the settings of %+v", thread, before)
			}
		}
	})
}

func TestThreadsHaveEndedForEveryCallerOfClose(t *testing.T) {
	for round := range 30 {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 3, Thread: &bobbin.ThreadConfig{}})
		threads := threadsOf(t, p, 3)
		if round%2 == 1 {
			p.Abort(nil)
		}
		var callers sync.WaitGroup
		for _, join := range []func(){func() { _ = p.Close() }, func() { _ = p.Close() }, func() { <-p.Done() }} {
			callers.Go(func() {
				join()
				wantThreadsEnded(t, threads...)
			})
		}
		callers.Wait()
	}
}

func TestThreadEndsWhenItsWorkerRetires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, IdleTimeout: time.Second, Thread: &bobbin.ThreadConfig{}})
		threads := threadsOf(t, p, 2)
		time.Sleep(time.Minute)
		wantThreadsEnded(t, threads...)
		threadsOf(t, p, 2)
	})
}

func TestThreadIsReplacedAfterGoexit(t *testing.T) {
	p := newPool(t, t.Context(), bobbin.Config{Workers: 1, Thread: &bobbin.ThreadConfig{}})
	first := threadsOf(t, p, 1)[0]
	mustGo(t, p, func(context.Context) { runtime.Goexit() })
	second := threadsOf(t, p, 1)[0]
	if !strings.HasPrefix(second.Name, "pool-") {
		t.Errorf("the next task ran on a thread named %q", second.Name)
	}
	closeWorkers(t, p)
	wantThreadsEnded(t, first, second)
}

func TestThreadIsNotJoinedByItself(t *testing.T) {
	p := newPool(t, t.Context(), bobbin.Config{Workers: 2, Thread: &bobbin.ThreadConfig{}})
	threads := threadsOf(t, p, 2)
	mustGo(t, p, func(context.Context) {
		if err := p.Close(); !errors.Is(err, bobbin.ErrSelfJoin) {
			t.Errorf("Close inside a task: %v", err)
		}
	})
	<-p.Done()
	wantThreadsEnded(t, threads...)
}

func TestThreadSettingThatIsRefusedFailsNewPool(t *testing.T) {
	for field, settings := range map[string][]bobbin.ThreadConfig{
		"CPUs":     {{CPUs: []int{-1}}, {CPUs: []int{8000}}, {CPUs: []int{0, 8000}}},
		"Priority": {{Priority: 99}},
	} {
		for _, thread := range settings {
			synctest.Test(t, func(t *testing.T) {
				p, err := bobbin.NewPool(t.Context(), bobbin.Config{
					Workers: 4, MinWorkers: 4, Thread: &thread,
					WorkerInit: func(context.Context) (any, func() error, error) {
						t.Error("WorkerInit ran on a thread that lacks its settings")
						return nil, nil, nil
					},
				})
				if p != nil || err == nil || !strings.Contains(err.Error(), field) {
					t.Errorf("%+v: got %v, want an error that names %s", thread, err, field)
				}
			})
		}
	}
}

var threadCapTested bool

func TestThreadsOfAnElasticPoolAreCapped(t *testing.T) {
	if testing.Short() || threadCapTested {
		t.Skip("starts thousands of threads, so it runs once, and not under -short")
	}
	threadCapTested = true
	const fatalLimit = 10000 // the default of debug.SetMaxThreads
	p := newPool(t, t.Context(), bobbin.Config{Workers: bobbin.Unlimited, Thread: &bobbin.ThreadConfig{}})
	var started sync.WaitGroup
	release := make(chan struct{})
	defer close(release)
	for accepted := 0; accepted < fatalLimit*9/10; accepted++ {
		started.Add(1)
		err := p.Go(t.Context(), func(context.Context) {
			started.Done()
			<-release
		})
		if err == nil {
			continue
		}
		started.Done()
		started.Wait() // each accepted task has a thread
		if stats := p.Stats(); !errors.Is(err, bobbin.ErrFull) || stats.Workers != accepted || stats.Rejected != 1 {
			t.Errorf("after %d tasks: %v, %+v", accepted, err, stats)
		}
		wantErr(t, p.Go(t.Context(), nop, bobbin.Key("held")), nil)
		return
	}
	t.Error("the pool came close to the runtime's limit without refusing a task")
}

var spareCapTested bool

func TestThreadsOfUnlimitedSparesAreCapped(t *testing.T) {
	if testing.Short() || spareCapTested {
		t.Skip("starts thousands of threads, so it runs once, and not under -short")
	}
	spareCapTested = true
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, Spares: bobbin.Unlimited, Thread: &bobbin.ThreadConfig{}})
		for range 2100 {
			mustGo(t, p, func(ctx context.Context) { bobbin.Blocking(ctx, func() { time.Sleep(time.Second) }) })
		}
		wantErr(t, p.Close(), nil)
		wantEqual(t, "PeakWorkers", p.Stats().PeakWorkers, 1+2048)
	})
}
