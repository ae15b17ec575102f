package parallel_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// sourceOf yields the steps and ends.
func sourceOf(steps ...pair) parallel.Source[int] {
	return func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for _, s := range steps {
				if !yield(s.value, s.err) {
					return
				}
			}
		}
	}
}

// counting yields 0 to n-1, and counts what it has yielded.
func counting(n int, read *atomic.Int64) parallel.Source[int] {
	return func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for i := range n {
				if read.Add(1); !yield(i, nil) {
					return
				}
			}
		}
	}
}

// thenQuiet yields 0 to n-1, and then nothing but the end of its context. It
// takes a second to return, and then sets returned.
func thenQuiet(n int, returned *atomic.Bool) parallel.Source[int] {
	return func(ctx context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			defer returned.Store(true)
			defer time.Sleep(time.Second)
			for i := range n {
				if !yield(i, nil) {
					return
				}
			}
			<-ctx.Done()
			yield(0, ctx.Err())
		}
	}
}

func increment(_ context.Context, x int) (int, error) { return x + 1, nil }

func total(_ context.Context, batch []int) (sum int, _ error) {
	for _, x := range batch {
		sum += x
	}
	return sum, nil
}

// sleepFor takes x seconds.
func sleepFor(ctx context.Context, x int) (int, error) {
	select {
	case <-time.After(time.Duration(x) * time.Second):
		return x, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func TestChainAgreesWithALoop(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		const n = 1000
		added := parallel.Pipe(s.pool, counting(n, new(atomic.Int64)), increment, s.opts()...)
		sums := parallel.Pipe(s.pool, parallel.Batch(added, 2, bobbin.Forever), total, s.opts()...)
		var want []pair
		for i := 1; i < n; i += 2 {
			want = append(want, pair{2*i + 1, nil})
		}
		for range 2 {
			wantPairs(t, sums(t.Context()), want...)
		}
	})
}

func TestErrorOfTheInputIsYieldedInItsPlace(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		in := sourceOf(pair{2, nil}, pair{1, nil}, pair{9, errBoom}, pair{0, nil})
		chain := func(opts ...bobbin.GroupOption) iter.Seq2[int, error] {
			return parallel.Pipe(s.pool, parallel.Pipe(s.pool, in, sleepFor, opts...), increment, opts...)(t.Context())
		}
		wantPairs(t, chain(s.opts()...), pair{3, nil}, pair{2, nil}, pair{0, errBoom})
		wantPairs(t, chain(s.opts(bobbin.KeepGoing())...), pair{3, nil}, pair{2, nil}, pair{0, errBoom}, pair{1, nil})
	})
}

func TestErrorOfTheInputIsNotLostBehindThatOfAnItem(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		var errs []error
		for _, err := range parallel.Pipe(s.pool, sourceOf(pair{}, pair{0, errBoom}), func(context.Context, int) (int, error) {
			time.Sleep(time.Second)
			return 0, itemError(0)
		}, s.opts()...)(t.Context()) {
			errs = append(errs, parts(err)...)
		}
		if want := []error{itemError(0), errBoom}; !slices.Equal(errs, want) {
			t.Errorf("got %v, want %v", errs, want)
		}
	})
}

func TestQuietSourceDelaysNeitherAFailureNorABreak(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for failing := -1; failing < 3; failing++ { // -1 is a break
			var returned atomic.Bool
			chain := thenQuiet(1, &returned)
			for stage := range 3 {
				chain = parallel.Pipe(s.pool, parallel.Batch(chain, 10, 0), func(context.Context, []int) (int, error) {
					if stage == failing {
						return 0, errBoom
					}
					return 0, nil
				}, s.opts()...)
			}
			start := time.Now()
			for _, err := range chain(t.Context()) {
				if took := time.Since(start); took != 0 || errors.Is(err, errBoom) != (failing >= 0) {
					t.Errorf("stage %d failed, and the loop got %v after %v", failing, err, took)
				}
				if err == nil {
					break
				}
			}
			if took := time.Since(start); took != time.Second || !returned.Load() {
				t.Errorf("stage %d failed, the loop took %v, and the source was joined: %t", failing, took, returned.Load())
			}
		}
	})
}

func TestFailureCancelsTheInputWhileTheLoopIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var returned atomic.Bool
		for x, err := range parallel.Pipe(nil, thenQuiet(4, &returned), func(ctx context.Context, x int) (int, error) {
			time.Sleep(time.Duration(x) * time.Second)
			return failOnThree(ctx, x)
		})(t.Context()) {
			if time.Sleep(time.Minute); !returned.Load() {
				t.Fatalf("the source is still running after %d, %v", x, err)
			}
		}
	})
}

func TestCancelledChainEndsWithTheCauseAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, opts := range [][]bobbin.GroupOption{s.opts(), s.opts(bobbin.KeepGoing()), s.opts(parallel.Unordered())} {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errBoom)
			first := parallel.Pipe(s.pool, thenQuiet(1, new(atomic.Bool)), increment, opts...)
			wantPairs(t, parallel.Pipe(s.pool, first, increment, opts...)(ctx), pair{2, nil}, pair{0, errBoom})
			wantPairs(t, parallel.Pipe(s.pool, first, increment, opts...)(ctx), pair{0, errBoom})
			cancel()
		}
	})
}

func TestChainStaysWithinItsWindows(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		const size = 5
		var read atomic.Int64
		first := parallel.Pipe(s.pool, counting(math.MaxInt, &read), echo, s.opts(parallel.Unordered())...)
		taken := 0
		for batch, err := range parallel.Batch(parallel.Pipe(s.pool, first, echo, s.opts()...), size, time.Second)(t.Context()) {
			wantErr(t, err, nil)
			taken += len(batch)
			synctest.Wait()
			if ahead, want := int(read.Load())-taken, 2*(128+2*s.workers)+size; ahead != want {
				t.Fatalf("read %d items ahead, want %d", ahead, want)
			}
			if taken > 500 {
				break
			}
		}
	})
}

func TestPanicInAnEarlyStageReachesTheLoop(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		first := parallel.Pipe(s.pool, thenQuiet(1, new(atomic.Bool)), explodeItem, s.opts()...)
		task, _ := wantPanicError(t, func() {
			for _, err := range parallel.Pipe(s.pool, parallel.Batch(first, 2, time.Second), total, s.opts()...)(t.Context()) {
				t.Errorf("got a result, with error %v", err)
			}
		})
		if task != "parallel_test.explodeItem" {
			t.Errorf("the panic names the task %q", task)
		}
	})
}

func TestOneSlowItemHoldsBackNoUnorderedResult(t *testing.T) {
	for _, pooled := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			const n = 2000 // many windows
			var p *bobbin.Pool
			if pooled {
				p = newPool(t, 2)
			}
			othersSeen := make(chan struct{})
			var got []int
			for x, err := range parallel.Stream(t.Context(), p, upTo(n), func(_ context.Context, x int) (int, error) {
				if x == 0 {
					<-othersSeen
				}
				return x, nil
			}, parallel.Unordered(), bobbin.Limit(2)) {
				wantErr(t, err, nil)
				if got = append(got, x); len(got) == n-1 {
					close(othersSeen)
				}
			}
			if want := append(slices.Collect(upTo(n))[1:], 0); !slices.Equal(got, want) {
				t.Errorf("got %d results, which end with %v", len(got), got[len(got)-3:])
			}
		})
	}
}

func TestUnorderedYieldsEachResultOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		const n = 3000
		delays, visits := rand.New(rand.NewPCG(2, 2)).Perm(n), make([]int, n)
		for x, err := range parallel.Stream(t.Context(), s.pool, upTo(n), func(_ context.Context, x int) (int, error) {
			time.Sleep(time.Duration(max(0, delays[x]-n/2)))
			if x%7 == 0 {
				return 0, itemError(x)
			}
			return x, nil
		}, s.opts(parallel.Unordered(), bobbin.KeepGoing())...) {
			if failed, ok := errors.AsType[itemError](err); ok {
				x = int(failed)
			}
			visits[x]++
		}
		wantOnceEach(t, visits)
	})
}

func TestUnorderedStreamYieldsTheErrorThatEndsItLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		in := sourceOf(pair{9, nil}, pair{3, nil}, pair{2, nil}, pair{1, nil})
		wantPairs(t, parallel.Pipe(p, in, func(ctx context.Context, x int) (int, error) {
			if _, err := sleepFor(ctx, x); err != nil {
				return 0, err
			}
			return failOnThree(ctx, x)
		}, parallel.Unordered())(t.Context()), pair{10, nil}, pair{20, nil}, pair{0, errBoom})

		in = sourceOf(pair{2, nil}, pair{1, nil}, pair{0, errBoom}, pair{3, nil})
		wantPairs(t, parallel.Pipe(p, in, sleepFor, parallel.Unordered())(t.Context()), pair{1, nil}, pair{2, nil}, pair{0, errBoom})
	})
}

func TestGoexitInASourceFailsTheChain(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		in := func(context.Context) iter.Seq2[int, error] {
			return func(yield func(int, error) bool) {
				yield(7, nil)
				runtime.Goexit()
			}
		}
		chain := parallel.Pipe(s.pool, parallel.Batch(in, 2, time.Second), total, s.opts()...)
		wantPairs(t, chain(t.Context()), pair{7, nil}, pair{0, bobbin.ErrGoexit})
	})
}
