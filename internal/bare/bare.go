// Package bare gives package graph futures that have no context of their own. No
// user can hold on to one, so its memory can serve again.
package bare

import "context"

// A Future is like a bobbin.Future, but for three things. Its task gets a context
// as one of Go does. QueueSize and WhenFull do not apply to it. And it may be reset.
type Future interface {
	// Submit hands the task to a *bobbin.Pool. values must be a context that cannot end.
	Submit(values context.Context, pool any, name string)

	Wait(ctx context.Context) error
	Done() <-chan struct{}

	// Cancel skips the task, unless it has started.
	Cancel()

	// Reset readies the future for another Submit, or reports false if the pool or a
	// monitor may still refer to it. All other calls must have returned.
	Reset() bool
}

// New returns a future for task. Package bobbin sets it.
var New func(task func(context.Context) error) Future

// A Context stands in for that of a future's task, and has no values of the user's.
type Context interface{ TaskContext() context.Context }

// Values is like [context.WithoutCancel], for a submit to a *bobbin.Pool. It leaves out
// the contexts of tasks, tokens and scopes that ctx is made of, and each [Context]. Package
// bobbin sets it.
var Values func(ctx context.Context, pool any) context.Context
