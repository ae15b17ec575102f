package parallel_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/sortshape"
	"github.com/bobbin/bobbin/parallel"
)

// Inputs of these lengths have their first splits done in parallel.
const (
	stripedLen     = 17_000
	stripedFuncLen = 3000
)

func sorted[E cmp.Ordered](s []E) []E { return slices.Sorted(slices.Values(s)) }

func wantSorts[E cmp.Ordered](t *testing.T, s site, name string, in, want []E) {
	t.Helper()
	got := slices.Clone(in)
	if wantErr(t, parallel.Sort(t.Context(), s.pool, got, s.opts()...), nil); slices.Compare(got, want) != 0 {
		t.Errorf("%s, %d elements: Sort disagrees with slices", name, len(in))
	}
}

// A wide element is too large to move more often than it must be.
type wide struct {
	key, id int
	_       [40]byte
}

func widen(keys []int) []wide {
	s := make([]wide, len(keys))
	for i, key := range keys {
		s[i] = wide{key: key, id: i}
	}
	return s
}

func byKey(a, b wide) int { return cmp.Compare(a.key, b.key) }

func TestSortAgreesWithSlices(t *testing.T) {
	for _, shape := range sortshape.All {
		in := shape.Make(stripedLen)
		want := sorted(in)
		everywhere(t, func(t *testing.T, s site) { wantSorts(t, s, shape.Name, in, want) })
		for n := range 80 {
			in := shape.Make(n)
			wantSorts(t, site{}, shape.Name, in, sorted(in))
		}
	}
}

func TestSortFuncAgreesWithSlicesAndIsRepeatable(t *testing.T) {
	for _, shape := range sortshape.All {
		in := shape.Make(stripedFuncLen)
		want := sorted(in)
		var first []wide
		everywhere(t, func(t *testing.T, s site) {
			ints, wides := slices.Clone(in), widen(in)
			wantErr(t, parallel.SortFunc(t.Context(), s.pool, ints, cmp.Compare, s.opts()...), nil)
			wantErr(t, parallel.SortFunc(t.Context(), s.pool, wides, byKey, s.opts()...), nil)
			if !slices.Equal(ints, want) || !slices.EqualFunc(wides, want, func(w wide, key int) bool { return w.key == key }) {
				t.Errorf("%s: SortFunc disagrees with slices", shape.Name)
			}
			if first == nil {
				first = wides
			} else if !slices.Equal(wides, first) {
				t.Errorf("%s: equal elements came in another order", shape.Name)
			}
		})
	}
}

func TestSortFuncIsRepeatableWhenAReversalFailsInOneStripe(t *testing.T) {
	const n, stray = 1 << 13, -1
	in := make([]int, n)
	for i := range in {
		in[i] = (n - i) / 4
	}
	in[n/8+100] = stray
	var first []wide
	everywhere(t, func(t *testing.T, s site) {
		wides := widen(in)
		wantErr(t, parallel.SortFunc(t.Context(), s.pool, wides, func(a, b wide) int {
			if a.key == stray || b.key == stray {
				time.Sleep(time.Second) // lets any other worker finish the later stripes
			}
			return byKey(a, b)
		}, s.opts()...), nil)
		if first == nil {
			first = wides
		} else if !slices.Equal(wides, first) {
			t.Error("equal elements came in another order")
		}
	})
}

func TestSortPutsNaNsFirstAndKeepsSignedZeros(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	negativeZero := math.Copysign(0, -1)
	for _, nanShare := range []float64{0, 0.001, 0.6, 1} {
		in := make([]float64, stripedLen)
		for i := range in {
			in[i] = []float64{r.NormFloat64(), r.Float64(), 0, negativeZero, math.Inf(1), math.Inf(-1)}[r.IntN(6)]
			if r.Float64() < nanShare {
				in[i] = math.NaN()
			}
		}
		got := slices.Clone(in)
		wantErr(t, parallel.Sort(t.Context(), nil, got), nil)
		signs := 0
		for i := range in {
			if in[i] == 0 && math.Signbit(in[i]) {
				signs++
			}
			if got[i] == 0 && math.Signbit(got[i]) {
				signs--
			}
		}
		if slices.Compare(got, sorted(in)) != 0 || signs != 0 {
			t.Errorf("share of NaNs %v: disagrees with slices; %d signs lost", nanShare, signs)
		}
	}
}

func TestSortOrdersStrings(t *testing.T) {
	type path string
	r := rand.New(rand.NewPCG(7, 7))
	in := make([]path, stripedLen/2)
	for i := range in {
		var b strings.Builder
		b.WriteString([]string{"", "a", "/usr/share/doc/", "/usr/share/man/"}[r.IntN(4)])
		for range r.IntN(14) {
			b.WriteByte("\x00a\xff"[r.IntN(3)])
		}
		in[i] = path(b.String())
	}
	want := sorted(in)
	everywhere(t, func(t *testing.T, s site) { wantSorts(t, s, "strings", in, want) })
}

