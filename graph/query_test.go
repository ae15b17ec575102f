package graph_test

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

func TestKeyIsComputedOnceHoweverManyAsk(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		var fib *graph.Query[int, int64]
		fib = define(g, func(ctx context.Context, n int) (int64, error) {
			if n < 2 {
				return int64(n), nil
			}
			v, err := fib.GetAll(ctx, n-1, n-2)
			return v[0] + v[1], err
		})
		var askers sync.WaitGroup
		for range 20 {
			askers.Go(func() { wantValue(t, fib, 80, 23416728348467685) })
		}
		askers.Wait()
		if got, want := g.Stats(), (graph.Stats{Keys: 81, Computed: 81}); got != want || p.Stats().Accepted != 81 {
			t.Errorf("got %+v in %d tasks, want %+v", got, p.Stats().Accepted, want)
		}
	})
}

func TestTasksAreNamedAfterRuleAndKey(t *testing.T) {
	type point struct{ X, Y int }
	for want, get := range map[string]func(*graph.Graph) error{
		"q(a b)":   func(g *graph.Graph) error { return panicFor(g, "a b") },
		"q(-7)":    func(g *graph.Graph) error { return panicFor(g, -7) },
		"q({1 2})": func(g *graph.Graph) error { return panicFor(g, point{1, 2}) },
		"q(1s)":    func(g *graph.Graph) error { return panicFor(g, time.Second) },
		"graph_test.explode(1)": func(g *graph.Graph) error {
			_, err := graph.Define(g, graph.Rule[int, int]{Compute: explode}).Get(context.Background(), 1)
			return err
		},
	} {
		if err, ok := get(graph.New(newPool(t, bobbin.Config{}))).(*bobbin.PanicError); !ok || err.Task != want {
			t.Errorf("got %v, want a panic in %s", err, want)
		}
	}
}

// Other computations may be changing what a key points to, and it may be large.
func TestPointerKeyIsNamedWithoutBeingRead(t *testing.T) {
	type module struct{ symbols map[string]int }
	m, g := &module{map[string]int{"x": 1}}, graph.New(newPool(t, bobbin.Config{}))
	address := fmt.Sprintf("q(%p)", m)
	for _, test := range []struct {
		err  error
		want string
	}{
		{panicFor(g, m), address},
		{panicFor[any](g, m), address},
		{panicFor(g, &url.URL{Path: "a/b"}), "q(a/b)"},
		{panicFor(g, errBoom), "q(boom)"},
	} {
		if err, ok := test.err.(*bobbin.PanicError); !ok || err.Task != test.want {
			t.Errorf("got %.60v, want a panic in %s", test.err, test.want)
		}
	}
}

func explode(context.Context, int) (int, error) { panic(errBoom) }

func panicFor[K comparable](g *graph.Graph, key K) error {
	_, err := define(g, func(context.Context, K) (int, error) { panic(errBoom) }).Get(context.Background(), key)
	return err
}

func TestFullQueueNeitherRefusesNorDropsAKey(t *testing.T) {
	for _, policy := range []bobbin.FullPolicy{bobbin.Block, bobbin.Reject, bobbin.CallerRuns, bobbin.DropNewest, bobbin.DropOldest} {
		onPool(t, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
			gate := make(chan struct{})
			bobbin.Submit(t.Context(), p, func(ctx context.Context) (int, error) { return 0, pass(ctx, gate) })
			synctest.Wait()
			q := define(g, func(_ context.Context, n int) (int, error) { return n, nil })
			askers := []*asker[int]{ask(t, q, 0), ask(t, q, 1), ask(t, q, 2)}
			if policy == bobbin.DropOldest {
				_ = p.Go(t.Context(), func(context.Context) {}) // it looks for something to drop
			}
			if got := g.Stats(); got.Pending != 3 || got.Computed != 0 {
				t.Errorf("policy %v: got %+v, want three keys waiting for the worker", policy, got)
			}
			close(gate)
			for n, a := range askers {
				a.want(t, n, nil)
			}
		})
	}
}

