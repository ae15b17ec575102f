package cancellation

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/bobbin/bobbin/internal/tree"
)

// A Callback is a function registered to run when a context ends.
type Callback struct{ inner tree.Callback }

// Register arranges for f to run once, with the cause, when ctx ends. If ctx has
// already ended, Register returns its cause and f never runs.
//
// Any context will do. In a token's subtree f runs inside [Token.Cancel], and on
// the context of a scope, group or task inside the call that ends that, such as
// an abort. When a standard context ends, f runs on a goroutine of its own, as it
// may when an attempt with a TaskTimeout returns or runs out of time.
//
// f may cancel, register and deregister. It must not wait for its own token or
// an ancestor, and callbacks that may run at the same time must deregister each
// other with [Callback.TryDeregister].
func Register(ctx context.Context, f func(cause error)) (*Callback, error) {
	if f == nil {
		panic("cancellation: nil callback")
	}
	c := new(Callback)
	if err := c.inner.Register(ctx, nil, f); err != nil {
		return nil, err
	}
	return c, nil
}

// RegisterLogged is like [Register], but logs a warning before f runs: the name,
// the cause, and whether that is a root or a [Derived] error. A plain
// [context.Canceled] is routine, and is not logged. A nil log means [slog.Default].
func RegisterLogged(ctx context.Context, log *slog.Logger, name string, f func(cause error)) (*Callback, error) {
	if f == nil {
		panic("cancellation: nil callback")
	}
	return Register(ctx, func(cause error) {
		if cause != context.Canceled { //nolint:errorlint // a wrapped one says more, and is worth logging
			kind := "root"
			if IsDerived(cause) {
				kind = "derived"
			}
			cmp.Or(log, slog.Default()).WarnContext(ctx, "cancellation: running callback", "name", name, "cause", cause, "kind", kind)
		}
		f(cause)
	})
}

// Deregister returns true, once, if the callback has not started and now never
// will. If it is running, Deregister waits for it and for no other, so the
// caller may then free whatever it uses. From inside the callback, or on a nil
// Callback, Deregister returns false at once.
func (c *Callback) Deregister() bool { return c != nil && c.inner.Deregister(true) }

// TryDeregister is like [Callback.Deregister] but never waits: after a false
// result the callback may still be running.
func (c *Callback) TryDeregister() bool { return c != nil && c.inner.Deregister(false) }
