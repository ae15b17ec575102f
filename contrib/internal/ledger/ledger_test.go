package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/ledger"
)

type fixture struct {
	*ledger.Ledger
	t        *testing.T
	ctx      context.Context
	recorded atomic.Int64
}

func setUp(t *testing.T, cfg ledger.Config) *fixture {
	f := &fixture{t: t}
	cfg.NewRecorder = func(string) ledger.Recorder {
		return func(context.Context, bobbin.TaskInfo) { f.recorded.Add(1) }
	}
	f.Ledger = ledger.New(cfg)
	f.ctx = bobbin.WithTrace(context.Background(), f.Trace())
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

// open returns a pool that has been given one task. It is named "app-NAME".
func (f *fixture) open(cfg bobbin.Config) *bobbin.Scope {
	ctx, scope := bobbin.NewScope(f.ctx, "app")
	p, err := bobbin.NewPool(ctx, cfg)
	if err != nil {
		panic(err)
	}
	f.check(p.Go(ctx, func(context.Context) {}))
	return scope
}

func (f *fixture) series() map[string]ledger.Series {
	byLabel := map[string]ledger.Series{}
	for _, s := range f.Snapshot() {
		byLabel[s.Name] = s
	}
	return byLabel
}

func TestPoolsOfOneNameAddUpAndCountersOutliveThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, ledger.Config{})
		want := func(pools, maxWorkers, queueSize int, completed uint64) {
			t.Helper()
			synctest.Wait()
			s := f.series()["app-io"]
			if s.Pools != pools || s.MaxWorkers != maxWorkers || s.QueueSize != queueSize ||
				s.Accepted != completed || s.Completed != completed {
				t.Errorf("got %+v", s)
			}
		}
		a := f.open(bobbin.Config{Name: "io", Workers: 2, QueueSize: 10})
		b := f.open(bobbin.Config{Name: "io", Workers: 3, QueueSize: bobbin.NoQueue})
		want(2, 5, 10, 2)
		c := f.open(bobbin.Config{Name: "io", Workers: 1, QueueSize: bobbin.Unlimited})
		want(3, 6, bobbin.Unlimited, 3)
		f.check(errors.Join(a.Close(), c.Close()))
		want(1, 3, 0, 3)
		f.check(b.Close())
		want(0, 0, 0, 3)
	})
}

func TestLabelsAreBoundedAndValid(t *testing.T) {
	f := setUp(t, ledger.Config{MaxLabels: 2})
	for _, name := range []string{"a", "b\xff", "c", "d", "a"} {
		f.check(f.open(bobbin.Config{Name: name}).Close())
	}
	got := map[string]uint64{}
	for label, s := range f.series() {
		got[label] = s.Completed
	}
	if want := map[string]uint64{"app-a": 2, "app-b\uFFFD": 1, ledger.Overflow: 2}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLabelFuncMergesNames(t *testing.T) {
	f := setUp(t, ledger.Config{Label: func(p *bobbin.PoolInfo) string { return p.Scope.Name }})
	for i := range 3 {
		f.check(f.open(bobbin.Config{Name: fmt.Sprint(i)}).Close())
	}
	if got := slices.Collect(maps.Keys(f.series())); !slices.Equal(got, []string{"app"}) {
		t.Errorf("got labels %q", got)
	}
}

func TestCountersNeverFallWhilePoolsComeAndGo(t *testing.T) {
	const makers, each = 4, 100
	f := setUp(t, ledger.Config{})
	var wg sync.WaitGroup
	for range makers {
		wg.Go(func() {
			for range each {
				f.check(f.open(bobbin.Config{}).Close())
			}
		})
	}
	defer wg.Wait()
	for last := (ledger.Series{}); last.Completed < makers*each || last.Pools > 0; runtime.Gosched() {
		s := f.series()["app-pool"]
		if s.Completed < last.Completed || s.Accepted < last.Accepted || s.Accepted > makers*each {
			t.Fatalf("got %+v after %+v", s, last)
		}
		last = s
	}
}

func TestOnlyTasksThatRanOnATracedPoolAreRecorded(t *testing.T) {
	f := setUp(t, ledger.Config{})
	errFailed := errors.New("failed")
	failThenSkip := func(_ context.Context, g *bobbin.Group) error {
		for range 2 {
			g.Go(func(context.Context) error { return errFailed })
		}
		return nil
	}
	results := []error{bobbin.RunGroup(f.ctx, failThenSkip)}
	for _, ctx := range []context.Context{context.Background(), f.ctx} {
		p, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1})
		f.check(err)
		results = append(results, p.Group(f.ctx, failThenSkip))
		f.check(p.Close())
	}
	for _, err := range results {
		if !errors.Is(err, errFailed) {
			t.Errorf("a group returned %v", err)
		}
	}
	if s := f.series()["pool"]; s.Completed != 1 || s.Failed != 1 || f.recorded.Load() != 1 {
		t.Errorf("got %+v and %d records, want one failed task", s, f.recorded.Load())
	}
}

func TestClosedPoolIsNotKept(t *testing.T) {
	var info weak.Pointer[bobbin.PoolInfo]
	var f *fixture
	synctest.Test(t, func(t *testing.T) {
		f = setUp(t, ledger.Config{Label: func(p *bobbin.PoolInfo) string {
			info = weak.Make(p)
			return p.Name
		}})
		f.check(f.open(bobbin.Config{}).Close())
	})
	for range 100 {
		if runtime.GC(); info.Value() == nil {
			break
		}
	}
	if info.Value() != nil {
		t.Error("the pool is still reachable")
	}
	runtime.KeepAlive(f)
}

// A closed pool goes on counting refusals, which its series no longer follows.
func TestRejectedNeverFallsWhileRefusingPoolsClose(t *testing.T) {
	f := setUp(t, ledger.Config{})
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		defer done.Store(true)
		for range 2000 {
			info := &bobbin.PoolInfo{Name: "pool"}
			var rejected atomic.Uint64
			info.Stats = func() bobbin.Stats {
				defer runtime.Gosched()
				return bobbin.Stats{Rejected: rejected.Add(1)}
			}
			f.Trace().PoolStart(info)
			runtime.Gosched()
			f.Trace().PoolEnd(info)
			runtime.Gosched()
		}
	})
	for last := uint64(0); !done.Load(); runtime.Gosched() {
		now := f.series()["pool"].Rejected
		if now < last {
			t.Fatalf("Rejected fell from %d to %d", last, now)
		}
		last = now
	}
}

func TestTaskCutShortBetweenAttemptsRecordsOnlyThoseThatRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, ledger.Config{})
		p, err := bobbin.NewPool(f.ctx, bobbin.Config{Name: "io"})
		f.check(err)
		ctx, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, errors.New("failed") },
			bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour)))
		f.check(p.Close())
		if n, s := f.recorded.Load(), f.series()["io"]; n != 1 || s.Failed != 1 {
			t.Errorf("recorded %d attempts, with %+v", n, s)
		}
	})
}
