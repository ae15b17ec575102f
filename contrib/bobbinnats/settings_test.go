package bobbinnats_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
)

func TestBusyPoolKeepsItsConsumer(t *testing.T) {
	r := newRig(t, jetstream.ConsumerConfig{AckWait: time.Second, InactiveThreshold: time.Second})
	r.publish(2)
	g := newGate()
	r.start(bobbin.Config{Workers: 1}, g.handle)
	time.Sleep(3 * time.Second)
	close(g.open)
	r.settle()
}

func TestLossOfAConsumerNamesItsInactiveThreshold(t *testing.T) {
	r := newRig(t, jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
	_, result := r.start(bobbin.Config{}, succeed)
	r.publish(1)
	r.settle()
	r.check(r.js.DeleteConsumer(r.ctx, streamName, consumerName))
	if err := receive(r, result); err == nil || !strings.Contains(err.Error(), "InactiveThreshold") {
		t.Errorf("Consume returned %v", err)
	}
}

// A watchedConsumer sends each AckWait that is read from it.
type watchedConsumer struct {
	jetstream.Consumer
	read chan time.Duration
}

func (c watchedConsumer) Info(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	info, err := c.Consumer.Info(ctx)
	if err == nil {
		c.read <- info.Config.AckWait
	}
	return info, err
}

func TestLoweredAckWaitIsFollowed(t *testing.T) {
	const ackWait = time.Second
	r := newRig(t, patient)
	c := watchedConsumer{r.consumer, make(chan time.Duration, 100)}
	r.consumer = c
	r.start(bobbin.Config{Workers: 2}, func(context.Context, jetstream.Msg) error {
		time.Sleep(3 * ackWait / 2)
		return nil
	})
	receive(r, c.read)
	var err error
	r.consumer, err = r.js.UpdateConsumer(r.ctx, streamName, jetstream.ConsumerConfig{Durable: consumerName, AckWait: ackWait})
	r.check(err)
	for receive(r, c.read) != ackWait {
	}
	r.publish(1)
	if n := r.settle(); n != 1 {
		t.Errorf("%d deliveries", n)
	}
}
