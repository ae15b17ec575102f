package bobbinnats_test

import (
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
