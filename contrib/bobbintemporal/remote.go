package bobbintemporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/bobbin/bobbin"
)

const (
	remoteWorkflowName = "bobbin.Remote"

	// grace is how long a call whose context has ended may take to tell the server.
	grace = 5 * time.Second
	// noTimeout stands in where Temporal insists on a timeout.
	noTimeout = 10 * 365 * 24 * time.Hour
)

// RemoteOptions configures [Remote]. The zero value works.
type RemoteOptions struct {
	// HeartbeatTimeout is how long a worker process may be silent before its call
	// goes to another. Zero means ten seconds.
	HeartbeatTimeout time.Duration

	// RetryPolicy says how Temporal retries an activity that returns an error. If it
	// is nil the first error comes back, as from a local function.
	RetryPolicy *temporal.RetryPolicy
}

// Remote returns a function that runs the named activity, on any worker of taskQueue
// that was made with [WorkerOptions], and waits for its result. It is safe for
// concurrent use. Each call is one short workflow, so it suits work that takes a
// good part of a second or more. It waits in [bobbin.Blocking], so in a pool with
// Spares another worker stands in meanwhile.
//
// If the worker dies, or refuses or cuts short the activity, the call goes to
// another, whatever the RetryPolicy. So the activity may run more than once, and
// such a run starts without the heartbeat details of the last. With no worker, the
// call waits for one. It fails if the server does not accept it within the client's
// RPCTimeout. Once accepted, it waits out a server that is away or busy.
//
// The worker's heartbeats end when the activity returns. After ErrResultPending,
// whoever has the task token must send them, or complete the activity within
// HeartbeatTimeout. Otherwise it runs again, as if its worker had died.
//
// The activity's error comes back wrapped, as the SDK converts it: usually a
// [*temporal.ApplicationError], or a [*temporal.PanicError]. When the context ends,
// the call asks the server to cancel the activity and returns the context's cause.
// It does not wait for the activity, whose context ends at its next heartbeat.
func Remote[T, R any](c client.Client, taskQueue, activity string, opts RemoteOptions) func(context.Context, T) (R, error) {
	call := remoteCall{
		Activity:         activity,
		HeartbeatTimeout: cmp.Or(opts.HeartbeatTimeout, 10*time.Second),
		RetryPolicy:      cmp.Or(opts.RetryPolicy, &temporal.RetryPolicy{MaximumAttempts: 1}),
	}
	return func(ctx context.Context, arg T) (result R, err error) {
		bobbin.Blocking(ctx, func() { err = call.run(ctx, c, taskQueue, arg, &result) })
		return result, err
	}
}

// A remoteCall is the workflow's first argument. Callers and workers of different
// releases exchange it, so its fields keep their names.
type remoteCall struct {
	Activity         string
	HeartbeatTimeout time.Duration
	RetryPolicy      *temporal.RetryPolicy
}

func (call remoteCall) run(ctx context.Context, c client.Client, taskQueue string, arg, result any) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if call.HeartbeatTimeout < 0 {
		return errors.New("bobbintemporal: HeartbeatTimeout is negative")
	}
	start := client.StartWorkflowOptions{
		ID:                  "bobbin-" + rand.Text(),
		TaskQueue:           taskQueue,
		WorkflowTaskTimeout: call.HeartbeatTimeout,
	}
	if deadline, ok := ctx.Deadline(); ok {
		// This ends the work even if the caller's process does not live to cancel it.
		start.WorkflowExecutionTimeout = time.Until(deadline.Add(grace))
	}

	// A start that was abandoned half way could land after its cancellation.
	patient, release := outlive(ctx, grace)
	defer release()
	run, err := c.ExecuteWorkflow(patient, start, remoteWorkflowName, call, arg)
	if err != nil {
		err = fmt.Errorf("asking the Temporal server to start it: %w", err)
	} else {
		err = await(ctx, run, result)
	}
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*temporal.ActivityError](err); ok {
		err = failed.Unwrap()
	} else {
		// The work may be going on, with nobody left to hear its result. Even a start
		// that failed may have reached the server.
		cancelErr := c.CancelWorkflow(patient, start.ID, "")
		if _, gone := errors.AsType[*serviceerror.NotFound](cancelErr); cancelErr != nil && !gone && ctx.Err() != nil {
			return fmt.Errorf("%w (activity %s was not cancelled: %v)", context.Cause(ctx), call.Activity, cancelErr)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("activity %s: %w", call.Activity, err)
}

// await waits for run's result. The SDK gives up on a server that is away or busy
// for a minute, but the workflow outlasts that, so await asks again.
func await(ctx context.Context, run client.WorkflowRun, result any) error {
	// The server would give up on a deadline just before ctx does.
	waiting, release := outlive(ctx, 0)
	defer release()
	for {
		err := run.Get(waiting, result)
		_, away := errors.AsType[*serviceerror.DeadlineExceeded](err)
		_, busy := errors.AsType[*serviceerror.ResourceExhausted](err)
		if !away && !busy {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

// outlive returns a context with no deadline, which is cancelled d after ctx ends.
func outlive(ctx context.Context, d time.Duration) (_ context.Context, release func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(d):
			cancel()
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel()
	}
}

// remoteWorkflow runs one activity, and passes its argument and result through
// undecoded. Running workflows replay this code, so a change to its steps needs
// workflow.GetVersion.
func remoteWorkflow(ctx workflow.Context, call remoteCall, arg converter.RawValue) (any, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: noTimeout,
		HeartbeatTimeout:    call.HeartbeatTimeout,
		RetryPolicy:         call.RetryPolicy,
	})
	// The pause keeps an activity that every pool refuses from going round at full speed.
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Minute) {
		var result converter.RawValue
		err := workflow.ExecuteActivity(ctx, call.Activity, arg).Get(ctx, &result)
		if err == nil && result.Payload() != nil {
			return result, nil
		}
		if !workerFailed(err) {
			return nil, err
		}
		if err := workflow.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// workerFailed reports whether the worker, and not the activity, is to blame for err.
// It looks no deeper than the first cause, below which lie the activity's own errors.
func workerFailed(err error) bool {
	cause := errors.Unwrap(err)
	app, ok := cause.(*temporal.ApplicationError)
	return ok && app.Type() == interruptedType || isHeartbeatTimeout(cause)
}

func isHeartbeatTimeout(err error) bool {
	timeout, ok := err.(*temporal.TimeoutError)
	return ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_HEARTBEAT
}
