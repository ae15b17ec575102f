package bobbinnats_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
)

func TestBusyPoolLeavesTheRestToOthers(t *testing.T) {
	r := newRig(t, patient)
	r.publish(100)
	g := newGate()
	busy, _ := r.start(bobbin.Config{Workers: 2}, g.handle)
	receive(r, g.started)
	receive(r, g.started)
	r.check(busy.Resize(3))
	receive(r, g.started)

	other, _ := r.start(bobbin.Config{}, succeed)
	r.until("the other pool has the rest", func() bool { return other.Stats().Completed == 97 })
	close(g.open)
	if n := r.settle(); n != 100 {
		t.Errorf("%d deliveries", n)
	}
}

func TestUnlimitedPoolTakesEveryMessage(t *testing.T) {
	r := newRig(t, patient)
	r.publish(900)
	g := newGate()
	r.start(bobbin.Config{Workers: bobbin.Unlimited}, g.handle)
	for range r.published {
		receive(r, g.started)
	}
	close(g.open)
	r.settle()
}

func TestStopLetsAcceptedMessagesFinish(t *testing.T) {
	r := newRig(t, patient)
	r.publish(5)
	g := newGate()
	p, result := r.start(bobbin.Config{Workers: 2}, g.handle)
	receive(r, g.started)
	receive(r, g.started)
	p.Stop()
	select {
	case err := <-result:
		t.Fatalf("Consume returned %v before its handlers", err)
	case <-time.After(100 * time.Millisecond):
	}
	close(g.open)
	r.check(receive(r, result))
	r.until("two messages are acknowledged", func() bool { return r.info().AckFloor.Stream == 2 })
	if left := r.info().NumPending; left != 3 {
		t.Errorf("%d messages were left alone, want 3", left)
	}
}

func TestMessagesThatAreCutShortGoBack(t *testing.T) {
	cause := errors.New("closing time")
	for name, tt := range map[string]struct {
		cut  func(context.CancelCauseFunc, *bobbin.Pool)
		want error
	}{
		"the context ends": {func(cancel context.CancelCauseFunc, _ *bobbin.Pool) { cancel(cause) }, cause},
		"the pool aborts":  {func(_ context.CancelCauseFunc, p *bobbin.Pool) { p.Abort(cause) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, patient)
			r.publish(5)
			ctx, cancel := context.WithCancelCause(r.ctx)
			defer cancel(nil)
			g, p := newGate(), r.pool(bobbin.Config{Workers: 2})
			result := r.consume(ctx, p, g.handle, bobbinnats.Options{})
			receive(r, g.started)
			receive(r, g.started)
			tt.cut(cancel, p)
			if err := receive(r, result); err != tt.want {
				t.Errorf("Consume returned %v, want %v", err, tt.want)
			}
			r.start(bobbin.Config{}, succeed)
			if n := r.settle(); n != 7 {
				t.Errorf("%d deliveries, want 7", n)
			}
		})
	}
}

// An abort cancels the handlers at once, but stops the pool in its turn among the callbacks.
func TestAbortBehindASlowCallbackFetchesNoMore(t *testing.T) {
	r := newRig(t, patient)
	r.publish(5)
	token := cancellation.New(r.ctx)
	p, err := bobbin.NewPool(token, bobbin.Config{Workers: 2})
	r.check(err)
	g := newGate()
	result := r.consume(r.ctx, p, g.handle, bobbinnats.Options{})
	receive(r, g.started)
	receive(r, g.started)
	_, err = cancellation.Register(token, func(error) {
		r.until("Consume returns or takes more", func() bool { return len(result) > 0 || r.info().Delivered.Consumer > 2 })
	})
	r.check(err)
	token.Cancel(nil)
	r.check(receive(r, result))
	<-p.Done()
	if n := r.info().Delivered.Consumer; n != 2 {
		t.Errorf("%d deliveries, want 2", n)
	}
}

func TestPanicInOptionsLosesNothing(t *testing.T) {
	r := newRig(t, patient)
	r.publish(5)
	func() {
		defer func() {
			if value := recover(); value != "on purpose" {
				t.Errorf("recovered %v", value)
			}
		}()
		r.check(bobbinnats.Consume(r.ctx, r.pool(bobbin.Config{Workers: 3}), r.consumer, succeed, bobbinnats.Options{
			Task: func(jetstream.Msg) []bobbin.TaskOption { panic("on purpose") },
		}))
	}()
	p, _ := r.start(bobbin.Config{}, succeed)
	r.settle()
	if n := p.Stats().Accepted; n != 5 {
		t.Errorf("the next pool got %d messages", n)
	}
}

func TestConsumeEndsWhenThereCanBeNoMore(t *testing.T) {
	for name, tt := range map[string]struct {
		end  func(*rig)
		want []error
	}{
		"the consumer is deleted": {
			func(r *rig) { r.check(r.js.DeleteConsumer(r.ctx, streamName, consumerName)) },
			[]error{jetstream.ErrConsumerDeleted, jetstream.ErrConsumerNotFound},
		},
		"the connection is closed": {func(r *rig) { r.js.Conn().Close() }, []error{nats.ErrConnectionClosed}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, patient)
			_, result := r.start(bobbin.Config{}, succeed)
			r.publish(1)
			r.settle()
			tt.end(r)
			err := receive(r, result)
			for _, want := range tt.want {
				if errors.Is(err, want) {
					return
				}
			}
			t.Errorf("Consume returned %v", err)
		})
	}
}

func TestStoppedPoolIsRefused(t *testing.T) {
	r := newRig(t, patient)
	p := r.pool(bobbin.Config{})
	p.Stop()
	if err := bobbinnats.Consume(r.ctx, p, r.consumer, succeed, bobbinnats.Options{}); !errors.Is(err, bobbin.ErrStopped) {
		t.Errorf("Consume returned %v", err)
	}
}

func TestUnsuitableSettingsAreRefusedByName(t *testing.T) {
	r := newRig(t, patient)
	r.publish(1)
	p := r.pool(bobbin.Config{})
	refuse := func(c jetstream.Consumer, name string) {
		t.Helper()
		if err := bobbinnats.Consume(r.ctx, p, c, succeed, bobbinnats.Options{}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want an error that names %s", err, name)
		}
	}
	for name, cfg := range map[string]jetstream.ConsumerConfig{
		"AckPolicy is AckNone": {AckPolicy: jetstream.AckNonePolicy},
		"AckPolicy is AckAll":  {AckPolicy: jetstream.AckAllPolicy},
		"MaxDeliver":           {MaxDeliver: 1},
		"AckWait":              {AckWait: time.Millisecond},
		"BackOff":              {BackOff: []time.Duration{time.Second, time.Millisecond}},
		"PriorityGroups":       {PriorityGroups: []string{"near"}, PriorityPolicy: jetstream.PriorityPolicyOverflow},
	} {
		c, err := r.js.CreateConsumer(r.ctx, streamName, cfg)
		r.check(err)
		refuse(c, name)
	}
	ordered, err := r.js.OrderedConsumer(r.ctx, streamName, jetstream.OrderedConsumerConfig{})
	r.check(err)
	refuse(ordered, "AckPolicy")
	if n := p.Stats().Accepted; n != 0 {
		t.Errorf("%d messages were taken", n)
	}
}

func TestFetchesStayWithinTheConsumersLimits(t *testing.T) {
	r := newRig(t, jetstream.ConsumerConfig{MaxRequestBatch: 2, MaxRequestExpires: 100 * time.Millisecond, MaxAckPending: 3})
	r.publish(50)
	r.start(bobbin.Config{Workers: 8}, succeed)
	r.settle()
}
