//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
)

func init() {
	var rows []row
	for _, size := range []int{100_000, 1_000_000} {
		rows = append(rows, row{
			name: fmt.Sprintf("%d pending, CPU time", size), size: size, maxRounds: 3, metric: reported("ns"), target: faster(1),
			bobbin: onPool(unboundedQueue, fireDelays), peers: []contender{{name: "AfterFunc", run: cancellable(fireTimers)}},
		}, row{
			name: fmt.Sprintf("%d pending, live heap", size), size: size, maxRounds: 1, metric: reported("B"), target: faster(0.7),
			bobbin: cancellable(weighDelays), peers: []contender{{name: "AfterFunc", run: cancellable(weighTimers)}},
		})
	}
	growth := growthRow("CPU time, a million against 100,000", 100_000, onPool(unboundedQueue, fireDelays))
	growth.metric = reported("ns")
	addTable(table{order: 44, title: "Scheduling with delays", rows: append(rows, growth)})
}

// delayOf is long enough for all n tasks to be pending at once, and spreads
// them so that they do not fall due faster than they can run.
func delayOf(i, n int) time.Duration {
	return time.Duration(n+scatter(i, 2*n)) * time.Microsecond
}

// measureCPU reports the process's CPU time for each operation, since the time
// on the clock is mostly the delays themselves.
func measureCPU(t *trial, work func()) {
	t.measure(func() {
		before := processCPU()
		work()
		t.report(float64(processCPU()-before) / float64(t.n))
	})
}

func fireDelays(ctx context.Context, t *trial, p *bobbin.Pool) {
	measureCPU(t, func() {
		for i := range t.n {
			check(p.Go(ctx, t.shortTask(i), bobbin.Delay(delayOf(i, t.n))))
		}
		check(p.Close())
	})
}

// submitAfter is Delay for a channel pool. Closing the pool must wait for pending.
func submitAfter(ctx context.Context, e *executor, pending *sync.WaitGroup, d time.Duration, task bobbin.Task) *time.Timer {
	pending.Add(1)
	return time.AfterFunc(d, func() {
		check(e.submit(ctx, task))
		pending.Done()
	})
}

func fireTimers(ctx context.Context, t *trial) {
	e := channelExecutor(ctx, cores, queueSize)
	var pending sync.WaitGroup
	measureCPU(t, func() {
		for i := range t.n {
			submitAfter(ctx, &e, &pending, delayOf(i, t.n), t.shortTask(i))
		}
		pending.Wait()
		check(e.close())
	})
}

func weighDelays(ctx context.Context, t *trial) {
	cfg := unboundedQueue
	cfg.OnDrop = func(context.Context, bobbin.Dropped) { t.tick() }
	p := must(bobbin.NewPool(ctx, cfg))
	before := liveHeap()
	t.measure(func() {
		for i := range t.n {
			check(p.Go(ctx, t.shortTask(i), bobbin.Delay(time.Hour+delayOf(i, t.n))))
		}
		t.report((liveHeap() - before) / float64(t.n))
		p.Abort(errOver)
		if err := p.Close(); !errors.Is(err, errOver) {
			check(err)
		}
	})
}

func weighTimers(ctx context.Context, t *trial) {
	e := channelExecutor(ctx, cores, queueSize)
	var pending sync.WaitGroup
	timers := make([]*time.Timer, t.n)
	before := liveHeap()
	t.measure(func() {
		for i := range timers {
			timers[i] = submitAfter(ctx, &e, &pending, time.Hour+delayOf(i, t.n), t.shortTask(i))
		}
		t.report((liveHeap() - before) / float64(t.n))
		for _, timer := range timers {
			if timer.Stop() {
				t.tick()
			}
		}
	})
	check(e.close())
}
