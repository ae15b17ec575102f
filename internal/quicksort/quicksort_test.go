package quicksort

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/sortshape"
)

// simulate runs the tasks of s one at a time. Given a counter of comparisons,
// it returns how many lie on the longest chain of tasks that start each other,
// which no number of workers can shorten.
func simulate(s *Sorter, comparisons *int) (longest int) {
	type queued struct {
		task  Task
		start int
	}
	var (
		queue  []queued
		offset int // from the counter to the running task's chain
	)
	s.Start(func(task Task) { queue = append(queue, queued{task, *comparisons + offset}) })
	for ; len(queue) > 0; queue = queue[1:] {
		offset = queue[0].start - *comparisons
		_ = queue[0].task(context.Background())
		longest = max(longest, *comparisons+offset)
	}
	return longest
}

func sortFunc(s []int, cmp func(a, b int) int) { simulate(Func(s, cmp), new(int)) }

func TestNoInputMakesTheSortQuadraticOrSerial(t *testing.T) {
	const n = 1 << 14
	shapes := append(slices.Clone(sortshape.All), sortshape.Shape{
		Name: "killer of this sort",
		Make: func(n int) []int { return sortshape.Killer(n, sortFunc) },
	})
	for _, shape := range shapes {
		s, total := shape.Make(n), 0
		longest := simulate(Func(s, func(a, b int) int {
			total++
			return cmp.Compare(a, b)
		}), &total)
		if !slices.IsSorted(s) {
			t.Errorf("%s: not sorted", shape.Name)
		}
		if limit := 2 * n * bits.Len(n); total > limit {
			t.Errorf("%s: %d comparisons, want at most %d", shape.Name, total, limit)
		}
		if longest > total/10 {
			t.Errorf("%s: %d of %d comparisons must run one after another", shape.Name, longest, total)
		}
	}
}

func TestSafePivotHasAQuarterOnEitherSide(t *testing.T) {
	for _, shape := range sortshape.All {
		for _, n := range []int{minLookLen, 100, 1001} {
			s := shape.Make(n)
			pivot := s[Func(s, cmp.Compare).safePivot(t.Context(), newSpan(0, n))]
			slices.Sort(s)
			if pivot < s[n/4-6] || pivot > s[n-n/4+5] {
				t.Errorf("%s, %d elements: the pivot is at %d", shape.Name, n, slices.Index(s, pivot))
			}
		}
	}
}

func TestSpanThatHasStalledIsStillSorted(t *testing.T) {
	for _, shape := range sortshape.All {
		for _, stalls := range []uint8{maxSampledStalls, maxStalls} {
			s := shape.Make(3000)
			want := slices.Sorted(slices.Values(s))
			sorter := Func(s, cmp.Compare)
			sorter.fork = func(task Task) { _ = task(t.Context()) }
			sorter.forkSort(span{0, len(s), len(s), past{stalls: stalls}})
			if !slices.Equal(s, want) {
				t.Errorf("%s after %d stalls: not sorted", shape.Name, stalls)
			}
		}
	}
}

// A network that sorts every input of zeros and ones sorts everything.
func TestNetworksSortZerosAndOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for n, network := range networks() {
		for pattern := range uint32(1 << min(n, 10)) {
			if n > 10 {
				pattern = r.Uint32() >> (32 - n)
			}
			ones := bits.OnesCount32(pattern)
			for _, c := range network {
				if pattern>>c.low&1 > pattern>>c.high&1 {
					pattern ^= 1<<c.low | 1<<c.high
				}
			}
			if want := uint64(1)<<n - 1<<(n-ones); uint64(pattern) != want {
				t.Fatalf("length %d: got %b, want %b", n, pattern, want)
			}
		}
	}
}

func FuzzSortAgreesWithSlices(f *testing.F) {
	f.Add([]byte("the quick brown fox\x00 jumps over the lazy dog, over and over and over again"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var words []string
		for i, b := range data {
			words = append(words, string(data[i:min(len(data), i+int(b%16))]))
		}
		checkOrdered(t, words)
		checkOrdered(t, slices.Clone(data))
	})
}

func checkOrdered[E cmp.Ordered](t *testing.T, s []E) {
	want := slices.Sorted(slices.Values(s))
	sorter := Ordered(s)
	sorter.grain = 16 // so that short inputs are striped
	simulate(sorter, new(int))
	if !slices.Equal(s, want) {
		t.Errorf("got %v, want %v", s, want)
	}
}

func TestOneRiseAnywhereInAFallingInputIsNoticed(t *testing.T) {
	for _, n := range []int{300, 301} {
		for rise := 1; rise < n; rise++ {
			s := make([]int, n)
			for i := range s {
				s[i] = n - i
			}
			s[rise-1], s[rise] = s[rise], s[rise-1]
			checkOrdered(t, s)
		}
	}
}
