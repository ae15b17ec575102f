// Package bobbinotel reports bobbin's pools to OpenTelemetry: their state as
// [Metrics], and their tasks as [Spans].
//
// Every metric has the attribute "bobbin.pool.name". Pools with the same value
// are added together, and a counter keeps what closed pools did, so it never
// falls. The metrics are listed in docs/metrics.md of the bobbin repository.
//
// In "bobbin.task.run.duration" and in its span, a task that failed also has
// "error.type": "panic" if it panicked or called Goexit, and otherwise what
// [semconv.ErrorType] makes of its error.
package bobbinotel

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/ledger"
)

const (
	scopeName = "github.com/bobbin/bobbin/contrib/bobbinotel"

	poolName    = attribute.Key("bobbin.pool.name")
	workerState = attribute.Key("bobbin.worker.state")
	taskOutcome = attribute.Key("bobbin.task.outcome")
	workerName  = attribute.Key("bobbin.worker.name")

	// Each is a histogram, and an attribute of spans.
	waitDuration = "bobbin.task.wait.duration"
	heldDuration = "bobbin.task.held.duration"
)

func errorType(task bobbin.TaskInfo) attribute.KeyValue {
	switch task.Outcome {
	case bobbin.OutcomePanicked:
		return semconv.ErrorTypeKey.String("panic")
	case bobbin.OutcomeDropped:
		return semconv.ErrorTypeKey.String("dropped")
	}
	if joined, ok := task.Err.(interface{ Unwrap() []error }); ok && ledger.CutShort(task) && len(joined.Unwrap()) > 0 {
		return semconv.ErrorType(joined.Unwrap()[0]) // its last attempt's error, without the cause
	}
	return semconv.ErrorType(task.Err)
}

// Options configures [Metrics]. The zero value works. To change the buckets of
// the histograms, give the SDK a view.
type Options struct {
	// Label gives a new pool its bobbin.pool.name. If nil, that is the pool's
	// full name. Set it where names are many, as with a scope named for each
	// request. It may be called concurrently.
	Label func(*bobbin.PoolInfo) string

	// MaxLabels caps the distinct labels, at 100 unless it is positive. Pools
	// that would need one more share the label "(other)".
	MaxLabels int
}

// Metrics reports the pools that are made from a context that carries its
// [Metrics.Trace]. Make one for each provider.
type Metrics struct {
	ledger       *ledger.Ledger
	registration metric.Registration

	wait, held, run metric.Float64Histogram

	pools, paused, workers, parked, workerLimit metric.Int64ObservableUpDownCounter
	queued, queueHeld, queueLimit, blocked      metric.Int64ObservableUpDownCounter
	accepted, rejected, ended, failed, retries  metric.Int64ObservableCounter
	peak                                        metric.Int64ObservableGauge
}

// New creates the instruments on a meter of provider.
func New(provider metric.MeterProvider, opts Options) (*Metrics, error) {
	b := builder{meter: provider.Meter(scopeName)}
	m := &Metrics{
		wait:        b.duration(waitDuration, "Time that a task was queued, apart from any that it was held."),
		held:        b.duration(heldDuration, "Time that a task was held, for those that were."),
		run:         b.duration("bobbin.task.run.duration", "Time from a task's start to its end."),
		pools:       b.level("bobbin.pool.count", "{pool}", "Pools that are open."),
		paused:      b.level("bobbin.pool.paused", "{pool}", "Open pools that are paused."),
		workers:     b.level("bobbin.worker.count", "{worker}", "Workers that exist, by state."),
		parked:      b.level("bobbin.worker.parked", "{worker}", "Busy workers that are parked in a wait for other tasks."),
		workerLimit: b.level("bobbin.worker.limit", "{worker}", "The limit on workers, if there is one."),
		peak:        b.gauge("bobbin.worker.peak", "{worker}", "The most workers that one pool has had at once."),
		queued:      b.level("bobbin.queue.usage", "{task}", "Tasks that wait for a worker, those of groups included."),
		queueHeld:   b.level("bobbin.queue.held", "{task}", "Queued tasks that could not start even on a free worker."),
		queueLimit:  b.level("bobbin.queue.limit", "{task}", "The size of the queue, if it is bounded."),
		blocked:     b.level("bobbin.submitter.blocked", "{submitter}", "Submitters that wait for room in the queue."),
		accepted:    b.counter("bobbin.task.accepted", "{task}", "Tasks that were accepted."),
		rejected:    b.counter("bobbin.task.rejected", "{task}", "Tasks that were refused."),
		ended:       b.counter("bobbin.task.ended", "{task}", "Accepted tasks that have ended, by outcome."),
		failed:      b.counter("bobbin.task.failed", "{task}", "Completed tasks that returned an error."),
		retries:     b.counter("bobbin.task.retries", "{attempt}", "Attempts after a task's first."),
	}
	if b.err != nil {
		return nil, fmt.Errorf("bobbinotel: creating instruments: %w", b.err)
	}
	m.ledger = ledger.New(ledger.Config{Label: opts.Label, MaxLabels: opts.MaxLabels, NewRecorder: m.newRecorder})
	var err error
	m.registration, err = b.meter.RegisterCallback(m.observe,
		m.pools, m.paused, m.workers, m.parked, m.workerLimit, m.peak, m.queued, m.queueHeld, m.queueLimit, m.blocked,
		m.accepted, m.rejected, m.ended, m.failed, m.retries)
	if err != nil {
		return nil, fmt.Errorf("bobbinotel: registering the callback: %w", err)
	}
	return m, nil
}

