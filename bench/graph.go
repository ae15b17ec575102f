package main

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

func init() {
	tiny := row{
		name: "200,000 tiny keys", size: 200_000, target: faster(0.7),
	}.onTinyKeys(func(t *trial, work func() any) { t.measure(func() { work() }) })
	known := row{
		name: "Get of a known value", size: 5_000_000, target: faster(0.5),
		bobbin: onPool(bobbin.Config{}, getKnown),
		peers:  []contender{{name: "sync.Map.Load", run: loadKnown}},
	}
	knownAllocs := known
	knownAllocs.name, knownAllocs.metric, knownAllocs.target = known.name+", allocations", allocsPerOp, allocations(0)
	addTable(table{order: 60, title: "Graph", rows: []row{
		stdRow(), replayRow(4), replayRow(8),
		tiny,
		{name: tiny.name + ", heap allocated", size: tiny.size, metric: bytesPerOp, target: faster(1), bobbin: tiny.bobbin, peers: tiny.peers},
		row{name: tiny.name + ", most in use, with stacks", size: tiny.size, metric: reported("B"), target: faster(1)}.onTinyKeys(measurePeak),
		row{name: tiny.name + ", held afterwards", size: tiny.size, metric: reported("B"), target: faster(1)}.onTinyKeys(measureHeld),
		{
			name: "a tiny key among 2,000,000", size: 200_000, maxRounds: 3, target: within(1.5),
			bobbin: func(t *trial) {
				t.n *= 10
				tiny.bobbin(t)
			},
			peers: []contender{{name: "among 200,000", run: tiny.bobbin}},
		},
		known, knownAllocs,
		{
			name: "asking again after a change below 100 of a million keys", size: 1_000_000, testSize: 1000,
			maxRounds: 3, metric: totalTime, target: faster(500),
			bobbin: askForTree(true), peers: []contender{{name: "a fresh graph", run: askForTree(false)}},
		},
	}})
}

// graphPool is the pool that docs/graph.md advises.
func graphPool(workers int) bobbin.Config {
	return bobbin.Config{Workers: workers, Spares: bobbin.Unlimited}
}

// children returns the keys that key needs, in a binary tree of n.
func children(key, n int) []int { return []int{2*key + 1, 2*key + 2}[:min(2, max(0, n-2*key-1))] }

// onTinyKeys has r count the keys of a binary tree. work returns what holds the results.
func (r row) onTinyKeys(measure func(t *trial, work func() any)) row {
	r.bobbin = onPool(graphPool(cores), func(ctx context.Context, t *trial, p *bobbin.Pool) {
		measure(t, func() any { return tinyKeys(ctx, t, p) })
	})
	r.peers = []contender{{name: "goroutines and sync.Map", run: func(t *trial) {
		measure(t, func() any { return tinyKeysOnGoroutines(t) })
	}}}
	return r
}

func measureHeld(t *trial, work func() any) {
	var results any
	before := liveHeap()
	t.measure(func() { results = work() })
	t.report((liveHeap() - before) / float64(t.n))
	runtime.KeepAlive(results)
}

// measurePeak samples the heap, garbage included, and the stacks of goroutines.
func measurePeak(t *trial, work func() any) {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	inUse := func() float64 {
		metrics.Read(samples)
		return float64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	}
	liveHeap()
	before, peak, done := inUse(), 0.0, make(chan struct{})
	go func() {
		defer close(done)
		t.measure(func() { work() })
	}()
	for over := false; !over; peak = max(peak, inUse()) {
		select {
		case <-done:
			over = true
		case <-time.After(time.Millisecond):
		}
	}
	t.report((peak - before) / float64(t.n))
}

func tinyKeys(ctx context.Context, t *trial, p *bobbin.Pool) (size *graph.Query[int, int]) {
	size = graph.Define(graph.New(p), graph.Rule[int, int]{
		Name: "size",
		Compute: func(ctx context.Context, key int) (int, error) {
			sizes, err := size.GetAll(ctx, children(key, t.n)...)
			return 1 + sum(sizes), err
		},
	})
	t.tickN(must(size.Get(ctx, 0)))
	return size
}

func sum(values []int) (total int) {
	for _, v := range values {
		total += v
	}
	return total
}

func tinyKeysOnGoroutines(t *trial) *sync.Map {
	type entry struct {
		done chan struct{}
		size int
	}
	var entries sync.Map
	var start func(key int) *entry
	start = func(key int) *entry {
		if e, ok := entries.Load(key); ok {
			return e.(*entry)
		}
		e := &entry{done: make(chan struct{}), size: 1}
		if first, lost := entries.LoadOrStore(key, e); lost {
			return first.(*entry)
		}
		go func() {
			defer close(e.done)
			needs := make([]*entry, 0, 2)
			for _, child := range children(key, t.n) {
				needs = append(needs, start(child))
			}
			for _, need := range needs {
				<-need.done
				e.size += need.size
			}
		}()
		return e
	}
	root := start(0)
	<-root.done
	t.tickN(root.size)
	return &entries
}

const knownKeys = 1000

func getKnown(ctx context.Context, t *trial, p *bobbin.Pool) {
	q := graph.Define(graph.New(p), graph.Rule[int, int]{Compute: func(context.Context, int) (int, error) { return 1, nil }})
	for key := range knownKeys {
		must(q.Get(ctx, key))
	}
	t.measure(func() {
		for i := range t.n {
			t.tickN(must(q.Get(ctx, i%knownKeys)))
		}
	})
}

func loadKnown(t *trial) {
	var m sync.Map
	for key := range knownKeys {
		m.Store(key, 1)
	}
	t.measure(func() {
		for i := range t.n {
			v, _ := m.Load(i % knownKeys)
			t.tickN(v.(int))
		}
	})
}

// askForTree times a Get of the root of a binary tree, of which an input has 100
// dependants in all: some leaves, and the keys above them.
func askForTree(again bool) func(*trial) {
	const input, dependants = -1, 100
	return onPool(graphPool(cores), func(ctx context.Context, t *trial, p *bobbin.Pool) {
		above := map[int]bool{}
		for leaf := t.n - 1; len(above) < dependants; leaf -= 7 {
			for key := leaf; !above[key]; key = (key - 1) / 2 {
				above[key] = true
			}
		}
		var size *graph.Query[int, int]
		size = graph.Define(graph.New(p), graph.Rule[int, int]{
			Name: "size",
			Compute: func(ctx context.Context, key int) (int, error) {
				if key == input {
					return 0, nil
				}
				needs := children(key, t.n)
				if len(needs) == 0 && above[key] {
					needs = []int{input}
				}
				sizes, err := size.GetAll(ctx, needs...)
				return 1 + sum(sizes), err
			},
		})
		if again {
			must(size.Get(ctx, 0))
		}
		t.measure(func() {
			size.Invalidate(input)
			t.tickN(must(size.Get(ctx, 0)))
		})
	})
}
