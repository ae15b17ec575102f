package stress

// Package parallel has two races of its own, each a few instructions wide.
// These tests are here because this package is the one run with bobbin_yield.

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// Short loops on many runners spend their time splitting shares, right where
// the owners are claiming.
func TestLoopRunsEachItemOnceWhileItsSharesAreSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for round := range 500 {
			runs := make([]atomic.Int32, 2+round%32)
			err := parallel.For(t.Context(), nil, len(runs), func(_ context.Context, i int) error {
				runs[i].Add(1)
				runtime.Gosched()
				return nil
			}, bobbin.Limit(4))
			if err != nil {
				t.Fatal(err)
			}
			for i := range runs {
				if n := runs[i].Load(); n != 1 {
					t.Fatalf("item %d of %d ran %d times", i, len(runs), n)
				}
			}
		}
	})
}

// The consumer takes a result just as the input fills the window. Wherever the
// two meet, the input must go on to use the room.
func TestStreamRefillsItsWindowAfterEveryResult(t *testing.T) {
	const window = 128 + 2 // as documented, for one worker
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		in := func(yield func(int64) bool) {
			for yield(read.Add(1)) {
			}
		}
		same := func(_ context.Context, n int64) (int64, error) { return n, nil }
		for taken, err := range parallel.Stream(t.Context(), nil, in, same, bobbin.Limit(1)) {
			if err != nil {
				t.Fatal(err)
			}
			if taken%2 == 1 {
				for tries := 0; read.Load() < taken+window && tries < 100; tries++ {
					runtime.Gosched() // until the input has read the item that fills the window
				}
				continue
			}
			synctest.Wait()
			if ahead := read.Load() - taken; ahead != window {
				t.Fatalf("after %d results the input rests %d ahead, want %d", taken, ahead, window)
			}
			if taken == 4000 {
				break
			}
		}
	})
}
