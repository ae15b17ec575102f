package cancellation_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/cancellation"
)

func TestNewTokenIsLive(t *testing.T) {
	token := newRoot()
	wantState(t, token, cancellation.Live)
	wantLive(t, token)
	if d, ok := token.Deadline(); ok {
		t.Errorf("Deadline = %v, want none", d)
	}
}

func TestCancelKeepsTheFirstCause(t *testing.T) {
	token := newRoot()
	if !token.Cancel(errFirst) {
		t.Error("the first Cancel returned false")
	}
	if token.Cancel(errSecond) {
		t.Error("the second Cancel returned true")
	}
	wantEnded(t, token, context.Canceled, errFirst)
	wantState(t, token, cancellation.Canceled)
}

func TestNilCauseMeansCanceled(t *testing.T) {
	token := newRoot()
	var got error
	register(t, token, func(cause error) { got = cause })
	token.Cancel(nil)
	wantEnded(t, token, context.Canceled, context.Canceled)
	if got != context.Canceled {
		t.Errorf("the callback got %v", got)
	}
}

func TestCancelRunsDownAndNeverUp(t *testing.T) {
	root := newRoot()
	middle, sibling := cancellation.New(root), cancellation.New(root)
	direct := cancellation.New(middle)
	behindValues := cancellation.New(context.WithValue(context.WithValue(direct, key("a"), 1), key("b"), 2))

	middle.Cancel(errFirst)

	for _, token := range []*cancellation.Token{middle, direct, behindValues} {
		wantState(t, token, cancellation.Canceled)
		wantEnded(t, token, context.Canceled, errFirst)
	}
	wantLive(t, root)
	wantLive(t, sibling)
	if direct.Cancel(errSecond) {
		t.Error("Cancel of a token that its parent ended returned true")
	}
}

func TestChildKeepsItsOwnCauseWhenItsParentEndsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		standard, cancel := context.WithCancelCause(t.Context())
		parent := cancellation.New(standard)
		child := cancellation.New(parent)
		child.Cancel(errFirst)
		parent.Cancel(errSecond)
		cancel(errThird)
		synctest.Wait()
		wantEnded(t, child, context.Canceled, errFirst)
		wantEnded(t, context.WithValue(child, key("a"), 1), context.Canceled, errFirst)
		wantEnded(t, parent, context.Canceled, errSecond)
	})
}

func TestAnyParentEndsTheToken(t *testing.T) {
	for i := range 3 {
		parents := []*cancellation.Token{newRoot(), newRoot(), newRoot()}
		child := cancellation.New(parents[0], parents[1], context.WithValue(parents[2], key("a"), 1))
		parents[i].Cancel(errFirst)
		wantState(t, child, cancellation.Canceled)
		for j, other := range parents {
			if j != i {
				wantLive(t, other)
				other.Cancel(errSecond)
			}
		}
		wantEnded(t, child, context.Canceled, errFirst)
	}
}

// A token may link to a standard parent late, so each way of looking at it is tried first.
func TestStandardParentEndsTheToken(t *testing.T) {
	shapes := map[string]func(standard context.Context) *cancellation.Token{
		"parent":                  func(c context.Context) *cancellation.Token { return cancellation.New(c) },
		"second parent":           func(c context.Context) *cancellation.Token { return cancellation.New(newRoot(), c) },
		"grandparent":             func(c context.Context) *cancellation.Token { return cancellation.New(cancellation.New(c)) },
		"parent of second parent": func(c context.Context) *cancellation.Token { return cancellation.New(newRoot(), cancellation.New(c)) },
	}
	watchers := map[string]func(*testing.T, *cancellation.Token) (ended func() bool){
		"Err": func(_ *testing.T, k *cancellation.Token) func() bool { return func() bool { return k.Err() != nil } },
		"Cause": func(_ *testing.T, k *cancellation.Token) func() bool {
			return func() bool { return context.Cause(k) != nil }
		},
		"State": func(_ *testing.T, k *cancellation.Token) func() bool {
			return func() bool { return k.State() != cancellation.Live }
		},
		"late Cancel": func(_ *testing.T, k *cancellation.Token) func() bool {
			return func() bool { return !k.Cancel(errSecond) }
		},
		"late Done": func(_ *testing.T, k *cancellation.Token) func() bool {
			return func() bool { return isClosed(k.Done()) }
		},
		"late Register": func(_ *testing.T, k *cancellation.Token) func() bool {
			return func() bool {
				_, err := cancellation.Register(k, func(error) {})
				return err == errFirst
			}
		},
		"Done": func(_ *testing.T, k *cancellation.Token) func() bool {
			done := k.Done()
			return func() bool { return isClosed(done) }
		},
		"Register": func(t *testing.T, k *cancellation.Token) func() bool {
			ran := make(chan struct{})
			register(t, k, func(error) { close(ran) })
			return func() bool { return isClosed(ran) }
		},
		"Wait": func(t *testing.T, k *cancellation.Token) func() bool {
			done := spawn(func() { _ = k.Wait(t.Context()) })
			synctest.Wait()
			return func() bool { return isClosed(done) }
		},
	}
	for shape, build := range shapes {
		for watcher, watch := range watchers {
			t.Run(shape+"/"+watcher, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					standard, cancel := context.WithCancelCause(t.Context())
					token := build(standard)
					ended := watch(t, token)
					cancel(errFirst)
					synctest.Wait()
					if !ended() {
						t.Error("the token outlived its parent")
					}
					wantEnded(t, token, context.Canceled, errFirst)
				})
			})
		}
	}
}

func TestCancellationCrossesAStandardContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := newRoot()
		between, cancel := context.WithCancelCause(root)
		near := cancellation.New(between)
		cancel(errFirst)
		synctest.Wait()
		wantEnded(t, near, context.Canceled, errFirst)
		wantLive(t, root)

		between, cancel = context.WithCancelCause(root)
		defer cancel(nil)
		far := cancellation.New(between)
		root.Cancel(errSecond)
		<-far.Done()
		wantEnded(t, far, context.Canceled, errSecond)
	})
}

func TestWithoutCancelCutsTheTree(t *testing.T) {
	root := newRoot()
	detached := context.WithoutCancel(root)
	child := cancellation.New(detached)
	register(t, detached, func(error) { t.Error("a callback ran across WithoutCancel") })
	root.Cancel(errFirst)
	wantLive(t, detached)
	wantLive(t, child)
	wantLive(t, cancellation.New(detached))
}

// mixed takes its end from one context and its values from another.
type mixed struct {
	context.Context
	values context.Context
}

func (m mixed) Value(k any) any { return m.values.Value(k) }

func TestTokenFollowsTheDoneOfACustomParentAndNotItsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end, cancel := context.WithCancel(t.Context())
		values := newRoot()
		child := cancellation.New(mixed{end, values})
		values.Cancel(errFirst)
		synctest.Wait()
		wantLive(t, child)
		cancel()
		<-child.Done()
	})
}

func TestUncomparableParent(t *testing.T) {
	type uncomparable struct {
		context.Context
		_ []int
	}
	root := newRoot()
	parent := uncomparable{Context: root}
	child := cancellation.New(parent, parent)
	root.Cancel(errFirst)
	wantEnded(t, child, context.Canceled, errFirst)
}

func TestChildOfAnEndedParentIsBornCanceled(t *testing.T) {
	token := newRoot()
	token.Cancel(errFirst)
	standard, cancel := context.WithCancelCause(t.Context())
	cancel(errFirst)
	expired, cancelExpired := context.WithDeadlineCause(t.Context(), time.Time{}, errFirst)
	defer cancelExpired()

	for _, parent := range []context.Context{token, context.WithValue(token, key("a"), 1), standard, expired} {
		for _, child := range []*cancellation.Token{cancellation.New(parent), cancellation.New(newRoot(), parent)} {
			wantState(t, child, cancellation.Canceled)
			wantEnded(t, child, parent.Err(), errFirst)
		}
	}
}

func TestValuesComeFromTheFirstParent(t *testing.T) {
	first := context.WithValue(t.Context(), key("both"), "first")
	second := context.WithValue(context.WithValue(t.Context(), key("both"), "second"), key("second"), "second")
	token := cancellation.New(cancellation.New(first, second))
	for range 2 {
		if got := token.Value(key("both")); got != "first" {
			t.Errorf("Value = %v, want that of the first parent", got)
		}
		if got := token.Value(key("second")); got != nil {
			t.Errorf("Value = %v, which only the second parent has", got)
		}
		token.Cancel(nil) // Values outlast the token.
	}
}

func TestDeadlineIsTheEarliest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		soon, cancel := context.WithTimeoutCause(t.Context(), time.Second, errFirst)
		defer cancel()
		late, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		tokens := []*cancellation.Token{
			cancellation.New(soon, late),
			cancellation.New(late, soon),
			cancellation.New(context.Background(), late, soon),
			cancellation.New(cancellation.New(late, cancellation.New(soon))),
		}
		for i, token := range tokens {
			if d, ok := token.Deadline(); !ok || d.Sub(start) != time.Second {
				t.Errorf("token %d: Deadline = %v, %v; want one second ahead", i, d, ok)
			}
		}
		for _, token := range tokens {
			<-token.Done()
			wantEnded(t, token, context.DeadlineExceeded, errFirst)
		}
		if took := time.Since(start); took != time.Second {
			t.Errorf("the tokens ended after %v", took)
		}
	})
}

func TestWaitLastsUntilCallbacksHaveFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := newRoot()
		_, release := holdCallback(t, token)
		wait := func() {
			if err := token.Wait(t.Context()); err != nil {
				t.Errorf("Wait: %v", err)
			}
		}
		early := spawn(wait)
		synctest.Wait()
		go token.Cancel(errFirst)
		synctest.Wait()
		late := spawn(wait)
		synctest.Wait()
		if isClosed(early) || isClosed(late) {
			t.Error("Wait returned while a callback was running")
		}
		release()
		<-early
		<-late
		wait()
	})
}

func TestWaitGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := newRoot()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := token.Wait(ctx); err != context.DeadlineExceeded {
			t.Errorf("Wait = %v, want the deadline's error", err)
		}
		wantLive(t, token)
	})
}

func TestTokenKeepsTheCauseOfTheParentThatEndedFirst(t *testing.T) {
	early, late := errors.New("early"), errors.New("late")
	for range 20 {
		first, second := cancellation.New(context.Background()), cancellation.New(context.Background())
		for range 5000 {
			cancellation.New(second) // so that the end of second takes a while to show
		}
		token, done := cancellation.New(first, second), second.Done()
		var wg sync.WaitGroup
		wg.Go(func() { <-done; first.Cancel(late) })
		second.Cancel(early)
		if wg.Wait(); !errors.Is(context.Cause(token), early) {
			t.Fatalf("the cause is %v, want %v", context.Cause(token), early)
		}
	}
}