func TestSortSurvivesItsOwnKiller(t *testing.T) {
	in := sortshape.Killer(stripedLen, func(s []int, cmp func(a, b int) int) {
		wantErr(t, parallel.SortFunc(t.Context(), nil, s, cmp), nil)
	})
	wantSorts(t, site{}, "killer", in, sorted(in))
}

func TestInterruptedSortLeavesAPermutation(t *testing.T) {
	in := sortshape.Random.Make(stripedFuncLen)
	want := sorted(in)
	everywhere(t, func(t *testing.T, s site) {
		for _, after := range []int64{1, 2000, 20_000} {
			got := slices.Clone(in)
			sort := func(ctx context.Context, interrupt func()) error {
				var calls atomic.Int64
				return parallel.SortFunc(ctx, s.pool, got, func(a, b int) int {
					if calls.Add(1) == after {
						interrupt()
					}
					return cmp.Compare(a, b)
				}, s.opts()...)
			}
			wantPanicError(t, func() { _ = sort(t.Context(), explode) })
			ctx, cancel := context.WithCancelCause(t.Context())
			afterPanic := slices.Clone(got)
			copy(got, in)
			wantErr(t, sort(ctx, func() { cancel(errBoom) }), errBoom)
			if !slices.Equal(sorted(got), want) || !slices.Equal(sorted(afterPanic), want) {
				t.Errorf("elements were lost after %d comparisons", after)
			}
		}
	})
}

func TestInconsistentComparisonEndsAndLosesNothing(t *testing.T) {
	in := rand.New(rand.NewPCG(8, 8)).Perm(stripedFuncLen)
	for name, compare := range map[string]func(a, b int) int{
		"always less":    func(_, _ int) int { return -1 },
		"always greater": func(_, _ int) int { return 1 },
		"cyclic":         func(a, b int) int { return (a%3-b%3+4)%3 - 1 },
		"noise":          func(a, b int) int { return int(int8(uint32(a*31+b) * 2654435761 >> 24)) },
		"mostly less":    func(a, b int) int { return -(a ^ b) % 50 },
	} {
		ints, wides := slices.Clone(in), widen(in)
		wantErr(t, parallel.SortFunc(t.Context(), nil, ints, compare), nil)
		wantErr(t, parallel.SortFunc(t.Context(), nil, wides, func(a, b wide) int { return compare(a.key, b.key) }), nil)
		slices.SortFunc(wides, func(a, b wide) int { return a.id - b.id })
		if !slices.Equal(sorted(ints), sorted(in)) || !slices.Equal(wides, widen(in)) {
			t.Errorf("%s: elements were lost", name)
		}
	}
}

func TestComparisonThatNeverTiesStillSorts(t *testing.T) {
	for _, onTie := range []int{-1, 1} {
		s := sortshape.Random.Make(stripedFuncLen)
		for i := range s {
			s[i] %= 5
		}
		wantErr(t, parallel.SortFunc(t.Context(), nil, s, func(a, b int) int { return cmp.Or(a-b, onTie) }), nil)
		if !slices.IsSorted(s) {
			t.Errorf("ties reported as %d: not sorted", onTie)
		}
	}
}

func TestSortsAndReductionsNest(t *testing.T) {
	in := sortshape.Random.Make(stripedFuncLen)
	everywhere(t, func(t *testing.T, s site) {
		wantErr(t, parallel.For(t.Context(), s.pool, 3, func(ctx context.Context, _ int) error {
			got := slices.Clone(in)
			if err := parallel.SortFunc(ctx, s.pool, got, cmp.Compare); err != nil {
				return err
			}
			least, err := parallel.Reduce(ctx, s.pool, in, same, math.MaxInt, func(a, b int) int { return min(a, b) })
			if least != got[0] || !slices.IsSorted(got) {
				return fmt.Errorf("least %d, first %d", least, got[0])
			}
			return err
		}), nil)
	})
}

func TestEmptyInputNeedsNoPool(t *testing.T) {
	p := newPool(t, 1)
	p.Stop()
	wantErr(t, parallel.Sort(t.Context(), p, []int{}), nil)
	wantErr(t, parallel.SortFunc(t.Context(), p, []int(nil), cmp.Compare), nil)
}

func TestSortWorksInPlace(t *testing.T) {
	s := sortshape.Random.Make(1 << 17)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantErr(t, parallel.Sort(t.Context(), nil, s), nil)
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > uint64(2*len(s)) {
		t.Errorf("allocated %d bytes to sort %d ints", bytes, len(s))
	}
}
