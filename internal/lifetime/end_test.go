package lifetime_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/lifetime"
)

func TestCleanupsRunChildrenFirstAndNewestFirst(t *testing.T) {
	for name, end := range map[string]func(*lifetime.Owner){
		"Stop":  (*lifetime.Owner).Stop,
		"Abort": func(o *lifetime.Owner) { o.Abort(errors.New("cause")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var j journal
				s := newScope(nil, "s")
				older, newer := newScope(s, "older"), newScope(s, "newer")
				s.Defer(j.cleanup("first"))
				older.Defer(j.cleanup("older"))
				newScope(older, "deep").Defer(j.cleanup("deep"))
				newer.Defer(j.cleanup("newer"))
				s.Defer(j.cleanup("second"))
				p := newPool(older, "p")
				p.join = func() lifetime.Report {
					time.Sleep(time.Second)
					_ = j.cleanup("pool")()
					return lifetime.Report{}
				}
				end(s)
				<-s.Done()
				if s.Defer(j.cleanup("late")) {
					t.Error("Defer took a cleanup that will never run")
				}
				j.check(t, "pool", "newer", "deep", "older", "second", "first")
			})
		})
	}
}

func TestPoolsAreJoinedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScope(nil, "s")
		for range 5 {
			newPool(newScope(s, "inner"), "p").join = func() lifetime.Report {
				time.Sleep(time.Second)
				return lifetime.Report{}
			}
		}
		start := time.Now()
		if join(s); time.Since(start) != time.Second {
			t.Errorf("took %v, want the time of one pool", time.Since(start))
		}
	})
}

func TestScopesContextEndsAfterItsCleanupsAndAPoolsNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScope(nil, "s")
		p := newPool(s, "p")
		s.Defer(s.Node.Err)
		if join(s); len(s.Report().CleanupErrs) != 0 || s.Node.Err() == nil || p.Node.Err() != nil {
			t.Errorf("the cleanup saw %v; now the scope has %v and the pool %v", s.Report(), s.Node.Err(), p.Node.Err())
		}
	})
}

func TestCleanupsWaitForTheBodyWhichMayCloseAMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		s, body := new(lifetime.Owner), make(chan struct{})
		s.Init(context.Background(), nil, "s", nil, func() { _ = j.cleanup("last")() })
		s.Start(func() { s.DelayCleanups(body) })
		s.Defer(j.cleanup("s"))
		inner := newScope(s, "inner")
		inner.Defer(j.cleanup("inner"))
		s.Stop()
		j.check(t)
		join(inner)
		j.check(t, "inner")
		close(body)
		j.check(t, "inner", "s", "last")
	})
}

func TestGoexitInTheLastHookStillEndsTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(lifetime.Owner)
		s.Init(context.Background(), nil, "s", nil, runtime.Goexit)
		s.Start(func() {})
		if s.Stop(); !closed(s.Done()) {
			t.Error("the scope is not over")
		}
	})
}

func checkShutdown(ctx context.Context, t *testing.T, o *lifetime.Owner, wantSelf, wantStuck bool) {
	t.Helper()
	if self, stuck := o.Shutdown(ctx); self != wantSelf || stuck != wantStuck {
		t.Errorf("self, stuck = %v, %v, want %v, %v", self, stuck, wantSelf, wantStuck)
	}
}

func TestShutdownGivesUpAndCanBeCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(nil, "p")
		p.submit(func() { time.Sleep(time.Minute) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		checkShutdown(ctx, t, &p.Owner, false, true)
		if checkShutdown(t.Context(), t, &p.Owner, false, false); !closed(p.Done()) {
			t.Error("Shutdown returned before the end")
		}
		checkShutdown(ctx, t, &p.Owner, false, false)
	})
}

func TestShutdownInsideATaskWaitsForTheOtherTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newScope(nil, "s"), time.Now()
		a, b := newPool(s, "a"), newPool(s, "b")
		b.submit(func() { time.Sleep(time.Minute) })
		for _, p := range []*pool{a, a, b} {
			p.submit(func() {
				time.Sleep(time.Second)
				if checkShutdown(context.Background(), t, s, true, false); time.Since(start) != time.Minute {
					t.Errorf("Shutdown returned after %v", time.Since(start))
				}
			})
		}
		<-s.Done()
	})
}

func TestShutdownFromACleanupReturnsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := newScope(nil, "outer")
		inner := newScope(outer, "inner")
		inner.Defer(func() error {
			checkShutdown(t.Context(), t, inner, true, false)
			checkShutdown(t.Context(), t, outer, true, false)
			return nil
		})
		inner.Stop()
		<-outer.Done()
	})
}

func TestCleanupMayJoinASiblingOutOfItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		s := newScope(nil, "s")
		older, newer := newScope(s, "older"), newScope(s, "newer")
		older.Defer(j.cleanup("older"))
		newer.Defer(func() error {
			checkShutdown(t.Context(), t, older, false, false)
			return j.cleanup("newer")()
		})
		join(s)
		j.check(t, "older", "newer")
	})
}
