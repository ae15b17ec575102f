package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin"
)

func init() {
	oneProducer := load{workers: runtime.GOMAXPROCS(0), producers: 1, task: emptyTask}
	addTable(table{order: 20, title: "Groups", rows: []row{
		{
			name: "Group, empty tasks", size: 300_000, target: faster(5),
			bobbin: flatGroup(emptyTask),
			peers:  []contender{{name: "errgroup with SetLimit", run: oneProducer.on(openErrgroup)}},
		},
		{
			name: "Group, tasks of 1.5 µs", size: 40_000,
			bobbin: flatGroup(spinningTask),
			peers:  []contender{{name: "errgroup with SetLimit", run: load{workers: cores, producers: 1, task: spinningTask}.on(openErrgroup)}},
		},
		{
			name: "Group, two tasks of 200 µs", size: 200, testSize: 2, bobbin: pairsInGroups,
			peers: []contender{{name: "errgroup", run: pairsInErrgroups}},
		},
		{
			name: "fib(25), a nested Group per call", size: fibJoins(25), testSize: fibJoins(10),
			target: faster(2), stretch: faster(5),
			bobbin: fibWithGroups,
			peers:  []contender{{name: "goroutines and WaitGroup", run: fibWithGoroutines}},
		},
	}})
}

func flatGroup(kind func(*trial) task) func(*trial) {
	return func(t *trial) {
		ctx, body := context.Background(), kind(t).withError
		task := func(context.Context) error { return body() }
		t.measure(func() {
			p := must(bobbin.NewPool(ctx, bobbin.Config{}))
			check(p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for range t.n {
					g.Go(task)
				}
				return nil
			}))
			check(p.Close())
		})
	}
}

const pairTask = 200 * time.Microsecond

func pairsInGroups(t *trial) {
	steps := stepsFor(pairTask)
	task := func(context.Context) error { spin(steps); return nil }
	measureOnPool(t, func(ctx context.Context, p *bobbin.Pool) error {
		for range t.n {
			check(p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(task)
				g.Go(task)
				return nil
			}))
			t.tick()
		}
		return nil
	})
}

func pairsInErrgroups(t *trial) {
	steps := stepsFor(pairTask)
	task := func() error { spin(steps); return nil }
	t.measure(func() {
		for range t.n {
			var g errgroup.Group
			g.Go(task)
			g.Go(task)
			check(g.Wait())
			t.tick()
		}
	})
}

func fib(n int) int {
	a, b := 0, 1
	for range n {
		a, b = b, a+b
	}
	return a
}

// fibJoins returns how many calls of a recursive fib(n) wait for two others.
// A join is the operation of the fib row.
func fibJoins(n int) int { return fib(n+1) - 1 }

// measureFib times f on the argument that makes t.n joins.
func measureFib(t *trial, f func(n int) int) {
	n := 0
	for fibJoins(n) < t.n {
		n++
	}
	t.measure(func() {
		if got := f(n); got != fib(n) {
			panic(fmt.Sprintf("fib(%d) = %d, want %d", n, got, fib(n)))
		}
	})
}

func fibWithGroups(t *trial) {
	p := must(bobbin.NewPool(context.Background(), bobbin.Config{}))
	var f func(ctx context.Context, n int) int
	f = func(ctx context.Context, n int) int {
		if n < 2 {
			return n
		}
		var a, b int
		check(p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error { a = f(ctx, n-1); return nil })
			g.Go(func(ctx context.Context) error { b = f(ctx, n-2); return nil })
			return nil
		}))
		t.tick()
		return a + b
	}
	measureFib(t, func(n int) int { return f(context.Background(), n) })
	check(p.Close())
}

func fibWithGoroutines(t *trial) {
	var f func(n int) int
	f = func(n int) int {
		if n < 2 {
			return n
		}
		var a, b int
		var wg sync.WaitGroup
		wg.Add(2)
		go func() { a = f(n - 1); wg.Done() }()
		go func() { b = f(n - 2); wg.Done() }()
		wg.Wait()
		t.tick()
		return a + b
	}
	measureFib(t, f)
}
