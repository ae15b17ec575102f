package bobbintemporal_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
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
