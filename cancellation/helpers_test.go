package cancellation_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/cancellation"
)

var (
	errFirst  = errors.New("first")
	errSecond = errors.New("second")
	errThird  = errors.New("third")
)

type key string

func newRoot() *cancellation.Token { return cancellation.New(context.Background()) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// spawn runs f on a new goroutine, and returns a channel that closes when f ends.
func spawn(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// together runs the functions as nearly at once as it can, and waits for them.
func together(fs ...func()) {
	start := make(chan struct{})
	var wg sync.WaitGroup
	for _, f := range fs {
		wg.Go(func() { <-start; f() })
	}
	close(start)
	wg.Wait()
}

func register(t *testing.T, ctx context.Context, f func(error)) *cancellation.Callback {
	t.Helper()
	c, err := cancellation.Register(ctx, f)
	if err != nil {
		t.Errorf("Register: %v", err)
	}
	return c
}

// holdCallback registers a callback that blocks until release is called.
func holdCallback(t *testing.T, ctx context.Context) (c *cancellation.Callback, release func()) {
	t.Helper()
	gate := make(chan struct{})
	return register(t, ctx, func(error) { <-gate }), func() { close(gate) }
}

func wantLive(t *testing.T, ctx context.Context) {
	t.Helper()
	if err, cause := ctx.Err(), context.Cause(ctx); err != nil || cause != nil || isClosed(ctx.Done()) {
		t.Errorf("context has ended (Err %v, cause %v), want it live", err, cause)
	}
}

// wantEnded compares with ==, because callers of a context do.
func wantEnded(t *testing.T, ctx context.Context, err, cause error) {
	t.Helper()
	if got := ctx.Err(); got != err {
		t.Errorf("Err = %v, want %v", got, err)
	}
	if got := context.Cause(ctx); got != cause {
		t.Errorf("Cause = %v, want %v", got, cause)
	}
	if !isClosed(ctx.Done()) {
		t.Error("Done is still open")
	}
}

func wantState(t *testing.T, token *cancellation.Token, want cancellation.State) {
	t.Helper()
	if got := token.State(); got != want {
		t.Errorf("State = %v, want %v", got, want)
	}
}

// A journal records the order in which callbacks ran.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) note(entry string) func(error) {
	return func(error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.entries = append(j.entries, entry)
	}
}

func (j *journal) want(t *testing.T, want ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.entries, want) {
		t.Errorf("callbacks ran as %q, want %q", j.entries, want)
	}
}
