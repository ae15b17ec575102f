package main

import (
	"iter"
	"runtime"
	"sync/atomic"
	"time"
)

// A trial is one run of one contender.
type trial struct {
	n    int // how many operations to do
	busy int // goroutines that compute while the clock runs

	// checking is set under go test, where operations are counted. In a real
	// run the tasks only read it, so they share no memory that is written.
	checking bool
	ticks    atomic.Int64
	finished int64 // ticks when measure returned

	elapsed       time.Duration
	bytes, allocs uint64
	figure        float64
}

// measure records the time and the allocations of work, which must do t.n
// operations and return only when they are over.
func (t *trial) measure(work func()) {
	var before, after runtime.MemStats
	runtime.GC()
	stopBusy := keepBusy(t.busy)
	runtime.ReadMemStats(&before)
	t.ticks.Store(0)
	start := time.Now()
	work()
	t.elapsed = time.Since(start)
	t.finished = t.ticks.Load()
	stopBusy()
	runtime.ReadMemStats(&after)
	t.bytes = after.TotalAlloc - before.TotalAlloc
	t.allocs = after.Mallocs - before.Mallocs
}

// batches counts off the trial's operations, size at a time. Beside busy
// goroutines it ends after busyTrial, and lowers t.n to the number done.
func (t *trial) batches(size int) iter.Seq[int] {
	return func(yield func(int) bool) {
		var late atomic.Bool
		if t.busy > 0 {
			defer time.AfterFunc(busyTrial, func() { late.Store(true) }).Stop()
		}
		done := 0
		for done < t.n && yield(done/size) {
			if done += size; late.Load() {
				break
			}
		}
		t.n = done
	}
}

// tick marks one operation as done. The test wants exactly t.n ticks inside
// measure.
func (t *trial) tick() { t.tickN(1) }

// tickN marks n operations as done. Work with no callback, such as a sort,
// verifies its result if t.checking is set and then calls tickN(t.n).
func (t *trial) tickN(n int) {
	if t.checking {
		t.ticks.Add(int64(n))
	}
}

// report sets the figure of a row whose metric is [reported].
func (t *trial) report(figure float64) { t.figure = figure }

// liveHeap returns the bytes of heap that are still reachable.
func liveHeap() float64 {
	// The second collection empties every sync.Pool.
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// check stops the program on an error, since no figure would mean anything.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// must is check for a call that also returns a value.
func must[T any](v T, err error) T {
	check(err)
	return v
}
