package tree

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

type valueKey struct{}

func TestHookRunsOnceAndBeforeCallbacks(t *testing.T) {
	n := newHooked(bg, nil)
	ran := false
	if err := new(Callback).Register(n, &n.Node, func(error) { ran = true; wantCalls(t, n, 1) }); err != nil {
		t.Fatal(err)
	}
	if !n.Cancel(errFirst) || n.Cancel(errSecond) || !ran || !n.Finished() {
		t.Errorf("want the first Cancel alone to win and to finish the node; the callback ran: %t", ran)
	}
	wantCalls(t, n, 1)
	wantEnded(t, n, context.Canceled, errFirst)
}

func TestCloseSkipsOnlyItsOwnHook(t *testing.T) {
	parent := newHooked(bg, nil)
	child := newHooked(parent, nil)
	parent.Close()
	wantCalls(t, parent, 0)
	wantCalls(t, child, 1)
	wantEnded(t, child, context.Canceled, context.Canceled)
}

func TestNodeOfAnEndedParentOrOwnerIsBornEnded(t *testing.T) {
	ended := newOwner(bg, nil)
	ended.Cancel(errFirst)
	standard, cancel := context.WithCancelCause(bg)
	cancel(errFirst)
	for _, n := range []*hooked{
		newHooked(ended, nil), newHooked(bg, ended),
		newShared(new(Shared), standard, nil), newShared(new(Shared), t.Context(), ended),
	} {
		wantCalls(t, n, 1)
		wantEnded(t, n, context.Canceled, errFirst)
	}
}

func TestOwnerEndsItsNodesByAnyPath(t *testing.T) {
	owner, other := newOwner(bg, nil), newOwner(bg, nil)
	first := newHooked(bg, owner)
	nodes := []*hooked{
		first, newHooked(owner, owner), newHooked(first, owner), newHooked(other, owner),
		newHooked(newBase(first), owner), newHooked(t.Context(), owner), newHooked(context.WithoutCancel(first), owner),
	}
	owner.Cancel(errFirst)
	for _, n := range nodes {
		wantCalls(t, n, 1)
		wantEnded(t, n, context.Canceled, errFirst)
	}
	wantLive(t, other)
	if !owner.Finished() || !childless(other) {
		t.Error("an ended node is still linked")
	}
}

func TestOwnersDeadlineIsReportedAndEndsItsNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		soon, cancel := context.WithTimeoutCause(bg, time.Second, errFirst)
		defer cancel()
		later, cancel := context.WithTimeout(bg, time.Hour)
		defer cancel()
		want, _ := soon.Deadline()
		owner := newOwner(soon, nil)
		n := newHooked(later, owner)
		standard, cancel := context.WithCancel(n)
		defer cancel()
		below := []context.Context{n, standard, newBase(n), newBase(newBase(n)), newHooked(bg, newOwner(bg, owner)), newShared(new(Shared), later, owner)}
		for i, ctx := range below {
			if got, ok := ctx.Deadline(); !ok || !got.Equal(want) {
				t.Errorf("context %d: deadline %v, want %v", i, got, want)
			}
			wantLive(t, ctx)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		for _, ctx := range below {
			wantEnded(t, ctx, context.DeadlineExceeded, errFirst)
		}
	})
}

func TestSparedOwnerStaysLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		above := newOwner(bg, nil)
		owner := newOwner(ctx, above)
		owner.Done()
		owner.Spare()
		if !childless(above) {
			t.Error("a spared owner is still linked")
		}
		cancel()
		above.Cancel(nil)
		if owner.Cancel(nil) {
			t.Error("Cancel ended a spared owner")
		}
		synctest.Wait()
		wantLive(t, owner)
	})
}

func TestEchoes(t *testing.T) {
	n := newHooked(bg, nil)
	if n.Echoes(context.Canceled) {
		t.Error("a live node has an echo")
	}
	n.Cancel(errFirst)
	for err, want := range map[error]bool{
		context.Canceled: true, fmt.Errorf("read: %w", errFirst): true, errSecond: false, context.DeadlineExceeded: false,
	} {
		if n.Echoes(err) != want {
			t.Errorf("Echoes(%v) = %t", err, !want)
		}
	}
}

func TestLookingThroughANode(t *testing.T) {
	values := context.WithValue(bg, valueKey{}, 1)
	n := newHooked(values, nil)
	wrapped := context.WithValue(n, valueKey{}, 2)
	if wrapped.Value(nodeKey{}) != &n.Node || n.Value(valueKey{}) != 1 {
		t.Error("a node must answer for itself, and pass other keys on")
	}
	for _, ctx := range []context.Context{n, newBase(values)} {
		if got, ok := Unwrap(ctx); !ok || got != values {
			t.Errorf("Unwrap of a %T did not give its values", ctx)
		}
	}
	if _, ok := Unwrap(wrapped); ok {
		t.Error("Unwrap would lose a value")
	}
}

func TestNodeAllocatesNothing(t *testing.T) {
	owner, other := newOwner(t.Context(), nil), newOwner(bg, nil)
	for name, parent := range map[string]context.Context{"background": bg, "standard": t.Context(), "owner": owner, "other owner": other} {
		n := new(Node)
		allocs := testing.AllocsPerRun(100, func() {
			*n = Node{}
			n.Init(parent, nil, owner, nil)
			_ = n.Err()
			n.Close()
		})
		if allocs != 0 {
			t.Errorf("under %s: %v allocations", name, allocs)
		}
	}
}
