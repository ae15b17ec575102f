package bobbinnats_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
)

// The client puts no timeout on a request whose context has a deadline, as the rig's has.
func TestDistantDeadlineDoesNotDelayAStopWhileTheServerIsAway(t *testing.T) {
	r := newRig(t, patient)
	var away atomic.Bool
	asked := make(chan struct{}, 100)
	js, err := jetstream.New(r.js.Conn(), jetstream.WithClientTrace(&jetstream.ClientTrace{
		RequestSent: func(string, []byte) {
			if away.Load() {
				asked <- struct{}{}
			}
		},
	}))
	r.check(err)
	observer := r.consumer
	r.consumer, err = js.Consumer(r.ctx, streamName, consumerName)
	r.check(err)
	p, result := r.start(bobbin.Config{}, succeed)
	r.consumer = observer
	r.publish(1)
	r.settle()

	r.server.Stop()
	away.Store(true)
	receive(r, asked)
	p.Stop()
	select {
	case err := <-result:
		if err == nil || !strings.Contains(err.Error(), "may not have reached the server") {
			t.Errorf("Consume returned %v", err)
		}
	case <-time.After(time.Minute):
		t.Fatal("Consume is still waiting for the server")
	}
}

// A turningConsumer refuses every fetch once it has turned, and counts the round trips after that.
type turningConsumer struct {
	jetstream.Consumer
	turned     atomic.Bool
	roundTrips atomic.Int64
}

func (c *turningConsumer) Fetch(n int, opts ...jetstream.FetchOpt) (jetstream.MessageBatch, error) {
	if c.turned.Load() {
		return nil, jetstream.ErrBadRequest
	}
	return c.Consumer.Fetch(n, opts...)
}

func (c *turningConsumer) Info(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	if c.turned.Load() {
		c.roundTrips.Add(1)
	}
	return c.Consumer.Info(ctx)
}

func TestAnswersAreFlushedAfterAFetchFailsForGood(t *testing.T) {
	r := newRig(t, patient)
	c := &turningConsumer{Consumer: r.consumer}
	r.consumer = c
	r.publish(1)
	_, result := r.start(bobbin.Config{}, func(context.Context, jetstream.Msg) error {
		c.turned.Store(true)
		return nil
	})
	if err := receive(r, result); !errors.Is(err, jetstream.ErrBadRequest) || c.roundTrips.Load() == 0 {
		t.Errorf("Consume returned %v after %d round trips", err, c.roundTrips.Load())
	}
}
