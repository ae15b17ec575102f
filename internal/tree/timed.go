package tree

// A timeout that does not cut a subtree in two. See node.go for the invariants.

import (
	"context"
	"time"
)

// A Timed is a standard context with a timeout, and so a foreign parent. But it is known
// to end with the context above it, so its children are linked to that one's node as well.
// Its fields are set by [WithTimeout].
type Timed struct {
	context.Context
	above undated
}

// undated hides a deadline, so that package context starts a timer of its own. An
// owner that is spared never reaches its deadline.
type undated struct{ context.Context }

func (*undated) Deadline() (time.Time, bool) { return time.Time{}, false }

// WithTimeout is [context.WithTimeout], but makes a [Timed].
func WithTimeout(parent context.Context, timeout time.Duration) (t *Timed, cancel context.CancelFunc) {
	t = &Timed{above: undated{parent}}
	t.Context, cancel = context.WithTimeout(&t.above, timeout)
	return t, cancel
}

// Above returns the context that t was made from.
func (t *Timed) Above() context.Context { return t.above.Context }

// Deadline implements [context.Context].
func (t *Timed) Deadline() (time.Time, bool) {
	own, _ := t.Context.Deadline()
	if above, ok := t.Above().Deadline(); ok && above.Before(own) {
		return above, true
	}
	return own, true
}

// Err asks the context above first, which waits out a cancellation that has begun to
// show. A standard context would not, and so could seem to outlive its scope.
func (t *Timed) Err() error {
	_ = t.above.Err()
	return t.Context.Err()
}

// Done waits as Err does.
func (t *Timed) Done() <-chan struct{} {
	_ = t.above.Err()
	return t.Context.Done()
}

// Value implements [context.Context].
func (t *Timed) Value(key any) any {
	if key == (nodeKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// String keeps package fmt from reading the fields of t's contexts.
func (*Timed) String() string { return "bobbin task context" }
