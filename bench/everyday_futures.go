package main

import (
	"context"
	"fmt"

	"github.com/alitto/pond/v2"

	"github.com/bobbin/bobbin"
)

func init() {
	var rows []row
	for _, batch := range []int{10, 100, 1000} {
		rows = append(rows, futureBatches(batch, shortSteps, 30_000).as(fmt.Sprintf("batches of %d", batch), faster(1.5)))
	}
	for _, size := range []int{10_000, 100_000} {
		rows = append(rows, row{
			name: fmt.Sprintf("%d outstanding", size), size: size, target: faster(1),
			bobbin: onPool(unboundedQueue, func(ctx context.Context, t *trial, p *bobbin.Pool) {
				awaitFutures(ctx, t, p, t.n, shortSteps)
			}),
			peers: []contender{{name: "a goroutine and a channel each", run: cancellable(awaitChannels)}},
		})
	}
	rows = append(rows,
		futureBatches(1, shortSteps, 20_000).as("one at a time, short tasks", faster(1)),
		futureBatches(1, 20*shortSteps, 10_000).as("one at a time, tasks 20 times as long", faster(1)))
	addTable(table{order: 2, title: "Everyday futures", rows: rows})
}

// futureBatches is a row that submits a batch, awaits it, and starts again.
func futureBatches(batch, steps, size int) row {
	return row{
		size: size, testSize: 2 * batch,
		bobbin: onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			awaitFutures(ctx, t, p, batch, steps)
		}),
		peers: []contender{{name: "pond", run: cancellable(func(ctx context.Context, t *trial) {
			awaitPond(ctx, t, batch, steps)
		})}},
	}
}

func awaitFutures(ctx context.Context, t *trial, p *bobbin.Pool, batch, steps int) {
	futures := make([]*bobbin.Future[int], batch)
	t.measure(func() {
		for range t.n / batch {
			for i := range futures {
				futures[i] = bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) { return i, t.work(ctx, i, steps) })
			}
			for _, f := range futures {
				must(f.Wait(ctx))
			}
		}
	})
}

func awaitPond(ctx context.Context, t *trial, batch, steps int) {
	p := pond.NewResultPool[int](cores, pond.WithContext(ctx), pond.WithQueueSize(queueSize))
	defer p.StopAndWait()
	futures := make([]pond.ResultTask[int], batch)
	t.measure(func() {
		for range t.n / batch {
			for i := range futures {
				futures[i] = p.SubmitErr(func() (int, error) { return i, t.work(ctx, i, steps) })
			}
			for _, f := range futures {
				must(f.Wait())
			}
		}
	})
}

func awaitChannels(ctx context.Context, t *trial) {
	type outcome struct {
		value int
		err   error
	}
	futures := make([]chan outcome, t.n)
	t.measure(func() {
		for i := range futures {
			f := make(chan outcome, 1)
			futures[i] = f
			go func() { f <- outcome{i, t.shortWork(ctx, i)} }()
		}
		for _, f := range futures {
			select {
			case o := <-f:
				check(o.err)
			case <-ctx.Done():
				check(ctx.Err())
			}
		}
	})
}
