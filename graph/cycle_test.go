package graph_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

// salsa 1173: what a cycle did depended on which thread found it.
func TestCycleIsTheSameFromAnyEntry(t *testing.T) {
	for _, entries := range []string{"a", "b", "c", "x", "abc", "cbax", "xxbb"} {
		t.Run(entries, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				s := newSheet(g, map[string]string{"a": "ok c", "c": "b", "b": "a", "x": "b", "ok": "OK"})
				wantCycle := func(key rune) {
					const want = "cell(a) cell(c) cell(b)"
					if _, err := s.Get(t.Context(), string(key)); cycleIn(err) != want {
						t.Errorf("%c: got %s, want %s", key, cycleIn(err), want)
					}
				}
				var askers sync.WaitGroup
				for _, key := range entries {
					askers.Go(func() { wantCycle(key) })
				}
				askers.Wait()
				for _, key := range "abcx" {
					wantCycle(key)
				}
				s.want(t, "ok", "OK", "a b c ok x")
			})
		})
	}
}

func TestCycleComesAndGoesWithItsInputs(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "b", "b": "c"})
		for _, c := range []struct{ text, want string }{
			{"a", "cell(a) cell(b) cell(c)"},
			{"C", "no cycle: <nil>"},
			{"c", "cell(c)"},
			{"b", "cell(b) cell(c)"},
			{"C", "no cycle: <nil>"},
		} {
			s.set("c", c.text)
			if _, err := s.Get(t.Context(), "a"); cycleIn(err) != c.want {
				t.Errorf("with c = %s: got %s, want %s", c.text, cycleIn(err), c.want)
			}
		}
	})
}

// First key 0 needs key 1, and then key 1 needs key 0, but never both at once.
func TestEdgeThatIsReversedDuringAGetMakesNoCycle(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var needy atomic.Int64
		which := define(g, func(context.Context, int) (int, error) { return int(needy.Load()), nil })
		gate := make(chan struct{})
		var q *graph.Query[int, int]
		q = define(g, func(ctx context.Context, key int) (int, error) {
			if from, err := which.Get(ctx, 0); key != from {
				return 42, err
			}
			<-gate
			return q.Get(ctx, 1-key)
		})
		a := ask(t, q, 0)
		needy.Store(1)
		which.Invalidate(0)
		close(gate)
		a.want(t, 42, nil)
		wantValue(t, q, 1, 42)
	})
}

// ring defines n keys that each need the next, and ask for it by way of get.
func ring(g *graph.Graph, n int, get func(context.Context, func(context.Context) error) error) (q *graph.Query[int, int]) {
	q = define(g, func(ctx context.Context, key int) (int, error) {
		return 0, get(ctx, func(ctx context.Context) error {
			_, err := q.Get(ctx, (key+1)%n)
			return err
		})
	})
	return q
}

func TestCycleIsFoundAtOnceHoweverItsKeysAsk(t *testing.T) {
	type step = func(context.Context) error
	inGroup := func(next step) func(context.Context, *bobbin.Group) error {
		return func(_ context.Context, g *bobbin.Group) error {
			g.Go(next)
			return nil
		}
	}
	for name, get := range map[string]func(context.Context, *bobbin.Pool, step) error{
		"with a deadline": func(ctx context.Context, _ *bobbin.Pool, next step) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return next(ctx)
		},
		"from a group": func(ctx context.Context, p *bobbin.Pool, next step) error {
			return p.Group(ctx, inGroup(next))
		},
		"from a group with no pool": func(ctx context.Context, _ *bobbin.Pool, next step) error {
			return bobbin.RunGroup(ctx, inGroup(next))
		},
		"wrapping the error": func(ctx context.Context, _ *bobbin.Pool, next step) error {
			return fmt.Errorf("importing: %w", next(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
				q := ring(g, 3, func(ctx context.Context, next step) error { return get(ctx, p, next) })
				start := time.Now()
				_, err := q.GetAll(t.Context(), 2, 1, 0)
				if _, once := err.(*bobbin.CycleError); !once || cycleIn(err) != "q(0) q(1) q(2)" || time.Since(start) != 0 {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				if got := g.Stats().Computed; got != 3 {
					t.Errorf("%d computations, want 3", got)
				}
			})
		})
	}
}

func TestLongCycle(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		n := deep(1000)
		q := ring(g, n, func(ctx context.Context, next func(context.Context) error) error { return next(ctx) })
		_, err := q.GetAll(t.Context(), upTo(n)...)
		if cycle, ok := err.(*bobbin.CycleError); !ok || len(cycle.Tasks) != n {
			t.Errorf("got %v, want one cycle of %d", err, n)
		}
	})
}

func TestCycleIsCancelledWhenItsAskersGiveUp(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		gate := make(chan struct{})
		q := ring(g, 3, func(ctx context.Context, next func(context.Context) error) error {
			return errors.Join(next(ctx), pass(ctx, gate))
		})
		a := ask(t, q, 1)
		a.giveUp(errBored)
		a.want(t, 0, errBored)
		if synctest.Wait(); p.Stats().Busy != 0 {
			t.Error("the keys keep each other running")
		}
		close(gate)
		if _, err := q.Get(t.Context(), 2); cycleIn(err) != "q(0) q(1) q(2)" {
			t.Errorf("got %v", err)
		}
	})
}

func TestCycleGoesOnWhileAnyAskerWantsAnyOfItsKeys(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		q := ring(g, 3, func(ctx context.Context, next func(context.Context) error) error {
			return errors.Join(next(ctx), pass(ctx, nil))
		})
		old := ask(t, q, 0)
		for _, key := range []int{1, 2, 0} {
			late := ask(t, q, key)
			old.giveUp(errBored)
			old.want(t, 0, errBored)
			if synctest.Wait(); g.Stats().Computed != 0 {
				t.Errorf("cancelled while key %d was wanted", key)
			}
			old = late
		}
		old.giveUp(errBored)
		if synctest.Wait(); p.Stats().Busy != 0 {
			t.Error("the keys keep each other running")
		}
	})
}

