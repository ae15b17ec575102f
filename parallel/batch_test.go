package parallel_test

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// arriving yields each number at that second, a negative one as an error.
func arriving(seconds ...int) parallel.Source[int] {
	return func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			start := time.Now()
			for _, s := range seconds {
				var err error
				if s < 0 {
					s, err = -s, errBoom
				}
				if time.Sleep(time.Duration(s)*time.Second - time.Since(start)); !yield(s, err) {
					return
				}
			}
		}
	}
}

// timeline says what seq yields and when, to a loop whose body takes the given time.
func timeline(seq iter.Seq2[[]int, error], body time.Duration) string {
	var steps []string
	start := time.Now()
	for batch, err := range seq {
		if err != nil {
			steps = append(steps, fmt.Sprint(err, " at ", time.Since(start)))
		} else {
			steps = append(steps, fmt.Sprint(batch, " at ", time.Since(start)))
		}
		time.Sleep(body)
	}
	return strings.Join(steps, ", ")
}

func TestWhenABatchIsYielded(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		in            parallel.Source[int]
		size          int
		maxWait, body time.Duration
		want          string
	}{
		"no input":      {arriving(), 2, s, 0, ""},
		"size":          {arriving(1, 2, 3, 4), 2, bobbin.Forever, 0, "[1 2] at 2s, [3 4] at 4s"},
		"end":           {arriving(1, 2, 3), bobbin.Unlimited, time.Hour, 0, "[1 2 3] at 3s"},
		"age":           {arriving(1, 3, 20, 22, 30), 9, 5 * s, 0, "[1 3] at 6s, [20 22] at 25s, [30] at 30s"},
		"age restarts":  {arriving(1, 2, 4, 30), 2, 5 * s, 0, "[1 2] at 2s, [4] at 9s, [30] at 30s"},
		"errors":        {arriving(-1, 2, -3, -4, 5), 9, time.Hour, 0, "boom at 1s, [2] at 3s, boom at 3s, boom at 4s, [5] at 5s"},
		"no wait":       {arriving(1, 2, 3, 20), 9, 0, 5 * s, "[1] at 1s, [2 3] at 6s, [20] at 20s"},
		"busy consumer": {arriving(1, 4, 8, 30), 9, 2 * s, 10 * s, "[1] at 3s, [4 8] at 13s, [30] at 30s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if got := timeline(parallel.Batch(c.in, c.size, c.maxWait)(t.Context()), c.body); got != c.want {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			})
		})
	}
}

func TestBatchesAreTheReceiversToKeep(t *testing.T) {
	const n = 20_000
	for _, maxWait := range []time.Duration{0, time.Microsecond, bobbin.Forever} {
		var batches [][]int
		for batch, err := range parallel.Batch(counting(n, new(atomic.Int64)), 7, maxWait)(t.Context()) {
			if err != nil || len(batch) < 1 || len(batch) > 7 {
				t.Fatalf("got %v, %v", batch, err)
			}
			batches = append(batches, batch)
			_ = append(batch, -1)
		}
		if !slices.Equal(slices.Concat(batches...), slices.Collect(upTo(n))) {
			t.Errorf("with a maxWait of %v the batches are not the input", maxWait)
		}
	}
}

func TestBatchThatHasEndedKeepsNoValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var value weak.Pointer[[64]byte]
		in := func(context.Context) iter.Seq2[*[64]byte, error] {
			return func(yield func(*[64]byte, error) bool) {
				left := new([64]byte)
				value = weak.Make(left)
				for _, x := range []*[64]byte{nil, nil, left} {
					if !yield(x, nil) {
						return
					}
				}
			}
		}
		for _, err := range parallel.Batch(in, 2, time.Hour)(t.Context()) {
			wantErr(t, err, nil)
			synctest.Wait() // the next batch has begun
			break
		}
		if runtime.GC(); value.Value() != nil {
			t.Error("a value is kept until its batch would have been due")
		}
	})
}

func TestCancelledBatchYieldsWhatItHasAndThenTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 9*time.Second, errBoom)
		defer cancel()
		batches := parallel.Batch(thenQuiet(3, new(atomic.Bool)), 2, time.Hour)
		for _, want := range []string{"[0 1] at 0s, [2] at 10s, boom at 10s", "boom at 0s"} {
			if got := timeline(batches(ctx), 0); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})
}

func TestEveryWayOutOfABatchJoinsItsInput(t *testing.T) {
	for name, leave := range map[string]func(){"break": func() {}, "panic": explode, "Goexit": runtime.Goexit} {
		for _, n := range []int{2, 100} { // a quiet input, and one that waits for room
			synctest.Test(t, func(t *testing.T) {
				var returned atomic.Bool
				recovered := make(chan any)
				go func() {
					defer func() { recovered <- recover() }()
					for _, err := range parallel.Batch(thenQuiet(n, &returned), 2, time.Hour)(t.Context()) {
						wantErr(t, err, nil)
						synctest.Wait()
						leave()
						break
					}
				}()
				if v := <-recovered; v != map[string]any{"panic": errBoom}[name] || !returned.Load() {
					t.Errorf("after a %s the loop ended with %#v, and the input was joined: %t", name, v, returned.Load())
				}
			})
		}
	}
}

func TestSenselessStageArgumentsPanicInTheCaller(t *testing.T) {
	for want, call := range map[string]func(){
		"size 0":        func() { parallel.Batch(sourceOf(), 0, time.Second) },
		"maxWait -1ns":  func() { parallel.Batch(sourceOf(), 1, -1) },
		"parallel: nil": func() { parallel.Batch[int](nil, 1, time.Second) },
		"nil function":  func() { parallel.Pipe(nil, nil, echo) },
	} {
		if v := fmt.Sprint(panicOf(call)); !strings.Contains(v, want) {
			t.Errorf("panicked with %q, want it to mention %q", v, want)
		}
	}
}
