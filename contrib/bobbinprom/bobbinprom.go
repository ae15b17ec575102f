// Package bobbinprom exports the state of bobbin's pools to Prometheus.
//
// Every metric has the label "pool". Pools with the same label are added
// together, and a counter keeps what closed pools did, so it never falls.
// The metrics are listed in docs/metrics.md of the bobbin repository.
package bobbinprom

import (
	"context"
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/ledger"
)

// Options configures a [Collector]. The zero value works.
type Options struct {
	// Label gives a new pool its label. If nil, that is the pool's full name.
	// Set it where names are many, as with a scope named for each request.
	// It may be called concurrently.
	Label func(*bobbin.PoolInfo) string

	// MaxLabels caps the distinct labels, at 100 unless it is positive. Pools
	// that would need one more share the label "(other)".
	MaxLabels int

	// Buckets are the bounds of the histograms in seconds, which must rise.
	// If empty, they run from 10 µs to 100 s.
	Buckets []float64
}

// A Collector is a [prometheus.Collector] for the pools that are made from a
// context that carries its [Collector.Trace].
type Collector struct {
	ledger          *ledger.Ledger
	wait, held, run *prometheus.HistogramVec
}

// New returns a collector, which the caller registers.
// It panics if opts.Buckets do not rise.
func New(opts Options) *Collector {
	if len(opts.Buckets) == 0 {
		opts.Buckets = ledger.Buckets()
	}
	// The client would panic too, but only later, inside NewPool.
	for i, bound := range opts.Buckets[1:] {
		if bound <= opts.Buckets[i] {
			panic("bobbinprom: Options.Buckets must rise")
		}
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(
			prometheus.HistogramOpts{Name: name, Help: help, Buckets: opts.Buckets}, []string{poolLabel})
	}
	c := &Collector{
		wait: histogram("bobbin_task_wait_seconds", "Time that a task was queued, apart from any that it was held."),
		held: histogram("bobbin_task_held_seconds", "Time that a task was held, for those that were."),
		run:  histogram("bobbin_task_run_seconds", "Time from a task's start to its end."),
	}
	c.ledger = ledger.New(ledger.Config{Label: opts.Label, MaxLabels: opts.MaxLabels, NewRecorder: c.newRecorder})
	return c
}

// Trace returns the hooks to give to [bobbin.WithTrace]. Do that before making
// the scope or the pools that c should watch.
func (c *Collector) Trace() *bobbin.Trace { return c.ledger.Trace() }

func (c *Collector) newRecorder(label string) ledger.Recorder {
	wait, held, run := c.wait.WithLabelValues(label), c.held.WithLabelValues(label), c.run.WithLabelValues(label)
	return func(_ context.Context, task bobbin.TaskInfo) {
		wait.Observe((task.Wait - task.Held).Seconds())
		if task.Held > 0 {
			held.Observe(task.Held.Seconds())
		}
		run.Observe(task.Run.Seconds())
	}
}

const poolLabel = "pool"

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{poolLabel}, labels...), nil)
}

var (
	pools       = describe("bobbin_pools", "Pools that are open.")
	pausedPools = describe("bobbin_paused_pools", "Open pools that are paused.")
	workers     = describe("bobbin_workers", "Workers that exist, busy or idle.")
	busyWorkers = describe("bobbin_busy_workers", "Workers in a task, and submitters that run one.")
	parked      = describe("bobbin_parked_workers", "Busy workers that are parked in a wait for other tasks.")
	maxWorkers  = describe("bobbin_max_workers", "The limit on workers, or +Inf.")
	peakWorkers = describe("bobbin_peak_workers", "The most workers that one pool has had at once.")
	queued      = describe("bobbin_queued_tasks", "Tasks that wait for a worker, those of groups included.")
	heldTasks   = describe("bobbin_held_tasks", "Queued tasks that could not start even on a free worker.")
	maxQueued   = describe("bobbin_max_queued_tasks", "The size of the queue, or +Inf.")
	blocked     = describe("bobbin_blocked_submitters", "Submitters that wait for room in the queue.")
	accepted    = describe("bobbin_tasks_accepted_total", "Tasks that were accepted.")
	rejected    = describe("bobbin_tasks_rejected_total", "Tasks that were refused.")
	ended       = describe("bobbin_tasks_ended_total", "Accepted tasks that have ended.", "outcome")
	failed      = describe("bobbin_tasks_failed_total", "Completed tasks that returned an error.")
	retries     = describe("bobbin_task_retries_total", "Attempts after a task's first.")
)

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		pools, pausedPools, workers, busyWorkers, parked, maxWorkers, peakWorkers, queued, heldTasks, maxQueued, blocked,
		accepted, rejected, ended, failed, retries,
	} {
		ch <- d
	}
	c.wait.Describe(ch)
	c.held.Describe(ch)
	c.run.Describe(ch)
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	for _, s := range c.ledger.Snapshot() {
		for d, n := range map[*prometheus.Desc]int{
			pools: s.Pools, pausedPools: s.PausedPools,
			workers: s.Workers, busyWorkers: s.Busy, parked: s.Parked, maxWorkers: s.MaxWorkers, peakWorkers: s.PeakWorkers,
			queued: s.Queued, heldTasks: s.Held, maxQueued: s.QueueSize, blocked: s.Blocked,
		} {
			value := float64(n)
			if n == bobbin.Unlimited {
				value = math.Inf(1)
			}
			ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, s.Name)
		}
		for d, n := range map[*prometheus.Desc]uint64{
			accepted: s.Accepted, rejected: s.Rejected, failed: s.Failed, retries: s.Retried,
		} {
			ch <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), s.Name)
		}
		for outcome, n := range s.Ended() {
			ch <- prometheus.MustNewConstMetric(ended, prometheus.CounterValue, float64(n), s.Name, outcome.String())
		}
	}
	c.wait.Collect(ch)
	c.held.Collect(ch)
	c.run.Collect(ch)
}
