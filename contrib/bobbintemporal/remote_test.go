package bobbintemporal_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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
	"github.com/bobbin/bobbin/parallel"
)

func TestParallelCallsRemote(t *testing.T) {
	r := newRig(t)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
	const large = 1<<30 - 1
	got, err := parallel.Map(r.ctx, r.pool(bobbin.Config{Workers: 4}), []int{1, 2, 3, large}, r.remote(bobbintemporal.RemoteOptions{}))
	if !slices.Equal(got, []int{2, 4, 6, 2 * large}) || err != nil {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestSpareStandsInForACallThatWaits(t *testing.T) {
	r := newRig(t)
	p := r.pool(bobbin.Config{Workers: 1, Spares: 1})
	call := bobbin.Submit(r.ctx, p, func(ctx context.Context) (int, error) {
		return r.remote(bobbintemporal.RemoteOptions{})(ctx, 21)
	})
	r.want(bobbin.Submit(r.ctx, p, func(context.Context) (int, error) { return 1, nil }), 1)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
	r.want(call, 42)
}

func TestNilArgumentAndNoResultCrossOver(t *testing.T) {
	r := newRig(t)
	args := make(chan *int, 1)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(_ context.Context, arg *int) error {
		args <- arg
		return nil
	})
	_, err := bobbintemporal.Remote[*int, struct{}](r.client, r.queue, "work", bobbintemporal.RemoteOptions{})(r.ctx, nil)
	r.check(err)
	if arg := receive(r, args); arg != nil {
		t.Errorf("the activity got %d", *arg)
	}
}

func TestErrorCrossesOverAfterOneAttempt(t *testing.T) {
	r := newRig(t)
	var attempts atomic.Int64
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(_ context.Context, n int) (int, error) {
		attempts.Add(1)
		return 0, temporal.NewApplicationError("odd input", "Odd", n)
	})
	_, err := r.remote(bobbintemporal.RemoteOptions{})(r.ctx, 7)
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || failure.Type() != "Odd" || !strings.HasPrefix(err.Error(), "activity work: odd input") {
		t.Fatalf("got %v", err)
	}
	var detail int
	if err := failure.Details(&detail); err != nil || detail != 7 || attempts.Load() != 1 {
		t.Errorf("the detail is %d (%v), after %d attempts", detail, err, attempts.Load())
	}
}

func TestPanicCrossesOverAndThePoolLivesOn(t *testing.T) {
	r := newRig(t)
	p := r.pool(bobbin.Config{Workers: 1, OnPanic: func(context.Context, *bobbin.PanicError) {}})
	r.work(p, worker.Options{}, func(_ context.Context, n int) (int, error) { return 42 / n, nil })
	_, err := r.remote(bobbintemporal.RemoteOptions{})(r.ctx, 0)
	if _, ok := errors.AsType[*temporal.PanicError](err); !ok || !strings.Contains(err.Error(), "divide by zero") {
		t.Errorf("got %v", err)
	}
	r.want(r.call(r.ctx, 1), 42)
}

func TestMistakesAreNamed(t *testing.T) {
	r := newRig(t)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
	_, err := bobbintemporal.Remote[int, int](r.client, r.queue, "missing", bobbintemporal.RemoteOptions{})(r.ctx, 0)
	if err == nil || !strings.Contains(err.Error(), "unable to find activityType=missing") {
		t.Errorf("an unknown activity gave %v", err)
	}
	_, err = r.remote(bobbintemporal.RemoteOptions{HeartbeatTimeout: -1})(r.ctx, 0)
	if err == nil || !strings.Contains(err.Error(), "HeartbeatTimeout") {
		t.Errorf("a negative timeout gave %v", err)
	}
	_, err = bobbintemporal.Remote[int, string](r.client, r.queue, "work", bobbintemporal.RemoteOptions{})(r.ctx, 0)
	if err == nil || !strings.Contains(err.Error(), "string") {
		t.Errorf("a result of the wrong type gave %v", err)
	}
}