func TestLongChain(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		depth := deep(3000)
		base := 0
		var q *graph.Query[int, int]
		q = define(g, func(ctx context.Context, n int) (int, error) {
			if n == 0 {
				return base, nil
			}
			below, err := q.Get(ctx, n-1)
			return below + 1, err
		})
		wantValue(t, q, depth, depth)
		base++
		q.Invalidate(0)
		wantValue(t, q, depth, depth+1)
	})
}

func TestGetAllComputesSideBySide(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		slow := define(g, func(_ context.Context, n int) (int, error) {
			time.Sleep(time.Second)
			return n * n, nil
		})
		all := define(g, func(ctx context.Context, _ int) (string, error) {
			values, err := slow.GetAll(ctx, 3, 1, 3, 2, 4)
			return fmt.Sprint(values), err
		})
		for _, pass := range []string{"computing", "checking"} {
			start := time.Now()
			if wantValue(t, all, 0, "[9 1 9 4 16]"); time.Since(start) != time.Second {
				t.Errorf("%s took %v, want 1s", pass, time.Since(start))
			}
			slow.Invalidate(1, 2, 3, 4)
		}
		if values, err := slow.GetAll(t.Context()); len(values) != 0 || err != nil {
			t.Errorf("got %v, %v for no keys", values, err)
		}
	})
}

func TestSparesKeepTheWorkersBusyWhileKeysWait(t *testing.T) {
	for spares, want := range map[int]time.Duration{0: 2 * time.Second, bobbin.Unlimited: time.Second} {
		onPool(t, bobbin.Config{Workers: 2, Spares: spares}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
			slow := define(g, func(_ context.Context, n int) (int, error) {
				time.Sleep(time.Second)
				return n, nil
			})
			start := time.Now()
			ask(t, slow, 0)
			ask(t, define(g, slow.Get), 0) // parks the other worker
			if wantValue(t, slow, 1, 1); time.Since(start) != want {
				t.Errorf("with %d spares it took %v, want %v", spares, time.Since(start), want)
			}
		})
	}
}

func TestGetFromAGroupRecordsADependency(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "A", "b": "B"})
		both := define(g, func(ctx context.Context, _ int) (string, error) {
			parts := []string{"a", "b"}
			err := p.Group(ctx, func(_ context.Context, group *bobbin.Group) error {
				for i := range parts {
					group.Go(func(ctx context.Context) (err error) {
						parts[i], err = s.Get(ctx, parts[i])
						return err
					})
				}
				return nil
			})
			return strings.Join(parts, ""), err
		})
		wantValue(t, both, 0, "AB")
		s.set("b", "C")
		wantValue(t, both, 0, "AC")
	})
}

// The pool cannot run a key on a goroutine of RunGroup, so the computation that
// opened the group has to.
func TestGetFromAGroupWithNoPool(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "A"})
		outer := define(g, func(ctx context.Context, key string) (value string, err error) {
			err = bobbin.RunGroup(ctx, func(_ context.Context, group *bobbin.Group) error {
				group.Go(func(ctx context.Context) (err error) {
					value, err = s.Get(ctx, key)
					return err
				})
				return nil
			})
			return value, err
		})
		wantValue(t, outer, "a", "A")
		s.set("a", "B")
		wantValue(t, outer, "a", "B")
	})
}

func TestGetFromAGroupWithNoPoolInAnOrdinaryTask(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "b b", "b": "B"})
		f := bobbin.Submit(t.Context(), p, func(ctx context.Context) (value string, err error) {
			err = bobbin.RunGroup(ctx, func(_ context.Context, group *bobbin.Group) error {
				group.Go(func(ctx context.Context) (err error) {
					value, err = s.Get(ctx, "a")
					return err
				})
				return nil
			})
			return value, err
		})
		if got, err := f.Wait(t.Context()); got != "BB" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestGetsFromAGroupWithNoPoolTakeUpOneWorkerEach(t *testing.T) {
	for _, cfg := range []bobbin.Config{{Workers: 2}, {Workers: 8}, {Workers: 8, Rate: anyRate{}}} {
		onPool(t, cfg, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
			q := define(g, func(context.Context, int) (int, error) { time.Sleep(time.Minute); return 0, nil })
			start := time.Now()
			_, err := bobbin.Submit(t.Context(), p, func(ctx context.Context) (int, error) {
				return 0, bobbin.RunGroup(ctx, func(_ context.Context, group *bobbin.Group) error {
					for key := range cfg.Workers {
						group.Go(func(ctx context.Context) error { _, err := q.Get(ctx, key); return err })
					}
					return nil
				})
			}).Wait(t.Context())
			if took := time.Since(start); took != time.Minute || err != nil {
				t.Errorf("%d keys on as many workers took %v, with %v", cfg.Workers, took, err)
			}
		})
	}
}

