package graph_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

func TestOnlyWhatIsAskedForAndHasChangedIsRecomputed(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"top": "l r", "l": "x", "r": "y", "side": "x", "x": "X", "y": "Y"})
		s.want(t, "top", "XY", "l r top x y")
		s.want(t, "side", "X", "side")

		s.set("x", "Z")
		s.Invalidate("unknown")
		s.want(t, "r", "Y", "")
		s.want(t, "top", "ZY", "l top x")

		s.set("x", "Z # a comment")
		s.want(t, "top", "ZY", "x")
		s.want(t, "side", "Z", "side")
		if got, want := g.Stats(), (graph.Stats{Keys: 6, Computed: 11, Reused: 2}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}

		s.set("l", "y")
		s.want(t, "top", "YY", "l top")
		s.set("x", "no longer needed")
		s.want(t, "top", "YY", "")
	})
}

func TestDependenciesAreCheckedInTheOrderAsked(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"switch": "ON", "detail": "D"})
		q := define(g, func(ctx context.Context, _ int) (string, error) {
			if state, err := s.Get(ctx, "switch"); state != "ON" {
				return state, err
			}
			return s.Get(ctx, "detail")
		})
		wantValue(t, q, 0, "D")
		s.set("detail", "E")
		s.set("switch", "OFF")
		wantValue(t, q, 0, "OFF")
		s.want(t, "switch", "OFF", "detail switch switch")
	})
}

func TestInvalidateDuringAComputation(t *testing.T) {
	for _, held := range []int{0, 1, 2} {
		onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
			var input atomic.Int64
			gate := make(chan struct{})
			var q *graph.Query[int, int64]
			q = define(g, func(ctx context.Context, n int) (int64, error) {
				if n == held {
					defer func() { <-gate }()
				}
				if n == 0 {
					return input.Load(), nil
				}
				return q.Get(ctx, n-1)
			})
			before := ask(t, q, 2)
			input.Store(1)
			q.Invalidate(0)
			after := ask(t, q, 2)
			close(gate)
			after.want(t, 1, nil)
			if <-before.done; before.err != nil {
				t.Error(before.err)
			}
			wantValue(t, q, 2, 1)
		})
	}
}

func TestGetNeverMixesOldAndNew(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"x": "OLD"})
		gate := make(chan struct{})
		a := ask(t, define(g, func(ctx context.Context, key string) (string, error) {
			first, _ := s.Get(ctx, key)
			<-gate
			second, err := s.Get(ctx, key)
			return first + second, err
		}), "x")
		s.set("x", "NEW")
		close(gate)
		a.want(t, "NEWNEW", nil)
	})
}

// The parity is the same before and after, but not while the number is read.
func TestGetDoesNotMixWhenAValueChangesAndChangesBack(t *testing.T) {
	for name, nested := range map[string]bool{"asked for directly": false, "through another key": true} {
		t.Run(name, func(t *testing.T) {
			onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				var input atomic.Int64
				number := define(g, func(context.Context, int) (int64, error) { return input.Load(), nil })
				parity := graph.Define(g, graph.Rule[int, int64]{
					Compute: func(ctx context.Context, _ int) (int64, error) {
						n, err := number.Get(ctx, 0)
						return n % 2, err
					},
					Equal: func(a, b int64) bool { return a == b },
				})
				parts := define(g, func(ctx context.Context, part string) (int64, error) {
					defer time.Sleep(10 * time.Second)
					if part == "parity" {
						return parity.Get(ctx, 0)
					}
					time.Sleep(2 * time.Second)
					return number.Get(ctx, 0)
				})
				agree := define(g, func(ctx context.Context, _ int) (bool, error) {
					if nested {
						both, err := parts.GetAll(ctx, "parity", "number")
						return both[0] == both[1]%2, err
					}
					odd, _ := parity.Get(ctx, 0)
					n, err := parts.Get(ctx, "number")
					return odd == n%2, err
				})
				a := ask(t, agree, 0)
				input.Store(1)
				number.Invalidate(0)
				time.Sleep(3 * time.Second)
				input.Store(2)
				number.Invalidate(0)
				wantValue(t, parity, 0, 0)
				a.want(t, true, nil)
			})
		})
	}
}

