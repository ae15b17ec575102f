package bobbin

// An attempt under TaskTimeout.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
)

// A timed context is that of one attempt.
type timed struct {
	context.Context
	task context.Context
}

// Err asks the task's context first, which waits out an abort that has begun to show.
// A standard context would not, and so could seem to outlive its scope.
func (c *timed) Err() error {
	_ = c.task.Err()
	return c.Context.Err()
}

// Done waits as Err does.
func (c *timed) Done() <-chan struct{} {
	_ = c.task.Err()
	return c.Context.Done()
}

// callTimed makes an attempt at task, which is that of the frame f.
func callTimed(ctx context.Context, f *caller.Frame, timeout time.Duration, task func(context.Context) error) error {
	inner, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	own := f.Ctx
	defer func() { f.Ctx = own }()
	f.Ctx = &timed{inner, ctx}
	return task(f.Ctx)
}

// withTimeout returns a task that keeps to timeout with no plan.
func withTimeout(task func(context.Context) error, timeout time.Duration) func(context.Context) error {
	return func(ctx context.Context) error { return callTimed(ctx, caller.Current().Frame(), timeout, task) }
}