func TestGetFromAnOrdinaryTask(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 1}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "b b", "b": "B"})
		f := bobbin.Submit(t.Context(), p, func(ctx context.Context) (string, error) { return s.Get(ctx, "a") })
		if got, err := f.Wait(t.Context()); got != "BB" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestComputationSeesTheFirstAskersValuesAndNoDeadline(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		type user struct{}
		var q *graph.Query[int, any]
		q = define(g, func(ctx context.Context, n int) (any, error) {
			if _, ok := ctx.Deadline(); ok {
				t.Error("the computation has a deadline")
			}
			if n > 0 {
				return q.Get(ctx, n-1)
			}
			return ctx.Value(user{}), nil
		})
		for _, name := range []string{"first", "second"} {
			ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), user{}, name), time.Hour)
			if got, err := q.Get(ctx, 3); got != "first" || err != nil {
				t.Errorf("the %s asker got %v, %v", name, got, err)
			}
			cancel()
		}
		q.Invalidate(0)
		wantValue(t, q, 3, nil)
	})
}

func TestTwoGraphsOnOnePool(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		other := newSheet(graph.New(p), map[string]string{"a": "b", "b": "B"})
		q := define(g, other.Get)
		wantValue(t, q, "a", "B")
		if keys := g.Stats().Keys; keys != 1 {
			t.Errorf("the graph has %d keys, want only its own", keys)
		}
		other.set("b", "NEW")
		q.Invalidate("unrelated")
		wantValue(t, q, "a", "B")
		q.Invalidate("a")
		wantValue(t, q, "a", "NEW")
	})
}

func TestManyKeysFromManyGoroutines(t *testing.T) {
	g := graph.New(newPool(t, bobbin.Config{Workers: 4}))
	var computed atomic.Int64
	q := define(g, func(_ context.Context, n int) (int, error) {
		computed.Add(1)
		return n, nil
	})
	keys := upTo(5000)
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() {
			if got, err := q.GetAll(t.Context(), keys...); !slices.Equal(got, keys) || err != nil {
				t.Errorf("got wrong values, or the error %v", err)
			}
		})
	}
	if askers.Wait(); computed.Load() != int64(len(keys)) {
		t.Errorf("%d computations for %d keys", computed.Load(), len(keys))
	}
}

func TestKnownValueCostsNoAllocation(t *testing.T) {
	s := newSheet(graph.New(newPool(t, bobbin.Config{})), map[string]string{"a": "A"})
	s.want(t, "a", "A", "a")
	ctx, toHash := t.Context(), allocsToHash("a")
	if n := testing.AllocsPerRun(100, func() { _, _ = s.Get(ctx, "a") }); n != toHash {
		t.Errorf("%v allocations, want the %v that hashing the key takes", n, toHash)
	}
}

func TestMisusePanicsInTheCaller(t *testing.T) {
	g := graph.New(newPool(t, bobbin.Config{}))
	q := define(g, func(_ context.Context, key any) (any, error) { return key, nil })
	for want, misuse := range map[string]func(){
		"graph: nil pool":    func() { graph.New(nil) },
		"graph: nil Compute": func() { graph.Define(g, graph.Rule[int, int]{}) },
		"unhashable":         func() { _, _ = q.Get(t.Context(), []int{1}) },
		"not equal to":       func() { _, _ = q.Get(t.Context(), math.NaN()) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panicked with %q, want %q", got, want)
				}
			}()
			misuse()
		}()
	}
	wantValue(t, q, 1, 1)
}
