package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

func init() {
	var own, shared []row
	for _, s := range []server{{clients: 8, tasks: 3}, {clients: 64, tasks: 5}, {clients: 500, tasks: 10}} {
		r := row{
			size: 48_000 / s.wave() * s.wave(), testSize: s.wave(),
			peers: []contender{{name: "errgroup", run: s.serveWith(errgroupOf)}},
		}
		shape := fmt.Sprintf(", %d at once, %d tasks each", s.clients, s.tasks)
		r.bobbin = s.serveWith(runGroupOf)
		own = append(own, r.as("requests with RunGroup"+shape, faster(1)))
		r.bobbin = onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			s.serve(ctx, t, func(ctx context.Context, t *trial, tasks int) error { return p.Group(ctx, shortTasks(t, tasks)) })
		})
		shared = append(shared, r.as("requests with Pool.Group"+shape, faster(1)))
	}
	rows := append(append(own, shared...), timedTasksRow(server{clients: 64, tasks: 5}))
	for _, size := range []int{10_000, 100_000} {
		rows = append(rows, row{
			name: fmt.Sprintf("one RunGroup of %d tasks", size), size: size, target: faster(1),
			bobbin: oneGroup(runGroupOf), peers: []contender{{name: "errgroup", run: oneGroup(errgroupOf)}},
		})
	}
	for _, items := range []int{4, 16, 100} {
		rows = append(rows, row{
			name: fmt.Sprintf("For with no pool, %d items", items), size: 48_000, testSize: 2 * items, target: faster(1),
			bobbin: cancellable(func(ctx context.Context, t *trial) { shortLoops(ctx, t, items, loopOn(nil)) }),
			peers:  errgroupLoops(items),
		})
	}
	addTable(table{order: 1, title: "Everyday groups", rows: rows})
}

func timedTasksRow(s server) row {
	const timeout = 30 * time.Second
	return row{
		name: fmt.Sprintf("requests with RunGroup and TaskTimeout, %d at once, %d tasks each", s.clients, s.tasks),
		size: 48_000 / s.wave() * s.wave(), testSize: s.wave(),
		bobbin: s.serveWith(func(ctx context.Context, t *trial, tasks int) error {
			return bobbin.RunGroup(ctx, shortTasks(t, tasks), bobbin.TaskTimeout(timeout))
		}),
		peers: []contender{{name: "errgroup", run: s.serveWith(func(ctx context.Context, t *trial, tasks int) error {
			g, ctx := errgroup.WithContext(ctx)
			for i := range tasks {
				g.Go(func() error {
					ctx, cancel := context.WithTimeout(ctx, timeout)
					defer cancel()
					return t.shortWork(ctx, i)
				})
			}
			return g.Wait()
		})}},
	}
}

// A fanOut runs that many short tasks and waits for them.
type fanOut func(ctx context.Context, t *trial, tasks int) error

func shortTasks(t *trial, tasks int) func(context.Context, *bobbin.Group) error {
	return func(_ context.Context, g *bobbin.Group) error {
		for i := range tasks {
			g.Go(func(ctx context.Context) error { return t.shortWork(ctx, i) })
		}
		return nil
	}
}

func runGroupOf(ctx context.Context, t *trial, tasks int) error {
	return bobbin.RunGroup(ctx, shortTasks(t, tasks))
}

func errgroupOf(ctx context.Context, t *trial, tasks int) error {
	g, ctx := errgroup.WithContext(ctx)
	return fillErrgroup(ctx, t, g, tasks)
}

func limitedErrgroupOf(ctx context.Context, t *trial, tasks int) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(cores)
	return fillErrgroup(ctx, t, g, tasks)
}

func fillErrgroup(ctx context.Context, t *trial, g *errgroup.Group, tasks int) error {
	for i := range tasks {
		g.Go(func() error { return t.shortWork(ctx, i) })
	}
	return g.Wait()
}

func loopOn(p *bobbin.Pool) fanOut {
	return func(ctx context.Context, t *trial, items int) error {
		return parallel.For(ctx, p, items, func(ctx context.Context, i int) error { return t.shortWork(ctx, i) })
	}
}

// A server has clients that each make one request after another. A request has
// a timeout, and fans out into tasks.
type server struct{ clients, tasks int }

// wave is the number of tasks in one request from every client.
func (s server) wave() int { return s.clients * s.tasks }

func (s server) serveWith(handle fanOut) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) { s.serve(ctx, t, handle) })
}

func (s server) serve(ctx context.Context, t *trial, handle fanOut) {
	t.measure(func() {
		sideBySide(s.clients, func() {
			for range t.n / s.wave() {
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				check(handle(ctx, t, s.tasks))
				cancel()
			}
		})
	})
}

func oneGroup(group fanOut) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		t.measure(func() { check(group(ctx, t, t.n)) })
	})
}

func shortLoops(ctx context.Context, t *trial, items int, loop fanOut) {
	t.measure(func() {
		for range t.batches(items) {
			check(loop(ctx, t, items))
		}
	})
}

func errgroupLoops(items int) []contender {
	with := func(loop fanOut) func(*trial) {
		return cancellable(func(ctx context.Context, t *trial) { shortLoops(ctx, t, items, loop) })
	}
	return []contender{{name: "errgroup", run: with(errgroupOf)}, {name: "errgroup with SetLimit", run: with(limitedErrgroupOf)}}
}
