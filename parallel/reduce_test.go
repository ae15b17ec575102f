package parallel_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/parallel"
)

func same[T any](x T) T             { return x }
func add[T int | float64](a, b T) T { return a + b }

func TestReduceKeepsInputOrderAndUsesIdentityOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, n := range append(sizes(), 0) {
			in := slices.Collect(upTo(n))
			got, err := parallel.Reduce(t.Context(), s.pool, in,
				func(x int) []int { return []int{x} },
				[]int{-1},
				func(a, b []int) []int { return append(a, b...) }, s.opts()...)
			if wantErr(t, err, nil); !slices.Equal(got, append([]int{-1}, in...)) {
				t.Fatalf("%d items: got %v", n, got)
			}
		}
	})
}

func TestReduceGivesTheSameBitsAtAnyNumberOfWorkers(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	in := make([]float64, 10_007)
	for i := range in {
		in[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
	}
	sums := map[uint64]bool{}
	everywhere(t, func(t *testing.T, s site) {
		for range 3 {
			sum, err := parallel.Reduce(t.Context(), s.pool, in, same, 0, add, s.opts()...)
			wantErr(t, err, nil)
			sums[math.Float64bits(sum)] = true
		}
	})
	if len(sums) != 1 {
		t.Errorf("got %d different sums", len(sums))
	}
}

func TestReduceStartsNoItemAfterCancellation(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		ctx, cancel := context.WithCancelCause(t.Context())
		var started atomic.Int64
		sum, err := parallel.Reduce(ctx, s.pool, make([]int, 50_000), func(int) int {
			started.Add(1)
			cancel(errBoom)
			return 1
		}, 7, add, s.opts()...)
		if wantErr(t, err, errBoom); sum != 0 || int(started.Load()) > s.workers {
			t.Errorf("got %d after %d items", sum, started.Load())
		}
	})
}

func TestPanicInTheLastCombineIsATasksPanic(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wantPanicError(t, func() {
			_, _ = parallel.Reduce(t.Context(), s.pool, slices.Repeat([]int{1}, 100), same, 0, func(a, b int) int {
				if a+b == 100 {
					explode()
				}
				return a + b
			}, s.opts()...)
		})
	})
}
