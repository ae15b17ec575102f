// Package cancellation is a tree of contexts whose callbacks run synchronously.
//
// A [Token] is a [context.Context] that may have several parents. When
// [Token.Cancel] returns, everything below the token has ended and the callbacks
// given to [Register] have run; when [Callback.Deregister] returns, its callback
// is not running and never will. [Derived] and [Summarize] keep the error that
// started a failure apart from those that followed from it.
//
// A token's subtree is the tokens, and the contexts of bobbin's scopes and
// tasks, that are linked to it directly or through [context.WithValue]. Across a
// standard cancellable context, callbacks run later, on another goroutine.
package cancellation

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/tree"
)

// A Token is a context that ends when it or any of its parents is cancelled.
// Cancellation never travels upward. Make one with [New].
//
// Like any cancellable context, a token stays linked to its parents until it
// ends, so cancel it when its work is done. Making, cancelling and unlinking
// take time linear in the size of the tree, whatever its depth.
type Token struct{ node tree.Base }

// New returns a token that ends with parent or with any of others. If one has
// already ended, so has the token. Its values are those of parent, and its
// deadline is the earliest of them all.
//
// A token notices the end of a standard first parent only once it is asked or waited
// for. Until then it stays linked to others, and one of those can give it its cause.
func New(parent context.Context, others ...context.Context) *Token {
	if parent == nil {
		panic("cancellation: nil parent")
	}
	var t *Token
	first := tree.ParentOf(parent, nodeOf(parent))
	switch {
	case len(others) > 0:
		t = newMerged(others)
	case first.Foreign():
		t = newRoomy()
	default:
		t = new(Token)
	}
	t.node.Link(first)
	return t
}

// newRoomy makes a token that expects Done or Register to be called, as the
// topmost of a tree usually does.
func newRoomy() *Token {
	r := new(struct {
		Token
		room tree.Room
	})
	r.node.Give(&r.room)
	return &r.Token
}

func newMerged(others []context.Context) *Token {
	// Two parents is the usual case, and one allocation covers it.
	m := new(struct {
		Token
		second tree.Extra
	})
	for i, other := range slices.Backward(others) {
		if other == nil {
			panic("cancellation: nil parent")
		}
		extra := &m.second
		if i > 0 {
			extra = new(tree.Extra)
		}
		m.node.AddContext(extra, other)
	}
	return &m.Token
}

func init() { tree.TokenNode = nodeOf }

func nodeOf(ctx context.Context) *tree.Base {
	if t, ok := ctx.(*Token); ok {
		return &t.node
	}
	return nil
}

// Cancel ends the token with cause, or with [context.Canceled] if that is nil.
// A token keeps the first cause to reach it, and [context.Cause] returns that.
// Cancel returns true if this call ended the token; other calls return false
// without waiting for any callback.
//
// It first marks the whole subtree as ended, standard child contexts included.
// Then it runs the callbacks of the tokens that it ended, on the calling
// goroutine and with no lock held: each token's own in the order registered,
// then its children's, oldest first. If a callback panics or calls
// [runtime.Goexit], the rest still run before the first panic, or the exit, goes on.
func (t *Token) Cancel(cause error) bool { return t.node.Cancel(cause) }

// State returns how far the token's cancellation has come. If this call is the first to
// notice the end of a standard parent, it may report [Canceling] however long ago that was.
func (t *Token) State() State {
	switch {
	case t.node.Err() == nil:
		return Live
	case t.node.Finished():
		return Canceled
	}
	return Canceling
}

// Wait blocks until the token is [Canceled], or returns the cause of ctx if that
// ends first. A callback must not wait for its own token or an ancestor of it.
func (t *Token) Wait(ctx context.Context) error { return t.node.Wait(ctx) }

// Deadline returns the earliest deadline of the token's parents.
func (t *Token) Deadline() (deadline time.Time, ok bool) { return t.node.Deadline() }

// Done returns a channel that is closed when the token ends. Standard contexts
// made from a token cost no goroutine.
func (t *Token) Done() <-chan struct{} { return t.node.Done() }

// Err returns nil until Done is closed, and then exactly [context.Canceled] or
// [context.DeadlineExceeded]. Goroutines that poll it share no lock.
func (t *Token) Err() error { return t.node.Err() }

// Value returns the first parent's value for key.
func (t *Token) Value(key any) any { return t.node.Value(key) }

// String describes the token, so that printing one is no data race.
func (t *Token) String() string { return "cancellation.Token(" + t.State().String() + ")" }

// State is a stage in a token's life.
type State int

// A token passes through its states in this order.
const (
	Live      State = iota // it has not ended
	Canceling              // it has ended, but callbacks in its subtree have yet to finish
	Canceled               // they have, and it is no longer linked to its parents
)

// String returns the name of the constant.
func (s State) String() string {
	switch s {
	case Live:
		return "Live"
	case Canceling:
		return "Canceling"
	case Canceled:
		return "Canceled"
	}
	return "State(" + strconv.Itoa(int(s)) + ")"
}
