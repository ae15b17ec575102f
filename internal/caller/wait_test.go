package caller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestWaitIsBoundedOnlyByADeadlineBeforeItsTasks(t *testing.T) {
	never := t.Context()
	late, cancelLate := context.WithTimeout(never, 2*time.Hour)
	defer cancelLate()
	soon, cancelSoon := context.WithTimeout(never, time.Hour)
	defer cancelSoon()
	for _, c := range []struct {
		task, wait context.Context
		want       bool
	}{
		{never, nil, false}, {never, never, false}, {never, soon, true},
		{late, soon, true}, {soon, soon, false}, {soon, late, false}, {soon, never, false},
	} {
		runner := newRunner(nil)
		runner.Push(c.task, caller.Label{}, nil)
		var w caller.Wait
		if w.Begin(c.wait, runner); w.Bounded != c.want {
			t.Errorf("task %v, wait %v: Bounded = %v", c.task, c.wait, w.Bounded)
		}
	}
}

func TestParkingTellsEveryHostOnTheGoroutine(t *testing.T) {
	outer, inner := running(nil, "outer", nil), running(nil, "inner", nil)
	check := func(want host) {
		t.Helper()
		if a, b := *outer.Host.(*host), *inner.Host.(*host); a != want || b != want {
			t.Errorf("the hosts have %+v and %+v, want %+v", a, b, want)
		}
	}
	outer.Do(func() {
		caller.Hook(nil, func() {
			inner.Do(func() {
				var w caller.Wait
				w.Begin(t.Context(), caller.Current())
				w.Park()
				check(host{parks: 1})
				w.Resume()
				check(host{parks: 1, resumes: 1})
			})
		})
	})
}

// await links a wait by c for future.
func await(ctx context.Context, c *caller.Caller, future *caller.Target) *caller.Wait {
	w := &caller.Wait{Kind: caller.ForFuture, On: future}
	w.Begin(ctx, c)
	w.Link()
	return w
}

// checkCycle checks what cycle c would complete by waiting for future.
func checkCycle(t *testing.T, c *caller.Caller, future *caller.Target, want string) {
	t.Helper()
	var behind caller.Behind
	behind.Find(c.Frame(), future.Pool)
	got := "none"
	if at := behind.Index(future); at >= 0 {
		got = fmt.Sprint(behind.Cycle(at))
	}
	if got != want {
		t.Errorf("the cycle is %s, want %s", got, want)
	}
}

func TestCycleThroughFutures(t *testing.T) {
	pool := new(caller.Owner)
	fa, fb, fc := &caller.Target{Pool: pool}, &caller.Target{Pool: pool}, &caller.Target{Pool: pool}
	a, b, c := running(pool, "a", fa), running(pool, "b", fb), running(pool, "c", fc)
	checkCycle(t, a, fa, "[a]")
	checkCycle(t, a, fb, "none")
	await(t.Context(), b, fc)
	w := await(t.Context(), c, fa)
	checkCycle(t, a, fb, "[a b c]")
	checkCycle(t, b, fa, "none")
	w.Unlink()
	w.Unlink()
	checkCycle(t, a, fb, "none")

	bounded, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	await(bounded, c, fa)
	checkCycle(t, a, fb, "none")
}

func TestCycleThroughAnOpenerAndAHelper(t *testing.T) {
	pool := new(caller.Owner)
	future := &caller.Target{Pool: pool}
	member := running(nil, "member", open(running(pool, "opener", future), nil))
	checkCycle(t, member, future, "[member opener]")
	push(member, "helped", &caller.Target{Pool: pool})
	checkCycle(t, member, future, "[helped opener member]")
	inline := running(pool, "inline", nil)
	member.Do(func() { inline.Do(func() { checkCycle(t, inline, future, "[inline opener member helped]") }) })
}

func TestFuturesOfOtherPoolsAreNotFollowed(t *testing.T) {
	here, there := new(caller.Owner), new(caller.Owner)
	fa, fb := &caller.Target{Pool: there}, &caller.Target{Pool: here}
	await(t.Context(), running(here, "b", fb), fa)
	checkCycle(t, running(there, "a", fa), fb, "none")
}

func TestWalkEndsOnACycleThatIsAlreadyThere(t *testing.T) {
	pool := new(caller.Owner)
	fa, fb := &caller.Target{Pool: pool}, &caller.Target{Pool: pool}
	a, b := running(pool, "a", fa), running(pool, "b", fb)
	await(t.Context(), a, fb)
	await(t.Context(), b, fa)
	checkCycle(t, a, &caller.Target{Pool: pool}, "none")
}
