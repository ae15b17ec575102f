package graph_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

// rueidis 1014: those who joined a shared computation got nil when it failed.
func TestEveryAskerGetsTheError(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errBoom },
		"panic": func() error { panic(errBoom) },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				gate := make(chan struct{})
				q := define(g, func(context.Context, int) (int, error) {
					<-gate
					return 0, fail()
				})
				askers := []*asker[int]{ask(t, q, 0), ask(t, q, 0), ask(t, q, 0)}
				close(gate)
				for _, a := range askers {
					a.want(t, 0, errBoom)
				}
				if got, want := g.Stats(), (graph.Stats{Keys: 1, Computed: 1, Failed: 1}); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
			})
		})
	}
}

func TestCycleThroughWhatAnAskerHoldsIsNotKept(t *testing.T) {
	for name, held := range map[string]bobbin.TaskOption{"key": bobbin.Key(0), "share": bobbin.Uses(bobbin.NewResource("db", 1), 1)} {
		t.Run(name, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
				if s := p.Stats(); s.QueueSize == bobbin.NoQueue && s.MaxWorkers != bobbin.Unlimited {
					return // it cannot hold a task
				}
				q := define(g, func(ctx context.Context, _ int) (int, error) {
					return bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 7, nil }, held).Wait(ctx)
				})
				_, err := bobbin.Submit(t.Context(), p, func(ctx context.Context) (int, error) { return q.Get(ctx, 0) }, held).Wait(t.Context())
				if cycleIn(err) == "" {
					t.Errorf("got %v, want a cycle", err)
				}
				ask(t, q, 0).want(t, 7, nil)
			})
		})
	}
}

// unwrappingChain has each key unwrap the cycle from the one before it. Key 0 asks for itself.
func unwrappingChain(g *graph.Graph) *graph.Query[int, int] {
	var q *graph.Query[int, int]
	q = define(g, func(ctx context.Context, key int) (int, error) {
		_, err := q.Get(ctx, max(key-1, 0))
		cycle, _ := errors.AsType[*bobbin.CycleError](err)
		return 0, fmt.Errorf("key %d: %w", key, cycle)
	})
	return q
}

func TestCycleOfKeysIsKeptThoughComputeUnwrapsIt(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		q := unwrappingChain(g)
		for range 2 {
			if _, err := q.Get(t.Context(), 4); cycleIn(err) != "q(0)" || g.Stats().Computed != 5 {
				t.Errorf("got %v after %d computations, want q(0)'s cycle after 5", err, g.Stats().Computed)
			}
		}
	})
}

func TestCycleThroughWhatAnAskerHoldsIsNotKeptBesideACycleOfKeys(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		if s := p.Stats(); s.QueueSize == bobbin.NoQueue && s.MaxWorkers != bobbin.Unlimited {
			return // it cannot hold a task
		}
		var loop *graph.Query[int, int]
		loop = define(g, func(ctx context.Context, key int) (int, error) { return loop.Get(ctx, key) })
		q := define(g, func(ctx context.Context, _ int) (int, error) {
			_, ofKeys := loop.Get(ctx, 0)
			v, err := bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 7, nil }, bobbin.Key(0)).Wait(ctx)
			return v, errors.Join(ofKeys, err)
		})
		_, _ = bobbin.Submit(t.Context(), p, func(ctx context.Context) (int, error) { return q.Get(ctx, 0) }, bobbin.Key(0)).Wait(t.Context())
		if v, err := q.Get(t.Context(), 0); v != 7 || cycleIn(err) != "q(0)" {
			t.Errorf("got %d and %v, want 7 and the cycle of keys", v, err)
		}
	})
}

func TestCycleThatEachKeyUnwrapsIsReportedOnce(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		q := unwrappingChain(g)
		if _, err := q.GetAll(t.Context(), 1, 2, 3); cycleIn(err) != "q(0)" || strings.Count(err.Error(), "key ") != 1 {
			t.Errorf("got %v, want one key's error", err)
		}
	})
}

func TestUnwrappingACycleCostsTheSameHoweverManyKeysFailedWithIt(t *testing.T) {
	allocs := func(width int) float64 {
		g := graph.New(newPool(t, bobbin.Config{Workers: 1}))
		const cyclic, gathering = -1, -2
		var q *graph.Query[int, int]
		q = define(g, func(ctx context.Context, key int) (int, error) {
			if key == gathering {
				_, err := q.GetAll(ctx, upTo(width)...)
				return 0, err
			}
			_, err := q.Get(ctx, cyclic)
			return 0, errors.Join(err, fmt.Errorf("key %d", key))
		})
		unwrapping, key := define(g, func(ctx context.Context, _ int) (int, error) {
			_, err := q.Get(ctx, gathering)
			cycle, _ := errors.AsType[*bobbin.CycleError](err)
			return 0, cycle
		}), 0
		return testing.AllocsPerRun(20, func() {
			key++
			_, _ = unwrapping.Get(t.Context(), key)
		})
	}
	if narrow, wide := allocs(2), allocs(2000); wide > narrow+5 {
		t.Errorf("%v allocations above 2 failed keys, but %v above 2000", narrow, wide)
	}
}

