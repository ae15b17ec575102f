package main

// These rows run beside goroutines that keep every core busy. A goroutine that
// loses its processor then waits out time slices of 10 ms, so contenders can be
// a hundredfold apart. A trial therefore lasts a fixed time, not a fixed size.

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	busyTrial  = 200 * time.Millisecond // many time slices
	shortQueue = 16
	loopItems  = 16
)

func init() {
	var rows []row
	for _, r := range []row{
		row{name: "one task and wait"}.againstChannel(roundTrips),
		row{name: "a producer on a short queue"}.againstChannel(produceOnShortQueue),
		{
			name: "a long group", bobbin: onPool(bobbin.Config{}, longGroup),
			peers: []contender{{name: "channel", run: cancellable(longChannelGroup)}},
		},
		{
			name: "short loops on a pool", peers: errgroupLoops(loopItems),
			bobbin: onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
				shortLoops(ctx, t, loopItems, loopOn(p))
			}),
		},
	} {
		r.size, r.testSize, r.target = math.MaxInt32, 2*loopItems, faster(0.8)
		rows = append(rows, r.beside(1), r.beside(3))
	}
	addTable(table{order: 4, title: "Busy cores", rows: rows})
}

// beside returns r with that many busy goroutines for each core.
func (r row) beside(perCore int) row {
	r.name += fmt.Sprintf(", %d busy a core", perCore)
	r.busy = perCore * cores
	return r
}

// keepBusy returns once that many goroutines are computing.
func keepBusy(goroutines int) (stop func()) {
	var stopped atomic.Bool
	var started, ended sync.WaitGroup
	started.Add(goroutines)
	for range goroutines {
		ended.Go(func() {
			started.Done()
			for !stopped.Load() {
				spin(1000)
			}
		})
	}
	started.Wait()
	return func() {
		stopped.Store(true)
		ended.Wait()
	}
}

func roundTrips(ctx context.Context, t *trial, open opener) {
	e := open(ctx, cores, queueSize)
	done := make(chan error, 1)
	t.measure(func() {
		for i := range t.batches(1) {
			check(e.submit(ctx, func(ctx context.Context) { done <- t.shortWork(ctx, i) }))
			check(<-done)
		}
	})
	check(e.close())
}

func produceOnShortQueue(ctx context.Context, t *trial, open opener) {
	e := open(ctx, cores, shortQueue)
	t.measure(func() {
		for i := range t.batches(1) {
			check(submitShort(ctx, t, e, i))
		}
		check(e.close())
	})
}

func longGroup(ctx context.Context, t *trial, p *bobbin.Pool) {
	t.measure(func() {
		check(p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			for i := range t.batches(1) {
				g.Go(func(ctx context.Context) error { return t.shortWork(ctx, i) })
			}
			return nil
		}))
	})
}

func longChannelGroup(ctx context.Context, t *trial) {
	e := channelExecutor(ctx, cores, queueSize)
	t.measure(func() {
		var wg sync.WaitGroup
		for i := range t.batches(1) {
			wg.Add(1)
			check(e.submit(ctx, func(ctx context.Context) {
				defer wg.Done()
				check(t.shortWork(ctx, i))
			}))
		}
		wg.Wait()
	})
	check(e.close())
}
