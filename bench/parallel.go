package main

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/destel/rill"
	conciter "github.com/sourcegraph/conc/iter"
	concstream "github.com/sourcegraph/conc/stream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

func init() {
	evenly := func(_, _ int) bool { return true }
	inFirstHundredth := func(i, n int) bool { return i < n/100 }
	errgroupLoop := load{workers: runtime.GOMAXPROCS(0), producers: 1, task: emptyTask}.on(openErrgroup)
	addTable(table{order: 50, title: "Loops", rows: withTenfold(
		spinLoop("For, items of 1.5 µs", 50_000, 1500*time.Nanosecond, evenly),
		spinLoop("For, all the cost in the first 1%", 100_000, 75*time.Microsecond, inFirstHundredth),
		row{
			name: "For, empty items", size: 1_000_000, target: faster(3), bobbin: emptyFor,
			peers: []contender{{name: "conc", run: concForEach}, {name: "errgroup", run: briefly(errgroupLoop)}},
		},
		row{
			name: "For, empty items, under a standard cancellable context", size: 1_000_000, bobbin: cancellableFor,
			peers: []contender{{name: "conc", run: concForEach}},
		},
		row{
			name: "Chunks, a few ns an item", size: 20_000_000, testSize: 5000, target: faster(1.8), bobbin: hashChunks,
			peers: []contender{{name: "plain loop", run: hashLoop}},
		},
		row{
			name: "Stream, empty items", size: 100_000, target: faster(2), bobbin: emptyStream,
			peers: []contender{{name: "conc", run: concStream}, {name: "rill", run: rillStream}},
		},
		row{
			name: "divide and conquer, leaves of 50 µs", size: 2000, target: faster(1.8), bobbin: divideWithGroups,
			peers: []contender{{name: "serial", run: divideSerially}},
		},
	)})
	addTable(table{order: 56, title: "Memory of loops and sorts", rows: withTenfold(
		row{name: "For, allocations", size: 1_000_000, metric: allocsPerOp, target: allocations(0), bobbin: emptyFor},
		row{name: "Chunks, allocations", size: 1_000_000, metric: allocsPerOp, target: allocations(0), bobbin: hashChunks},
		fixedMemory("Sort", orderedSort(randomInts, sortSize)),
		fixedMemory("SortFunc", funcSort(randomInts, sortSize)),
		row{name: "Stream, live heap at its last item", size: 200_000, metric: reported("KiB"), target: atMost(256), bobbin: streamHeap},
	)})
}

// fixedMemory bounds all the bytes that bobbin allocates for r, whatever its size.
func fixedMemory(name string, r row) row {
	return row{
		name: name + ", all that it allocates", size: r.size, maxRounds: 3, bobbin: r.bobbin,
		metric: metric{"KiB", func(t *trial) float64 { return float64(t.bytes) / 1024 }}, target: atMost(256),
	}
}

// withTenfold follows each row with the same at ten times the size.
func withTenfold(rows ...row) (all []row) {
	for _, r := range rows {
		all = append(all, r, r.tenfold())
	}
	return all
}

// measureOnPool times work on a new pool, from its making to its closing.
func measureOnPool(t *trial, work func(ctx context.Context, p *bobbin.Pool) error) {
	ctx := context.Background()
	t.measure(func() {
		p := must(bobbin.NewPool(ctx, bobbin.Config{}))
		check(work(ctx, p))
		check(p.Close())
	})
}

// spinLoop is a row whose costly items each take the given time.
func spinLoop(name string, size int, cost time.Duration, costly func(i, n int) bool) row {
	item := func(t *trial) func(context.Context, int) error {
		steps := stepsFor(cost)
		return func(_ context.Context, i int) error {
			if costly(i, t.n) {
				spin(steps)
			}
			t.tick()
			return nil
		}
	}
	return row{
		name: name, size: size, target: faster(1.8),
		bobbin: func(t *trial) { measureFor(t, item(t)) },
		peers: []contender{{name: "plain loop", run: func(t *trial) {
			f := item(t)
			t.measure(func() {
				for i := range t.n {
					check(f(context.Background(), i))
				}
			})
		}}},
	}
}

