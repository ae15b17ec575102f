package cancellation_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/cancellation"
)

// repeat runs a race many times in one bubble, which turns a lost wake-up into a failure.
func repeat(t *testing.T, round func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		for i := 0; i < 300 && !t.Failed(); i++ {
			round(t)
		}
	})
}

func TestRacingCancelsHaveOneWinner(t *testing.T) {
	repeat(t, func(t *testing.T) {
		token := newRoot()
		var winners, runs atomic.Int32
		register(t, token, func(error) { runs.Add(1) })
		cancel := func(cause error) func() {
			return func() {
				if token.Cancel(cause) {
					winners.Add(1)
					wantEnded(t, token, context.Canceled, cause)
				} else if token.Err() == nil {
					t.Error("Cancel returned false on a live token")
				}
			}
		}
		together(cancel(errFirst), cancel(errSecond), cancel(errThird))
		if winners.Load() != 1 || runs.Load() != 1 {
			t.Errorf("%d winners and %d callback runs", winners.Load(), runs.Load())
		}
	})
}

func TestRegisterRacingCancelIsRefusedOrRun(t *testing.T) {
	repeat(t, func(t *testing.T) {
		root := newRoot()
		child := cancellation.New(root)
		var ran bool
		var err error
		together(
			func() { _, err = cancellation.Register(child, func(error) { ran = true }) },
			func() { root.Cancel(errFirst) },
		)
		if ran == (err != nil) {
			t.Errorf("Register = %v, and the callback ran: %v", err, ran)
		}
	})
}

func TestDeregisterRacingCancelLeavesNothingRunning(t *testing.T) {
	repeat(t, func(t *testing.T) {
		token := newRoot()
		standard, cancel := context.WithCancel(t.Context())
		deregister := func(ctx context.Context) func() {
			ran := false // unguarded, so that the race detector checks the ordering
			c := register(t, ctx, func(error) { runtime.Gosched(); ran = true })
			return func() {
				if removed := c.Deregister(); removed == ran {
					t.Errorf("Deregister = %v, and the callback ran: %v", removed, ran)
				}
				ran = false
			}
		}
		together(deregister(token), func() { token.Cancel(nil) }, deregister(standard), cancel)
	})
}

func TestNewRacingCancelIsNeverMissed(t *testing.T) {
	repeat(t, func(t *testing.T) {
		first, second := newRoot(), newRoot()
		var child, adopted *cancellation.Token
		together(
			func() { child = cancellation.New(first, second) },
			func() { adopted = cancellation.New(cancellation.New(second, first)) },
			func() { first.Cancel(errFirst) },
		)
		wantEnded(t, child, context.Canceled, errFirst)
		wantEnded(t, adopted, context.Canceled, errFirst)
		wantState(t, first, cancellation.Canceled)
	})
}

func TestStandardChildRacingCancelIsNeverMissed(t *testing.T) {
	repeat(t, func(t *testing.T) {
		token := newRoot()
		watch := func() {
			child, cancel := context.WithCancel(token)
			defer cancel()
			<-child.Done()
			wantEnded(t, child, context.Canceled, errFirst)
		}
		together(watch, watch, func() { token.Cancel(errFirst) })
	})
}

func TestErrAndDoneAgreeDuringCancel(t *testing.T) {
	repeat(t, func(t *testing.T) {
		standard, cancel := context.WithCancelCause(t.Context())
		root := newRoot()
		token, linked := cancellation.New(root), cancellation.New(standard)
		watch := func(ctx context.Context) func() {
			return func() {
				for done := ctx.Done(); ctx.Err() == nil && !isClosed(done); {
					runtime.Gosched()
				}
				wantEnded(t, ctx, context.Canceled, errFirst)
			}
		}
		together(watch(token), watch(token), watch(linked), func() { root.Cancel(errFirst); cancel(errFirst) })
	})
}

func TestCancelsFromEverySideAllFinish(t *testing.T) {
	repeat(t, func(t *testing.T) {
		left, right := newRoot(), newRoot()
		a, b := cancellation.New(left, right), cancellation.New(right, left)
		leaf := cancellation.New(a, b)
		var runs atomic.Int32
		var racers []func()
		tokens := []*cancellation.Token{left, right, a, b, leaf}
		for _, token := range tokens {
			register(t, token, func(error) { runtime.Gosched(); runs.Add(1) })
			racers = append(racers, func() {
				token.Cancel(errFirst)
				if err := token.Wait(t.Context()); err != nil {
					t.Error(err)
				}
				wantState(t, leaf, cancellation.Canceled)
			})
		}
		together(racers...)
		if got := int(runs.Load()); got != len(tokens) {
			t.Errorf("%d callbacks ran, want %d", got, len(tokens))
		}
	})
}
