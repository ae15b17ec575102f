package bobbintemporal_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"log/slog"
	"math/big"
	"reflect"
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
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
)

// JSON leaves out the first of these types' content, and cannot encode the others'.
type (
	hidden struct {
		Done []int `json:"-"`
	}
	grid   struct{ Done map[[2]int]int }
	opaque struct {
		Done map[[2]int]int
		_    int
	}
)

// A gobConverter encodes those types, and counts how often.
type gobConverter struct {
	calls  atomic.Int64
	failAt int64
}

func (c *gobConverter) ToPayload(value any) (*common.Payload, error) {
	switch value.(type) {
	case *hidden, *grid, *opaque:
	default:
		return nil, nil
	}
	if c.calls.Add(1) == c.failAt {
		return nil, errors.New("not now")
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

// convertWith gives the rig a client that has c, and returns its log.
func (r *rig) convertWith(c *gobConverter) <-chan string {
	lines := make(lineWriter, 100)
	opts := devserver.ClientOptions(server.FrontendHostPort())
	opts.Logger = slog.New(slog.NewTextHandler(lines, nil))
	opts.DataConverter = converter.NewCompositeDataConverter(converter.NewNilPayloadConverter(), c, converter.NewJSONPayloadConverter())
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
	heard chan []any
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
	if len(details) > 0 {
		out.heard <- details
	}
}

// spy runs f as an activity, which is given the details of each heartbeat.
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

// repeated returns the details of the added heartbeat that follows the activity's own.
func repeated(ctx context.Context, heard <-chan []any) []any {
	<-heard
	select {
	case details := <-heard:
		return details
	case <-ctx.Done():
	case <-time.After(heartbeatTimeout):
	}
	return nil
}

func TestDetailsAreRepeatedThroughTheClientsConverter(t *testing.T) {
	r := newRig(t)
	c := new(gobConverter)
	lines := r.convertWith(c)
	got, err := r.spy(func(ctx context.Context, heard <-chan []any) (int, error) {
		h, g, o := &hidden{[]int{30}}, &grid{map[[2]int]int{{}: 10}}, &opaque{Done: map[[2]int]int{{}: 2}}
		if activity.GetInfo(ctx).Attempt > 1 {
			h, g, o = &hidden{[]int{0}}, new(grid), new(opaque)
			err := activity.GetHeartbeatDetails(ctx, h, g, o)
			return h.Done[0] + g.Done[[2]int{}] + o.Done[[2]int{}], err
		}
		payload, err := c.ToPayload(o)
		activity.RecordHeartbeat(ctx, h, g, converter.NewRawValue(payload))
		clear(h.Done)
		clear(g.Done)
		if repeated(ctx, heard) == nil {
			t.Error("the activity was not kept alive")
		}
		return 0, errors.Join(err, errors.New("not yet"))
	})
	if got != 42 || err != nil || len(lines) > 0 {
		t.Errorf("got %d, %v, and %d warnings", got, err, len(lines))
	}
}

func TestDetailsAreRepeatedAsTheyWereRecorded(t *testing.T) {
	type wrapper struct{ *durationpb.Duration }
	type state struct {
		At    time.Time
		Data  []byte
		Parts [1]map[string]any
		Next  *state
	}
	r := newRig(t)
	fresh := func() *state {
		return &state{time.Unix(1, 0), []byte{1}, [1]map[string]any{{"a": []int{1}, "b": nil}}, new(state)}
	}
	_, err := r.spy(func(ctx context.Context, heard <-chan []any) (int, error) {
		s, d := fresh(), durationpb.New(time.Second)
		activity.RecordHeartbeat(ctx, s, d, &wrapper{d}, nil)
		s.Data[0], s.Parts[0]["a"].([]int)[0], s.Next.Data, d.Seconds = 2, 2, []byte{2}, 2
		got, second := repeated(ctx, heard), durationpb.New(time.Second)
		if !reflect.DeepEqual(got[0], fresh()) || !proto.Equal(got[1].(proto.Message), second) ||
			!proto.Equal(got[2].(*wrapper).Duration, second) || got[3] != nil {
			t.Errorf("repeated %v", got)
		}
		return 0, nil
	})
	r.check(err)
}

// A guarded may be read only by its method.
type guarded struct{ Done int }

func (*guarded) MarshalJSON() ([]byte, error) { return []byte("1"), nil }

func TestTroubleWithDetailsIsLogged(t *testing.T) {
	type ring struct {
		Next *ring `json:"-"`
	}
	cycle := new(ring)
	cycle.Next = cycle
	for want, tt := range map[string]struct {
		detail any
		alive  bool
	}{
		"*big.Int has unexported fields": {big.NewInt(42), true},
		"a MarshalJSON":                  {new(guarded), true},
		"or a cycle":                     {cycle, true},
		"not kept alive":                 {&opaque{Done: map[[2]int]int{{}: 1}}, false},
		"could not be sent":              {new(grid), true},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			lines := r.convertWith(&gobConverter{failAt: 2})
			_, err := r.spy(func(ctx context.Context, heard <-chan []any) (int, error) {
				activity.RecordHeartbeat(ctx, tt.detail)
				if tt.alive && repeated(ctx, heard) == nil {
					t.Error("the activity was not kept alive")
				}
				return 0, nil
			})
			r.check(err)
			if len(lines) != 1 {
				t.Fatalf("%d warnings", len(lines))
			}
			if line := <-lines; !strings.Contains(line, want) {
				t.Errorf("logged %s", line)
			}
		})
	}
}
