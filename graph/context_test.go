package graph_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/graph"
	"github.com/bobbin/bobbin/internal/testenv"
)

// defineTree counts the keys of a binary tree of n, and calls visit in each.
func defineTree(g *graph.Graph, n int, visit func(ctx context.Context, key int)) (q *graph.Query[int, int]) {
	q = define(g, func(ctx context.Context, key int) (int, error) {
		if visit(ctx, key); 2*key+2 >= n {
			return 1, nil
		}
		sizes, err := q.GetAll(ctx, 2*key+1, 2*key+2)
		return 1 + sizes[0] + sizes[1], err
	})
	return q
}

func wantEnded(t *testing.T, ctx context.Context, cause error) {
	t.Helper()
	select {
	case <-ctx.Done():
	default:
		t.Error("Done is not closed")
	}
	if !errors.Is(ctx.Err(), context.Canceled) || !errors.Is(context.Cause(ctx), cause) {
		t.Errorf("the context has the error %v and the cause %v, want %v", ctx.Err(), context.Cause(ctx), cause)
	}
}

func TestContextEndsWithItsComputationForGood(t *testing.T) {
	type valueKey struct{}
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		const keys = 63
		kept, children, called := make([]context.Context, keys), make([]context.Context, keys), make([]bool, keys)
		q := defineTree(g, keys, func(ctx context.Context, key int) {
			if kept[key], children[key], called[key] = ctx, ctx, true; key%3 == 1 {
				child, cancel := context.WithCancel(ctx)
				t.Cleanup(cancel)
				children[key] = child
			} else if key%3 == 2 {
				called[key] = false
				_, _ = cancellation.Register(ctx, func(error) { called[key] = true })
			}
		})
		if got, err := q.Get(context.WithValue(t.Context(), valueKey{}, "v"), 0); got != keys || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
		synctest.Wait()

		// Later computations have the memory of the earlier ones.
		later := defineTree(g, keys, func(_ context.Context, key int) {
			wantEnded(t, kept[key], context.Canceled)
			wantEnded(t, children[key], context.Canceled)
			if value := kept[key].Value(valueKey{}); value != "v" || !called[key] {
				t.Errorf("key %d: the value is %v, and it is %t that the callback ran", key, value, called[key])
			}
			if _, err := q.Get(kept[key], key); err != nil {
				t.Errorf("a known value gave %v", err)
			}
		})
		wantValue(t, later, 0, keys)

		before := g.Stats()
		q.Invalidate(0, 1, 2, keys-1)
		if wantValue(t, later, 0, keys); g.Stats() != before {
			t.Errorf("a Get with an old context became a dependency: %+v, then %+v", before, g.Stats())
		}
	})
}

func TestContextKeepsTheCauseOfAnAbort(t *testing.T) {
	for _, asksFirst := range []bool{false, true} {
		onPool(t, bobbin.Config{Workers: 1}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
			var kept context.Context
			_, _ = define(g, func(ctx context.Context, _ int) (int, error) {
				if kept = ctx; asksFirst {
					ctx.Done()
				}
				p.Abort(errBoom)
				return 0, nil
			}).Get(t.Context(), 0)
			synctest.Wait()
			wantEnded(t, kept, errBoom)
		})
	}
}

func TestGoroutinesMayAskAsTheirComputationEnds(t *testing.T) {
	g := graph.New(newPool(t, bobbin.Config{Workers: 2, Spares: bobbin.Unlimited}))
	double := define(g, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	var strays sync.WaitGroup
	const keys = 255
	wantValue(t, defineTree(g, keys, func(ctx context.Context, key int) {
		strays.Go(func() {
			for n := range 3 {
				if got, err := double.Get(ctx, key+n); got != 2*(key+n) && !errors.Is(err, context.Canceled) {
					t.Errorf("got %d, %v for %d", got, err, key+n)
				}
			}
		})
	}), 0, keys)
	strays.Wait()
}

func TestNewKeyAllocatesLittle(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector a sync.Pool drops some of what it is given")
	}
	const keys = 511
	p := newPool(t, bobbin.Config{Workers: 1})
	n := testing.AllocsPerRun(2, func() {
		wantValue(t, defineTree(graph.New(p), keys, func(context.Context, int) {}), 0, keys)
	})

	// An entry, a name, a context and an outcome, and half the keys have edges and a
	// list of values. A key is hashed up to four times.
	if most := 5.5 + 4*allocsToHash(keys); n/keys > most {
		t.Errorf("%.1f allocations a key, want at most %v", n/keys, most)
	}
}

func TestOnPanicGetsAContextThatHasNotEnded(t *testing.T) {
	type valueKey struct{}
	var heard []any
	onPanic := func(ctx context.Context, _ *bobbin.PanicError) {
		heard = append(heard, ctx.Value(valueKey{}), ctx.Err())
	}
	onPool(t, bobbin.Config{Workers: 1, OnPanic: onPanic}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		var kept context.Context
		_, _ = define(g, func(ctx context.Context, _ int) (int, error) {
			kept = ctx
			panic(errBoom)
		}).Get(context.WithValue(t.Context(), valueKey{}, "v"), 0)
		if want := []any{"v", nil}; !slices.Equal(heard, want) {
			t.Errorf("OnPanic found the value and error %v, want %v", heard, want)
		}
		wantEnded(t, kept, context.Canceled)
	})
}

// A spyKey calls named when the graph names its task, which is just before the submit.
type spyKey struct {
	n     int
	named *func()
}

func (k spyKey) String() string {
	(*k.named)()
	return strconv.Itoa(k.n)
}

func TestGetAllSubmitsNoMoreKeysOnceItsContextHasEnded(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		ctx := cancellation.New(t.Context())
		giveUp := func() { ctx.Cancel(errBoom) }
		keys := make([]spyKey, 100)
		for n := range keys {
			keys[n] = spyKey{n, &giveUp}
		}
		q := define(g, func(_ context.Context, key spyKey) (int, error) { return key.n, nil })
		if _, err := q.GetAll(ctx, keys...); !errors.Is(err, errBoom) {
			t.Errorf("got %v, want %v", err, errBoom)
		}
		if n := p.Stats().Accepted; n > 1 {
			t.Errorf("%d keys were submitted, though the asker gave up at the first", n)
		}
	})
}
