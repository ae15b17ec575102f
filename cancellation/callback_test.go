package cancellation_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/cancellation"
)

// custom is a context that owes nothing to the standard library or to tokens.
type custom struct {
	context.Context
	done chan struct{}
}

func (c custom) Done() <-chan struct{} { return c.done }

func (c custom) Err() error {
	if isClosed(c.done) {
		return context.Canceled
	}
	return nil
}

// eachContext runs test in a bubble for each kind of context that can end.
// The function end ends ctx, on another goroutine, and lets the bubble settle.
func eachContext(t *testing.T, test func(t *testing.T, ctx context.Context, end func())) {
	for name, build := range map[string]func() (context.Context, func()){
		"token": func() (context.Context, func()) {
			token := newRoot()
			return token, func() { token.Cancel(errFirst) }
		},
		"value over token": func() (context.Context, func()) {
			token := newRoot()
			return context.WithValue(token, key("a"), 1), func() { token.Cancel(errFirst) }
		},
		"standard": func() (context.Context, func()) {
			ctx, cancel := context.WithCancelCause(context.Background())
			return ctx, func() { cancel(errFirst) }
		},
		"standard over token": func() (context.Context, func()) {
			ctx, cancel := context.WithCancelCause(newRoot())
			return ctx, func() { cancel(errFirst) }
		},
		"token over standard": func() (context.Context, func()) {
			ctx, cancel := context.WithCancelCause(context.Background())
			return cancellation.New(ctx), func() { cancel(errFirst) }
		},
		"custom": func() (context.Context, func()) {
			ctx := custom{context.Background(), make(chan struct{})}
			return ctx, func() { close(ctx.done) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, end := build()
				test(t, ctx, func() {
					go end()
					synctest.Wait()
				})
			})
		})
	}
}

func TestCallbackRunsOnceWithTheCause(t *testing.T) {
	eachContext(t, func(t *testing.T, ctx context.Context, end func()) {
		causes := make(chan error, 2)
		c := register(t, ctx, func(cause error) { causes <- cause })
		synctest.Wait()
		if len(causes) != 0 {
			t.Fatal("the callback ran on a live context")
		}
		end()
		if len(causes) != 1 {
			t.Fatalf("the callback ran %d times", len(causes))
		}
		if got, want := <-causes, context.Cause(ctx); got != want {
			t.Errorf("the callback got %v, want %v", got, want)
		}
		if c.Deregister() || c.TryDeregister() {
			t.Error("removing a callback that ran returned true")
		}
	})
}

func TestRegisterOnAnEndedContextReturnsItsCause(t *testing.T) {
	eachContext(t, func(t *testing.T, ctx context.Context, end func()) {
		end()
		c, err := cancellation.Register(ctx, func(error) { t.Error("the callback ran") })
		if want := context.Cause(ctx); err != want || err == nil {
			t.Errorf("Register = %v, want %v", err, want)
		}
		if c.Deregister() {
			t.Error("Deregister of a refused callback returned true")
		}
		synctest.Wait()
	})
}

func TestRegisterOnAContextThatCannotEnd(t *testing.T) {
	c := register(t, context.Background(), func(error) { t.Error("the callback ran") })
	if !c.Deregister() || c.Deregister() {
		t.Error("Deregister did not return true exactly once")
	}
}

func TestDeregisteredCallbackNeverRuns(t *testing.T) {
	eachContext(t, func(t *testing.T, ctx context.Context, end func()) {
		for _, remove := range []func(*cancellation.Callback) bool{
			(*cancellation.Callback).Deregister,
			(*cancellation.Callback).TryDeregister,
		} {
			c := register(t, ctx, func(error) { t.Error("the callback ran") })
			if !remove(c) {
				t.Error("the first removal returned false")
			}
			if c.Deregister() || c.TryDeregister() {
				t.Error("a second removal returned true")
			}
		}
		end()
	})
}

func TestDeregisterWaitsForARunningCallback(t *testing.T) {
	eachContext(t, func(t *testing.T, ctx context.Context, end func()) {
		c, release := holdCallback(t, ctx)
		end()
		deregister := func() {
			if c.Deregister() {
				t.Error("Deregister of a running callback returned true")
			}
		}
		first, second := spawn(deregister), spawn(deregister)
		synctest.Wait()
		if isClosed(first) || isClosed(second) {
			t.Error("Deregister returned while the callback was running")
		}
		if c.TryDeregister() {
			t.Error("TryDeregister of a running callback returned true")
		}
		release()
		<-first
		<-second
	})
}

func TestDeregisterWaitsForNoOtherCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := newRoot()
		finished := register(t, token, func(error) {})
		running, releaseRunning := holdCallback(t, token)
		_, releaseNext := holdCallback(t, token)
		pending := register(t, token, func(error) { t.Error("the removed callback ran") })
		go token.Cancel(errFirst)
		synctest.Wait()

		if finished.Deregister() {
			t.Error("Deregister of a finished callback returned true")
		}
		if !pending.Deregister() {
			t.Error("Deregister of a callback still waiting its turn returned false")
		}
		waiter := spawn(func() { running.Deregister() })
		synctest.Wait()
		releaseRunning()
		<-waiter
		releaseNext()
	})
}

func TestDeregisterInsideItsOwnCallbackReturnsFalse(t *testing.T) {
	eachContext(t, func(t *testing.T, ctx context.Context, end func()) {
		var j journal
		var c *cancellation.Callback
		c = register(t, ctx, func(cause error) {
			// The inner callback is inside the outer one as well.
			inner := newRoot()
			register(t, inner, func(cause error) { j.note(fmt.Sprint(c.Deregister()))(cause) })
			inner.Cancel(nil)
			j.note(fmt.Sprint(c.Deregister()))(cause)
		})
		end()
		j.want(t, "false", "false")
	})
}

func TestDeregisterInsideAnotherCallbackStillWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newRoot(), newRoot()
		held, release := holdCallback(t, a)
		register(t, b, func(error) { held.Deregister() })
		go a.Cancel(nil)
		synctest.Wait()
		done := spawn(func() { b.Cancel(nil) })
		synctest.Wait()
		if isClosed(done) {
			t.Error("Deregister returned while the callback was running elsewhere")
		}
		release()
	})
}

func TestConcurrentCallbacksMayTryDeregisterEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		a, b := newRoot(), newRoot()
		var ofA, ofB *cancellation.Callback
		register(t, a, func(error) {})
		gate := make(chan struct{})
		ofA = register(t, a, func(cause error) { <-gate; j.note(fmt.Sprint(ofB.TryDeregister()))(cause) })
		ofB = register(t, b, func(cause error) { <-gate; j.note(fmt.Sprint(ofA.TryDeregister()))(cause) })
		go a.Cancel(nil)
		go b.Cancel(nil)
		synctest.Wait()
		close(gate)
		synctest.Wait()
		j.want(t, "false", "false")
	})
}

func TestNilCallbackIsSafe(t *testing.T) {
	var c *cancellation.Callback
	if c.Deregister() || c.TryDeregister() {
		t.Error("removing a nil callback returned true")
	}
}

func TestRegisterLoggedWarnsBeforeTheCallback(t *testing.T) {
	for _, tc := range []struct {
		name  string
		cause error
		want  []string // nil if nothing is to be logged
	}{
		{"root", errFirst, []string{"WARN", "close-socket", "first", "root"}},
		{"derived", cancellation.Derived(errFirst), []string{"WARN", "close-socket", "first", "derived"}},
		{"deadline", context.DeadlineExceeded, []string{"WARN", "deadline exceeded"}},
		{"wrapped Canceled", fmt.Errorf("user left: %w", context.Canceled), []string{"WARN", "user left"}},
		{"plain Canceled", context.Canceled, nil},
		{"nil", nil, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out bytes.Buffer
			token := newRoot()
			logged := "the callback never ran"
			_, err := cancellation.RegisterLogged(token, slog.New(slog.NewTextHandler(&out, nil)), "close-socket", func(cause error) {
				logged = out.String()
				if cause != context.Cause(token) {
					t.Errorf("the callback got %v", cause)
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			token.Cancel(tc.cause)
			if tc.want == nil && logged != "" {
				t.Errorf("logged %q, want nothing", logged)
			}
			for _, want := range tc.want {
				if !strings.Contains(logged, want) {
					t.Errorf("logged %q, which lacks %q", logged, want)
				}
			}
		})
	}
}

func TestRegisterLoggedIsSilentWhenTheCallbackNeverRuns(t *testing.T) {
	var out bytes.Buffer
	log := slog.New(slog.NewTextHandler(&out, nil))
	never := func(error) { t.Error("the callback ran") }
	token := newRoot()
	if c, err := cancellation.RegisterLogged(token, log, "removed", never); err != nil || !c.Deregister() {
		t.Errorf("could not register and remove: %v", err)
	}
	token.Cancel(errFirst)
	if _, err := cancellation.RegisterLogged(token, log, "late", never); err != errFirst {
		t.Errorf("RegisterLogged on an ended token = %v", err)
	}
	if out.Len() > 0 {
		t.Errorf("logged %q", &out)
	}
}
