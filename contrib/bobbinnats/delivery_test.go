package bobbinnats_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
)

// patient is a consumer that delivers again only what it is given back.
var patient = jetstream.ConsumerConfig{AckWait: time.Hour}

func TestMessageIsATaskAndIsAcknowledgedAfterIt(t *testing.T) {
	r := newRig(t, patient)
	names := make(chan string, 1)
	r.ctx = bobbin.WithTrace(r.ctx, &bobbin.Trace{TaskStart: func(_ context.Context, task bobbin.TaskInfo) { names <- task.Name }})
	g := newGate()
	r.start(bobbin.Config{}, g.handle)
	r.publish(1)
	receive(r, g.started)
	if name := receive(r, names); name != consumerName {
		t.Errorf("the task is named %q", name)
	}
	if n := r.info().NumAckPending; n != 1 {
		t.Errorf("%d messages await an acknowledgement while the handler runs", n)
	}
	close(g.open)
	if n := r.settle(); n != 1 {
		t.Errorf("%d deliveries", n)
	}
}

func TestFailedMessageIsDeliveredAgain(t *testing.T) {
	r := newRig(t, patient)
	quiet, _ := logged()
	r.start(bobbin.Config{Logger: quiet.Logger}, func(_ context.Context, msg jetstream.Msg) error {
		if meta, err := msg.Metadata(); err != nil || meta.NumDelivered > 1 {
			return err
		}
		switch number(msg) {
		case 0:
			panic("on purpose")
		case 1:
			runtime.Goexit()
		}
		return errors.New("not yet")
	})
	r.publish(3)
	if n := r.settle(); n != 6 {
		t.Errorf("%d deliveries, want two of each message", n)
	}
}

func TestMessageThatAlwaysFailsComesBackEverMoreSlowly(t *testing.T) {
	r := newRig(t, patient)
	failures := make(chan time.Time, 100)
	opts, lines := logged()
	r.consume(r.ctx, r.pool(bobbin.Config{}), func(context.Context, jetstream.Msg) error {
		failures <- time.Now()
		return errors.New("no such customer")
	}, opts)
	r.publish(1)
	last := receive(r, failures)
	for _, least := range []time.Duration{time.Second, 2 * time.Second} {
		next := receive(r, failures)
		if gap := next.Sub(last); gap < least*9/10 {
			t.Errorf("it came back after %v, want %v", gap, least)
		}
		last = next
	}
	for line := ""; !strings.Contains(line, `subject=jobs sequence=1 deliveries=2 error="no such customer"`); {
		line = receive(r, lines)
	}
}

func TestHandlerMayAnswerForItself(t *testing.T) {
	r := newRig(t, patient)
	r.start(bobbin.Config{}, func(_ context.Context, msg jetstream.Msg) error {
		if number(msg) == 0 {
			return errors.Join(errors.New("hopeless"), msg.Term())
		}
		if meta, err := msg.Metadata(); err != nil || meta.NumDelivered > 1 {
			return err
		}
		return msg.Nak()
	})
	r.publish(2)
	if n := r.settle(); n != 3 {
		t.Errorf("%d deliveries, want one of the first message and two of the second", n)
	}
}

func TestMessageIsKeptAliveWhileItWaitsAndRuns(t *testing.T) {
	const ackWait = 2 * time.Second
	for name, queueSize := range map[string]int{"in the queue": 0, "for room": bobbin.NoQueue} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jetstream.ConsumerConfig{AckWait: ackWait})
			const long = ackWait * 5 / 4
			p, _ := r.start(bobbin.Config{Workers: 1, QueueSize: queueSize}, func(context.Context, jetstream.Msg) error {
				time.Sleep(long)
				return nil
			})
			r.check(p.Go(r.ctx, func(context.Context) { time.Sleep(long) }))
			r.publish(1)
			r.until("the message has arrived", func() bool { return r.info().Delivered.Consumer > 0 })
			r.start(bobbin.Config{}, succeed) // would get the message if it expired
			if n := r.settle(); n != 1 {
				t.Errorf("%d deliveries", n)
			}
		})
	}
}

func TestMessageThatAFullPoolTurnsAwayGoesBack(t *testing.T) {
	for name, policy := range map[string]bobbin.FullPolicy{"refused": bobbin.Reject, "dropped": bobbin.DropNewest} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, patient)
			p := r.pool(bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: policy})
			free := make(chan struct{})
			r.check(p.Go(r.ctx, func(ctx context.Context) {
				select {
				case <-free:
				case <-ctx.Done():
				}
			}))
			opts, lines := logged()
			r.consume(r.ctx, p, succeed, opts)
			r.publish(1)
			for line := ""; !strings.Contains(line, "a message failed"); {
				line = receive(r, lines)
			}
			close(free)
			if n := r.settle(); n < 2 {
				t.Errorf("%d deliveries", n)
			}
		})
	}
}

func TestFullPoolDoesNotRunThroughTheStream(t *testing.T) {
	r := newRig(t, patient)
	p := r.pool(bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
	r.check(p.Go(r.ctx, func(ctx context.Context) { <-ctx.Done() }))
	r.publish(500)
	began := time.Now()
	r.consume(r.ctx, p, succeed, bobbinnats.Options{})
	r.until("a third message is refused", func() bool { return p.Stats().Rejected >= 3 })
	if n, took := p.Stats().Rejected, time.Since(began); float64(n) > 1+took.Seconds() {
		t.Errorf("it took and sent back %d messages in %v, want one a second", n, took)
	}
}
