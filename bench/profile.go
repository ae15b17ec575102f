package main

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strconv"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

func init() {
	addTable(table{order: 70, title: "Profiler", rows: []row{
		profiledRow(emptyTask, row{name: "empty tasks", size: 1_000_000, target: atMostMore(200)}),
		profiledRow(emptyTask, row{name: "empty tasks, allocations", size: 1_000_000, maxRounds: 1, metric: allocsPerOp, target: allocations(0)}),
		profiledRow(tenMicrosecondTask, row{name: "tasks of 10 µs", size: 15_000, target: within(1.05)}),
		{
			name: "heap after ten million tasks, each with its own name", size: 10_000_000, maxRounds: 1,
			metric: reported("MiB"), target: atMost(64), bobbin: distinctNames,
		},
		{
			name: "stopping and finding the critical path, per task", size: 100_000, maxRounds: 3, target: within(1.5),
			bobbin: findPaths(1), peers: []contender{{name: "a tenth of the tasks", run: findPaths(10)}},
		},
		reportRow("HTML", func(p *profile.Profile) { check(p.WriteHTML(io.Discard)) }),
		reportRow("trace saved and read", func(p *profile.Profile) {
			var file bytes.Buffer
			check(p.WriteTrace(&file))
			must(profile.Read(&file))
		}),
	}})
}

func tenMicrosecondTask(t *trial) task {
	steps := stepsFor(10 * time.Microsecond)
	return taskOf(t, func() { spin(steps) })
}

// profiledRow sets a profiled pool against a plain one. Stopping the profiler
// costs the same however many tasks ran, so it is off the clock.
func profiledRow(task func(*trial) task, r row) row {
	l := load{workers: runtime.GOMAXPROCS(0), producers: 1, task: task}
	r.bobbin = func(t *trial) {
		ctx, profiler := profile.Start(context.Background(), profile.Options{})
		l.on(openUnder(ctx))(t)
		mustCount(profiler.Stop(), t.n)
	}
	nothing := func(context.Context, bobbin.TaskInfo) {}
	idleHooks := bobbin.WithTrace(context.Background(), &bobbin.Trace{TaskStart: nothing, TaskEnd: nothing})
	r.peers = []contender{{name: "profiler off", run: l.on(openBobbin)}, {name: "hooks that do nothing", aside: true, run: l.on(openUnder(idleHooks))}}
	return r
}

func openUnder(ctx context.Context) func(int, task) openPool {
	return func(workers int, task task) openPool {
		return openBobbinWith(ctx, bobbin.Config{Workers: workers}, task)
	}
}

func mustCount(p *profile.Profile, tasks int) {
	if p.Pools[0].Tasks != int64(tasks) {
		panic("the profile has lost tasks")
	}
}

// distinctNames reports what the profiler and a snapshot of it hold together.
func distinctNames(t *trial) {
	before := liveHeap()
	ctx, profiler := profile.Start(context.Background(), profile.Options{})
	p, task := must(bobbin.NewPool(ctx, bobbin.Config{})), emptyTask(t)
	t.measure(func() {
		for i := range t.n {
			check(p.Go(ctx, task.withContext, bobbin.Name("task number "+strconv.Itoa(i))))
		}
		check(p.Close())
	})
	snapshot := profiler.Snapshot()
	t.report((liveHeap() - before) / (1 << 20))
	mustCount(snapshot, t.n)
	profiler.Stop()
}

// findPaths shares the tasks among some profilers, and times their Stop. The tasks
// of each have one key, so its critical path runs through them all.
func findPaths(parts int) func(*trial) {
	return func(t *trial) {
		profilers := make([]*profile.Profiler, parts)
		for i := range profilers {
			var ctx context.Context
			ctx, profilers[i] = profile.Start(context.Background(), profile.Options{})
			p := must(bobbin.NewPool(ctx, bobbin.Config{QueueSize: t.n}))
			p.Pause()
			for range t.n / parts {
				check(p.Go(ctx, func(context.Context) {}, bobbin.Key(0)))
			}
			p.Resume()
			check(p.Close())
		}
		t.measure(func() {
			for _, profiler := range profilers {
				t.tickN(int(profiler.Stop().Path.Tasks))
			}
		})
	}
}

// reportRow compares the time per span of one large report with that of ten
// small ones. If it grew with the square of the spans, the ratio would be 0.1.
func reportRow(name string, report func(*profile.Profile)) row {
	inParts := func(parts int) func(*trial) {
		return func(t *trial) {
			ctx, profiler := profile.Start(context.Background(), profile.Options{})
			load{workers: runtime.GOMAXPROCS(0), producers: 1}.run(openUnder(ctx), emptyTask(t), t.n/parts)
			p := profiler.Stop()
			t.measure(func() {
				for range parts {
					report(p)
					t.tickN(len(p.Spans))
				}
			})
		}
	}
	return row{
		name: name + ", per span", size: 100_000, maxRounds: 3, target: within(1.5),
		bobbin: inParts(1), peers: []contender{{name: "a tenth of the spans", run: inParts(10)}},
	}
}
