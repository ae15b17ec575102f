package ring_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/ring"
)

func unsealed(capacity, limit int) *ring.Ring[int] {
	r := ring.New[int](capacity, limit)
	r.Seal(false)
	return r
}

func push(r *ring.Ring[int], v int) bool {
	c := r.QuickReserve()
	if c == nil {
		c = r.Reserve()
	}
	if c != nil {
		c.Value = v
		c.Publish()
	}
	return c != nil
}

func pop(r *ring.Ring[int]) (v int, ok bool) {
	if c := r.QuickClaim(); c != nil {
		v = c.Value
		r.Release(c)
		return v, true
	}
	ok = r.Pop(&v, func(int) { runtime.Gosched() })
	return v, ok
}

func TestAgreesWithASliceOverManyLaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for capacity := 4; capacity < 20; capacity++ {
		limit := 1 + rng.IntN(capacity+2)
		r := unsealed(capacity, limit)
		var model []int
		var pushed uint64
		for i := range 2000 {
			if rng.IntN(2) == 0 {
				want := len(model) < min(limit, capacity)
				if got := push(r, i); got != want {
					t.Fatalf("capacity %d, limit %d, length %d: push = %v", capacity, limit, len(model), got)
				}
				if want {
					model, pushed = append(model, i), pushed+1
				}
			} else if v, ok := pop(r); ok != (len(model) > 0) || ok && v != model[0] {
				t.Fatalf("pop = %d, %v from %v", v, ok, model)
			} else if ok {
				model = model[1:]
			}
			if r.Len() != len(model) || r.Pushed() != pushed {
				t.Fatalf("Len, Pushed = %d, %d, want %d, %d", r.Len(), r.Pushed(), len(model), pushed)
			}
		}
	}
}

func TestOnlyTheLockHolderPassesSealAndGuard(t *testing.T) {
	r := unsealed(8, 8)
	push(r, 1)
	r.Seal(true)
	if push(r, 2) {
		t.Fatal("pushed through the seal")
	}
	if !r.PushLocked(new(3), 2, true) || r.PushLocked(new(4), 2, false) {
		t.Fatal("PushLocked did not go by its own limit alone")
	}
	if v, _ := pop(r); v != 1 {
		t.Fatalf("popped %d, want 1", v)
	}
	if v, ok := pop(r); ok {
		t.Fatalf("popped the guarded %d with no lock", v)
	}
	var v int
	if !r.PopLocked(&v) || v != 3 || r.PopLocked(&v) {
		t.Fatalf("PopLocked gave %d, want 3 and then nothing", v)
	}
}

func TestMoveKeepsOrderAndGuards(t *testing.T) {
	r := unsealed(4, 4)
	for range 3 { // so that the values wrap around
		push(r, 0)
		pop(r)
	}
	for v := 1; v <= 4; v++ {
		r.PushLocked(&v, 4, v == 3)
	}
	r.Seal(true)
	next := r.Move(4, func(v *int) bool { return *v != 2 })
	if r.Len() != 0 || next.Len() != 3 || push(next, 5) {
		t.Fatalf("left %d and moved %d, want 0 and 3 in a sealed ring", r.Len(), next.Len())
	}
	first, _ := pop(next)
	if v, ok := pop(next); ok {
		t.Fatalf("popped the guarded %d with no lock", v)
	}
	var second int
	next.PopLocked(&second)
	if third, _ := pop(next); first != 1 || second != 3 || third != 4 {
		t.Errorf("got %d, %d, %d, want 1, 3, 4", first, second, third)
	}
}

func TestHalfWrittenCellIsWaitedFor(t *testing.T) {
	takers := map[string]func(r *ring.Ring[int], v *int){
		"PopLocked": func(r *ring.Ring[int], v *int) { r.PopLocked(v) },
		"Move":      func(r *ring.Ring[int], v *int) { r.Move(4, func(*int) bool { return true }).PopLocked(v) },
	}
	for name, take := range takers {
		r := unsealed(4, 4)
		c := r.Reserve()
		r.Seal(true)
		go func() {
			c.Value = 7
			c.Publish()
		}()
		var v int
		if take(r, &v); v != 7 || r.Len() != 0 {
			t.Errorf("%s gave %d and left %d, want 7 and 0", name, v, r.Len())
		}
	}
}

func TestEveryValueComesOutOnceAndInItsProducersOrder(t *testing.T) {
	const producers, each = 4, 2000
	r := unsealed(5, 5)
	var got [producers][]int
	var wg sync.WaitGroup
	for p := range producers {
		wg.Go(func() {
			for i := range each {
				for !push(r, p*each+i) {
					runtime.Gosched()
				}
			}
		})
		wg.Go(func() {
			for len(got[p]) < each {
				if v, ok := pop(r); ok {
					got[p] = append(got[p], v)
				} else {
					runtime.Gosched()
				}
			}
		})
	}
	wg.Wait()
	for _, values := range got {
		var last [producers]int
		for _, v := range values {
			if v < last[v/each] {
				t.Fatalf("%d came after %d", v, last[v/each])
			}
			last[v/each] = v
		}
	}
	for i, v := range slices.Sorted(slices.Values(slices.Concat(got[:]...))) {
		if v != i {
			t.Fatalf("value %d was lost or doubled", min(i, v))
		}
	}
}
