package main

import (
	"context"
	"runtime"
	"time"

	"github.com/bobbin/bobbin"
)

func init() {
	procs := runtime.GOMAXPROCS(0)
	oneProducer := load{workers: procs, producers: 1, task: emptyTask}
	addTable(table{order: 10, title: "Dispatch", rows: []row{
		oneProducer.against(row{
			name: "Go, empty tasks, 1 producer", size: 400_000, target: faster(1.3), stretch: faster(3),
		}),
		load{workers: procs, producers: 100, task: emptyTask}.against(row{
			name: "Go, empty tasks, 100 producers", size: 200_000, target: faster(1), stretch: faster(3),
		}),
		load{workers: 1000, producers: 1, task: emptyTask}.against(row{
			name: "Go, empty tasks, 1,000 workers", size: 250_000, target: faster(1.3), stretch: faster(3),
		}),
		load{workers: procs, producers: 1, task: spinningTask}.against(row{
			name: "Go, tasks of 1.5 µs", size: 40_000, target: faster(1),
		}),
		load{workers: 50_000, producers: 1, task: sleepingTask}.against(row{
			name: "Go, tasks that sleep 10 ms, 50,000 workers", size: 200_000, maxRounds: 5, target: faster(0.9),
		}),
		roundTripRow(procs),
		{
			name: "Go, a backlog of empty tasks", size: 500_000,
			bobbin: backlog(nil), peers: []contender{{name: "channel", run: channelBacklog(func() {})}},
		},
		{
			name: "Go, ten million empty tasks", size: 10_000_000, maxRounds: 3, target: within(1.1),
			bobbin: oneProducer.on(openBobbin),
			peers: []contender{{name: "bobbin, a million at a time", run: func(t *trial) {
				t.measure(func() {
					for range 10 {
						oneProducer.run(openBobbin, emptyTask(t), t.n/10)
					}
				})
			}}},
		},
	}})
}

func emptyTask(t *trial) task {
	return task{
		plain:       func() { t.tick() },
		withContext: func(context.Context) { t.tick() },
		withError:   func() error { t.tick(); return nil },
	}
}

// taskOf makes a task of a body long enough for one more call not to matter.
// Every library pays for that call.
func taskOf(t *trial, body func()) task {
	return task{
		plain:       func() { body(); t.tick() },
		withContext: func(context.Context) { body(); t.tick() },
		withError:   func() error { body(); t.tick(); return nil },
	}
}

func spinningTask(t *trial) task {
	steps := stepsFor(1500 * time.Nanosecond)
	return taskOf(t, func() { spin(steps) })
}

func sleepingTask(t *trial) task {
	return taskOf(t, func() { time.Sleep(10 * time.Millisecond) })
}

// A load is a number of goroutines that submit one task as fast as they can.
type load struct {
	workers, producers int
	task               func(*trial) task
}

// against fills in r's contenders: bobbin and every peer, under this load.
func (l load) against(r row) row {
	r.bobbin = l.on(openBobbin)
	for _, lib := range peerPools {
		run := l.on(lib.open)
		if lib.handsOff && l.workers == cores {
			run = briefly(run)
		}
		r.peers = append(r.peers, contender{name: lib.name, run: run})
	}
	return r
}

// on returns a contender's run. Opening the pool is on the clock, since some
// pools start their workers then and others later.
func (l load) on(open func(int, task) openPool) func(*trial) {
	return func(t *trial) {
		task := l.task(t)
		if t.checking {
			l.workers = min(l.workers, 100) // the race detector makes goroutines dear
		}
		t.measure(func() { l.run(open, task, t.n) })
	}
}

// run puts n tasks through a new pool. The producers must divide n.
func (l load) run(open func(int, task) openPool, task task, n int) {
	p := open(l.workers, task)
	sideBySide(l.producers, func() { p.submit(n / l.producers) })
	p.drain()
}

func roundTripRow(workers int) row {
	on := func(open func(int, task) openPool) func(*trial) {
		return func(t *trial) {
			done := make(chan struct{}, 1)
			p := open(workers, taskOf(t, func() { done <- struct{}{} }))
			t.measure(func() {
				for range t.n {
					p.submit(1)
					<-done
				}
				p.drain()
			})
		}
	}
	r := row{name: "Go one task and wait for it", size: 50_000, target: faster(1), bobbin: on(openBobbin)}
	for _, lib := range peerPools {
		r.peers = append(r.peers, contender{name: lib.name, run: on(lib.open), aside: lib.handmade})
	}
	return r
}

// backlog times the draining of a queue that was filled beforehand.
func backlog(thread *bobbin.ThreadConfig) func(*trial) {
	return func(t *trial) {
		ctx := context.Background()
		p := must(bobbin.NewPool(ctx, bobbin.Config{QueueSize: t.n, Thread: thread}))
		release := occupy(p, runtime.GOMAXPROCS(0))
		task := emptyTask(t).withContext
		for range t.n {
			check(p.Go(ctx, task))
		}
		t.measure(func() {
			release()
			check(p.Close())
		})
	}
}

// channelBacklog is backlog for the channel pool. Each worker first calls prepare.
func channelBacklog(prepare func()) func(*trial) {
	return func(t *trial) {
		gate := make(chan struct{})
		p := openChannelWith(runtime.GOMAXPROCS(0), t.n, func() {
			prepare()
			<-gate
		}, emptyTask(t))
		p.submit(t.n)
		t.measure(func() {
			close(gate)
			p.drain()
		})
	}
}
