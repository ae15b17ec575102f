package main

import (
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/bobbin/bobbin"
)

func init() {
	addTable(table{order: 45, title: "Scheduling at ten times the size", rows: []row{
		growthRow("a key for each task", 50_000, heldAtOnce(ownKey)),
		growthRow("100 keys", 50_000, heldAtOnce(func(_ *bobbin.Resource, i int) bobbin.TaskOption { return bobbin.Key(scatter(i, 100)) })),
		growthRow("1000 priorities", 50_000, heldAtOnce(func(_ *bobbin.Resource, i int) bobbin.TaskOption { return bobbin.Priority(scatter(i, 1000)) })),
		growthRow("tasks linked by After", 100_000, afterChain(true)),
		growthRow("shares of a resource", 50_000, heldAtOnce(func(r *bobbin.Resource, i int) bobbin.TaskOption { return bobbin.Uses(r, 1+int64(scatter(i, 8))) })),
		growthRow("a Resource.For key for each task", 50_000, heldAtOnce(ownResource)),
	}})
	addTable(table{order: 46, title: "Scheduling: heap left behind", rows: []row{
		leftoverRow("a million keys, one after another", ownKey, false),
		leftoverRow("a million keys, all at once", ownKey, true),
		leftoverRow("a million Resource.For keys, one after another", ownResource, false),
		leftoverRow("a million Resource.For keys, all at once", ownResource, true),
	}})
}

// An optionFor chooses the option of task number i. It may draw on r.
type optionFor func(r *bobbin.Resource, i int) bobbin.TaskOption

func ownKey(_ *bobbin.Resource, i int) bobbin.TaskOption { return bobbin.Key(i) }

func ownResource(r *bobbin.Resource, i int) bobbin.TaskOption {
	return bobbin.Uses(r.For(strconv.Itoa(i)), 1)
}

// growthRow sets the cost of a task at ten times the size against that at size.
func growthRow(name string, size int, run func(*trial)) row {
	return row{
		name: name, size: 10 * size, maxRounds: 3, target: within(1.5), bobbin: run,
		peers: []contender{{name: "a tenth of the size", run: func(t *trial) {
			t.n /= 10
			run(t)
		}}},
	}
}

// runWithOption puts the trial's tasks through p. With atOnce, none starts until
// all are waiting, so that whatever keeps track of them reaches its full size.
func runWithOption(ctx context.Context, t *trial, p *bobbin.Pool, r *bobbin.Resource, option optionFor, atOnce bool) {
	t.measure(func() {
		if atOnce {
			p.Pause()
		}
		for i := range t.n {
			check(p.Go(ctx, t.shortTask(i), option(r, i)))
		}
		p.Resume()
		check(p.Wait(ctx))
	})
}

func heldAtOnce(option optionFor) func(*trial) {
	return onPool(unboundedQueue, func(ctx context.Context, t *trial, p *bobbin.Pool) {
		runWithOption(ctx, t, p, bobbin.NewResource("memory", 10), option, true)
	})
}

// leftoverRow reports how much an open pool and a resource have grown, once the
// tasks are over and the workers have retired.
func leftoverRow(name string, option optionFor, atOnce bool) row {
	cfg := bobbin.Config{IdleTimeout: time.Millisecond}
	if atOnce {
		cfg.QueueSize = bobbin.Unlimited
	}
	return row{
		name: name, size: 1_000_000, maxRounds: 1, metric: reported("KiB"), target: atMost(64),
		bobbin: onPool(cfg, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			r := bobbin.NewResource("hosts", 2)
			before := liveHeap()
			runWithOption(ctx, t, p, r, option, atOnce)
			for p.Stats().Workers > 0 {
				time.Sleep(cfg.IdleTimeout)
			}
			t.report((liveHeap() - before) / 1024)
			runtime.KeepAlive(r)
		}),
	}
}
