package bobbin

// An attempt under TaskTimeout.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/tree"
)

// A timed context is that of one attempt. Its values are those of its task's context.
type timed struct{ tree.Timed }

func (c *timed) String() string { return "bobbin task context" }

// callTimed makes an attempt at task, which is that of the frame f.
func callTimed(ctx context.Context, f *caller.Frame, timeout time.Duration, task func(context.Context) error) error {
	attempt, own := new(timed), f.Ctx
	attempt.Init(ctx, timeout)
	defer attempt.Close()
	defer func() { f.Ctx = own }()
	f.Ctx = attempt
	return task(attempt)
}

// withTimeout returns a task that keeps to timeout with no plan.
func withTimeout(task func(context.Context) error, timeout time.Duration) func(context.Context) error {
	return func(ctx context.Context) error { return callTimed(ctx, caller.Current().Frame(), timeout, task) }
}
