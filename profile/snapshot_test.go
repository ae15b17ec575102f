package profile_test

import (
	"context"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
	"github.com/bobbin/bobbin/profile"
)

// Tasks start with no lock, so some do while a snapshot is being taken.
func TestSnapshotHasNothingFromAfterItsEnd(t *testing.T) {
	ctx, profiler := profile.Start(t.Context(), profile.Options{MaxSpans: 20})
	ctx, other := profile.Start(ctx, profile.Options{MaxSpans: 20})
	ctx = bobbin.WithTrace(ctx, &bobbin.Trace{TaskStart: func(context.Context, bobbin.TaskInfo) {}})
	pool := newPool(t, ctx, fixed("pool", 2))
	var (
		over      atomic.Bool
		submitter sync.WaitGroup
	)
	submitter.Go(func() {
		for !over.Load() {
			_ = pool.Go(ctx, func(ctx context.Context) {
				_ = pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(sleeper(0))
					return nil
				})
			})
		}
	})
	for i := 0; i < 200 && !t.Failed(); i++ {
		p := profiler.Snapshot()
		checkSums(t, p)
		for _, s := range p.Spans {
			if s.Start+s.Run > p.Wall || s.Busy > s.Run {
				t.Errorf("a profile of %v has %+v", p.Wall, s)
			}
		}
	}
	checkSums(t, profiler.Stop())
	over.Store(true)
	submitter.Wait()
	ok(t, pool.Close())
	equal(t, "tasks in the other profile", uint64(other.Stop().Pools[0].Tasks), pool.Stats().Completed)
}

// A loop's mean item is known only at its end, so until then its tasks count whole.
func TestRunningLoopCountsWholeOnThePath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("pool", 1))
		var loop sync.WaitGroup
		loop.Go(func() {
			_ = parallel.For(ctx, pool, 1000, func(ctx context.Context, _ int) error { return sleeper(time.Hour)(ctx) })
		})
		time.Sleep(time.Minute)
		equal(t, "the path", profiler.Stop().Path.Length, time.Minute)
		loop.Wait()
		ok(t, pool.Close())
	})
}

func TestTraceBesideAProfilerMayExitPanicOrHelp(t *testing.T) {
	const tasks = 3
	for name, want := range map[string]struct{ tasks, panicked int64 }{
		"exit at the start": {tasks, tasks}, "panic at the start": {tasks, tasks}, "help at the start": {2 * tasks, 0},
		"exit at the end": {tasks, 0}, "panic at the end": {tasks, 0}, "help at the end": {2 * tasks, 0},
	} {
		p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
			var pool *bobbin.Pool
			act, when, _ := strings.Cut(name, " at the ")
			hook := func(now string) func(context.Context, bobbin.TaskInfo) {
				return func(ctx context.Context, task bobbin.TaskInfo) {
					if now == "start" {
						equal(t, name+": a new task", []any{task.Start.Equal(time.Now()), task.Run, task.Err}, []any{true, time.Duration(0), nil})
					}
					switch {
					case now != when || task.Name != "task":
					case act == "exit":
						runtime.Goexit()
					case act == "panic":
						panic(name)
					default:
						_, _ = bobbin.Submit(ctx, pool, func(context.Context) (int, error) { return 0, io.EOF }).Wait(ctx)
					}
				}
			}
			cfg := fixed("pool", 1)
			cfg.OnPanic, cfg.Logger = func(context.Context, *bobbin.PanicError) {}, slog.New(slog.DiscardHandler)
			pool = newPool(t, bobbin.WithTrace(ctx, &bobbin.Trace{TaskStart: hook("start"), TaskEnd: hook("end")}), cfg)
			submit(t, ctx, pool, "task", ms, ms, ms)
			ok(t, pool.Close())
		})
		got := p.Pools[0]
		equal(t, name, []int64{got.Tasks, got.Panicked, got.Running}, []int64{want.tasks, want.panicked, 0})
	}
}

func TestSnapshotSeesWhatIsStillOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, bobbin.Config{Name: "pool", Workers: 1})
		inScope(t, ctx, "left", func(ctx context.Context) { submit(t, ctx, pool, "outlasts", time.Second) })
		time.Sleep(ms)
		inScope(t, ctx, "open", func(context.Context) {
			ok(t, pool.Resize(3))
			time.Sleep(2 * ms)
			p := profiler.Snapshot()
			equal(t, "limit", p.Pools[0].Limit, 3)
			equal(t, "bands", p.Bands, []profile.Band{{}, {End: 3 * ms}, {Phase: 1, Start: ms, End: 3 * ms}})
		})
		ok(t, pool.Close())
	})
}

func TestChangingASnapshotChangesNoOther(t *testing.T) {
	ctx, profiler := profile.Start(t.Context(), profile.Options{})
	inScope(t, ctx, "phase", func(context.Context) {})
	changed := profiler.Snapshot().Phases[0].Process
	if changed.GCs = -1; changed.CPU != nil {
		changed.CPU.Total = -1
	}
	checkRoundTrip(t, profiler.Stop())
}
