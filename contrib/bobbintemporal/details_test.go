package bobbintemporal_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
)

// A grid is something that JSON cannot encode.
type grid struct{ Done map[[2]int]int }

// A gobConverter encodes grids.
type gobConverter struct{}

func (c *gobConverter) ToPayload(value any) (*common.Payload, error) {
	if _, ok := value.(*grid); !ok {
		return nil, nil
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return &common.Payload{Metadata: map[string][]byte{converter.MetadataEncoding: []byte(c.Encoding())}, Data: data.Bytes()}, err
}

func (*gobConverter) FromPayload(p *common.Payload, value any) error {
	return gob.NewDecoder(bytes.NewReader(p.Data)).Decode(value)
}
func (*gobConverter) ToString(*common.Payload) string { return "gob" }
func (*gobConverter) Encoding() string                { return "binary/gob" }

// A lineWriter sends the adapter's lines of a log to a test.
type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("bobbintemporal: ")) {
		w <- string(line)
	}
	return len(line), nil
}

// convertWith gives the rig a client that has c and codecs, and returns its log.
func (r *rig) convertWith(c *gobConverter, codecs ...converter.PayloadCodec) <-chan string {
	lines := make(lineWriter, 100)
	opts := devserver.ClientOptions(server.FrontendHostPort())
	opts.Logger = slog.New(slog.NewTextHandler(lines, nil))
	opts.DataConverter = converter.NewCompositeDataConverter(converter.NewNilPayloadConverter(), c, converter.NewJSONPayloadConverter())
	opts.DataConverter = converter.NewCodecDataConverter(opts.DataConverter, codecs...)
	var err error
	r.client, err = client.Dial(opts)
	r.check(err)
	r.Cleanup(r.client.Close)
	return lines
}

// A heartbeatSpy hears the heartbeats that the adapter passes on.
type heartbeatSpy struct {
	interceptor.WorkerInterceptorBase
	heard chan []any
}

type spyInbound struct {
	interceptor.ActivityInboundInterceptorBase
	out spyOutbound
}

type spyOutbound struct {
	interceptor.ActivityOutboundInterceptorBase
	heard    chan []any
	recorded bool
}

func (s *heartbeatSpy) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	in := &spyInbound{out: spyOutbound{heard: s.heard}}
	in.Next = next
	return in
}

func (in *spyInbound) Init(next interceptor.ActivityOutboundInterceptor) error {
	in.out.Next = next
	return in.Next.Init(&in.out)
}

func (out *spyOutbound) RecordHeartbeat(ctx context.Context, details ...any) {
	out.Next.RecordHeartbeat(ctx, details...)
	if out.recorded = out.recorded || len(details) > 0; out.recorded {
		out.heard <- details
	}
}

// spy runs f as an activity, which is given the details of each heartbeat from the first that has any.
func (r *rig) spy(f func(ctx context.Context, heard <-chan []any) (int, error)) (int, error) {
	spy := &heartbeatSpy{heard: make(chan []any, 1000)}
	opts, err := bobbintemporal.WorkerOptions(r.pool(bobbin.Config{}), eagerHeartbeats)
	r.check(err)
	opts.Interceptors = append([]interceptor.WorkerInterceptor{spy}, opts.Interceptors...)
	w := worker.New(r.client, r.queue, opts)
	w.RegisterActivityWithOptions(func(ctx context.Context, _ int) (int, error) { return f(ctx, spy.heard) }, activity.RegisterOptions{Name: "work"})
	r.check(w.Start())
	r.Cleanup(w.Stop)
	return r.remote(bobbintemporal.RemoteOptions{
		HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy:      &temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 2},
	})(r.ctx, 0)
}

// repeated reports whether an added heartbeat follows the activity's own.
func repeated(ctx context.Context, heard <-chan []any) bool {
	<-heard
	select {
	case <-heard:
		return true
	case <-ctx.Done():
		return false
	}
}

func TestRawDetailsAreRepeatedAsTheClientsConverterMadeThem(t *testing.T) {
	r, c := newRig(t), new(gobConverter)
	lines := r.convertWith(c)
	got, err := r.spy(func(ctx context.Context, heard <-chan []any) (int, error) {
		if activity.GetInfo(ctx).Attempt > 1 {
			g := new(grid)
			err := activity.GetHeartbeatDetails(ctx, g)
			return g.Done[[2]int{}], err
		}
		payload, err := c.ToPayload(&grid{map[[2]int]int{{}: 42}})
		activity.RecordHeartbeat(ctx, converter.NewRawValue(payload))
		if !repeated(ctx, heard) {
			t.Error("the activity was not kept alive")
		}
		return 0, errors.Join(err, errors.New("not yet"))
	})
	if got != 42 || err != nil || len(lines) > 0 {
		t.Errorf("got %d, %v, and %d warnings", got, err, len(lines))
	}
}

func TestBytesAreRepeatedAsTheyWereRecorded(t *testing.T) {
	got, err := newRig(t).spy(func(ctx context.Context, heard <-chan []any) (int, error) {
		done := []byte{42}
		if activity.GetInfo(ctx).Attempt > 1 {
			err := activity.GetHeartbeatDetails(ctx, &done)
			return int(done[0]), err
		}
		activity.RecordHeartbeat(ctx, done)
		done[0]++
		if !repeated(ctx, heard) {
			t.Error("the activity was not kept alive")
		}
		return 0, errors.New("not yet")
	})
	if got != 42 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestLoneNilIsRepeatedAsNoDetails(t *testing.T) {
	r := newRig(t)
	_, err := r.spy(func(ctx context.Context, heard <-chan []any) (int, error) {
		if activity.GetInfo(ctx).Attempt > 1 {
			if activity.HasHeartbeatDetails(ctx) {
				t.Error("the next attempt has details")
			}
			return 0, nil
		}
		activity.RecordHeartbeat(ctx, nil)
		if !repeated(ctx, heard) {
			t.Error("the activity was not kept alive")
		}
		return 0, errors.New("not yet")
	})
	r.check(err)
}

func TestDetailsThatCannotBeRepeatedAreLoggedOnce(t *testing.T) {
	r := newRig(t)
	lines := r.convertWith(new(gobConverter))
	_, err := r.spy(func(ctx context.Context, _ <-chan []any) (int, error) {
		for range 2 {
			activity.RecordHeartbeat(ctx, &grid{map[[2]int]int{{}: 1}})
		}
		return 0, nil
	})
	r.check(err)
	if len(lines) != 1 {
		t.Fatalf("%d warnings", len(lines))
	}
	if line := <-lines; !strings.Contains(line, "not kept alive") {
		t.Errorf("logged %s", line)
	}
}

// A flakyCodec fails once for each time that it is told to.
type flakyCodec struct{ fail atomic.Bool }

func (c *flakyCodec) Encode(payloads []*common.Payload) ([]*common.Payload, error) {
	if c.fail.Swap(false) {
		return nil, errors.New("no key")
	}
	return payloads, nil
}

func (*flakyCodec) Decode(payloads []*common.Payload) ([]*common.Payload, error) {
	return payloads, nil
}

func TestCodecThatFailsInAnAddedHeartbeatIsLogged(t *testing.T) {
	r, codec := newRig(t), new(flakyCodec)
	lines := r.convertWith(new(gobConverter), codec)
	_, err := r.spy(func(ctx context.Context, _ <-chan []any) (int, error) {
		activity.RecordHeartbeat(ctx, 1)
		codec.fail.Store(true)
		if line := <-lines; !strings.Contains(line, "no key") {
			t.Errorf("logged %s", line)
		}
		return 0, nil
	})
	r.check(err)
}
