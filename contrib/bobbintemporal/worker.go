// Package bobbintemporal joins bobbin to Temporal. [WorkerOptions] runs a Temporal
// worker's activities on a pool, and [Remote] turns an activity into a function
// that packages parallel and graph can call.
//
// An activity runs at least once, and runs again if its process dies before the
// server has its result. See docs/engines.md in the bobbin repository.
package bobbintemporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

// WorkerOptions returns base, changed so that a worker made from it runs each
// activity as a task of p. The task is named for the activity's type, has the
// pool's thread and state, and shows in its profile and live page. The worker also
// serves [Remote], unless base disables workflows. Workflows and local activities
// do not run on p. The result may be used for several workers.
//
// The worker polls for an activity only while p has a worker to spare, which leaves
// the rest to other processes. If other work keeps p busy it takes one activity at
// a time, and if p is paused or stopping it opens no new poll. Once a full p has
// turned one away it waits for room, or for a second. So WorkerOptions refuses
// MaxConcurrentActivityExecutionSize, and replaces a Tuner's activity slots.
//
// An activity that has a heartbeat timeout is kept alive while it waits and runs,
// and keeps its heartbeat details. One that p refuses, drops or cuts short fails
// with a retryable application error of type "bobbin.Interrupted", and so goes back
// to the server. So does one that the SDK cancels on its own, as it does when a busy
// server refuses a heartbeat.
//
// The added heartbeats repeat the activity's latest details as the SDK's default
// converter encodes them. If it cannot, they stop, and that is logged. So with a
// PayloadConverter of your own, encode the details yourself and record a
// converter.RawValue. Otherwise they bypass it, and the next attempt may misread them.
//
// An error or panic that Temporal could not carry, because its text is not UTF-8 or
// comes to over 1 MiB with that of each cause, is sent with that text mended and cut
// to 16 KiB. It keeps its type and its say on retries, but not its details.
//
// Two defaults change. WorkerStopTimeout is a minute, so that the worker's Stop
// lets activities finish: call it before you close p. MaxHeartbeatThrottleInterval
// is a second, because an activity hears of its cancellation by heartbeat. The SDK
// gives a heartbeat only that long, so raise it for a server that is slower.
func WorkerOptions(p *bobbin.Pool, base worker.Options) (worker.Options, error) {
	if base.MaxConcurrentActivityExecutionSize != 0 {
		return worker.Options{}, errors.New("bobbintemporal: MaxConcurrentActivityExecutionSize is set, but the pool's Workers decides that")
	}
	gauge, err := capacity.New(p)
	if err != nil {
		return worker.Options{}, fmt.Errorf("bobbintemporal: %w", err)
	}
	opts, slots := base, newSlots(p, gauge)
	if err := setTuner(&opts, slots); err != nil {
		return worker.Options{}, fmt.Errorf("bobbintemporal: %w", err)
	}
	// As the first, it takes base's interceptors to the pool with the activity.
	first := &poolInterceptor{slots: slots}
	opts.Interceptors = slices.Concat([]interceptor.WorkerInterceptor{first}, base.Interceptors)
	opts.Plugins = append(slices.Clip(base.Plugins), &plugin{base: base, shared: first})
	opts.WorkerStopTimeout = cmp.Or(base.WorkerStopTimeout, time.Minute)
	opts.MaxHeartbeatThrottleInterval = cmp.Or(base.MaxHeartbeatThrottleInterval, time.Second)
	return opts, nil
}

// setTuner gives opts a tuner with these slots for activities. The SDK panics if a
// limit is set beside a tuner, so the other limits move into it.
func setTuner(opts *worker.Options, activities worker.SlotSupplier) (err error) {
	limits := worker.FixedSizeTunerOptions{
		NumWorkflowSlots:      opts.MaxConcurrentWorkflowTaskExecutionSize,
		NumLocalActivitySlots: opts.MaxConcurrentLocalActivityExecutionSize,
		NumNexusSlots:         opts.MaxConcurrentNexusTaskExecutionSize,
	}
	others := opts.Tuner
	if others == nil {
		if others, err = worker.NewFixedSizeTuner(limits); err != nil {
			return err
		}
	} else if limits != (worker.FixedSizeTunerOptions{}) {
		return errors.New("the Tuner is set, so no MaxConcurrent...ExecutionSize may be")
	}
	opts.MaxConcurrentWorkflowTaskExecutionSize = 0
	opts.MaxConcurrentLocalActivityExecutionSize = 0
	opts.MaxConcurrentNexusTaskExecutionSize = 0
	opts.Tuner = tuner{others, activities}
	return nil
}

type tuner struct {
	worker.WorkerTuner
	activities worker.SlotSupplier
}

func (t tuner) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.activities }

// A plugin fits out each worker that is made from one result of WorkerOptions.
type plugin struct {
	worker.PluginBase
	base   worker.Options
	shared *poolInterceptor // the one in that result
}

func (*plugin) Name() string { return "bobbin" }

// ConfigureWorker gives a worker slots of its own. An open poll has a slot, so a worker
// with an idle task queue would keep shared ones from the others.
func (p *plugin) ConfigureWorker(_ context.Context, config worker.PluginConfigureWorkerOptions) error {
	opts := config.WorkerOptions
	i := slices.Index(opts.Interceptors, interceptor.WorkerInterceptor(p.shared))
	if t, ok := opts.Tuner.(tuner); !ok || t.activities != p.shared.slots || i < 0 {
		return nil // the caller has changed them
	}
	own, slots := p.base, newSlots(p.shared.slots.pool, p.shared.slots.gauge)
	if err := setTuner(&own, slots); err != nil {
		return err
	}
	opts.Tuner = own.Tuner
	opts.Interceptors = slices.Clone(opts.Interceptors)
	opts.Interceptors[i] = &poolInterceptor{slots: slots}
	return nil
}

// StartWorker registers the workflow behind Remote.
func (p *plugin) StartWorker(ctx context.Context, opts worker.PluginStartWorkerOptions, next func(context.Context, worker.PluginStartWorkerOptions) error) error {
	if !p.base.DisableWorkflowWorker {
		register := workflow.RegisterOptions{Name: remoteWorkflowName}
		if p.base.DeploymentOptions.UseVersioning {
			register.VersioningBehavior = workflow.VersioningBehaviorAutoUpgrade
		}
		opts.WorkerRegistry.RegisterWorkflowWithOptions(remoteWorkflow, register)
	}
	return next(ctx, opts)
}