func measureFor(t *trial, f func(context.Context, int) error) {
	measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error { return parallel.For(ctx, p, t.n, f) })
}

func emptyFor(t *trial) {
	measureFor(t, func(context.Context, int) error { t.tick(); return nil })
}

func cancellableFor(t *trial) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	measureOnPool(t, func(_ context.Context, p *bobbin.Pool) error {
		return parallel.For(ctx, p, t.n, func(context.Context, int) error { t.tick(); return nil })
	})
}

func concForEach(t *trial) {
	in := make([]struct{}, t.n)
	t.measure(func() { conciter.ForEachIdx(in, func(int, *struct{}) { t.tick() }) })
}

// hashRange does a few nanoseconds of arithmetic for each index.
//
//go:noinline
func hashRange(lo, hi int) (h uint64) {
	for i := lo; i < hi; i++ {
		h = (h ^ h>>31 ^ uint64(i)) * 0x9e3779b97f4a7c15
		h = (h ^ h>>29) * 0x9e3779b97f4a7c15
	}
	return h
}

func hashChunks(t *trial) {
	measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error {
		return parallel.Chunks(ctx, p, t.n, func(_ context.Context, lo, hi int) error {
			runtime.KeepAlive(hashRange(lo, hi))
			t.tickN(hi - lo)
			return nil
		})
	})
}

func hashLoop(t *trial) {
	t.measure(func() {
		runtime.KeepAlive(hashRange(0, t.n))
		t.tickN(t.n)
	})
}

func emptyStream(t *trial) { measureStream(t, func() {}) }

func streamHeap(t *trial) {
	before := liveHeap()
	measureStream(t, func() { t.report((liveHeap() - before) / 1024) })
}

func measureStream(t *trial, atLastItem func()) {
	in := func(yield func(int) bool) {
		for i := range t.n {
			if !yield(i) {
				return
			}
		}
	}
	measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error {
		for i, err := range parallel.Stream(ctx, p, in, func(_ context.Context, i int) (int, error) { return i, nil }) {
			check(err)
			t.tick()
			if i == t.n-1 {
				atLastItem()
			}
		}
		return nil
	})
}

func concStream(t *trial) {
	callback := t.tick
	task := func() concstream.Callback { return callback }
	t.measure(func() {
		s := concstream.New().WithMaxGoroutines(runtime.GOMAXPROCS(0))
		for range t.n {
			s.Go(task)
		}
		s.Wait()
	})
}

func rillStream(t *trial) {
	t.measure(func() {
		// The input gets about as much room as bobbin's window.
		in := make(chan rill.Try[int], 128)
		var wg sync.WaitGroup
		wg.Go(func() {
			for i := range t.n {
				in <- rill.Try[int]{Value: i}
			}
			close(in)
		})
		for r := range rill.OrderedMap(in, runtime.GOMAXPROCS(0), func(i int) (int, error) { return i, nil }) {
			check(r.Error)
			t.tick()
		}
		wg.Wait()
	})
}

const leafCost = 50 * time.Microsecond

func divideWithGroups(t *trial) {
	steps := stepsFor(leafCost)
	var divide func(ctx context.Context, p *bobbin.Pool, leaves int) error
	divide = func(ctx context.Context, p *bobbin.Pool, leaves int) error {
		if leaves == 1 {
			spin(steps)
			t.tick()
			return nil
		}
		return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error { return divide(ctx, p, leaves/2) })
			g.Go(func(ctx context.Context) error { return divide(ctx, p, leaves-leaves/2) })
			return nil
		})
	}
	measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error { return divide(ctx, p, t.n) })
}

func divideSerially(t *trial) {
	steps := stepsFor(leafCost)
	var divide func(leaves int)
	divide = func(leaves int) {
		if leaves == 1 {
			spin(steps)
			t.tick()
			return
		}
		divide(leaves / 2)
		divide(leaves - leaves/2)
	}
	t.measure(func() { divide(t.n) })
}
