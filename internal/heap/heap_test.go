package heap_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/testenv"
)

type item struct {
	key      int64
	position int32
	_        *int // keeps items out of the allocator's shared blocks, so each is freed alone
}

func (it *item) Position() *int32 { return &it.position }

func TestAgreesWithASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var h heap.Heap[*item]
	var model []*item
	for _, percentPush := range []int{50, 80, 10, 70, 0} {
		for range 1500 {
			if rng.IntN(100) < percentPush {
				it := &item{key: rng.Int64N(400) - 200}
				h.Push(it.key, it)
				model = append(model, it)
			} else if len(model) > 0 {
				_, it := h.Min()
				if rng.IntN(2) == 0 {
					it = model[rng.IntN(len(model))]
				}
				h.Remove(it)
				model = slices.DeleteFunc(model, func(other *item) bool { return other == it })
			}
			if h.Len() != len(model) {
				t.Fatalf("Len = %d, want %d", h.Len(), len(model))
			}
			if len(model) > 0 {
				want := slices.MinFunc(model, func(a, b *item) int { return cmp.Compare(a.key, b.key) }).key
				if key, it := h.Min(); key != want || it.key != want || !slices.Contains(model, it) {
					t.Fatalf("Min = %d, %+v, want a live item with key %d", key, it, want)
				}
			}
		}
	}
}

func TestExtremeKeys(t *testing.T) {
	var h heap.Heap[*item]
	for _, key := range []int64{0, math.MaxInt64, math.MinInt64, -1} {
		h.Push(key, new(item))
	}
	for _, want := range []int64{math.MinInt64, -1, 0, math.MaxInt64} {
		key, it := h.Min()
		if h.Remove(it); key != want {
			t.Fatalf("Min = %d, want %d", key, want)
		}
	}
}

func TestRemovedValueIsNotKept(t *testing.T) {
	var h heap.Heap[*item]
	it := new(item)
	w := weak.Make(it)
	h.Push(1, new(item))
	h.Push(2, it)
	h.Remove(it)
	if runtime.GC(); w.Value() != nil {
		t.Error("the heap still holds the value")
	}
	runtime.KeepAlive(&h)
}

func TestMemoryFollowsLength(t *testing.T) {
	var h heap.Heap[*item]
	items := make([]item, 200_000)
	before := testenv.LiveHeap()
	for i := range items {
		h.Push(int64(-i), &items[i])
	}
	full := testenv.LiveHeap() - before
	for i := 1; i < len(items); i++ {
		h.Remove(&items[i])
	}
	left := testenv.LiveHeap() - before
	if _, it := h.Min(); left > full/20 || it != &items[0] {
		t.Errorf("%d of %d bytes are left, and Min is %+v", left, full, it)
	}
}

func TestSteadyUseAllocatesNothing(t *testing.T) {
	var h heap.Heap[*item]
	it := new(item)
	for size := range 300 {
		if n := testing.AllocsPerRun(10, func() { h.Push(0, it); h.Remove(it) }); n != 0 {
			t.Fatalf("%v allocations at length %d", n, size)
		}
		h.Push(1, new(item))
	}
}
