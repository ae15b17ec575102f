package parallel_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/parallel"
)

// sizes returns edge cases and seeded random lengths.
func sizes() []int {
	r := rand.New(rand.NewPCG(4, 4))
	return []int{1, 2, 3, 1023, 1024, 1025, r.IntN(20), r.IntN(200), r.IntN(2000), r.IntN(10000)}
}

func wantOnceEach(t *testing.T, visits []int) {
	t.Helper()
	if i := slices.IndexFunc(visits, func(v int) bool { return v != 1 }); i >= 0 {
		t.Fatalf("index %d of %d was visited %d times", i, len(visits), visits[i])
	}
}

func TestForVisitsEachIndexOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, n := range sizes() {
			visits := make([]int, n)
			wantErr(t, parallel.For(t.Context(), s.pool, n, func(_ context.Context, i int) error {
				if visits[i]++; i%97 == 0 {
					time.Sleep(time.Millisecond) // ends turns, and leaves shares to steal
				}
				return nil
			}, s.opts()...), nil)
			wantOnceEach(t, visits)
		}
	})
}

func TestOwnersAndThievesNeverShareOrLoseAnIndex(t *testing.T) {
	p := newPool(t, 4)
	for round := range 300 {
		visits := make([]int, 2+round*7)
		var arrived atomic.Int32
		wantErr(t, parallel.For(t.Context(), p, len(visits), func(_ context.Context, i int) error {
			// Hold the first runner until there is a second to race it.
			for arrived.Add(1); arrived.Load() < 2; {
				runtime.Gosched()
			}
			visits[i]++
			return nil
		}), nil)
		wantOnceEach(t, visits)
	}
}

func TestChunksCoverTheRangeOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, n := range sizes() {
			visits := make([]int, n)
			wantErr(t, parallel.Chunks(t.Context(), s.pool, n, func(_ context.Context, lo, hi int) error {
				if lo >= hi {
					return errBoom
				}
				for i := lo; i < hi; i++ {
					visits[i]++
				}
				return nil
			}, s.opts()...), nil)
			wantOnceEach(t, visits)
		}
	})
}

func TestLargestCountDoesNotOverflow(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		b := newBarrier(s.workers)
		wantErr(t, parallel.Chunks(t.Context(), s.pool, math.MaxInt, func(_ context.Context, lo, hi int) error {
			if lo < 0 || hi <= lo || hi-lo > 1<<16 {
				t.Errorf("got the range [%d, %d)", lo, hi)
			}
			b.wait()
			return errBoom
		}, s.opts()...), errBoom)
	})
}

func TestCancellationAfterTheLastItemIsNotAFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var ran atomic.Int64
		wantErr(t, parallel.For(ctx, s.pool, 50, func(context.Context, int) error {
			if time.Sleep(time.Second); ran.Add(1) == 50 {
				cancel()
			}
			return nil
		}, s.opts()...), nil)
	})
}

func itoa(_ context.Context, x int) (string, error) { return strconv.Itoa(x), nil }

func TestLoopStopsAtWhicheverItemCancelsIt(t *testing.T) {
	const n = 40
	contexts := map[string]func() (context.Context, context.CancelCauseFunc){
		"standard": func() (context.Context, context.CancelCauseFunc) {
			return context.WithCancelCause(context.Background())
		},
		"token": func() (context.Context, context.CancelCauseFunc) {
			token := cancellation.New(context.Background())
			return token, func(cause error) { token.Cancel(cause) }
		},
	}
	for kind, newContext := range contexts {
		for at := range n {
			for _, echo := range []error{nil, context.Canceled} {
				ctx, cancel := newContext()
				ran := 0
				err := parallel.For(ctx, nil, n, func(context.Context, int) error {
					if ran++; ran <= at {
						return nil
					}
					cancel(errBoom)
					return echo
				}, bobbin.Limit(1))
				want := errBoom
				if at == n-1 && echo == nil {
					want = nil // every item succeeded
				}
				if ran != at+1 || !errors.Is(err, want) {
					t.Errorf("%s context, cancelled by item %d, which returned %v: %d ran, got error %v, want %v",
						kind, at, echo, ran, err, want)
				}
			}
		}
	}
}

func TestMapAndStreamAgreeWithALoop(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, n := range sizes() {
			in := rand.New(rand.NewPCG(1, uint64(n))).Perm(n)
			var want, streamed []string
			for _, x := range in {
				want = append(want, strconv.Itoa(x))
			}
			mapped, err := parallel.Map(t.Context(), s.pool, in, itoa, s.opts()...)
			wantErr(t, err, nil)
			for text, err := range parallel.Stream(t.Context(), s.pool, slices.Values(in), itoa, s.opts()...) {
				wantErr(t, err, nil)
				streamed = append(streamed, text)
			}
			if !slices.Equal(mapped, want) || !slices.Equal(streamed, want) {
				t.Fatalf("%d items: Map right %t, Stream right %t", n, slices.Equal(mapped, want), slices.Equal(streamed, want))
			}
		}
	})
}

func failOnThree(_ context.Context, x int) (int, error) {
	if x == 3 {
		return -1, errBoom
	}
	return x * 10, nil
}

func TestMapKeepsPartialResultsOnlyWithKeepGoing(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		in := []int{1, 2, 3, 4}
		got, err := parallel.Map(t.Context(), s.pool, in, failOnThree, s.opts()...)
		if wantErr(t, err, errBoom); got != nil {
			t.Errorf("got %v, want nil", got)
		}
		got, err = parallel.Map(t.Context(), s.pool, in, failOnThree, s.opts(bobbin.KeepGoing())...)
		if wantErr(t, err, errBoom); !slices.Equal(got, []int{10, 20, 0, 40}) {
			t.Errorf("with KeepGoing got %v", got)
		}
	})
}

func TestLoopsAllocateNothingPerItem(t *testing.T) {
	const n = 50_000
	for _, p := range []*bobbin.Pool{nil, newPool(t, 2)} {
		allocs := testing.AllocsPerRun(1, func() {
			wantErr(t, parallel.For(t.Context(), p, n, func(context.Context, int) error { return nil }), nil)
			wantErr(t, parallel.Chunks(t.Context(), p, n, func(context.Context, int, int) error { return nil }), nil)
		})
		if allocs > n/200 {
			t.Errorf("%v allocations for %d items", allocs, n)
		}
	}
}
