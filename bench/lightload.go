//go:build unix

package main

import (
	"context"
	"slices"
	"syscall"
	"time"
)

func init() {
	p99 := func(delays []time.Duration, _ time.Duration) time.Duration {
		slices.Sort(delays)
		return delays[(len(delays)-1)*99/100]
	}
	cpuPerTask := func(delays []time.Duration, cpu time.Duration) time.Duration {
		return cpu / time.Duration(len(delays))
	}
	addTable(table{order: 15, title: "Light load: a task each millisecond", rows: []row{
		lightRow(1, p99).as("delay from submit to start, 99th percentile", faster(0.8)),
		lightRow(4, p99).as("delay from submit to start, 99th percentile, four tasks at a time", faster(0.8)),
		lightRow(1, cpuPerTask).as("CPU time of the process per task", target{}),
	}})
}

// lightRow submits a burst of tasks at a time, each to a pool that has gone idle.
func lightRow(burst int, figure func(delays []time.Duration, cpu time.Duration) time.Duration) row {
	r := row{size: 300 * burst, testSize: 5 * burst, metric: reported("µs")}
	return r.againstChannel(func(ctx context.Context, t *trial, open opener) {
		e := open(ctx, cores, queueSize)
		delays := make([]time.Duration, t.n)
		var cpu time.Duration
		t.measure(func() {
			before := processCPU()
			for i := range delays {
				submitted := time.Now()
				check(e.submit(ctx, func(ctx context.Context) {
					delays[i] = time.Since(submitted)
					check(t.shortWork(ctx, i))
				}))
				if (i+1)%burst == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			check(e.close())
			cpu = processCPU() - before
		})
		t.report(float64(figure(delays, cpu)) / float64(time.Microsecond))
	})
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