func TestKeyThatPanicsOnACycleFailsWithItsPanic(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		q := ring(g, 2, func(ctx context.Context, next func(context.Context) error) error {
			_ = next(ctx)
			panic(errBoom)
		})
		wantError(t, q, 0, errBoom)
	})
}

func TestCycleThroughAFutureIsAnError(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 2}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		q := ring(g, 1, func(ctx context.Context, next func(context.Context) error) error {
			_, err := bobbin.Submit(ctx, p, func(context.Context) (int, error) {
				return 0, next(context.Background())
			}).Wait(ctx)
			return err
		})
		_, err := q.Get(t.Context(), 0)
		if _, ok := errors.AsType[*bobbin.CycleError](err); !ok {
			t.Errorf("got %v, want a cycle", err)
		}
	})
}

// The pool refuses the wait for the future, so the key ends with its Get unanswered.
func TestCycleThroughAFutureGoesWithItsCause(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		s := newSheet(g, map[string]string{"mode": "CYCLIC"})
		var q *graph.Query[string, string]
		q = define(g, func(ctx context.Context, key string) (string, error) {
			if key == "a" {
				f := bobbin.Submit(ctx, p, func(ctx context.Context) (string, error) { return q.Get(ctx, "b") })
				time.Sleep(time.Second)
				return f.Wait(ctx)
			}
			if mode, err := s.Get(ctx, "mode"); mode != "CYCLIC" {
				return mode, err
			}
			return q.Get(ctx, "a")
		})
		b := ask(t, q, "b")
		if <-b.done; !errors.As(b.err, new(*bobbin.CycleError)) {
			t.Errorf("got %v, want a cycle", b.err)
		}
		s.set("mode", "PLAIN")
		wantValue(t, q, "a", "PLAIN")
	})
}

// Key 0 gives up on key 1 before key 2, which another asker wants, closes the cycle.
func TestCycleWithAKeyThatWasGivenUpIsComputedOnce(t *testing.T) {
	for _, knownBefore := range []bool{false, true} {
		onPool(t, bobbin.Config{Workers: 1}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
			var q *graph.Query[int, int]
			open := knownBefore
			q = define(g, func(ctx context.Context, n int) (int, error) {
				ctx, cancel := context.WithTimeout(ctx, []time.Duration{time.Second, time.Hour, time.Hour}[n])
				defer cancel()
				if n == 2 && open {
					return 0, nil
				} else if n == 2 {
					time.Sleep(2 * time.Second)
				}
				return q.Get(ctx, (n+1)%3)
			})
			if knownBefore {
				wantValue(t, q, 0, 0)
				open = false
				q.Invalidate(0, 2)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			time.AfterFunc(time.Millisecond, func() { _, _ = q.Get(ctx, 2) })
			start := time.Now()
			_, err := q.Get(ctx, 0)
			if _, ok := errors.AsType[*bobbin.CycleError](err); !ok || time.Since(start) != 2*time.Second {
				t.Errorf("got %v after %v, want a cycle after one round", err, time.Since(start))
			}
		})
	}
}

func TestFallbackOfAKeyThatWasGivenUpMakesNoCycleForOthers(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var q *graph.Query[string, int]
		gate := make(chan struct{})
		q = define(g, func(ctx context.Context, key string) (int, error) {
			if key == "user" {
				time.Sleep(2 * time.Second)
				return q.Get(ctx, "slow")
			}
			if pass(ctx, gate) != nil {
				return q.Get(context.WithoutCancel(ctx), "user")
			}
			return 42, nil
		})
		hasty, patient := ask(t, q, "slow"), ask(t, q, "user")
		hasty.giveUp(errBored)
		time.Sleep(time.Minute)
		close(gate)
		patient.want(t, 42, nil)
	})
}

// Each try goes the same way: one key gives the other up, and that asks for it regardless.
func TestCycleThatAKeyClosesAfterItWasGivenUpEnds(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var q *graph.Query[string, int]
		q = define(g, func(ctx context.Context, key string) (int, error) {
			if key == "stubborn" {
				time.Sleep(2 * time.Second)
				return q.Get(context.WithoutCancel(ctx), "hasty")
			}
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_, _ = q.Get(brief, "stubborn")
			return q.Get(ctx, "stubborn")
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := q.Get(ctx, "hasty")
		if _, ok := errors.AsType[*bobbin.CycleError](err); !ok || g.Stats().Computed != 8 {
			t.Errorf("got %v after %d computations, want a cycle after 8", err, g.Stats().Computed)
		}
	})
}

func TestAskersThatGaveUpInTurnMakeNoCycleForALaterOne(t *testing.T) {
	for hasty := range 6 {
		onPool(t, bobbin.Config{Workers: 8}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
			var q *graph.Query[string, int]
			q = define(g, func(ctx context.Context, key string) (int, error) {
				if key == "user" {
					return q.Get(ctx, "slow")
				}
				select {
				case <-time.After(time.Minute):
					return 42, nil
				case <-ctx.Done():
					time.Sleep(time.Second)
					return q.Get(context.WithoutCancel(ctx), "user")
				}
			})
			for key := "slow"; hasty > 0; key, hasty = "user", hasty-1 {
				a := ask(t, q, key)
				time.Sleep(10 * time.Second)
				a.giveUp(errBored)
				time.Sleep(time.Millisecond)
			}
			wantValue(t, q, "user", 42)
		})
	}
}