// Trace returns the hooks to give to [bobbin.WithTrace]. Do that before making
// the scope or the pools that m should watch.
func (m *Metrics) Trace() *bobbin.Trace { return m.ledger.Trace() }

// Close stops the reports of the pools' Stats. The histograms go on for as long
// as a traced pool runs tasks. Only a provider that outlives m needs the call.
func (m *Metrics) Close() error { return m.registration.Unregister() }

func (m *Metrics) newRecorder(label string) ledger.Recorder {
	// Built once, so that a task that succeeds allocates nothing.
	pool := []metric.RecordOption{metric.WithAttributes(poolName.String(label))}
	return func(ctx context.Context, task bobbin.TaskInfo) {
		m.wait.Record(ctx, (task.Wait - task.Held).Seconds(), pool...)
		if task.Held > 0 {
			m.held.Record(ctx, task.Held.Seconds(), pool...)
		}
		if task.Outcome == bobbin.OutcomeCompleted {
			m.run.Record(ctx, task.Run.Seconds(), pool...)
		} else {
			m.run.Record(ctx, task.Run.Seconds(), metric.WithAttributes(poolName.String(label), errorType(task)))
		}
	}
}

func (m *Metrics) observe(_ context.Context, o metric.Observer) error {
	for _, s := range m.ledger.Snapshot() {
		observe := func(instrument metric.Int64Observable, value int64, more ...attribute.KeyValue) {
			o.ObserveInt64(instrument, value, metric.WithAttributes(append(more, poolName.String(s.Name))...))
		}
		observe(m.pools, int64(s.Pools))
		observe(m.paused, int64(s.PausedPools))
		observe(m.workers, int64(s.Busy), workerState.String("busy"))
		observe(m.workers, int64(max(s.Workers-s.Busy, 0)), workerState.String("idle"))
		observe(m.parked, int64(s.Parked))
		observe(m.peak, int64(s.PeakWorkers))
		observe(m.queued, int64(s.Queued))
		observe(m.queueHeld, int64(s.Held))
		observe(m.blocked, int64(s.Blocked))
		if s.MaxWorkers != bobbin.Unlimited {
			observe(m.workerLimit, int64(s.MaxWorkers))
		}
		if s.QueueSize != bobbin.Unlimited {
			observe(m.queueLimit, int64(s.QueueSize))
		}
		observe(m.accepted, int64(s.Accepted))
		observe(m.rejected, int64(s.Rejected))
		observe(m.failed, int64(s.Failed))
		observe(m.retries, int64(s.Retried))
		for outcome, n := range s.Ended() {
			observe(m.ended, int64(n), taskOutcome.String(outcome.String()))
		}
	}
	return nil
}

// A builder creates instruments and gathers the errors.
type builder struct {
	meter metric.Meter
	err   error
}

func (b *builder) duration(name, help string) metric.Float64Histogram {
	instrument, err := b.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(help),
		metric.WithExplicitBucketBoundaries(ledger.Buckets()...))
	b.err = errors.Join(b.err, err)
	return instrument
}

func (b *builder) level(name, unit, help string) metric.Int64ObservableUpDownCounter {
	instrument, err := b.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	b.err = errors.Join(b.err, err)
	return instrument
}

func (b *builder) gauge(name, unit, help string) metric.Int64ObservableGauge {
	instrument, err := b.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	b.err = errors.Join(b.err, err)
	return instrument
}

func (b *builder) counter(name, unit, help string) metric.Int64ObservableCounter {
	instrument, err := b.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	b.err = errors.Join(b.err, err)
	return instrument
}
