package bobbintemporal

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/bobbin/bobbin"
)

// interruptedType is the type of the error of an activity that is not to blame.
const interruptedType = "bobbin.Interrupted"

// The SDK opens and closes a session with activities of its own. The first lasts as
// long as the session, and would keep a worker from the session's real work.
var sessionActivities = map[string]bool{
	"internalSessionCreationActivity":   true,
	"internalSessionCompletionActivity": true,
}

type poolInterceptor struct {
	interceptor.WorkerInterceptorBase
	slots *slots
}

func (i *poolInterceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	a := &attempt{slots: i.slots}
	a.Next = next
	return a
}

// An attempt runs one attempt of an activity on the pool.
type attempt struct {
	interceptor.ActivityInboundInterceptorBase
	slots *slots
	heart heart
}

func (a *attempt) Init(outbound interceptor.ActivityOutboundInterceptor) error {
	a.heart.Next = outbound
	return a.Next.Init(&a.heart)
}

func (a *attempt) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	// A local activity has no slot of ours, and its workflow task would wait in the queue with it.
	if info.IsLocalActivity || sessionActivities[info.ActivityType.Name] {
		return a.Next.ExecuteActivity(ctx, in)
	}
	if info.HeartbeatTimeout > 0 {
		stop := a.heart.start(ctx, info.HeartbeatTimeout)
		defer stop()
	}
	a.slots.tasks.Add(1)
	defer a.slots.tasks.Add(-1)

	var started, cutShort bool
	result, err := bobbin.Submit(ctx, a.slots.pool, func(ctx context.Context) (any, error) {
		started = true
		result, err := a.Next.ExecuteActivity(ctx, in)
		// The end of the pool's own context may fail the activity by another way before it
		// reaches ctx. This call makes the pool notice.
		bobbin.Stopping(ctx)
		cutShort = ctx.Err() != nil
		return result, err
	}, bobbin.Name(info.ActivityType.Name)).Wait(context.Background())
	if !started {
		a.slots.gauge.Refused()
	}

	switch {
	case err == nil, errors.Is(err, activity.ErrResultPending):
		// The SDK needs a pending result's error as it is.
	case endedByServer(ctx):
		if errors.Is(err, context.Canceled) || temporal.IsCanceledError(err) {
			return result, err // the reply to the server's order, which has no text
		}
	case !started || cutShort:
		result, err = nil, temporal.NewApplicationErrorWithCause("this worker could not finish the activity", interruptedType, err)
	case isHeartbeatTimeout(err) && info.WorkflowType != nil && info.WorkflowType.Name == remoteWorkflowName:
		// Unwrapped, it would pass for the server's word that this worker is dead.
		err = fmt.Errorf("the activity returned: %w", err)
	}
	return result, sendable(err, maxCauses)
}

// endedByServer reports whether an activity has timed out, or its workflow has cancelled
// it. The SDK also ends one when its worker stops, or when a heartbeat is refused.
func endedByServer(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.DeadlineExceeded) || temporal.IsCanceledError(context.Cause(ctx))
}