func TestErrorIsKeptWithItsValue(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		calls := 0
		q := define(g, func(context.Context, int) (int, error) {
			calls++
			return calls, errBoom
		})
		ask(t, q, 0).want(t, 1, errBoom)
		ask(t, q, 0).want(t, 1, errBoom)
		q.Invalidate(0)
		ask(t, q, 0).want(t, 2, errBoom)
	})
}

// gaveUp is a cancellation that unwraps only to its reason.
type gaveUp struct{ error }

func (e gaveUp) Unwrap() error      { return e.error }
func (gaveUp) Is(target error) bool { return target == context.Canceled }

func TestMishapIsNotKeptNorWhatIsComputedFromIt(t *testing.T) {
	for name, mishap := range map[string]func() error{
		"panic":   func() error { panic(errBoom) },
		"Goexit":  func() error { runtime.Goexit(); return nil },
		"timeout": func() error { return fmt.Errorf("fetching: %w", context.DeadlineExceeded) },
		"refusal": func() error { return errors.Join(errBoom, bobbin.ErrFull) },
		"own Is":  func() error { return gaveUp{errBoom} },
		"i/o":     func() error { return &os.PathError{Op: "read", Err: os.ErrDeadlineExceeded} },
		"drop":    func() error { return bobbin.ErrDropped },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				var mended atomic.Bool
				var q *graph.Query[int, int]
				q = define(g, func(ctx context.Context, n int) (int, error) {
					switch {
					case n > 0:
						below, _ := q.Get(ctx, n-1)
						return below, nil
					case mended.Load():
						return 42, nil
					}
					return 0, mishap()
				})
				if _, err := q.Get(t.Context(), 0); err == nil {
					t.Error("no error")
				}
				_, _ = q.Get(t.Context(), 3) // Goexit may take the keys above with it
				mended.Store(true)
				wantValue(t, q, 3, 42)
			})
		})
	}
}

func TestPanicInEqualIsTheKeysPanic(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		q := graph.Define(g, graph.Rule[int, int]{
			Compute: func(_ context.Context, n int) (int, error) { return n, nil },
			Equal:   func(int, int) bool { panic(errBoom) },
		})
		wantValue(t, q, 1, 1)
		q.Invalidate(1)
		wantError(t, q, 1, errBoom)
	})
}

func TestGetAllReturnsWhatItHasAndErrorsInKeyOrder(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "A", "b": "z", "c": "C"})
		values, err := s.GetAll(t.Context(), "a", "y", "b", "x", "c", "y")
		many, ok := err.(interface{ Unwrap() []error })
		if want := "[no cell y: boom no cell z: boom no cell x: boom]"; !ok || fmt.Sprint(many.Unwrap()) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if want := []string{"A", "", "", "", "C", ""}; !slices.Equal(values, want) {
			t.Errorf("got %q, want %q", values, want)
		}
	})
}

// There are 50^40 paths to the failure, and each key wraps what it gets.
func TestOneFailureBelowThousandsIsReportedOnce(t *testing.T) {
	const width, layers = 50, 40
	for name, fail := range map[string]func() error{
		"error": func() error { return errBoom },
		"panic": func() error { panic(errBoom) },
		"slice": func() error { return joinedError{errBoom} },
	} {
		t.Run(name, func(t *testing.T) {
			onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
				var q *graph.Query[int, int]
				q = define(g, func(ctx context.Context, n int) (int, error) {
					if n < 0 {
						return 0, fail()
					}
					below := upTo(width)
					for i := range below {
						below[i] = max(-1, (n/width-1)*width+i)
					}
					_, err := q.GetAll(ctx, below...)
					return 0, fmt.Errorf("%d: %w", n, err)
				})
				_, err := q.GetAll(t.Context(), upTo(width*layers)...)
				if !errors.Is(err, errBoom) || strings.Count(err.Error(), "boom") != 1 {
					t.Errorf("got %v, want the failure once", err)
				}
				if got := g.Stats().Computed; got != width*layers+1 {
					t.Errorf("%d computations, want each key once", got)
				}
			})
		})
	}
}

func TestErrorOfItsOwnIsReportedBesideADependencys(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		own := listError{"not", "comparable"}
		var q *graph.Query[int, int]
		q = define(g, func(ctx context.Context, n int) (int, error) {
			if n == 0 {
				return 0, errBoom
			}
			_, err := q.Get(ctx, n-1)
			if n == 2 {
				err = errors.Join(err, own)
			}
			return 0, err
		})
		_, err := q.GetAll(t.Context(), 0, 1, 3)
		if _, ok := errors.AsType[listError](err); !ok || !errors.Is(err, errBoom) {
			t.Errorf("got %v, want both failures", err)
		}
	})
}

type listError []string

func (e listError) Error() string { return strings.Join(e, " ") }

type joinedError []error

func (e joinedError) Error() string   { return errors.Join(e...).Error() }
func (e joinedError) Unwrap() []error { return e }
