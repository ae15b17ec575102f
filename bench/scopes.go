package main

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
)

func init() {
	oneProducer := load{workers: runtime.GOMAXPROCS(0), producers: 1, task: emptyTask}
	addTable(table{order: 40, title: "Scopes and threads", rows: []row{
		{
			name: "Go, empty tasks, under three scopes", size: 3_000_000, target: within(1.05),
			bobbin: oneProducer.on(openUnderScopes),
			peers:  []contender{{name: "bare pool", run: oneProducer.on(openBobbin)}},
		},
		{
			name: "closing a scope of 100 pools, 10 ms of cleanup a worker", size: 1,
			metric: totalTime, target: within(3),
			bobbin: closeScope(100),
			peers:  []contender{{name: "one pool", run: closeScope(1)}},
		},
		{
			name: "threads, a backlog of empty tasks", size: 500_000, target: faster(1),
			bobbin: backlog(&bobbin.ThreadConfig{}),
			peers:  []contender{{name: "channel of locked goroutines", run: channelBacklog(runtime.LockOSThread)}},
		},
		{
			name: "threads, empty tasks, 1 producer", size: 300_000,
			bobbin: oneProducer.on(func(workers int, task task) openPool {
				cfg := bobbin.Config{Workers: workers, Thread: &bobbin.ThreadConfig{}}
				return openBobbinWith(context.Background(), cfg, task)
			}),
			peers: []contender{{
				name: "channel of locked goroutines",
				run: oneProducer.on(func(workers int, task task) openPool {
					return openChannelWith(workers, queueSize, runtime.LockOSThread, task)
				}),
			}},
		},
	}})
}

func openUnderScopes(workers int, task task) openPool {
	ctx, top := bobbin.NewScope(context.Background(), "app")
	ctx, _ = bobbin.NewScope(ctx, "phase")
	ctx, _ = bobbin.NewScope(ctx, "step")
	p := openBobbinWith(ctx, bobbin.Config{Workers: workers}, task)
	p.drain = func() { check(top.Close()) }
	return p
}

func closeScope(pools int) func(*trial) {
	const workers = 2
	return func(t *trial) {
		ctx, scope := bobbin.NewScope(context.Background(), "app")
		var started sync.WaitGroup
		started.Add(pools * workers)
		cleaned := make(chan struct{}, pools*workers)
		cleanup := func() error {
			time.Sleep(10 * time.Millisecond)
			cleaned <- struct{}{}
			return nil
		}
		for range pools {
			must(bobbin.NewPool(ctx, bobbin.Config{
				Workers: workers, MinWorkers: workers,
				WorkerInit: func(context.Context) (any, func() error, error) {
					started.Done()
					return nil, cleanup, nil
				},
			}))
		}
		started.Wait()
		t.measure(func() {
			check(scope.Close())
			if len(cleaned) == cap(cleaned) {
				t.tick()
			}
		})
	}
}
