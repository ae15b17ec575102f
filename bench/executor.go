package main

// The parts that the everyday rows share. Unlike the rows for dispatch, these
// are written as a program would be: every context can be cancelled, and every
// task is a new closure that looks at its context.

import (
	"context"
	"runtime"
	"sync"

	"github.com/bobbin/bobbin"
)

// shortSteps makes spin last about 100 ns.
const shortSteps = 64

// work is the body of task number i, and one operation of the trial. Taking i
// makes each caller a closure of its own.
func (t *trial) work(ctx context.Context, i, steps int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	default:
	}
	spin(steps + i&1)
	t.tick()
	return nil
}

func (t *trial) shortWork(ctx context.Context, i int) error { return t.work(ctx, i, shortSteps) }

func (t *trial) shortTask(i int) bobbin.Task {
	return func(ctx context.Context) { check(t.shortWork(ctx, i)) }
}

// cancellable gives run a standard context that outlives it.
func cancellable(run func(context.Context, *trial)) func(*trial) {
	return func(t *trial) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		run(ctx, t)
	}
}

// sideBySide calls f on that many goroutines, and waits for them.
func sideBySide(goroutines int, f func()) {
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(f)
	}
	wg.Wait()
}

// An executor is a running pool that takes any task.
type executor struct {
	submit func(context.Context, bobbin.Task) error
	close  func() error // returns once every task has ended
}

// An opener starts an executor. A queue of length 0 is none.
type opener func(ctx context.Context, workers, queue int) executor

func bobbinExecutor(ctx context.Context, workers, queue int) executor {
	if queue == 0 {
		queue = bobbin.NoQueue
	}
	p := must(bobbin.NewPool(ctx, bobbin.Config{Workers: workers, QueueSize: queue}))
	return executor{
		submit: func(ctx context.Context, task bobbin.Task) error { return p.Go(ctx, task) },
		close:  p.Close,
	}
}

// A job is a task as a peer queues it.
type job struct {
	ctx  context.Context
	task bobbin.Task
}

// channelExecutor is the pool that people write by hand.
func channelExecutor(_ context.Context, workers, queue int) executor {
	jobs := make(chan job, queue)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for j := range jobs {
				j.task(j.ctx)
			}
		})
	}
	return executor{
		submit: func(ctx context.Context, task bobbin.Task) error {
			select {
			case jobs <- job{ctx, task}:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
		close: func() error {
			close(jobs)
			wg.Wait()
			return nil
		},
	}
}

// againstChannel fills in r's contenders: run on bobbin, and on a channel pool.
func (r row) againstChannel(run func(context.Context, *trial, opener)) row {
	on := func(open opener) func(*trial) {
		return cancellable(func(ctx context.Context, t *trial) { run(ctx, t, open) })
	}
	r.bobbin = on(bobbinExecutor)
	r.peers = []contender{{name: "channel", run: on(channelExecutor)}}
	return r
}

// onPool gives run a cancellable context and a pool, both made off the clock.
func onPool(cfg bobbin.Config, run func(context.Context, *trial, *bobbin.Pool)) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		p := must(bobbin.NewPool(ctx, cfg))
		run(ctx, t, p)
		check(p.Close())
	})
}

// cores is GOMAXPROCS as the program started, and the usual number of workers.
var cores = runtime.GOMAXPROCS(0)

var unboundedQueue = bobbin.Config{QueueSize: bobbin.Unlimited}
