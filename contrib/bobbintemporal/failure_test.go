package bobbintemporal_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
)

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func TestAwkwardErrorCrossesOverAfterOneRun(t *testing.T) {
	const latin1, mended = "caf\xe9", "caf\uFFFD"
	huge := strings.Repeat("€", 2<<20)
	final := func(err error) bool {
		app, ok := errors.AsType[*temporal.ApplicationError](err)
		return ok && app.Type() == "Odd" && app.NonRetryable()
	}
	retry := &temporal.RetryPolicy{MaximumAttempts: 2, NonRetryableErrorTypes: []string{"PathError"}}
	for name, tt := range map[string]struct {
		fail   func() error
		policy *temporal.RetryPolicy
		text   string
		kind   func(error) bool
	}{
		"not UTF-8": {
			func() error { return &fs.PathError{Op: "open", Path: latin1, Err: fs.ErrNotExist} },
			retry, "open " + mended, is[*temporal.ApplicationError],
		},
		"huge": {func() error { return errors.New(huge) }, nil, "€€€", is[*temporal.ApplicationError]},
		"huge with its causes": {func() error {
			err := errors.New(huge[:3<<10])
			for range 2000 {
				err = fmt.Errorf("%w", err)
			}
			return err
		}, nil, "€€€", is[*temporal.ApplicationError]},
		"not retryable": {
			func() error { return temporal.NewNonRetryableApplicationError(huge, "Odd", errors.New(latin1)) },
			retry, mended, final,
		},
		"a panic":             {func() error { panic(latin1 + huge) }, nil, mended, is[*temporal.PanicError]},
		"a heartbeat timeout": {func() error { return temporal.NewHeartbeatTimeoutError() }, nil, "Heartbeat", is[*temporal.TimeoutError]},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var ran atomic.Bool
			p := r.pool(bobbin.Config{OnPanic: func(context.Context, *bobbin.PanicError) {}})
			r.work(p, worker.Options{}, func(context.Context, int) (int, error) {
				if ran.Swap(true) {
					return 0, errors.New("it ran again")
				}
				return 0, tt.fail()
			})
			_, err := r.remote(bobbintemporal.RemoteOptions{RetryPolicy: tt.policy})(r.ctx, 0)
			if !tt.kind(err) || !strings.Contains(err.Error(), tt.text) {
				t.Errorf("got %.200q", err)
			}
		})
	}
}

func TestLargeErrorThatCanBeSentKeepsItsDetails(t *testing.T) {
	r := newRig(t)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(context.Context, int) (int, error) {
		return 0, temporal.NewApplicationErrorWithCause("failed", "Large", errors.New(strings.Repeat("x", 600<<10)), 42)
	})
	_, err := r.remote(bobbintemporal.RemoteOptions{})(r.ctx, 0)
	var detail int
	if app, ok := errors.AsType[*temporal.ApplicationError](err); !ok || app.Details(&detail) != nil || detail != 42 {
		t.Errorf("got detail %d in %.200q", detail, err)
	}
}

func TestPendingResultLastsAsLongAsItsOwnersHeartbeats(t *testing.T) {
	r := newRig(t)
	tokens := make(chan []byte, 10)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(ctx context.Context, _ int) (int, error) {
		tokens <- activity.GetInfo(ctx).TaskToken
		return 0, activity.ErrResultPending
	})
	call := bobbin.Submit(r.ctx, r.pool(bobbin.Config{}), func(ctx context.Context) (int, error) {
		return r.remote(bobbintemporal.RemoteOptions{HeartbeatTimeout: heartbeatTimeout})(ctx, 0)
	})
	receive(r, tokens) // with no heartbeats, it runs again
	token := receive(r, tokens)
	for range 12 {
		time.Sleep(heartbeatTimeout / 10)
		r.check(r.client.RecordActivityHeartbeat(r.ctx, token))
	}
	r.check(r.client.CompleteActivity(r.ctx, token, 42, nil))
	r.want(call, 42)
}
