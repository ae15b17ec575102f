package tree

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"weak"
)

func TestEndOfASharedParentStartsNoGoroutineForEachNode(t *testing.T) {
	for name, each := range map[string]func(*hooked){
		"unasked": func(*hooked) {},
		"polled":  func(n *hooked) { _ = n.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s Shared
				ctx, cancel := context.WithCancelCause(bg)
				owner, nodes := newOwner(bg, nil), make([]*hooked, 100_000)
				for i := range nodes {
					nodes[i] = newShared(&s, context.WithValue(ctx, valueKey{}, i), owner)
					if i%2 == 0 {
						nodes[i].Done()
					}
				}
				before := goroutinesStarted()
				cancel(errFirst)
				for _, n := range nodes {
					each(n)
				}
				synctest.Wait()
				if started := goroutinesStarted() - before; started > 2+uint64(runtime.GOMAXPROCS(0)) { // the collector has its own
					t.Errorf("%d goroutines were started", started)
				}
				for i, n := range nodes {
					if n.calls.Load() != 1 || n.Cause() != errFirst || n.Value(valueKey{}) != i {
						t.Fatalf("node %d: %d calls of its hook, cause %v", i, n.calls.Load(), n.Cause())
					}
				}
				if !childless(owner) {
					t.Error("the proxy is still linked")
				}
			})
		})
	}
}

func TestSharingKeepsNodesParentsAndOwnersApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Shared
		ctx, cancel := context.WithCancelCause(bg)
		one, other := newOwner(bg, nil), newOwner(bg, nil)
		closed, sibling := newShared(&s, ctx, one), newShared(&s, ctx, one)
		otherParent, otherOwner := newShared(&s, t.Context(), other), newShared(&s, ctx, other)
		closed.Close()
		wantLive(t, sibling)
		one.Cancel(errFirst)
		wantEnded(t, sibling, context.Canceled, errFirst)
		wantLive(t, otherOwner)
		cancel(errSecond)
		synctest.Wait()
		wantCalls(t, otherOwner, 1)
		wantEnded(t, otherOwner, context.Canceled, errSecond)
		wantLive(t, otherParent)
	})
}

func TestNodesInTurnShareAProxy(t *testing.T) {
	var s Shared
	owner, n := newOwner(bg, nil), new(Node)
	allocs := testing.AllocsPerRun(100, func() {
		*n = Node{}
		n.InitShared(&s, t.Context(), nil, owner, nil)
		n.Close()
	})
	if allocs != 0 {
		t.Errorf("%v allocations for each node", allocs)
	}
	owner.Spare()
	if !childless(owner) || len(s.proxies) != 0 {
		t.Error("a proxy outlived its owner")
	}
}

func TestParentsThatAlternateHaveOneProxyEach(t *testing.T) {
	var s Shared
	other, cancel := context.WithCancel(bg)
	defer cancel()
	owner, parents := newOwner(bg, nil), []context.Context{t.Context(), other}
	proxies := map[*Base]bool{}
	for i := range 10 {
		proxies[newShared(&s, parents[i%2], owner).first.parent] = true
	}
	if len(proxies) != len(parents) {
		t.Errorf("%d proxies for %d parents", len(proxies), len(parents))
	}
}

func TestOnlyOneProxyIsKept(t *testing.T) {
	var s Shared
	owner := newOwner(bg, nil)
	for range 10 {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		for range 2 { // the second makes a proxy that is kept
			newShared(&s, ctx, owner).Close()
		}
	}
	if len(s.proxies) != 1 {
		t.Errorf("%d proxies are left", len(s.proxies))
	}
}

func TestIdleSharedKeepsNoParentReachable(t *testing.T) {
	for rounds := 1; rounds <= 3; rounds++ { // the second makes a proxy that is kept
		var s Shared
		owner := newOwner(bg, nil)
		held := func() weak.Pointer[[64]byte] {
			value := new([64]byte)
			ctx, cancel := context.WithCancel(context.WithValue(bg, valueKey{}, value))
			_ = cancel // the parent stays live
			for range rounds {
				newShared(&s, ctx, owner).Close()
			}
			return weak.Make(value)
		}()
		runtime.GC()
		if held.Value() != nil {
			t.Errorf("after %d nodes their parent is still reachable", rounds)
		}
		runtime.KeepAlive(&s)
		runtime.KeepAlive(owner)
	}
}

func TestSharedForgetsABurstOfParents(t *testing.T) {
	var s Shared
	owner := newOwner(bg, nil)
	var nodes []*hooked
	for range 10 * smallMap {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		nodes = append(nodes, newShared(&s, ctx, owner))
	}
	for _, n := range nodes {
		n.Close()
	}
	if len(s.proxies) != 0 || s.grown || !childless(owner) {
		t.Errorf("%d proxies are left; the map is still large: %t", len(s.proxies), s.grown)
	}
}

func TestJoiningAProxyThatIsEndingMissesNoCancel(t *testing.T) {
	for round := range 500 {
		synctest.Test(t, func(t *testing.T) {
			var (
				s    Shared
				wg   sync.WaitGroup
				last [3]*hooked
			)
			ctx, cancel := context.WithCancelCause(bg)
			defer cancel(nil)
			owner := newOwner(bg, nil)
			for i := range last {
				wg.Go(func() {
					for range round % 5 {
						newShared(&s, ctx, owner).Close()
					}
					last[i] = newShared(&s, ctx, owner)
				})
			}
			if round%2 == 0 {
				wg.Go(func() { cancel(errFirst) })
			} else {
				wg.Go(func() { owner.Cancel(errFirst) })
			}
			wg.Wait()
			synctest.Wait()
			for _, n := range last {
				wantCalls(t, n, 1)
				wantEnded(t, n, context.Canceled, errFirst)
			}
			if !childless(owner) {
				t.Error("a proxy is still linked")
			}
		})
	}
}
