package lifetime_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/internal/lifetime"
)

func TestOwnerEndsOnlyWhenStoppedAndOutOfWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(nil, "p")
		if closed(p.Stopping()) || closed(p.Done()) {
			t.Fatal("an idle pool stopped by itself")
		}
		release := p.occupy()
		if p.Stop(); !closed(p.Stopping()) || closed(p.Done()) || p.submit(func() {}) {
			t.Error("a stopped pool with a task is not draining")
		}
		if release(); !closed(p.Done()) {
			t.Error("it did not end with its task")
		}
	})
}

func TestScopeDrainsAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScope(nil, "s")
		inner := newScope(s, "inner")
		first, second := newPool(s, "first"), newPool(inner, "second")
		var releaseSecond func()
		releaseFirst := first.occupy(func() { releaseSecond = second.occupy() })
		s.Stop()
		if !closed(inner.Stopping()) || !closed(second.Stopping()) || closed(second.Done()) {
			t.Error("an idle member is not waiting for the rest of its scope")
		}
		if releaseFirst(); closed(first.Done()) {
			t.Error("the scope drained while work moved between its pools")
		}
		if releaseSecond(); !closed(s.Done()) || len(s.Pools()) != 0 {
			t.Error("the scope did not end with its last task")
		}
	})
}

func TestMemberThatIsStoppedEndsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScope(nil, "s")
		a, b := newPool(s, "a"), newPool(s, "b")
		join(&a.Owner)
		if pools := s.Pools(); closed(s.Stopping()) || len(pools) != 1 || pools[0] != b || b.Scope() != s {
			t.Errorf("the scope has %v, want only the open pool", pools)
		}
		join(s)
	})
}

func TestInnermostStoppedOwnerDecidesWhoMayAddWork(t *testing.T) {
	for _, outerFirst := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			outer := newScope(nil, "outer")
			inner := newScope(outer, "inner")
			far, near := newPool(outer, "far"), newPool(inner, "near")
			try := func(want bool) func() {
				return func() {
					got := [...]bool{near.submit(func() {}), newPool(inner, "new") != nil, newScope(inner, "new") != nil}
					if got != [...]bool{want, want, want} {
						t.Errorf("task, pool and scope accepted: %v, want %v", got, want)
					}
				}
			}
			releaseFar, releaseNear := far.occupy(try(false)), near.occupy(try(true))
			if outerFirst {
				outer.Stop()
			}
			inner.Stop()
			outer.Stop()
			try(false)()
			releaseFar()
			synctest.Wait()
			releaseNear()
			<-outer.Done()
		})
	}
}

func TestMemberBornInADrainingScopeIsDraining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScope(nil, "s")
		var late *pool
		var releaseLate func()
		release := newPool(s, "p").occupy(func() {
			late = newPool(newScope(s, "late"), "late")
			releaseLate = late.occupy()
		})
		s.Stop()
		if release(); closed(s.Done()) || !closed(late.Stopping()) || late.submit(func() {}) {
			t.Error("the new pool is not draining with its scope")
		}
		releaseLate()
		<-s.Done()
		if newPool(s, "p") != nil {
			t.Error("a scope that is over took a member")
		}
	})
}

func TestOwnerCannotEndDuringItsSetUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := newScope(nil, "s"), new(pool)
		p.Init(t.Context(), s, "p", p, func() {})
		s.Abort(errors.New("early"))
		p.Start(func() {
			if closed(p.Done()) {
				t.Error("the pool ended during its set-up")
			}
		})
		if <-s.Done(); p.drops == 0 {
			t.Error("the pool missed an abort that came before Start")
		}
	})
}

func TestSetUpThatPanicsStopsTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(pool)
		p.Init(context.Background(), nil, "p", p, func() {})
		defer func() {
			if recover() != "boom" || !closed(p.Done()) {
				t.Error("the panic was lost, or the pool was left open")
			}
		}()
		p.Start(func() { panic("boom") })
	})
}

func TestRepeatedStopsVisitEachPoolOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := newScope(nil, "outer")
		inner := newScope(outer, "inner")
		p := newPool(inner, "p")
		release := p.occupy()
		for range 10 {
			inner.Stop()
			outer.Stop()
		}
		if p.gates != 1 {
			t.Errorf("Gate was called %d times", p.gates)
		}
		release()
		<-outer.Done()
	})
}

func TestAbortReachesEveryPoolBelow(t *testing.T) {
	cause := errors.New("cause")
	for _, byContext := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			s := new(lifetime.Owner)
			s.Init(ctx, nil, "s", nil, func() {})
			s.Start(func() {})
			p := newPool(newScope(s, "inner"), "p")
			release := p.occupy()
			if byContext {
				cancel(cause)
				synctest.Wait()
			} else {
				s.Abort(cause)
			}
			if p.drops == 0 || context.Cause(&p.Node) != cause || closed(s.Done()) {
				t.Errorf("%d drops and cause %v, want a pool that is aborted and still awaited", p.drops, context.Cause(&p.Node))
			}
			release()
			<-s.Done()
		})
	}
}

func TestEndedContextIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		s, p := newScope(nil, "s"), new(pool)
		if new(lifetime.Owner).Init(ctx, nil, "o", nil, nil) || p.Init(ctx, s, "p", p, nil) || len(s.Pools()) != 0 {
			t.Error("Init accepted a context that had ended")
		}
		join(s)
	})
}

// Tasks hop between pools and make new ones, while owners are stopped in any order.
func TestNoTaskOutlivesItsPool(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			scopes := []*lifetime.Owner{newScope(nil, "s")}
			var pools []*pool
			var owners []*lifetime.Owner
			for i := range 4 {
				pools = append(pools, newPool(scopes[rng.IntN(len(scopes))], "p"))
				scopes = append(scopes, newScope(scopes[rng.IntN(len(scopes))], "s"))
				owners = append(owners, &pools[i].Owner, scopes[i])
			}
			var running atomic.Int32
			var hop func(dice uint64)
			hop = func(dice uint64) {
				p := pools[dice%4]
				if dice>>2%4 == 0 {
					p = newPool(scopes[dice%4], "new")
				}
				if running.Add(1); p == nil || dice == 0 || !p.submit(func() { hop(dice >> 4); running.Add(-1) }) {
					running.Add(-1)
				}
			}
			var wg sync.WaitGroup
			for range 3 {
				dice, o := rng.Uint64(), owners[rng.IntN(len(owners))]
				hop(dice)
				wg.Go(o.Stop)
			}
			if join(scopes[0]); running.Load() != 0 {
				t.Errorf("seed %d: the scope ended before its tasks", seed)
			}
			wg.Wait()
			synctest.Wait()
			for _, p := range pools {
				if !p.joined || p.overran {
					t.Errorf("seed %d: joined = %v, had a task after that = %v", seed, p.joined, p.overran)
				}
			}
		})
	}
}
