package cancellation_test

import (
	"context"
	"runtime"
	"testing"
	"weak"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

var sink context.Context // makes a token escape, as it does in real use

func TestTokenIsOneAllocationUntilDoneIsCalled(t *testing.T) {
	root := newRoot()
	for name, parent := range map[string]context.Context{
		"background":       context.Background(),
		"token":            root,
		"value over token": context.WithValue(root, key("a"), 1),
		"standard":         t.Context(),
	} {
		allocs := testing.AllocsPerRun(100, func() {
			token := cancellation.New(parent)
			sink = token
			_, _, _ = token.Err(), token.State(), token.Value(key("a"))
			token.Cancel(errFirst)
			_ = token.Err()
		})
		if allocs > 1 {
			t.Errorf("under %s: %v allocations", name, allocs)
		}
	}
}

func TestRegisterIsOneAllocation(t *testing.T) {
	for name, ctx := range map[string]context.Context{
		"background":     context.Background(),
		"value":          context.WithValue(context.Background(), key("a"), 1),
		"without cancel": context.WithoutCancel(t.Context()),
		"token":          newRoot(),
	} {
		allocs := testing.AllocsPerRun(100, func() {
			c, _ := cancellation.Register(ctx, func(error) {})
			c.Deregister()
		})
		if allocs > 1 {
			t.Errorf("on %s: %v allocations", name, allocs)
		}
	}
}

func wantCollected[T any](t *testing.T, what string, p weak.Pointer[T]) {
	t.Helper()
	for range 10 {
		if runtime.GC(); p.Value() == nil {
			return
		}
		runtime.Gosched()
	}
	t.Errorf("%s is still reachable", what)
}

func TestEndedTokenIsUnlinkedFromAllItsParents(t *testing.T) {
	first, second := newRoot(), newRoot()
	for name, end := range map[string]func(token, last *cancellation.Token){
		"itself":   func(token, _ *cancellation.Token) { token.Cancel(nil) },
		"a parent": func(_, last *cancellation.Token) { last.Cancel(nil) },
	} {
		last := newRoot()
		token := cancellation.New(first, second, t.Context(), last)
		token.Done()
		end(token, last)
		wantCollected(t, "a token ended by "+name, weak.Make(token))
		runtime.KeepAlive(last)
	}

	ended := newRoot()
	ended.Cancel(nil)
	wantCollected(t, "a token born cancelled", weak.Make(cancellation.New(first, t.Context(), ended)))
	wantCollected(t, "a token born cancelled by its first parent", weak.Make(cancellation.New(ended, second, t.Context())))
	runtime.KeepAlive(first)
	runtime.KeepAlive(second)
}

func TestSpentCallbackIsForgotten(t *testing.T) {
	holding := func(ctx context.Context) (*cancellation.Callback, weak.Pointer[[64]byte]) {
		buffer := new([64]byte)
		return register(t, ctx, func(error) { buffer[0]++ }), weak.Make(buffer)
	}
	token := newRoot()
	for _, ctx := range []context.Context{token, t.Context()} {
		c, buffer := holding(ctx)
		c.Deregister()
		wantCollected(t, "what a removed callback held", buffer)
	}
	_, buffer := holding(token)
	token.Cancel(nil)
	wantCollected(t, "what a finished callback held", buffer)
	runtime.KeepAlive(token)
}

// A tallyContext never ends, and counts those that are waiting for it to.
type tallyContext struct {
	context.Context
	done    chan struct{}
	waiting int
}

func (c *tallyContext) Done() <-chan struct{} { return c.done }

func (c *tallyContext) AfterFunc(func()) (stop func() bool) {
	c.waiting++
	return func() bool { c.waiting--; return true }
}

func TestNothingStaysRegisteredWithAForeignParent(t *testing.T) {
	for name, use := range map[string]func(context.Context) (undo func()){
		"a callback": func(ctx context.Context) func() {
			c := register(t, ctx, func(error) {})
			return func() { c.Deregister() }
		},
		"its first parent": func(ctx context.Context) func() {
			token := cancellation.New(ctx)
			register(t, token, func(error) {})
			return func() { token.Cancel(nil) }
		},
		"a further parent": func(ctx context.Context) func() {
			token := cancellation.New(newRoot(), ctx)
			return func() { token.Cancel(nil) }
		},
	} {
		parent := &tallyContext{Context: context.Background(), done: make(chan struct{})}
		undo := use(parent)
		during := parent.waiting
		if undo(); during != 1 || parent.waiting != 0 {
			t.Errorf("%s: %d registrations, and then %d", name, during, parent.waiting)
		}
	}
}

// hugeTree is a size at which quadratic work would never finish.
func hugeTree() int {
	if testenv.Race || testing.Short() {
		return 10_000
	}
	return 1_000_000
}

func TestDeepChain(t *testing.T) {
	standard, cancel := context.WithCancel(context.WithValue(t.Context(), key("a"), 1))
	defer cancel()
	for name, top := range map[string]context.Context{
		"under background": context.WithValue(context.Background(), key("a"), 1),
		"under standard":   standard,
	} {
		t.Run(name, func(t *testing.T) {
			root := cancellation.New(top)
			leaf := root
			for range hugeTree() {
				if leaf = cancellation.New(leaf); leaf.Err() != nil {
					t.Fatal("a new token has ended")
				}
			}
			var j journal
			register(t, leaf, j.note("leaf"))
			wantLive(t, leaf)
			if _, ok := leaf.Deadline(); ok || leaf.Value(key("a")) != 1 {
				t.Error("the leaf has the wrong deadline or value")
			}
			root.Cancel(errFirst)
			j.want(t, "leaf")
			wantEnded(t, leaf, context.Canceled, errFirst)
			wantState(t, root, cancellation.Canceled)
		})
	}
}

func TestManyChildren(t *testing.T) {
	root := newRoot()
	children := make([]*cancellation.Token, hugeTree())
	ran := 0
	count := func(error) { ran++ }
	for i := range children {
		children[i] = cancellation.New(root)
		if _, err := cancellation.Register(children[i], count); err != nil {
			t.Fatal(err)
		}
	}
	// Half leave by themselves, from the middle of the family outwards.
	for i, middle := 0, len(children)/2; i < middle/2; i++ {
		children[middle+i].Cancel(errSecond)
		children[middle-i-1].Cancel(errSecond)
	}
	root.Cancel(errFirst)
	if ran != len(children) {
		t.Errorf("%d callbacks ran, want %d", ran, len(children))
	}
	wantState(t, root, cancellation.Canceled)
}
