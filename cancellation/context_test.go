package cancellation_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/cancellation"
)

func TestErrIsExactAndTheDetailIsInTheCause(t *testing.T) {
	for _, cause := range []error{errFirst, fmt.Errorf("query: %w", context.Canceled), cancellation.Derived(errFirst)} {
		token := newRoot()
		child := cancellation.New(token)
		token.Cancel(cause)
		wantEnded(t, token, context.Canceled, cause)
		wantEnded(t, child, context.Canceled, cause)
	}
}

func TestDoneIsOneChannel(t *testing.T) {
	token := newRoot()
	before := token.Done()
	if before == nil || token.Done() != before {
		t.Error("Done changed while the token was live")
	}
	token.Cancel(nil)
	if token.Done() != before {
		t.Error("Done changed when the token ended")
	}

	unseen := newRoot()
	unseen.Cancel(nil)
	if first := unseen.Done(); unseen.Done() != first {
		t.Error("Done of an ended token changed")
	}
}

func TestStandardChildrenCostNoGoroutineAndEndWithCancel(t *testing.T) {
	const each = 100
	root := newRoot()
	leaf := cancellation.New(root)
	before := runtime.NumGoroutine()
	var children []context.Context
	for _, parent := range []context.Context{root, leaf, context.WithValue(leaf, key("a"), 1)} {
		for range each {
			child, cancel := context.WithCancel(parent)
			t.Cleanup(cancel)
			timed, cancel := context.WithTimeout(parent, time.Hour)
			t.Cleanup(cancel)
			children = append(children, child, timed)
		}
	}
	if grew := runtime.NumGoroutine() - before; grew >= each {
		t.Errorf("%d standard children started %d goroutines", len(children), grew)
	}
	root.Cancel(errFirst)
	for _, child := range children {
		wantEnded(t, child, context.Canceled, errFirst)
	}

	late, cancel := context.WithCancel(cancellation.New(root))
	defer cancel()
	wantEnded(t, late, context.Canceled, errFirst)
}

func TestTwoParentsCostNoGoroutine(t *testing.T) {
	const tokens = 100
	standard, cancel := context.WithCancel(t.Context())
	defer cancel()
	before := runtime.NumGoroutine()
	for range tokens {
		token := cancellation.New(t.Context(), standard, newRoot())
		defer token.Cancel(nil)
		wantLive(t, token)
	}
	if grew := runtime.NumGoroutine() - before; grew >= tokens/2 {
		t.Errorf("%d tokens started %d goroutines", tokens, grew)
	}
}

func TestDeadlineExceededPassesThroughToStandardChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		token := cancellation.New(cancellation.New(timed))
		child, cancel := context.WithCancel(context.WithValue(token, key("a"), 1))
		defer cancel()
		<-child.Done()
		wantEnded(t, token, context.DeadlineExceeded, context.DeadlineExceeded)
		wantEnded(t, child, context.DeadlineExceeded, context.DeadlineExceeded)
	})
}

func TestStandardChildEndsAlone(t *testing.T) {
	token := newRoot()
	child, cancel := context.WithCancelCause(token)
	cancel(errFirst)
	wantLive(t, token)
	token.Cancel(errSecond)
	wantEnded(t, child, context.Canceled, errFirst)
}

func TestAfterFuncWorksOnAToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := newRoot()
		ran := make(chan struct{})
		context.AfterFunc(token, func() { close(ran) })
		stop := context.AfterFunc(token, func() { t.Error("a stopped function ran") })
		if !stop() {
			t.Error("stop returned false")
		}
		token.Cancel(nil)
		<-ran
	})
}

// A lock in Err would show in the mutex profile as soon as two pollers met.
func TestPollingErrTakesNoLock(t *testing.T) {
	defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(1))
	token := newRoot()
	token.Done()
	poll := func() { pollErr(token) }
	together(poll, poll, poll, poll)
	token.Cancel(errFirst)
	together(poll, poll, poll, poll)

	records := make([]runtime.BlockProfileRecord, 1000)
	n, ok := runtime.MutexProfile(records)
	if !ok {
		t.Fatalf("the mutex profile has %d records", n)
	}
	for _, record := range records[:n] {
		var unlocks, polls bool
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			unlocks = unlocks || frame.Function == "sync.(*Mutex).Unlock"
			polls = polls || frame.Function == "github.com/bobbin/bobbin/cancellation_test.pollErr"
		}
		if unlocks && polls {
			t.Fatal("goroutines that polled Err fought over a mutex")
		}
	}
}

func pollErr(ctx context.Context) {
	for range 20_000 {
		_ = ctx.Err()
	}
}
