package main

import (
	"container/heap"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bobbin/bobbin"
)

func init() {
	addTable(table{order: 43, title: "Scheduling", rows: []row{
		priorityRow(16),
		priorityRow(1000),
		chainRow(10_000, false),
		chainRow(100_000, false),
		chainRow(100_000, true),
		sharesRow(10),
		sharesRow(100),
		sparesRow(800, 200*time.Microsecond, 2*time.Millisecond),
		sparesRow(200, time.Millisecond, 5*time.Millisecond),
	}})
}

// scatter maps i to a number below n, in no order that a queue could exploit.
func scatter(i, n int) int {
	h := uint64(i) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return int((h >> 32) * uint64(n) >> 32)
}

// priorityRow bounds neither side's queue.
func priorityRow(levels int) row {
	return row{
		name: fmt.Sprintf("%d priorities", levels), size: 50_000, target: faster(1),
		bobbin: onPool(unboundedQueue, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			t.measure(func() {
				for i := range t.n {
					check(p.Go(ctx, t.shortTask(i), bobbin.Priority(scatter(i, levels))))
				}
				check(p.Close())
			})
		}),
		peers: []contender{{name: "heap and channel", run: cancellable(func(ctx context.Context, t *trial) {
			// A longer channel would let tasks start out of rank.
			e := channelExecutor(ctx, cores, cores)
			q := newPriorityQueue()
			t.measure(func() {
				var feeder sync.WaitGroup
				feeder.Go(func() {
					for range t.n {
						j := q.pop()
						check(e.submit(j.ctx, j.task))
					}
				})
				for i := range t.n {
					q.push(&rankedJob{job{ctx, t.shortTask(i)}, scatter(i, levels), i})
				}
				feeder.Wait()
				check(e.close())
			})
		})}},
	}
}

type rankedJob struct {
	job
	priority, arrival int
}

type jobHeap []*rankedJob

func (h jobHeap) Len() int      { return len(h) }
func (h jobHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *jobHeap) Push(j any)   { *h = append(*h, j.(*rankedJob)) }

func (h jobHeap) Less(i, j int) bool {
	if h[i].priority != h[j].priority {
		return h[i].priority > h[j].priority
	}
	return h[i].arrival < h[j].arrival
}

func (h *jobHeap) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return j
}

type priorityQueue struct {
	filled *sync.Cond
	jobs   jobHeap // guarded by filled.L
}

func newPriorityQueue() *priorityQueue { return &priorityQueue{filled: sync.NewCond(new(sync.Mutex))} }

func (q *priorityQueue) push(j *rankedJob) {
	q.filled.L.Lock()
	defer q.filled.L.Unlock()
	heap.Push(&q.jobs, j)
	q.filled.Signal()
}

func (q *priorityQueue) pop() *rankedJob {
	q.filled.L.Lock()
	defer q.filled.L.Unlock()
	for len(q.jobs) == 0 {
		q.filled.Wait()
	}
	return heap.Pop(&q.jobs).(*rankedJob)
}

// chainRow links each task to the one before. If gated, the first does not end
// until the last has been submitted.
func chainRow(size int, gated bool) row {
	name := fmt.Sprintf("%d tasks linked by After", size)
	if gated {
		name += ", all held at once"
	}
	return row{
		name: name, size: size, target: faster(0.7), bobbin: afterChain(gated),
		peers: []contender{{name: "a goroutine and a channel each", run: channelChain(gated)}},
	}
}

// newGate returns a channel that is closed already unless gated, and a function
// that makes sure it is.
func newGate(gated bool) (gate <-chan struct{}, open func()) {
	c := make(chan struct{})
	open = sync.OnceFunc(func() { close(c) })
	if !gated {
		open()
	}
	return c, open
}

func afterChain(gated bool) func(*trial) {
	return onPool(unboundedQueue, func(ctx context.Context, t *trial, p *bobbin.Pool) {
		gate, open := newGate(gated)
		t.measure(func() {
			last := bobbin.Submit(ctx, p, func(context.Context) (int, error) { <-gate; return 0, nil })
			for i := range t.n {
				last = bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) { return i, t.shortWork(ctx, i) }, bobbin.After(last))
			}
			open()
			must(last.Wait(ctx))
		})
	})
}

func channelChain(gated bool) func(*trial) {
	return cancellable(func(ctx context.Context, t *trial) {
		last, open := newGate(gated)
		t.measure(func() {
			for i := range t.n {
				before, done := last, make(chan struct{})
				go func() {
					defer close(done)
					select {
					case <-before:
						check(t.shortWork(ctx, i))
					case <-ctx.Done():
					}
				}()
				last = done
			}
			open()
			<-last
		})
	})
}

// sharesRow has tasks that each use 1 to 8 of a resource.
func sharesRow(size int64) row {
	weight := func(i int) int64 { return 1 + int64(scatter(i, 8)) }
	return row{
		name: fmt.Sprintf("shares of 1 to 8 in a resource of %d", size), size: 50_000, target: faster(1),
		bobbin: onPool(bobbin.Config{}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			r := bobbin.NewResource("memory", size)
			t.measure(func() {
				for i := range t.n {
					check(p.Go(ctx, t.shortTask(i), bobbin.Uses(r, weight(i))))
				}
				check(p.Close())
			})
		}),
		peers: []contender{{name: "semaphore and goroutines", run: cancellable(func(ctx context.Context, t *trial) {
			sem := semaphore.NewWeighted(size)
			t.measure(func() {
				for i := range t.n {
					w := weight(i)
					check(sem.Acquire(ctx, w))
					go func() {
						defer sem.Release(w)
						check(t.shortWork(ctx, i))
					}()
				}
				check(sem.Acquire(ctx, size))
			})
		})}},
	}
}

// sparesRow has tasks that compute and then block. In the ideal schedule every
// core computes without a break, and only the last task's blocking shows.
func sparesRow(size int, compute, block time.Duration) row {
	// Twice the number that would be blocked at once, as sleeps run over.
	spares := 2 * cores * int(block/compute)
	return row{
		name: fmt.Sprintf("Spares, tasks that compute for %v and block for %v", compute, block),
		size: size, testSize: 4, metric: totalTime, target: faster(0.95),
		bobbin: onPool(bobbin.Config{Spares: spares}, func(ctx context.Context, t *trial, p *bobbin.Pool) {
			steps := stepsFor(compute)
			t.measure(func() {
				for i := range t.n {
					check(p.Go(ctx, func(ctx context.Context) {
						check(t.work(ctx, i, steps))
						bobbin.Blocking(ctx, func() { time.Sleep(block) })
					}))
				}
				check(p.Close())
			})
		}),
		peers: []contender{{name: "the ideal schedule", run: cancellable(func(ctx context.Context, t *trial) {
			steps := stepsFor(compute)
			var taken atomic.Int64
			t.measure(func() {
				sideBySide(cores, func() {
					for i := int(taken.Add(1)); i <= t.n; i = int(taken.Add(1)) {
						check(t.work(ctx, i, steps))
					}
				})
				time.Sleep(block)
			})
		})}},
	}
}
