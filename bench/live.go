package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

func init() {
	addTable(table{order: 75, title: "Monitor", rows: []row{
		monitoredRow(spinningTask, row{name: "unread, tasks of 1.5 µs", size: 200_000, target: within(1.02)}),
		monitoredRow(emptyTask, row{name: "unread, empty tasks", size: 2_000_000, target: within(1.15)}),
		monitoredRow(emptyTask, row{name: "unread, allocations", size: 2_000_000, maxRounds: 1, metric: allocsPerOp, target: allocations(0)}),
		growthRow("snapshot, per running task, of 1,000", 100, snapshotOfRunning),
		queuedRow("a million queued", func(int) bobbin.TaskOption { return bobbin.Name("task") }),
		queuedRow("a million keys queued", func(i int) bobbin.TaskOption { return bobbin.Key(i) }),
		stallRow("a million queued", func(int) bobbin.TaskOption { return bobbin.Name("task") }),
		stallRow("a million keys queued", func(i int) bobbin.TaskOption { return bobbin.Key(i) }),
	}})
}

func monitoredRow(task func(*trial) task, r row) row {
	l := load{workers: cores, producers: 1, task: task}
	r.bobbin = func(t *trial) {
		ctx, monitor := live.Start(context.Background(), live.Options{})
		defer monitor.Close()
		l.on(openUnder(ctx))(t)
	}
	r.peers = []contender{{name: "no monitor", run: l.on(openBobbin)}}
	return r
}

// monitoredPool returns a pool whose workers each have a task that hangs until end.
func monitoredPool(workers int) (p *bobbin.Pool, monitor *live.Monitor, end func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ctx, monitor = live.Start(ctx, live.Options{})
	p = must(bobbin.NewPool(ctx, bobbin.Config{Workers: workers, QueueSize: bobbin.Unlimited, OnDrop: func(context.Context, bobbin.Dropped) {}}))
	var started sync.WaitGroup
	started.Add(workers)
	for range workers {
		check(p.Go(ctx, func(ctx context.Context) {
			started.Done()
			<-ctx.Done()
		}))
	}
	started.Wait()
	return p, monitor, func() {
		cancel()
		<-p.Done()
		monitor.Close()
	}
}

const snapshots = 21 // in a trial

// timeSnapshots returns the median time of one.
func timeSnapshots(t *trial, monitor *live.Monitor) time.Duration {
	var times []float64
	t.measure(func() {
		for range snapshots {
			start := time.Now()
			monitor.Snapshot()
			times = append(times, float64(time.Since(start)))
		}
		t.tickN(t.n)
	})
	return time.Duration(median(times))
}

// snapshotOfRunning shows as many tasks in all at either size, so that both have their
// share of collections.
func snapshotOfRunning(t *trial) {
	_, monitor, end := monitoredPool(t.n)
	defer end()
	repeats := max(50_000/t.n, 1)
	t.measure(func() {
		for range repeats {
			monitor.Snapshot()
		}
		t.tickN(t.n)
	})
	t.elapsed /= time.Duration(repeats)
}

func withQueue(option func(i int) bobbin.TaskOption, run func(*trial, *bobbin.Pool, *live.Monitor)) func(*trial) {
	return func(t *trial) {
		p, monitor, end := monitoredPool(cores)
		defer end()
		for i := range t.n {
			check(p.Go(context.Background(), func(context.Context) {}, option(i)))
		}
		run(t, p, monitor)
	}
}

// queuedRow sets a whole snapshot against one of a tenth of the queue.
func queuedRow(name string, option func(i int) bobbin.TaskOption) row {
	r := growthRow("snapshot, "+name, 100_000, withQueue(option, func(t *trial, _ *bobbin.Pool, monitor *live.Monitor) {
		t.report(timeSnapshots(t, monitor).Seconds() * 1e6)
	}))
	r.metric = reported("µs")
	return r
}

// stallRow calls Stats, which takes the pool's lock, all through each snapshot. Its
// figure is the median, over the snapshots, of the longest call.
func stallRow(name string, option func(i int) bobbin.TaskOption) row {
	return row{
		name: "longest wait for the pool in a snapshot, " + name, size: 1_000_000, maxRounds: 3, metric: reported("µs"), target: atMost(1000),
		bobbin: withQueue(option, func(t *trial, p *bobbin.Pool, monitor *live.Monitor) {
			longest := make([]float64, snapshots)
			t.measure(func() {
				for i := range longest {
					var taken atomic.Bool
					go func() {
						monitor.Snapshot()
						taken.Store(true)
					}()
					for !taken.Load() {
						start := time.Now()
						p.Stats()
						longest[i] = max(longest[i], time.Since(start).Seconds()*1e6)
					}
				}
				t.tickN(t.n)
			})
			t.report(median(longest))
		}),
	}
}
