package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/bobbin/bobbin"
)

func init() {
	var rows []row
	for _, keys := range []int{1000, 50_000} {
		name := fmt.Sprintf("short tasks over %d keys", keys)
		r := row{size: 50_000, bobbin: manyKeys(openKeyedBobbin, keys)}
		r.peers = []contender{{name: "workqueue", run: manyKeys(openWorkqueue, keys)}}
		rows = append(rows, r.as(name+", against workqueue", faster(2)))
		r.peers = []contender{{name: "hashed channels", run: manyKeys(openHashed, keys)}}
		rows = append(rows, r.as(name+", against hashed channels", faster(0.5)))
	}
	for _, size := range []int{400, 1200} {
		rows = append(rows, row{
			name: fmt.Sprintf("%d tasks of 1 ms, 30%% on one key: until the other keys are done", size),
			size: size, testSize: 20, maxRounds: 3, metric: reported("ms"), target: faster(2),
			bobbin: hotKey(openKeyedBobbin), peers: []contender{{name: "hashed channels", run: hotKey(openHashed)}},
		})
	}
	addTable(table{order: 42, title: "Scheduling by key", rows: rows})
}

// A keyedPool runs the tasks of each key in order, one at a time.
type keyedPool struct {
	submit func(ctx context.Context, key int, task bobbin.Task) error
	close  func() error // returns once every task has ended
}

type keyedOpener func(ctx context.Context, workers int) keyedPool

func openKeyedBobbin(ctx context.Context, workers int) keyedPool {
	p := must(bobbin.NewPool(ctx, bobbin.Config{Workers: workers}))
	return keyedPool{
		submit: func(ctx context.Context, key int, task bobbin.Task) error { return p.Go(ctx, task, bobbin.Key(key)) },
		close:  p.Close,
	}
}

// openHashed gives each worker a channel, and each key to one of them.
func openHashed(ctx context.Context, workers int) keyedPool {
	lanes := make([]executor, workers)
	for i := range lanes {
		lanes[i] = channelExecutor(ctx, 1, queueSize)
	}
	return keyedPool{
		submit: func(ctx context.Context, key int, task bobbin.Task) error {
			return lanes[key%workers].submit(ctx, task)
		},
		close: func() error {
			for _, lane := range lanes {
				check(lane.close())
			}
			return nil
		},
	}
}

// openWorkqueue works as a controller does. The queue holds each key at most
// once, so the tasks wait beside it, and a worker runs all that its key has.
func openWorkqueue(_ context.Context, workers int) keyedPool {
	keys := workqueue.NewTyped[int]()
	waiting := mailboxes{jobs: map[int][]job{}}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for key, over := keys.Get(); !over; key, over = keys.Get() {
				for _, j := range waiting.take(key) {
					j.task(j.ctx)
				}
				keys.Done(key)
			}
		})
	}
	return keyedPool{
		submit: func(ctx context.Context, key int, task bobbin.Task) error {
			waiting.put(key, job{ctx, task})
			keys.Add(key)
			return nil
		},
		close: func() error {
			keys.ShutDown()
			wg.Wait()
			return nil
		},
	}
}

type mailboxes struct {
	mu   sync.Mutex
	jobs map[int][]job // guarded by mu
}

func (m *mailboxes) put(key int, j job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[key] = append(m.jobs[key], j)
}

func (m *mailboxes) take(key int) []job {
	m.mu.Lock()
	defer m.mu.Unlock()
	jobs := m.jobs[key]
	delete(m.jobs, key)
	return jobs
}

func manyKeys(open keyedOpener, keys int) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		t.measure(func() {
			p := open(ctx, cores)
			for i := range t.n {
				check(p.submit(ctx, scatter(i, keys), t.shortTask(i)))
			}
			check(p.close())
		})
	})
}

// hotKey gives three tasks in ten to key 0, and the rest to 99 other keys.
func hotKey(open keyedOpener) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		var others sync.WaitGroup
		var measured atomic.Bool // what is left of the hot key need not sleep
		t.measure(func() {
			start := time.Now()
			p := open(ctx, 8)
			for i := range t.n {
				key := 0
				if i%10 >= 3 {
					key = 1 + i%99
					others.Add(1)
				}
				check(p.submit(ctx, key, func(ctx context.Context) {
					if !measured.Load() {
						time.Sleep(time.Millisecond)
					}
					check(t.shortWork(ctx, i))
					if key != 0 {
						others.Done()
					}
				}))
			}
			others.Wait()
			t.report(time.Since(start).Seconds() * 1e3)
			measured.Store(true)
			check(p.close())
		})
	})
}
