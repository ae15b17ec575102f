package firstfit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/firstfit"
)

func TestAgreesWithASearchFromTheOldest(t *testing.T) {
	const most = 30
	rng := rand.New(rand.NewPCG(1, 2))
	var (
		q       firstfit.Queue[int]
		entries [40]firstfit.Entry[int]
		needs   [len(entries)]int64 // by age; 0 if absent
	)
	for range 20_000 {
		age := rng.IntN(len(entries))
		if e := &entries[age]; rng.IntN(2) == 0 {
			e.Value, needs[age] = age, 1+rng.Int64N(most)
			q.Set(e, int64(age), needs[age])
		} else {
			q.Remove(e)
			needs[age] = 0
		}
		amount, got := rng.Int64N(most), -1
		if e := q.First(amount); e != nil {
			got = e.Value
		}
		if want := slices.IndexFunc(needs[:], func(n int64) bool { return 0 < n && n <= amount }); got != want {
			t.Fatalf("First(%d) of %v = %d, want %d", amount, needs, got, want)
		}
		if least := q.Least(); !q.Empty() && (q.First(least) == nil || q.First(least-1) != nil) {
			t.Fatalf("Least of %v = %d", needs, least)
		}
	}
	for i := range entries {
		q.Remove(&entries[i])
	}
	if !q.Empty() {
		t.Error("the queue is not empty after every entry has been removed")
	}
}
