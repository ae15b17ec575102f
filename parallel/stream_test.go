package parallel_test

import (
	"context"
	"iter"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/parallel"
)

func echo(_ context.Context, x int) (int, error) { return x, nil }

type pair struct {
	value int
	err   error
}

func wantPairs(t *testing.T, seq iter.Seq2[int, error], want ...pair) {
	t.Helper()
	var got []pair
	for value, err := range seq {
		got = append(got, pair{value, err})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// thenBlock yields 0 to n-1, and then blocks until ctx ends.
func thenBlock(ctx context.Context, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
		<-ctx.Done()
	}
}

func TestStreamYieldsWhileTheInputBlocks(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		seen := make(chan int)
		in := func(yield func(int) bool) {
			for x := 0; x < 300 && yield(x); {
				x = <-seen + 1
			}
		}
		count := 0
		for x, err := range parallel.Stream(t.Context(), s.pool, in, echo, s.opts()...) {
			wantErr(t, err, nil)
			seen <- x
			count++
		}
		if count != 300 {
			t.Errorf("got %d results, want 300", count)
		}
	})
}

func TestStreamYieldsAnErrorWhileTheInputBlocks(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		inputCtx, stopInput := context.WithCancel(t.Context())
		defer stopInput()
		slow := func(ctx context.Context, x int) (int, error) {
			time.Sleep(time.Second)
			return failOnThree(ctx, x)
		}
		var last error
		for _, last = range parallel.Stream(t.Context(), s.pool, thenBlock(inputCtx, 4), slow, s.opts()...) {
			if last != nil {
				stopInput()
			}
		}
		wantErr(t, last, errBoom)
	})
}

func TestStreamCutShortByItsContextDoesNotLookComplete(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errBoom)
		defer cancel()
		wantPairs(t, parallel.Stream(ctx, s.pool, thenBlock(ctx, 2), echo, s.opts()...), pair{0, nil}, pair{1, nil}, pair{0, errBoom})
	})
}

func TestStreamReadsAWindowAhead(t *testing.T) {
	check := func(t *testing.T, s site, window int) {
		var read atomic.Int64
		in := func(yield func(int) bool) {
			for yield(int(read.Add(1))) {
			}
		}
		for x, err := range parallel.Stream(t.Context(), s.pool, in, echo, s.opts()...) {
			wantErr(t, err, nil)
			synctest.Wait()
			if ahead := int(read.Load()) - x; ahead != window {
				t.Fatalf("read %d items ahead, want %d", ahead, window)
			}
			if x == 200 {
				break
			}
		}
	}
	everywhere(t, func(t *testing.T, s site) { check(t, s, 128+2*s.workers) })
	synctest.Test(t, func(t *testing.T) { check(t, site{pool: newPool(t, bobbin.Unlimited)}, 4096) })
}

func TestStreamYieldsTheFinishedPrefixAndThenTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := func(ctx context.Context, x int) (int, error) {
			switch x {
			case 1: // finishes in spite of the failure
				<-ctx.Done()
				time.Sleep(time.Second)
			case 3: // gives up
				<-ctx.Done()
				return -1, ctx.Err()
			case 5:
				time.Sleep(time.Second)
				return -1, errBoom
			}
			return x, nil
		}
		wantPairs(t, parallel.Stream(t.Context(), newPool(t, 4), upTo(1000), f), pair{0, nil}, pair{1, nil}, pair{2, nil}, pair{0, errBoom})
	})
}

func TestStreamWithKeepGoingYieldsErrorsInPlaceAndCanBeRangedAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		seq := parallel.Stream(t.Context(), s.pool, slices.Values([]int{1, 3, 2, 3}), failOnThree, s.opts(bobbin.KeepGoing())...)
		for range 2 {
			wantPairs(t, seq, pair{10, nil}, pair{0, errBoom}, pair{20, nil}, pair{0, errBoom})
		}
	})
}

func TestCancelledStreamWithKeepGoingLosesNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var last error
		for _, last = range parallel.Stream(ctx, newPool(t, 2), upTo(5), func(ctx context.Context, x int) (int, error) {
			if x > 0 {
				return failOnThree(ctx, x)
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}, bobbin.KeepGoing()) {
		}
		if want := []error{errBoom, context.DeadlineExceeded}; !slices.Equal(parts(last), want) {
			t.Errorf("got %v, want %v", parts(last), want)
		}
	})
}

func TestCancelledStreamWithKeepGoingEndsWithTheCauseAfterAGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantPairs(t, parallel.Stream(ctx, nil, upTo(5), func(ctx context.Context, x int) (int, error) {
			if x == 0 {
				runtime.Goexit()
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}, bobbin.KeepGoing()), pair{0, bobbin.ErrGoexit}, pair{0, context.DeadlineExceeded})
	})
}

func TestEveryWayOutOfAStreamJoinsItsTasksAndItsInput(t *testing.T) {
	for name, leave := range map[string]func(){"break": func() {}, "panic": explode, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, s site) {
				var running atomic.Int64
				linger := func() {
					time.Sleep(time.Second)
					running.Add(-1)
				}
				in := func(yield func(int) bool) {
					running.Add(1)
					defer linger()
					upTo(math.MaxInt)(yield)
				}
				f := func(ctx context.Context, x int) (int, error) {
					running.Add(1)
					defer linger()
					if x > 0 {
						<-ctx.Done()
					}
					return x, nil
				}
				recovered := make(chan any)
				go func() {
					defer func() { recovered <- recover() }()
					for _, err := range parallel.Stream(t.Context(), s.pool, in, f, s.opts()...) {
						wantErr(t, err, nil)
						leave()
						break
					}
				}()
				if v := <-recovered; v != map[string]any{"panic": errBoom}[name] {
					t.Errorf("the loop ended with %#v", v)
				}
				if n := running.Load(); n != 0 {
					t.Errorf("%d still running", n)
				}
			})
		})
	}
}

func TestBreakReleasesAFeederThatWaitsForTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := func(ctx context.Context, x int) (int, error) {
			if x > 0 {
				<-ctx.Done()
			}
			return x, nil
		}
		// The window is then wider than the running tasks and the backlog together.
		for _, err := range parallel.Stream(t.Context(), newPool(t, 1000), upTo(math.MaxInt), f) {
			wantErr(t, err, nil)
			synctest.Wait()
			break
		}
	})
}

func TestPanicOrGoexitInTheInputIsHandledAsInATask(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		stream := func(leave func()) iter.Seq2[int, error] {
			return parallel.Stream(t.Context(), s.pool, func(yield func(int) bool) {
				yield(7)
				time.Sleep(time.Second)
				leave()
			}, echo, s.opts()...)
		}
		wantPanicError(t, func() {
			for _, err := range stream(explode) {
				wantErr(t, err, nil)
			}
		})
		wantPairs(t, stream(runtime.Goexit), pair{7, nil}, pair{0, bobbin.ErrGoexit})
	})
}

func TestStreamWaitsForTheHookOfAnItemThatCameTooLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard atomic.Bool
		ctx := cancellation.New(bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Outcome == bobbin.OutcomeSkipped {
				time.Sleep(time.Hour) // the bubble's clock would stand still if the consumer waited on a lock
				heard.Store(true)
			}
		}}))
		in := func(yield func(int) bool) {
			yield(0)
			time.Sleep(time.Second)
			ctx.Cancel(nil)
			yield(1)
		}
		for _, err := range parallel.Stream(ctx, nil, in, func(_ context.Context, x int) (int, error) { return x, nil }) {
			if err == nil {
				time.Sleep(time.Minute)
			} else if wantErr(t, err, context.Canceled); !heard.Load() {
				t.Error("the stream ended before the hook had returned")
			}
		}
	})
}

func TestStreamsChainOnOnePool(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		firstStage := func(yield func(int) bool) {
			for x, err := range parallel.Stream(t.Context(), s.pool, upTo(math.MaxInt), echo, s.opts()...) {
				if err != nil || !yield(x) {
					return
				}
			}
		}
		want := 0
		for x, err := range parallel.Stream(t.Context(), s.pool, firstStage, echo, s.opts()...) {
			if err != nil || x != want {
				t.Fatalf("got %d, %v, want %d", x, err, want)
			}
			if want++; want == 500 {
				break
			}
		}
	})
}

func TestStreamKeepsNothingThatItHasYielded(t *testing.T) {
	type payload [64]byte
	inputCtx, stopInput := context.WithCancel(t.Context())
	defer stopInput()
	var first weak.Pointer[payload]
	f := func(_ context.Context, x int) (*payload, error) {
		if x > 0 {
			return nil, nil
		}
		p := new(payload)
		first = weak.Make(p)
		return p, nil
	}
	for p, err := range parallel.Stream(t.Context(), newPool(t, 1), thenBlock(inputCtx, 2), f) {
		if wantErr(t, err, nil); p == nil {
			if runtime.GC(); first.Value() != nil {
				t.Error("the first result is still reachable")
			}
			stopInput()
		}
	}
}

func TestInputThatWaitsForRoomIsNotBusyInATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var input bobbin.TaskInfo
		ctx := bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Name == "echo input" {
				input = task
			}
		}})
		for _, err := range parallel.Stream(ctx, newPool(t, 1), upTo(200), echo, bobbin.Name("echo")) {
			wantErr(t, err, nil)
			time.Sleep(time.Second)
		}
		if input.Run < time.Minute || input.Self != 0 {
			t.Errorf("the input ran for %v and was busy for %v", input.Run, input.Self)
		}
	})
}

func TestItemsThatFailInAStreamThatKeepsGoingCountAsFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		wantErr(t, viaStream(t.Context(), p, 100, func(context.Context, int) error { return errBoom }, bobbin.KeepGoing()), errBoom)
		if failed := p.Stats().Failed; failed != 100 {
			t.Errorf("%d tasks failed, want 100", failed)
		}
	})
}

// An unopenedError must not be unwrapped. Those of a graph can take exponential time.
type unopenedError struct{ t *testing.T }

func (unopenedError) Error() string { return "unopened" }

func (e unopenedError) Unwrap() error {
	e.t.Error("an item's error was unwrapped")
	return nil
}

func TestStreamThatKeepsGoingDoesNotLookInsideItsItemsErrors(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		fail := func(context.Context, int) (int, error) { return 0, unopenedError{t} }
		for _, err := range parallel.Stream(t.Context(), s.pool, upTo(3), fail, s.opts(bobbin.KeepGoing())...) {
			if err == nil {
				t.Error("an item that failed has no error")
			}
		}
	})
}

func TestStreamTakesTheLargestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := 0
		for _, err := range parallel.Stream(t.Context(), nil, upTo(3), func(_ context.Context, i int) (int, error) {
			return i, nil
		}, bobbin.Limit(bobbin.Unlimited-63)) {
			got++
			wantErr(t, err, nil)
		}
		if got != 3 {
			t.Errorf("got %d results, want 3", got)
		}
	})
}
