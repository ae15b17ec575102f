package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/bobbin/bobbin"
)

func init() {
	usual := feed{procs: cores, workers: cores, queue: queueSize, producers: 1, submit: submitShort}
	var rows []row
	add := func(name string, goal float64, change func(*feed)) {
		f := usual
		change(&f)
		rows = append(rows, row{name: name, size: 64_000, testSize: 320, target: faster(goal)}.againstChannel(f.run))
	}
	add("own context with a value, 1 producer", 1, func(f *feed) { f.submit = submitWithValue })
	add("own cancellable context, 1 producer", 1, func(f *feed) { f.submit = submitWithCancel })
	add("own cancellable context, 16 producers", 1, func(f *feed) { f.submit, f.producers = submitWithCancel, 16 })
	for _, queue := range []int{256, queueSize} {
		add(fmt.Sprintf("160 producers, a queue of %d", queue), 1, func(f *feed) { f.queue, f.producers = queue, 160 })
	}
	for _, queue := range []int{64, queueSize} {
		r := row{name: fmt.Sprintf("pipeline of three pools, queues of %d", queue), size: 90_000, testSize: 300, target: faster(1)}
		rows = append(rows, r.againstChannel(pipeline(queue)))
	}
	add("GOMAXPROCS 1, 1 worker, 1 producer", 1, func(f *feed) { f.procs, f.workers = 1, 1 })
	add("GOMAXPROCS 1, 8 workers, 16 producers", 1, func(f *feed) { f.procs, f.workers, f.producers = 1, 8, 16 })
	add("GOMAXPROCS 8 times the cores, 1 producer", 1, func(f *feed) { f.procs, f.workers = 8*cores, 8*cores })
	add("GOMAXPROCS 32 times the cores, 16 producers", 1, func(f *feed) { f.procs, f.workers, f.producers = 32*cores, 32*cores, 16 })
	add("NoQueue, 1 producer", 0.85, func(f *feed) { f.queue = 0 })
	add("NoQueue, 16 producers", 0.85, func(f *feed) { f.queue, f.producers = 0, 16 })
	addTable(table{order: 3, title: "Everyday Go", rows: rows})
}

// A feed is a number of producers that submit short tasks as fast as they can.
type feed struct {
	procs, workers, queue, producers int
	submit                           func(ctx context.Context, t *trial, e executor, i int) error
}

func (f feed) run(ctx context.Context, t *trial, open opener) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(f.procs))
	t.measure(func() {
		e := open(ctx, f.workers, f.queue)
		sideBySide(f.producers, func() {
			for i := range t.n / f.producers {
				check(f.submit(ctx, t, e, i))
			}
		})
		check(e.close())
	})
}

func submitShort(ctx context.Context, t *trial, e executor, i int) error {
	return e.submit(ctx, t.shortTask(i))
}

func submitWithValue(ctx context.Context, t *trial, e executor, i int) error {
	type requestID struct{}
	return submitShort(context.WithValue(ctx, requestID{}, i), t, e, i)
}

func submitWithCancel(ctx context.Context, t *trial, e executor, i int) error {
	ctx, cancel := context.WithCancel(ctx)
	return e.submit(ctx, func(ctx context.Context) {
		defer cancel()
		check(t.shortWork(ctx, i))
	})
}

// pipeline passes each item through three pools. A task submits the next one
// with the context that it was given.
func pipeline(queue int) func(context.Context, *trial, opener) {
	return func(ctx context.Context, t *trial, open opener) {
		var stages [3]executor
		var step func(stage, i int) bobbin.Task
		step = func(stage, i int) bobbin.Task {
			return func(ctx context.Context) {
				check(t.shortWork(ctx, i))
				if next := stage + 1; next < len(stages) {
					check(stages[next].submit(ctx, step(next, i)))
				}
			}
		}
		t.measure(func() {
			for i := range stages {
				stages[i] = open(ctx, cores, queue)
			}
			for i := range t.n / len(stages) {
				check(stages[0].submit(ctx, step(0, i)))
			}
			for _, e := range stages {
				check(e.close())
			}
		})
	}
}
