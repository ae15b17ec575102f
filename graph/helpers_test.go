package graph_test

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

var errBoom = errors.New("boom")

// pools are the kinds of pool on which a graph must behave the same.
var pools = []bobbin.Config{
	{Name: "one", Workers: 1},
	{Name: "one with no queue", Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject},
	{Name: "two that drop", Workers: 2, QueueSize: 1, WhenFull: bobbin.DropOldest},
	{Name: "one with a spare", Workers: 1, Spares: 1},
	{Name: "two with spares", Workers: 2, Spares: bobbin.Unlimited},
	{Name: "three with a rate", Workers: 3, Rate: anyRate{}},
	{Name: "eight", Workers: 8},
	{Name: "unlimited", Workers: bobbin.Unlimited},
}

// anyRate never waits, but sends each start down the pool's path for rates.
type anyRate struct{}

func (anyRate) Wait(context.Context) error { return nil }

func newPool(t testing.TB, cfg bobbin.Config) *bobbin.Pool {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	p, err := bobbin.NewPool(context.Background(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// onPool runs test in a bubble, which also fails it for a deadlock or a leaked goroutine.
func onPool(t *testing.T, cfg bobbin.Config, test func(*testing.T, *graph.Graph, *bobbin.Pool)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, cfg)
		g := graph.New(p)
		test(t, g, p)
		if synctest.Wait(); g.Stats().Pending != 0 {
			t.Errorf("keys are pending at rest: %+v", g.Stats())
		}
	})
}

func onEveryPool(t *testing.T, test func(*testing.T, *graph.Graph, *bobbin.Pool)) {
	for _, cfg := range pools {
		t.Run(cfg.Name, func(t *testing.T) { onPool(t, cfg, test) })
	}
}

func define[K comparable, V any](g *graph.Graph, compute func(context.Context, K) (V, error)) *graph.Query[K, V] {
	return graph.Define(g, graph.Rule[K, V]{Name: "q", Compute: compute})
}

// allocsToHash is zero but under the purego tag, with which the standard library
// hashes by reflection.
func allocsToHash[K comparable](key K) float64 {
	seed := maphash.MakeSeed()
	return testing.AllocsPerRun(100, func() { _ = maphash.Comparable(seed, key) })
}

// A sheet is a query whose keys are cells. A cell holds words. One in lower case
// stands for the value of that cell, and any other for itself, less what follows a #.
type sheet struct {
	*graph.Query[string, string]

	mu       sync.Mutex
	cells    map[string]string
	computed []string
}

func newSheet(g *graph.Graph, cells map[string]string) *sheet {
	s := &sheet{cells: cells}
	s.Query = graph.Define(g, graph.Rule[string, string]{
		Name:    "cell",
		Compute: s.compute,
		Equal:   func(a, b string) bool { return a == b },
	})
	return s
}

func (s *sheet) compute(ctx context.Context, key string) (value string, err error) {
	s.mu.Lock()
	text, ok := s.cells[key]
	s.computed = append(s.computed, key)
	s.mu.Unlock()
	if !ok {
		return "", fmt.Errorf("no cell %s: %w", key, errBoom)
	}
	text, _, _ = strings.Cut(text, "#")
	for _, word := range strings.Fields(text) {
		if word == strings.ToLower(word) {
			if word, err = s.Get(ctx, word); err != nil {
				return "", err
			}
		}
		value += word
	}
	return value, nil
}

func (s *sheet) set(key, text string) {
	s.mu.Lock()
	s.cells[key] = text
	s.mu.Unlock()
	s.Invalidate(key)
}

// want checks the value of key, and which cells have been computed since the last check.
func (s *sheet) want(t *testing.T, key, value, computed string) {
	t.Helper()
	wantValue(t, s.Query, key, value)
	slices.Sort(s.computed)
	if got := strings.Join(s.computed, " "); got != computed {
		t.Errorf("computed %q, want %q", got, computed)
	}
	s.computed = nil
}

func wantValue[K, V comparable](t *testing.T, q *graph.Query[K, V], key K, want V) {
	t.Helper()
	if got, err := q.Get(t.Context(), key); got != want || err != nil {
		t.Errorf("Get(%v) = %v, %v; want %v", key, got, err, want)
	}
}

func wantError[K comparable, V any](t *testing.T, q *graph.Query[K, V], key K, want error) {
	t.Helper()
	if _, err := q.Get(t.Context(), key); !errors.Is(err, want) {
		t.Errorf("Get(%v) failed with %v, want %v", key, err, want)
	}
}

// An asker is a Get on a goroutine of its own.
type asker[V comparable] struct {
	giveUp context.CancelCauseFunc
	done   chan struct{}
	value  V
	err    error
}

// ask starts a Get, and returns when the bubble has come to rest.
func ask[K, V comparable](t *testing.T, q *graph.Query[K, V], key K) *asker[V] {
	ctx, cancel := context.WithCancelCause(t.Context())
	a := &asker[V]{giveUp: cancel, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.value, a.err = q.Get(ctx, key)
	}()
	synctest.Wait()
	return a
}

func (a *asker[V]) want(t *testing.T, value V, err error) {
	t.Helper()
	if <-a.done; a.value != value || !errors.Is(a.err, err) {
		t.Errorf("got %v, %v; want %v, %v", a.value, a.err, value, err)
	}
}

// pass waits until gate is closed or ctx ends.
func pass(ctx context.Context, gate <-chan struct{}) error {
	select {
	case <-gate:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func cycleIn(err error) string {
	if cycle, ok := errors.AsType[*bobbin.CycleError](err); ok {
		return strings.Join(cycle.Tasks, " ")
	}
	return fmt.Sprint("no cycle: ", err)
}

func upTo(n int) []int {
	keys := make([]int, n)
	for i := range keys {
		keys[i] = i
	}
	return keys
}

// deep returns the length for a chain of keys. The short tests also run where a
// goroutine is known by its stack trace, whose cost grows with its depth.
func deep(n int) int {
	if testing.Short() {
		return n / 20
	}
	return n
}
