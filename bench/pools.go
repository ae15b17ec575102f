package main

import (
	"context"
	"runtime"
	"sync"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	concpool "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin"
)

// queueSize is bobbin's default, given to every peer that can bound its queue.
const queueSize = 4096

// A task is one body in the three signatures that the libraries take, so that
// none of them pays for an adapter.
type task struct {
	plain       func()
	withContext func(context.Context)
	withError   func() error
}

// An openPool is a running pool that is bound to one task.
type openPool struct {
	submit func(times int)
	drain  func() // returns once every task has ended, and frees the pool
}

// A library opens one kind of pool.
type library struct {
	name     string
	handmade bool // a pattern that people write out, not a package
	handsOff bool // it has no queue, so a submit waits for a worker
	open     func(workers int, task task) openPool
}

var peerPools = []library{
	{name: "channel", handmade: true, open: openChannel},
	{name: "goroutines", handmade: true, open: openGoroutines},
	{name: "errgroup", handsOff: true, open: openErrgroup},
	{name: "ants", handsOff: true, open: openAnts},
	{name: "pond", open: pondWithQueue(queueSize)},
	{name: "pond unbounded", open: pondWithQueue(pond.Unbounded)},
	{name: "conc", handsOff: true, open: openConc},
	{name: "workerpool", open: openWorkerpool},
	{name: "gopool", open: openGopool},
}

func openBobbin(workers int, task task) openPool {
	return openBobbinWith(context.Background(), bobbin.Config{Workers: workers}, task)
}

func openBobbinWith(ctx context.Context, cfg bobbin.Config, task task) openPool {
	p := must(bobbin.NewPool(ctx, cfg))
	return openPool{
		submit: func(times int) {
			for range times {
				check(p.Go(ctx, task.withContext))
			}
		},
		drain: func() { check(p.Close()) },
	}
}

func openChannel(workers int, task task) openPool {
	return openChannelWith(workers, queueSize, func() {}, task)
}

// openChannelWith calls prepare on each worker before it takes any task.
func openChannelWith(workers, size int, prepare func(), task task) openPool {
	queue := make(chan func(), size)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			prepare()
			for f := range queue {
				f()
			}
		})
	}
	return openPool{
		submit: func(times int) {
			for range times {
				queue <- task.plain
			}
		},
		drain: func() {
			close(queue)
			wg.Wait()
		},
	}
}

// openGoroutines starts a goroutine for each task, with no limit.
func openGoroutines(_ int, task task) openPool {
	var wg sync.WaitGroup
	run := func() {
		task.plain()
		wg.Done()
	}
	return openPool{
		submit: func(times int) {
			wg.Add(times)
			for range times {
				go run()
			}
		},
		drain: wg.Wait,
	}
}

func openErrgroup(workers int, task task) openPool {
	var g errgroup.Group
	g.SetLimit(workers)
	return openPool{
		submit: func(times int) {
			for range times {
				g.Go(task.withError)
			}
		},
		drain: func() { check(g.Wait()) },
	}
}

func openAnts(workers int, task task) openPool {
	p := must(ants.NewPool(workers))
	return openPool{
		submit: func(times int) {
			for range times {
				check(p.Submit(task.plain))
			}
		},
		drain: func() { check(p.ReleaseContext(context.Background())) },
	}
}

func pondWithQueue(size int) func(int, task) openPool {
	return func(workers int, task task) openPool {
		p := pond.NewPool(workers, pond.WithQueueSize(size), pond.WithoutPanicRecovery())
		return openPool{
			submit: func(times int) {
				for range times {
					check(p.Go(task.plain))
				}
			},
			drain: p.StopAndWait,
		}
	}
}

func openConc(workers int, task task) openPool {
	p := concpool.New().WithMaxGoroutines(workers)
	return openPool{
		submit: func(times int) {
			for range times {
				p.Go(task.plain)
			}
		},
		drain: p.Wait,
	}
}

func openWorkerpool(workers int, task task) openPool {
	p := workerpool.New(workers)
	return openPool{
		submit: func(times int) {
			for range times {
				p.Submit(task.plain)
			}
		},
		drain: p.StopWait,
	}
}

func openGopool(workers int, task task) openPool {
	p := gopool.NewPool("bench", int32(workers), gopool.NewConfig())
	return openPool{
		submit: func(times int) {
			for range times {
				p.Go(task.plain)
			}
		},
		// It has no way to wait, but a worker exits only on an empty queue.
		drain: func() {
			for p.WorkerCount() > 0 {
				runtime.Gosched()
			}
		},
	}
}
