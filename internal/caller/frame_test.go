package caller_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/bobbin/bobbin/internal/caller"
)

func namedTask() {}

func TestLabelPrefersItsNameToItsFunctions(t *testing.T) {
	byCode := caller.Label{PC: caller.PC(namedTask)}
	byName := caller.Label{Name: "name", PC: byCode.PC}
	if !strings.HasSuffix(byCode.String(), ".namedTask") || byName.String() != "name" {
		t.Errorf("got %q and %q", byCode, byName)
	}
	prefix := caller.Label{Name: byName.Name[:2], PC: byCode.PC}
	if !byName.Same(byName) || byName.Same(byCode) || byName.Same(prefix) || byCode.Same(caller.Label{}) {
		t.Error("Same disagrees with ==")
	}
}

func TestProgressCountsCompletedTasksAtEveryDepth(t *testing.T) {
	const depth = 500
	c := newRunner(nil)
	check := func(want uint64, wantBusy bool) {
		t.Helper()
		if got, busy := c.Progress(); got != want || busy != wantBusy {
			t.Errorf("Progress = %d, %v, want %d, %v", got, busy, want, wantBusy)
		}
	}
	for round := range uint64(2) {
		check(round*(depth-1), false)
		for range depth {
			push(c, "task", nil)
		}
		c.Discard()
		check(round*(depth-1), true)
		for range depth - 1 {
			c.Pop()
		}
		check((round+1)*(depth-1), false)
		c.Rest()
	}
}

func TestProgressNeverGoesBack(t *testing.T) {
	const rounds, depth = 100, 100
	c := newRunner(nil)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for range rounds {
			for range depth + 1 {
				push(c, "task", nil)
			}
			c.Discard()
			for range depth {
				c.Pop()
			}
			c.Rest()
		}
	})
	for last := uint64(0); last < rounds*depth; {
		now, _ := c.Progress()
		if now < last {
			t.Fatalf("Progress went from %d to %d", last, now)
		}
		last = now
	}
}

func TestReusedFrameHasNothingOfItsLastTask(t *testing.T) {
	pool := new(caller.Owner)
	c := running(nil, "first", open(running(pool, "opener", nil), nil))
	c.Frame().Aside++
	c.Pop()
	if f := push(c, "second", nil); f.Label().Name != "second" || f.Of != nil || f.Aside != 0 || c.WorksBelow(pool) {
		t.Errorf("the frame is %+v", f)
	}
}

func TestRestingCallerKeepsNothingOfItsTasks(t *testing.T) {
	c := newRunner(nil)
	pool, value := new(caller.Owner), new([64]byte)
	weakPool, weakValue := weak.Make(pool), weak.Make(value)
	group := open(running(pool, "opener", nil), nil)
	ctx := context.WithValue(t.Context(), host{}, value)
	var deepest weak.Pointer[caller.Frame]
	for range 1000 {
		deepest = weak.Make(c.Push(ctx, caller.Label{}, group))
	}
	for c.Frame() != nil {
		c.Pop()
	}
	c.Rest()
	if runtime.GC(); weakPool.Value() != nil || weakValue.Value() != nil || deepest.Value() != nil {
		t.Errorf("kept: pool %p, context value %p, deepest frame %p", weakPool.Value(), weakValue.Value(), deepest.Value())
	}
	runtime.KeepAlive(c)
}

func TestTasksAllocateNothing(t *testing.T) {
	c := newRunner(nil)
	if n := testing.AllocsPerRun(100, func() {
		push(c, "a", nil)
		c.Pop()
		push(c, "b", nil)
		c.Pop()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
