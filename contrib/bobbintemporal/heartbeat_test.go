package bobbintemporal_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
)

// The server keeps real time, so these tests have to sleep.
const heartbeatTimeout = 3 * time.Second

var eagerHeartbeats = worker.Options{MaxHeartbeatThrottleInterval: 100 * time.Millisecond}

func TestActivityIsKeptAliveWhileItWaitsAndRuns(t *testing.T) {
	r := newRig(t)
	const long = heartbeatTimeout + time.Second
	p := r.pool(bobbin.Config{Workers: 1})
	r.check(p.Go(r.ctx, func(ctx context.Context) {
		for p.Stats().Accepted < 2 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(long)
	}))
	var starts atomic.Int64
	r.work(p, eagerHeartbeats, func(context.Context, int) (int, error) {
		if starts.Add(1) == 1 {
			time.Sleep(long)
		}
		return 0, nil
	})
	_, err := r.remote(bobbintemporal.RemoteOptions{HeartbeatTimeout: heartbeatTimeout})(r.ctx, 0)
	if err != nil || starts.Load() != 1 {
		t.Fatalf("the activity started %d times, and the call returned %v", starts.Load(), err)
	}
}

func TestHeartbeatDetailsSurviveTheAddedHeartbeats(t *testing.T) {
	r := newRig(t)
	r.work(r.pool(bobbin.Config{}), eagerHeartbeats, func(ctx context.Context, _ int) (int, error) {
		progress, offset := map[string]int{"done": 40}, 2
		switch activity.GetInfo(ctx).Attempt {
		case 1:
			activity.RecordHeartbeat(ctx, progress, offset)
			clear(progress)
		case 2: // records nothing
		default:
			progress, offset = nil, 0
			err := activity.GetHeartbeatDetails(ctx, &progress, &offset)
			return progress["done"] + offset, err
		}
		time.Sleep(heartbeatTimeout / 4)
		return 0, errors.New("not yet")
	})
	got, err := r.remote(bobbintemporal.RemoteOptions{
		HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy:      &temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 3},
	})(r.ctx, 0)
	if got != 42 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
}

// A heartbeatFault is what a client's heartbeats get for an answer, while it is on.
type heartbeatFault struct {
	err  error
	on   atomic.Bool
	hits atomic.Int64
}

func (f *heartbeatFault) CheckCallAllowed(_ context.Context, method string, _, _ any) error {
	if !strings.HasSuffix(method, "/RecordActivityTaskHeartbeat") || !f.on.Load() {
		return nil
	}
	f.hits.Add(1)
	return f.err
}

func (r *rig) failHeartbeats(err error) *heartbeatFault {
	fault := &heartbeatFault{err: err}
	fault.on.Store(true)
	opts := devserver.ClientOptions(server.FrontendHostPort())
	opts.TrafficController = fault
	r.client, err = client.Dial(opts)
	r.check(err)
	r.Cleanup(r.client.Close)
	return fault
}

// The SDK cancels an activity whose heartbeat the server is too busy for.
func TestActivityCutShortByARefusedHeartbeatRunsAgain(t *testing.T) {
	r := newRig(t)
	busy, err := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Second)})
	r.check(err)
	fault := r.failHeartbeats(busy.Err())
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(ctx context.Context, n int) (int, error) {
		if fault.on.Load() {
			<-ctx.Done()
			fault.on.Store(false)
		}
		return 2 * n, ctx.Err()
	})
	r.want(r.call(r.ctx, 21), 42)
}

func TestActivityOutlastsAShortOutage(t *testing.T) {
	r := newRig(t)
	fault := r.failHeartbeats(status.Error(codes.Unavailable, "down"))
	var starts atomic.Int64
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(ctx context.Context, n int) (int, error) {
		starts.Add(1)
		time.Sleep(3 * time.Second) // longer than the SDK tries to send one heartbeat
		fault.on.Store(false)
		return 2 * n, ctx.Err()
	})
	if r.want(r.call(r.ctx, 21), 42); starts.Load() != 1 || fault.hits.Load() == 0 {
		t.Errorf("the activity started %d times, and %d heartbeats failed", starts.Load(), fault.hits.Load())
	}
}
