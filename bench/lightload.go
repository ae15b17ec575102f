//go:build unix

package main

import (
	"runtime"
	"slices"
	"syscall"
	"time"
)

func init() {
	lightRow := func(name string, figure func(delays []time.Duration, cpu time.Duration) time.Duration) row {
		return row{
			name: name, size: 1000, testSize: 5, maxRounds: 3, metric: reported("µs"),
			bobbin: lightLoad(openBobbin, figure),
			peers:  []contender{{name: "channel", run: lightLoad(openChannel, figure)}},
		}
	}
	addTable(table{order: 15, title: "Light load: a task each millisecond", rows: []row{
		lightRow("delay from submit to start, 99th percentile", func(delays []time.Duration, _ time.Duration) time.Duration {
			slices.Sort(delays)
			return delays[(len(delays)-1)*99/100]
		}),
		lightRow("CPU time of the process per task", func(delays []time.Duration, cpu time.Duration) time.Duration {
			return cpu / time.Duration(len(delays))
		}),
	}})
}

// lightLoad submits one task at a time, each to a pool that has gone idle.
func lightLoad(open func(int, task) openPool, figure func([]time.Duration, time.Duration) time.Duration) func(*trial) {
	return func(t *trial) {
		started := make(chan time.Time, t.n)
		p := open(runtime.GOMAXPROCS(0), taskOf(t, func() { started <- time.Now() }))
		submitted := make([]time.Time, t.n)
		var cpu time.Duration
		t.measure(func() {
			before := processCPU()
			for i := range submitted {
				submitted[i] = time.Now()
				p.submit(1)
				time.Sleep(time.Millisecond)
			}
			p.drain()
			cpu = processCPU() - before
		})
		delays := make([]time.Duration, t.n)
		for i, at := range submitted {
			delays[i] = (<-started).Sub(at)
		}
		t.report(float64(figure(delays, cpu)) / float64(time.Microsecond))
	}
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
