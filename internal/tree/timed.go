package tree

// A node with a deadline of its own. See node.go for the invariants.

import (
	"context"
	"time"
)

// A Timed node also ends, with [context.DeadlineExceeded], when its time is up.
// Then its callbacks run on the goroutine of its timer.
type Timed struct {
	Node
	forDone Room // whoever has a timeout is likely to ask for Done

	// Set by Init.
	deadline time.Time
	timer    *time.Timer // nil if its parent has an earlier deadline
}

// Init links t below parent. The caller must defer [Timed.Close].
func (t *Timed) Init(parent context.Context, timeout time.Duration) {
	t.Give(&t.forDone)
	t.prepare(parent, nil, nil, nil)
	t.deadline = time.Now().Add(timeout)
	// The timer of a parent can be late, and a direct mirror can expire only with that parent.
	if earlier, ok := t.Deadline(); ok && earlier.Before(t.deadline) {
		t.link()
		return
	}
	t.room.limit = &t.deadline
	t.traits |= mayExpire
	t.link()
	t.timer = time.AfterFunc(timeout, t.expire)
}

// Done asks Err first, which waits out an end that has begun to show. So t cannot
// seem to outlive a context above it.
func (t *Timed) Done() <-chan struct{} {
	_ = t.Err()
	return t.Node.Done()
}

func (t *Timed) expire() {
	t.poll() // a foreign parent that has ended got here first
	fireAll(t.mark(expired, context.DeadlineExceeded))
}

// Close is [Base.Close], and stops the timer.
func (t *Timed) Close() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.Node.Close()
}
