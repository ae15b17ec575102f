package main

import (
	"context"
	"iter"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/destel/rill"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

const (
	batchSize  = 100
	batchWait  = time.Second
	rillBuffer = 128 // about one of bobbin's windows
	sleepers   = 8   // workers in the row whose items sleep
)

func init() {
	rills := []contender{{name: "rill", run: rillChain(0)}, {name: "rill with buffers", run: rillChain(rillBuffer)}}
	addTable(table{order: 52, title: "Pipelines", rows: []row{
		{
			name: "three stages and a batch, on a pool", size: 50_000, target: faster(2), peers: rills,
			bobbin: onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
				t.measure(func() { runChain(ctx, p, t.n, shortStage, t.tickN) })
			}),
		},
		{
			name: "three stages and a batch, with no pool", size: 50_000, target: faster(2), peers: rills,
			bobbin: cancellable(func(ctx context.Context, t *trial) {
				t.measure(func() { runChain(ctx, nil, t.n, shortStage, t.tickN) })
			}),
		},
		{
			name: "Unordered, a few slow items", size: 1600, testSize: 16, maxRounds: 3, metric: totalTime, target: faster(0.95),
			bobbin: unevenStream(parallel.Unordered()),
			peers:  []contender{{name: "ideal", run: idealSchedule}, {name: "in order", run: unevenStream(), aside: true}},
		},
		{
			name: "peak memory of a chain", size: 10_000_000, maxRounds: 1, metric: reported("KiB"), target: faster(0.9),
			bobbin: chainMemory(1), peers: []contender{{name: "a tenth of the items", run: chainMemory(10)}},
		},
	}})
}

func countTo(n int) parallel.Source[int] {
	return func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for i := 0; i < n && yield(i, nil); i++ {
			}
		}
	}
}

// runChain takes n items through three stages, and tells got the length of each batch.
func runChain(ctx context.Context, p *bobbin.Pool, n int, stage func(context.Context, int) (int, error), got func(int)) {
	chain := countTo(n)
	for range 3 {
		chain = parallel.Pipe(p, chain, stage)
	}
	for batch, err := range parallel.Batch(chain, batchSize, batchWait)(ctx) {
		check(err)
		got(len(batch))
	}
}

func emptyStage(_ context.Context, i int) (int, error) { return i, nil }

// shortStage polls its context and does a little arithmetic.
func shortStage(ctx context.Context, i int) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	default:
		spin(shortSteps)
		return i, nil
	}
}

// rillChain is runChain with that much room before each stage and the batch.
func rillChain(buffer int) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		t.measure(func() {
			ctx, scope := rill.WithContext(ctx)
			source := make(chan rill.Try[int], buffer)
			go func() {
				defer close(source)
				for i := range t.n {
					source <- rill.Try[int]{Value: i}
				}
			}()
			var chain rill.Stream[int] = source
			for range 3 {
				chain = rill.OrderedMap(chain, cores, func(i int) (int, error) { return shortStage(ctx, i) })
				if buffer > 0 {
					chain = rill.Buffer(chain, buffer)
				}
			}
			for batch, err := range rill.ToSeq2(rill.Batch(chain, batchSize, batchWait), scope) {
				check(err)
				t.tickN(len(batch))
			}
		})
	})
}

// sleepUnevenly is an item of which one in 400 is a hundred times as slow.
func sleepUnevenly(i int) {
	if i%400 == 20 {
		time.Sleep(100 * time.Millisecond)
	} else {
		time.Sleep(time.Millisecond)
	}
}

func unevenStream(opts ...bobbin.GroupOption) func(*trial) {
	return onPool(bobbin.Config{Workers: sleepers}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
		item := func(_ context.Context, i int) (int, error) { sleepUnevenly(i); return i, nil }
		t.measure(func() {
			for _, err := range parallel.Pipe(p, countTo(t.n), item, opts...)(ctx) {
				check(err)
				t.tick()
			}
		})
	})
}

// idealSchedule starts each item, in order, at the instant when a worker comes
// free, and delivers no results. It is run, not worked out, since sleeps overshoot.
func idealSchedule(t *trial) {
	var taken atomic.Int64
	t.measure(func() {
		sideBySide(sleepers, func() {
			for i := int(taken.Add(1)) - 1; i < t.n; i = int(taken.Add(1)) - 1 {
				sleepUnevenly(i)
				t.tick()
			}
		})
	})
}

// chainMemory reports the most heap and stack in use, garbage included, while a
// chain takes one part in that many of the trial's items.
func chainMemory(parts int) func(*trial) {
	return onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
		used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		var peak uint64
		batches := 0
		t.n /= parts
		t.measure(func() {
			runChain(ctx, p, t.n, emptyStage, func(n int) {
				if t.tickN(n); batches%16 == 0 {
					metrics.Read(used)
					peak = max(peak, used[0].Value.Uint64()+used[1].Value.Uint64())
				}
				batches++
			})
		})
		t.report(float64(peak) / 1024)
	})
}
