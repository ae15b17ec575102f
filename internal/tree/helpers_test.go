package tree

import (
	"context"
	"errors"
	"runtime/metrics"
	"sync/atomic"
	"testing"
)

var (
	bg        = context.Background()
	errFirst  = errors.New("first")
	errSecond = errors.New("second")
)

// A hooked is a node that counts the calls of its hook.
type hooked struct {
	Node
	hook  Hook
	calls counter
}

type counter struct{ atomic.Int32 }

func (c *counter) Ended() { c.Add(1) }

func newHooked(values context.Context, owner *Node) *hooked {
	h := new(hooked)
	h.hook = &h.calls
	h.Init(values, nil, owner, &h.hook)
	return h
}

func newShared(s *Shared, values context.Context, owner *Node) *hooked {
	h := new(hooked)
	h.hook = &h.calls
	h.InitShared(s, values, nil, owner, &h.hook)
	return h
}

func newOwner(values context.Context, owner *Node) *Node {
	n := new(Node)
	n.InitOwner(values, owner)
	return n
}

func newBase(parent context.Context) *Base {
	n := new(Base)
	n.Link(ParentOf(parent, nil))
	return n
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func wantLive(t *testing.T, ctx context.Context) {
	t.Helper()
	if err := ctx.Err(); err != nil || isClosed(ctx.Done()) {
		t.Errorf("the context has ended (%v), want it live", err)
	}
}

func wantEnded(t *testing.T, ctx context.Context, err, cause error) {
	t.Helper()
	if got, why := ctx.Err(), context.Cause(ctx); got != err || why != cause || !isClosed(ctx.Done()) {
		t.Errorf("Err %v, cause %v, Done closed %t; want %v, %v, true", got, why, isClosed(ctx.Done()), err, cause)
	}
}

func wantCalls(t *testing.T, h *hooked, want int32) {
	t.Helper()
	if got := h.calls.Load(); got != want {
		t.Errorf("the hook ran %d times, want %d", got, want)
	}
}

func childless(n *Node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.kids.Empty()
}

func goroutinesStarted() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