func TestCancellationCrossesOver(t *testing.T) {
	r := newRig(t)
	started, causes := make(chan int, 1), make(chan error, 1)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(ctx context.Context, n int) (int, error) {
		defer func() { causes <- context.Cause(ctx) }()
		return hang(started)(ctx, n)
	})
	call := r.call(r.ctx, 0)
	receive(r, started)
	cause := errors.New("no longer needed")
	call.Cancel(cause)
	if _, err := call.Wait(r.ctx); err != cause {
		t.Errorf("the call returned %v", err)
	}
	if cause := receive(r, causes); r.ctx.Err() != nil {
		t.Errorf("the activity ran until the test's end: %v", cause)
	}
}

func TestDeadlineEndsACallThatHasNoWorker(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := r.remote(bobbintemporal.RemoteOptions{})(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// A deafClient starts a workflow, and reports a timeout once it has been told to.
type deafClient struct {
	client.Client
	giveUp func()
}

func (c deafClient) ExecuteWorkflow(ctx context.Context, opts client.StartWorkflowOptions, workflow any, args ...any) (client.WorkflowRun, error) {
	if _, err := c.Client.ExecuteWorkflow(ctx, opts, workflow, args...); err != nil {
		return nil, err
	}
	c.giveUp()
	return nil, context.DeadlineExceeded
}

func TestStartWhoseAnswerIsLostLeavesNoWorkBehind(t *testing.T) {
	r := newRig(t)
	started, ended := make(chan int, 1), make(chan struct{}, 1)
	r.work(r.pool(bobbin.Config{}), worker.Options{}, func(ctx context.Context, n int) (int, error) {
		defer func() { ended <- struct{}{} }()
		return hang(started)(ctx, n)
	})
	c := deafClient{r.client, func() { receive(r, started) }}
	_, err := bobbintemporal.Remote[int, int](c, r.queue, "work", bobbintemporal.RemoteOptions{})(r.ctx, 0)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "server to start it") {
		t.Errorf("got %v", err)
	}
	if receive(r, ended); r.ctx.Err() != nil {
		t.Error("the activity ran until the test's end")
	}
}

// A waitFault gives the answer to a client's requests for a workflow's result, or nil to let the server.
type waitFault func() error

func (f waitFault) CheckCallAllowed(_ context.Context, method string, _, _ any) error {
	if !strings.HasSuffix(method, "/GetWorkflowExecutionHistory") {
		return nil
	}
	return f()
}

// remoteWith returns a function whose client, unlike the workers', has the fault.
func (r *rig) remoteWith(fault waitFault) func(context.Context, int) (int, error) {
	opts := devserver.ClientOptions(server.FrontendHostPort())
	opts.TrafficController = fault
	c, err := client.Dial(opts)
	r.check(err)
	r.Cleanup(c.Close)
	return bobbintemporal.Remote[int, int](c, r.queue, "work", bobbintemporal.RemoteOptions{})
}

// These are what the SDK is left with after it has tried for a minute.
func TestCallOutlastsAServerThatIsAwayOrBusy(t *testing.T) {
	busy, err := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Hour)})
	if err != nil {
		t.Fatal(err)
	}
	for name, answer := range map[string]*status.Status{"away": status.New(codes.DeadlineExceeded, "away"), "busy": busy} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.work(r.pool(bobbin.Config{}), worker.Options{}, double)
			var asked atomic.Int64
			remote := r.remoteWith(func() error {
				if asked.Add(1) == 1 {
					return answer.Err()
				}
				return nil
			})
			if got, err := remote(r.ctx, 21); got != 42 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
}

func TestContextEndsACallWhoseServerStaysAway(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	cause := errors.New("no longer needed")
	var asked atomic.Int64
	_, err := r.remoteWith(func() error {
		if asked.Add(1) == 2 {
			cancel(cause)
		}
		return status.Error(codes.DeadlineExceeded, "away")
	})(ctx, 0)
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
