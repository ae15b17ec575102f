package main

import (
	"context"

	"github.com/bobbin/bobbin"
)

func init() {
	addTable(table{order: 80, title: "Memory", rows: []row{
		{
			name: "Go, the same context", size: 500_000, metric: allocsPerOp, target: allocations(0),
			bobbin: goWithContexts(1),
		},
		{
			name: "Go, another context each time", size: 500_000, metric: allocsPerOp, target: allocations(1),
			bobbin: goWithContexts(10_007),
		},
		{
			name: "token, Done not called", size: 100_000, metric: allocsPerOp, target: allocations(1),
			bobbin: tokens(tokenParent, false), peers: []contender{{name: "context", run: contexts(false)}},
		},
		{
			name: "unused pool, default queue", size: 1000, metric: bytesPerOp, target: atMost(4095),
			bobbin: unusedPools(0),
		},
		{
			name: "unused pool, QueueSize of a billion", size: 1000, metric: bytesPerOp, target: atMost(4095),
			bobbin: unusedPools(1_000_000_000),
		},
		{
			name: "queued task, default queue, full", size: queueSize, metric: reported("B"), target: atMost(96),
			bobbin: queuedTasks(0),
		},
		{
			name: "queued task, a million in an unbounded queue", size: 1_000_000, maxRounds: 3,
			metric: reported("B"), target: atMost(96),
			bobbin: queuedTasks(bobbin.Unlimited),
		},
		{
			name: "heap growth over a million short scopes", size: 1_000_000, maxRounds: 1,
			metric: reported("KiB"), target: atMost(64),
			bobbin: shortScopes,
		},
	}})
}

// goWithContexts submits with each of count contexts in rotation.
func goWithContexts(count int) func(*trial) {
	type key struct{}
	return func(t *trial) {
		contexts := make([]context.Context, count)
		for i := range contexts {
			contexts[i] = context.WithValue(context.Background(), key{}, i)
		}
		p := must(bobbin.NewPool(context.Background(), bobbin.Config{}))
		task := emptyTask(t).withContext
		t.measure(func() {
			for i := range t.n {
				check(p.Go(contexts[i%count], task))
			}
			check(p.Close())
		})
	}
}

func unusedPools(size int) func(*trial) {
	return func(t *trial) {
		pools := make([]*bobbin.Pool, t.n)
		t.measure(func() {
			for i := range pools {
				pools[i] = must(bobbin.NewPool(context.Background(), bobbin.Config{QueueSize: size}))
				t.tick()
			}
		})
		for _, p := range pools {
			check(p.Close())
		}
	}
}

// queuedTasks reports the live heap of a whole pool over the tasks in its queue.
func queuedTasks(size int) func(*trial) {
	return func(t *trial) {
		ctx := context.Background()
		task := emptyTask(t).withContext
		before := liveHeap()
		p := must(bobbin.NewPool(ctx, bobbin.Config{Workers: 1, QueueSize: size}))
		release := occupy(p, 1)
		t.measure(func() {
			for range t.n {
				check(p.Go(ctx, task))
			}
			t.report((liveHeap() - before) / float64(t.n))
			release()
			check(p.Close())
		})
	}
}

// occupy keeps that many workers of p busy until release is called.
func occupy(p *bobbin.Pool, workers int) (release func()) {
	started, gate := make(chan struct{}), make(chan struct{})
	for range workers {
		check(p.Go(context.Background(), func(context.Context) {
			started <- struct{}{}
			<-gate
		}))
		<-started
	}
	return func() { close(gate) }
}

func shortScopes(t *trial) {
	ctx, parent := bobbin.NewScope(context.Background(), "parent")
	before := liveHeap()
	t.measure(func() {
		for range t.n {
			_, s := bobbin.NewScope(ctx, "short")
			check(s.Close())
			t.tick()
		}
	})
	t.report((liveHeap() - before) / 1024)
	check(parent.Close())
}
