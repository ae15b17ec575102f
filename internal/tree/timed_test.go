package tree

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func newTimed(parent context.Context, timeout time.Duration) *Timed {
	n := new(Timed)
	n.Init(parent, timeout)
	return n
}

func TestTimedNodeExpiresWithItsSubtreeAndLeavesItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newHooked(t.Context(), nil)
		defer parent.Close()
		n := newTimed(parent, time.Second)
		defer n.Close()
		child := newHooked(n, nil)
		<-child.Done()
		synctest.Wait()
		wantEnded(t, n, context.DeadlineExceeded, context.DeadlineExceeded)
		wantEnded(t, child, context.DeadlineExceeded, context.DeadlineExceeded)
		wantCalls(t, child, 1)
		if wantLive(t, parent); !childless(&parent.Node) {
			t.Error("the node is still linked to its parent")
		}
	})
}

// late has a deadline, which does not end it.
type late struct {
	context.Context
	deadline time.Time
}

func (l late) Deadline() (time.Time, bool) { return l.deadline, true }

func TestTimedNodeLeavesAnEarlierDeadlineToItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(bg, time.Hour)
		defer cancel()
		n := newTimed(late{ctx, time.Now().Add(time.Second)}, time.Minute)
		defer n.Close()
		<-n.Done()
		wantEnded(t, n, context.DeadlineExceeded, context.DeadlineExceeded)
	})
}
