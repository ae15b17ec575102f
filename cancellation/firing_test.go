package cancellation_test

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/cancellation"
)

func TestCallbackWaitsForATokenThatSharesAChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := cancellation.New(t.Context()), cancellation.New(t.Context())
		cancellation.New(a, b)
		_, err := cancellation.Register(a, func(cause error) {
			b.Cancel(cause)
			if err := b.Wait(t.Context()); err != nil {
				t.Error(err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		a.Cancel(nil)
	})
}

func TestManyPanickingCallbacksDoNotNest(t *testing.T) {
	const children = 200
	root, ran, deepest := cancellation.New(t.Context()), 0, 0
	for range children {
		_, err := cancellation.Register(cancellation.New(root), func(error) {
			ran++
			deepest = max(deepest, runtime.Callers(0, make([]uintptr, children)))
			panic(ran)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	defer func() {
		if v := recover(); v != 1 || ran != children || deepest >= children {
			t.Errorf("recovered %v after %d callbacks, the deepest under %d frames", v, ran, deepest)
		}
	}()
	root.Cancel(nil)
}

// The window is narrow unless the tag bobbin_yield is set.
func TestWaitThatRacesWithAnAncestorsCancelLeavesItWhole(t *testing.T) {
	ended := cancellation.New(t.Context())
	ended.Cancel(nil)
	for range 300 {
		root := cancellation.New(t.Context())
		middle := cancellation.New(root)
		leaf := cancellation.New(middle)
		_ = leaf.Wait(ended) // leaves it with a waiter to wake
		var wg sync.WaitGroup
		wg.Go(func() {
			<-middle.Done()
			if err := middle.Wait(t.Context()); err != nil {
				t.Error(err)
			}
		})
		runtime.Gosched()
		root.Cancel(nil)
		wg.Wait()
		if state := leaf.State(); state != cancellation.Canceled {
			t.Errorf("the leaf is %v", state)
		}
	}
}