func TestEqualDoesNotHideAPanicThatCameBetween(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var broken atomic.Bool
		below := graph.Define(g, graph.Rule[int, int]{
			Compute: func(context.Context, int) (int, error) {
				if broken.Load() {
					panic(errBoom)
				}
				return 1, nil
			},
			Equal: func(a, b int) bool { return a == b },
		})
		gate := make(chan struct{})
		twice := define(g, func(ctx context.Context, key int) (int, error) {
			first, _ := below.Get(ctx, key)
			<-gate
			second, err := below.Get(ctx, key)
			return first + second, err
		})
		wantValue(t, below, 0, 1)
		broken.Store(true)
		below.Invalidate(0)
		ask(t, twice, 0)
		broken.Store(false)
		below.Invalidate(0)
		after := ask(t, twice, 0)
		close(gate)
		after.want(t, 2, nil)
	})
}

func TestUnrelatedInvalidateCostsAComputationNothing(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"x": "X"})
		s.want(t, "x", "X", "x")
		gate := make(chan struct{})
		q := gatedChain(g, gate)
		a := ask(t, q, 2)
		s.set("x", "Y")
		close(gate)
		a.want(t, 42, nil)
		if wantValue(t, q, 2, 42); g.Stats().Computed != 4 {
			t.Errorf("got %+v, want each key computed once", g.Stats())
		}
	})
}

func TestKeyThatInvalidatesItselfIsComputedForEachGet(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		calls := 0
		var clock *graph.Query[int, int]
		clock = define(g, func(_ context.Context, key int) (int, error) {
			clock.Invalidate(key)
			calls++
			return calls, nil
		})
		above := define(g, clock.Get)
		wantValue(t, clock, 0, 1)
		wantValue(t, above, 0, 2)
		if got, err := above.Get(t.Context(), 0); got <= 2 || err != nil {
			t.Errorf("got %d, %v; want a later value", got, err)
		}
	})
}

// busyElsewhere invalidates a key that nothing needs, every second for a minute.
func busyElsewhere(t *testing.T, g *graph.Graph) {
	s := newSheet(g, map[string]string{"x": "X"})
	for i := range 60 {
		timer := time.AfterFunc(time.Duration(i)*time.Second+time.Millisecond, func() { s.Invalidate("x") })
		t.Cleanup(func() { timer.Stop() })
	}
}

func TestUnrelatedChangesDoNotHoldUpAGetThatMeetsTimeouts(t *testing.T) {
	for name, cyclic := range map[string]bool{"above them": false, "on a cycle": true} {
		t.Run(name, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				busyElsewhere(t, g)
				fetch := define(g, func(context.Context, int) (int, error) {
					time.Sleep(2 * time.Second)
					return 0, context.DeadlineExceeded
				})
				var top *graph.Query[int, int]
				top = define(g, func(ctx context.Context, key int) (int, error) {
					for mirror := range 3 {
						_, _ = fetch.Get(ctx, mirror)
					}
					if cyclic {
						return top.Get(ctx, key)
					}
					return 42, nil
				})
				start := time.Now()
				if got, err := top.Get(t.Context(), 0); cyclic && cycleIn(err) != "q(0)" || !cyclic && got != 42 {
					t.Errorf("got %d, %v", got, err)
				}
				if took := time.Since(start); took > 12*time.Second {
					t.Errorf("took %v, want two tries at most", took)
				}
			})
		})
	}
}

func TestKeyMayRestOnSeveralThatInvalidateThemselves(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var clock *graph.Query[int, int]
		clock = define(g, func(_ context.Context, key int) (int, error) {
			clock.Invalidate(key)
			time.Sleep(time.Second)
			return key, nil
		})
		above := define(g, func(ctx context.Context, _ int) (int, error) {
			first, _ := clock.Get(ctx, 1)
			second, err := clock.Get(ctx, 2)
			return first + second, err
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if got, err := above.Get(ctx, 0); got != 3 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
	})
}
