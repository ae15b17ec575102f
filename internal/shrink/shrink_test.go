package shrink_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/shrink"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestZeroValueIsEmpty(t *testing.T) {
	var m shrink.Map[string, int]
	m.Delete("a")
	if m.Get("a") != 0 || m.Len() != 0 || len(slices.Collect(m.Values())) != 0 {
		t.Error("the zero Map has something in it")
	}
}

func TestAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	const keys = 5000
	rng := rand.New(rand.NewPCG(1, 2))
	var m shrink.Map[int, int]
	model := map[int]int{}
	for _, percentSet := range []int{90, 2, 100, 0, 50} {
		for i := range 6 * keys {
			key := rng.IntN(keys)
			if m.Get(key) != model[key] || m.Len() != len(model) {
				t.Fatalf("Get(%d), Len = %d, %d, want %d, %d", key, m.Get(key), m.Len(), model[key], len(model))
			}
			if rng.IntN(100) < percentSet {
				m.Set(key, i)
				model[key] = i
			} else {
				m.Delete(key)
				delete(model, key)
			}
		}
		if !slices.Equal(slices.Sorted(m.Values()), slices.Sorted(maps.Values(model))) {
			t.Fatal("the values differ")
		}
	}
}

func TestMemoryFollowsLength(t *testing.T) {
	const n = 200_000
	var m shrink.Map[int, int]
	before := testenv.LiveHeap()
	for i := range n {
		m.Set(i, i+1)
	}
	full := testenv.LiveHeap() - before
	for i := 1; i < n; i++ {
		m.Delete(i)
	}
	if left := testenv.LiveHeap() - before; left > full/20 || m.Get(0) != 1 {
		t.Errorf("%d of %d bytes are left, and Get(0) = %d", left, full, m.Get(0))
	}
}

func TestSteadyUseRebuildsNothing(t *testing.T) {
	var m shrink.Map[int, int]
	for i := range 100_000 {
		m.Set(i, i)
	}
	for i := 2000; i < 100_000; i++ {
		m.Delete(i)
	}
	if n := testing.AllocsPerRun(1000, func() { m.Delete(0); m.Set(0, 0) }); n != 0 {
		t.Errorf("%v allocations a round", n)
	}
}
