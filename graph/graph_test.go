package graph_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestPruneKeepsWhatWasNeededAndWhatThatRestsOn(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "x", "b": "x y", "x": "X", "y": "Y"})
		prune := func(want int) {
			t.Helper()
			if g.Prune(); g.Stats().Keys != want {
				t.Errorf("%d keys are left, want %d", g.Stats().Keys, want)
			}
		}
		s.want(t, "a", "X", "a x")
		s.want(t, "b", "XY", "b y")
		prune(4)
		s.want(t, "a", "X", "")
		prune(2)
		s.set("x", "Z")
		s.want(t, "a", "Z", "a x")
		s.want(t, "b", "ZY", "b y")
		prune(4)
		prune(0)
	})
}

func TestPruneSparesKeysThatAreBeingComputed(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"x": "X"})
		gate := make(chan struct{})
		q := define(g, func(ctx context.Context, key string) (string, error) {
			defer func() { <-gate }()
			return s.Get(ctx, key)
		})
		a := ask(t, q, "x")
		g.Prune()
		g.Prune()
		close(gate)
		a.want(t, "X", nil)
		s.set("x", "Y")
		wantValue(t, q, "x", "Y")
	})
}

func TestGraphHoldsNeitherContextsNorPrunedValues(t *testing.T) {
	type big [1 << 10]byte
	type request struct{}
	p := newPool(t, bobbin.Config{})
	g := graph.New(p)
	q := define(g, func(context.Context, int) (*big, error) { return new(big), nil })
	carried := new(big)
	result, err := q.Get(context.WithValue(t.Context(), request{}, carried), 0)
	if err := errors.Join(err, p.Close()); err != nil {
		t.Fatal(err)
	}
	inContext, value := weak.Make(carried), weak.Make(result)
	if runtime.GC(); inContext.Value() != nil || value.Value() == nil {
		t.Error("the graph should hold the value, and not the asker's context")
	}
	g.Prune()
	g.Prune()
	if runtime.GC(); value.Value() != nil {
		t.Error("a pruned value is still reachable")
	}
	runtime.KeepAlive(q)
}

func TestLongTaskKeepsNoValuesOfAGetThatItRan(t *testing.T) {
	type request struct{}
	p := newPool(t, bobbin.Config{Workers: 1})
	q := define(graph.New(p), func(context.Context, int) (int, error) { return 0, nil })
	kept, err := bobbin.Submit(t.Context(), p, func(ctx context.Context) (bool, error) {
		carried := new([1 << 10]byte)
		held := weak.Make(carried)
		_, err := q.Get(context.WithValue(ctx, request{}, carried), 0)
		runtime.GC()
		return held.Value() != nil, err
	}).Wait(t.Context())
	if kept || err != nil {
		t.Errorf("the value is kept: %v, with error %v", kept, err)
	}
}

func TestTaskThatAComputationResubmitsTakesNoMemory(t *testing.T) {
	type request struct{}
	p := newPool(t, bobbin.Config{Workers: 1})
	var again bobbin.Task
	q := define(graph.New(p), func(ctx context.Context, _ int) (int, error) { return 0, p.Go(ctx, again) })
	before, left := testenv.LiveHeap(), 5000
	again = func(ctx context.Context) {
		if left--; left == 0 {
			if grown, value := testenv.LiveHeap()-before, ctx.Value(request{}); grown > 200<<10 || value != "first" {
				t.Errorf("the heap grew by %d bytes, and the first submitter's value is %v", grown, value)
			}
			return
		}
		q.Invalidate(0)
		if _, err := q.Get(ctx, 0); err != nil {
			t.Error(err)
		}
	}
	if err := errors.Join(p.Go(context.WithValue(t.Context(), request{}, "first"), again), p.Close()); err != nil || left != 0 {
		t.Errorf("%d rounds are left, with error %v", left, err)
	}
}

func TestAskingInALoopTakesNoMemory(t *testing.T) {
	g := graph.New(newPool(t, bobbin.Config{}))
	s := newSheet(g, map[string]string{"x": "X"})
	grown, err := define(g, func(ctx context.Context, times int) (int64, error) {
		before := testenv.LiveHeap()
		for range times {
			if _, err := s.Get(ctx, "x"); err != nil {
				return 0, err
			}
		}
		return testenv.LiveHeap() - before, nil
	}).Get(t.Context(), 100_000)
	if grown > 1<<20 || err != nil {
		t.Errorf("the heap grew by %d bytes, with error %v", grown, err)
	}
}

func TestWriteDOT(t *testing.T) {
	onPool(t, bobbin.Config{}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		const odd = `"\n&lt;`
		s := newSheet(g, map[string]string{"a": "c c " + odd, "b": "B", "c": "C"})
		_, _ = s.GetAll(t.Context(), "a", "b")
		s.Invalidate("b")
		const want = `digraph {
	0 [label="cell(\"\\n&amp;lt;)", color=red];
	1 [label="cell(a)", color=red];
	2 [label="cell(b)", style=dashed];
	3 [label="cell(c)"];
	1 -> 3;
	1 -> 0;
}
`
		var got strings.Builder
		if err := g.WriteDOT(&got); got.String() != want || err != nil {
			t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
		}
		r, w := io.Pipe()
		r.CloseWithError(errBoom)
		if err := g.WriteDOT(w); !errors.Is(err, errBoom) {
			t.Errorf("got %v, want the writer's error", err)
		}
	})
}
