package profile_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// squeezed returns the text report with one space between words.
func squeezed(t *testing.T, p *profile.Profile) string {
	t.Helper()
	return strings.Join(strings.Fields(output(t, p.WriteText)), " ")
}

func TestSlowestTasksOutliveEveryCap(t *testing.T) {
	skipLarge(t)
	for _, maxSpans := range []int{-1, 10} {
		p := record(t, profile.Options{MaxSpans: maxSpans}, func(t *testing.T, ctx context.Context) {
			for i := range 1200 {
				name, length := strconv.Itoa(i), ms
				if i == 3 || i == 1100 {
					length = time.Duration(i) * time.Second
				}
				inScope(t, ctx, name, func(ctx context.Context) { submit(t, ctx, newPool(t, ctx, fixed("pool", 1)), "task"+name, length) })
			}
		})
		equal(t, "how many", len(p.Slowest), 50)
		first, second := p.Slowest[0], p.Slowest[1]
		equal(t, "past the caps", []any{first.Name, first.Run, p.Workers[first.Worker].Name}, []any{"task1100", 1100 * time.Second, "(other)"})
		equal(t, "long gone", []any{second.Name, second.Start, p.Workers[second.Worker].Name}, []any{"task3", 3 * ms, "3-pool-1"})
		contains(t, squeezed(t, p), "task3 3-pool-1 completed 3ms 0s 3s 3s")
		contains(t, output(t, p.WriteHTML), `<button class="shows-span">task3</button>`)
		checkRoundTrip(t, p)
	}
}

func TestWaitersDoNotCrowdOutTheBusiestTask(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("pool", 1))
		var nest func(ctx context.Context, depth int) error
		nest = func(ctx context.Context, depth int) error {
			time.Sleep(ms)
			return pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				if depth == 60 {
					g.Go(sleeper(time.Second), bobbin.Name("leaf"))
				} else {
					g.Go(func(ctx context.Context) error { return nest(ctx, depth+1) }, bobbin.Name("waiter"))
				}
				return nil
			})
		}
		ok(t, nest(ctx, 0))
		ok(t, pool.Close())
	})
	equal(t, "busy", named(t, p.Slowest, "leaf").Busy, time.Second)
}

func TestTaskThatOnlyWaitsIsAmongTheSlowest(t *testing.T) {
	p := onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
		start(ctx, pool, "waiter", func(ctx context.Context) error {
			return await(ctx, start(ctx, pool, "late", sleeper(ms), bobbin.Delay(time.Second)))
		})
	})
	equal(t, "the slowest", p.Slowest[0].Name, "waiter")
}

func TestProfileSavedWithoutTheSlowestListsThoseOfItsTimeline(t *testing.T) {
	p := onPool(t, 1, ms, 30*ms, 2*ms)
	want := output(t, p.WriteText)
	p.Slowest = nil
	equal(t, "report", output(t, p.WriteText), want)
}

func TestSnapshotCountsARunningTaskSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("pool", 1))
		submit(t, ctx, pool, "job", ms, time.Second)
		time.Sleep(301 * ms)
		for range 2 { // the first leaves nothing behind
			p := profiler.Snapshot()
			equal(t, "longest runs", []time.Duration{p.Pools[0].Run.Max, p.Names[0].Run.Max, p.Slowest[0].Run}, repeat(3, 300*ms))
			equal(t, "mean", p.Names[0].Run.Mean, 301*ms/2)
			contains(t, squeezed(t, p), "1 still running", "job pool-1 running 1ms 1ms 300ms 300ms")
			checkRoundTrip(t, p)
		}
		ok(t, pool.Close())
		p := profiler.Stop()
		equal(t, "at the end", []any{p.Names[0].Run.Mean, len(p.Slowest)}, []any{1001 * ms / 2, 2})
	})
}
