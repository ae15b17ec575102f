package bobbinnats_test

// An iteration is one round of each side, and each figure is the median of the
// rounds, so choose their number: go test -run '^$' -bench . -benchtime 7x

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
)

type side struct {
	name string
	run  func() time.Duration
}

// compare reports each side's time for one of n messages, and the peer's over ours.
func compare(b *testing.B, n int, ours, peer side) {
	times := map[string][]time.Duration{}
	for order := []side{ours, peer}; b.Loop(); slices.Reverse(order) {
		for _, s := range order {
			times[s.name] = append(times[s.name], s.run())
		}
	}
	report := func(s side) float64 {
		slices.Sort(times[s.name])
		median := float64(times[s.name][len(times[s.name])/2]) / float64(n)
		b.ReportMetric(median, s.name+"-ns/msg")
		return median
	}
	b.ReportMetric(report(peer)/report(ours), "ratio")
	b.ReportMetric(0, "ns/op") // hides it
}

// BenchmarkEmptyHandler works off a backlog, beside the SDK's Consume feeding a
// channel pool. Both acknowledge each message. The target is a ratio of 0.9.
func BenchmarkEmptyHandler(b *testing.B) {
	const n = 100_000
	r := newRig(b, jetstream.ConsumerConfig{})
	r.publish(n)
	timed := func(start func(handle handler) (stop func())) func() time.Duration {
		return func() time.Duration {
			r.check(r.js.DeleteConsumer(r.ctx, streamName, consumerName))
			r.createConsumer(jetstream.ConsumerConfig{})
			runtime.GC()
			var handled atomic.Int64
			done := make(chan struct{})
			began := time.Now()
			defer start(func(context.Context, jetstream.Msg) error {
				if handled.Add(1) == n {
					close(done)
				}
				return nil
			})()
			receive(r, done)
			took := time.Since(began)
			r.settle()
			return took
		}
	}
	compare(b, n, side{"bobbin", timed(r.startBobbin)}, side{"channel", timed(r.startChannelPool)})
}

func (r *rig) startBobbin(handle handler) (stop func()) {
	p, result := r.start(bobbin.Config{}, handle)
	return func() {
		r.check(p.Close())
		r.check(<-result)
	}
}

func (r *rig) startChannelPool(handle handler) (stop func()) {
	queue := make(chan jetstream.Msg, jetstream.DefaultMaxMessages)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for msg := range queue {
				if handle(r.ctx, msg) != nil || msg.Ack() != nil {
					r.Error("a message failed")
				}
			}
		})
	}
	consuming, err := r.consumer.Consume(func(msg jetstream.Msg) { queue <- msg })
	r.check(err)
	return func() {
		closed := consuming.Closed()
		consuming.Stop()
		<-closed
		close(queue)
		workers.Wait()
	}
}

// BenchmarkThreeProcesses times a burst of messages whose handlers sleep for 10 ms,
// on three processes of 8 workers and on one. The target is a ratio of 2.7.
func BenchmarkThreeProcesses(b *testing.B) {
	const n = 2400
	r := newRig(b, jetstream.ConsumerConfig{})
	on := func(processes int) func() time.Duration {
		return func() time.Duration {
			var tally fleet.Tally
			for range processes {
				p := r.spawn(settings{Workers: 8, Sleep: 10 * time.Millisecond}, tally.From(""))
				defer func() { r.check(p.Stop()) }()
			}
			began := time.Now()
			r.publish(n)
			r.check(tally.Wait(r.ctx, n))
			return time.Since(began)
		}
	}
	compare(b, n, side{"three", on(3)}, side{"one", on(1)})
}
