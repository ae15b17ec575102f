package bobbin

// An attempt under TaskTimeout.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/tree"
)

// callTimed makes an attempt at task, which is that of the frame f.
func callTimed(ctx context.Context, f *caller.Frame, timeout time.Duration, task func(context.Context) error) error {
	attempt, cancel := tree.WithTimeout(ctx, timeout)
	defer cancel()
	own := f.Ctx
	defer func() { f.Ctx = own }()
	f.Ctx = attempt
	return task(attempt)
}

// withTimeout returns a task that keeps to timeout with no plan.
func withTimeout(task func(context.Context) error, timeout time.Duration) func(context.Context) error {
	return func(ctx context.Context) error { return callTimed(ctx, caller.Current().Frame(), timeout, task) }
}
