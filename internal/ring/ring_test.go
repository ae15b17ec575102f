package ring_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/bobbin/bobbin/internal/ring"
)

// tryPush pushes without the lock.
func tryPush[T any](r *ring.Ring[T], v T) bool {
	c := r.Reserve()
	if c != nil {
		c.Value = v
		c.Publish()
	}
	return c != nil
}

func popAll(r *ring.Ring[int]) (values []int) {
	for v := 0; r.Pop(&v); {
		values = append(values, v)
	}
	return values
}

func TestNewRingIsSealedAndHasNoCredit(t *testing.T) {
	for capacity, want := range map[int]int{0: 2, 1: 2, 2: 2, 7: 7} {
		r := ring.New[int](capacity)
		if r.Cap() != want || r.Len() != 0 {
			t.Errorf("New(%d): Cap, Len = %d, %d, want %d, 0", capacity, r.Cap(), r.Len(), want)
		}
		if tryPush(r, 1) || r.TryPop(new(int)) != ring.Sealed {
			t.Errorf("New(%d) can be used without the lock", capacity)
		}
	}
}

func TestAgreesWithASliceOverManyLaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for capacity := 2; capacity < 20; capacity++ {
		r, sealed := ring.New[int](capacity), true
		var model []int
		var pushed, credit int
		for i := range 3000 {
			var v int
			took := false
			switch rng.IntN(8) {
			case 0:
				n := rng.IntN(capacity+3) - 1
				r.Revoke()
				r.Grant(n)
				credit = min(n, capacity-len(model), capacity-pushed%capacity)
			case 1:
				if r.Revoke(); len(model) < capacity {
					r.Push(&i)
					model, pushed = append(model, i), pushed+1
				}
				credit = 0
			case 2, 3, 4:
				if got := tryPush(r, i); got != (credit > 0) {
					t.Fatalf("capacity %d: with %d credit, pushing gave %v", capacity, credit, got)
				} else if got {
					model, pushed, credit = append(model, i), pushed+1, credit-1
				}
			case 5:
				sealed = !sealed
				r.Seal(sealed)
			case 6:
				if took = r.Pop(&v); took != (len(model) > 0) {
					t.Fatalf("capacity %d: Pop = %v from %v", capacity, took, model)
				}
			case 7:
				want := ring.Popped
				if sealed {
					want = ring.Sealed
				} else if len(model) == 0 {
					want = ring.Empty
				}
				if got := r.CanPop(); got != (want == ring.Popped) {
					t.Fatalf("capacity %d: CanPop = %v with %v, sealed %v", capacity, got, model, sealed)
				}
				if got := r.TryPop(&v); got != want {
					t.Fatalf("capacity %d: TryPop = %v from %v, want %v", capacity, got, model, want)
				}
				took = want == ring.Popped
			}
			if took {
				if v != model[0] {
					t.Fatalf("capacity %d: popped %d from %v", capacity, v, model)
				}
				model = model[1:]
			}
			got, want := [...]int{r.Len(), int(r.Pushed()), int(r.Popped())}, [...]int{len(model), pushed, pushed - len(model)}
			if got != want {
				t.Fatalf("capacity %d: Len, Pushed, Popped = %v, want %v", capacity, got, want)
			}
		}
	}
}

func TestHugeGrantDoesNotMoveTheTail(t *testing.T) {
	r := ring.New[int](100_000)
	r.Grant(1 << 30)
	var want []int
	for tryPush(r, len(want)) {
		want = append(want, len(want))
	}
	if got := popAll(r); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("pushed %d values and got %d back", len(want), len(got))
	}
}

func TestMoveKeepsOrderFromAnyPosition(t *testing.T) {
	const capacity = 5
	for skip := range 2 * capacity {
		for n := range capacity + 1 {
			for _, room := range []int{0, 1, 9} {
				r := ring.New[int](capacity)
				for range skip {
					r.Push(new(-1))
					r.Pop(new(int))
				}
				var want []int
				for v := range n {
					r.Push(&v)
					want = append(want, v)
				}
				next := r.Move(n + room)
				for _, r := range []*ring.Ring[int]{r, next} {
					if tryPush(r, -1) || r.TryPop(new(int)) != ring.Sealed {
						t.Fatal("after Move, a ring can be used without the lock")
					}
				}
				got := popAll(next)
				next.Push(&n)
				if got, want = append(got, popAll(next)...), append(want, n); !slices.Equal(got, want) {
					t.Fatalf("from position %d with room for %d more: got %v, want %v", skip, room, got, want)
				}
			}
		}
	}
}

func TestLockHolderWaitsForAHalfWrittenCell(t *testing.T) {
	for name, take := range map[string]func(*ring.Ring[int]) []int{
		"Pop":  popAll,
		"Move": func(r *ring.Ring[int]) []int { return popAll(r.Move(4)) },
	} {
		r := ring.New[int](4)
		r.Grant(4)
		r.Seal(false)
		c := r.Reserve()
		tryPush(r, 2)
		if got := r.TryPop(new(int)); got != ring.Empty || r.Len() != 2 {
			t.Fatalf("TryPop, Len = %v, %d, want Empty, 2", got, r.Len())
		}
		r.Revoke()
		r.Seal(true)
		go func() {
			c.Value = 1
			c.Publish()
		}()
		if got := take(r); !slices.Equal(got, []int{1, 2}) {
			t.Errorf("%s gave %v, want [1 2]", name, got)
		}
	}
}

func TestPoppedValueIsNotKept(t *testing.T) {
	r := ring.New[*[64]byte](4)
	v := new([64]byte)
	w := weak.Make(v)
	r.Push(&v)
	r.Pop(&v)
	v = nil
	if runtime.GC(); w.Value() != nil {
		t.Error("the ring still holds the value")
	}
	runtime.KeepAlive(r)
}

func TestPushAndPopAllocateNothing(t *testing.T) {
	r, v := ring.New[int](4), 0
	r.Seal(false)
	if n := testing.AllocsPerRun(100, func() {
		r.Grant(1)
		tryPush(r, 1)
		r.TryPop(&v)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// A queue uses a ring as a scheduler does: with no lock where it can, and else
// under one, whose holder may also replace the ring.
type queue struct {
	mu   sync.Mutex
	ring atomic.Pointer[ring.Ring[int]]
}

func (q *queue) push(v int) {
	if tryPush(q.ring.Load(), v) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.ring.Load()
	if r.Revoke(); r.Len() == r.Cap() || v%7 == 0 {
		r.Seal(true)
		r = r.Move(r.Len() + 3)
		q.ring.Store(r)
	}
	r.Push(&v)
	r.Grant(4)
	r.Seal(v%5 == 0)
}

func (q *queue) pop(v *int) bool {
	if q.ring.Load().TryPop(v) == ring.Popped {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ring.Load().Pop(v)
}

func TestEveryValueComesOutOnceAndInItsProducersOrder(t *testing.T) {
	const producers, each = 4, 5000
	var q queue
	q.ring.Store(ring.New[int](2))
	places := make(chan struct{}, 8) // keeps the ring small, so that it makes many laps
	filled := make(chan struct{}, 8)
	var got [producers][]int
	var wg sync.WaitGroup
	for p := range producers {
		wg.Go(func() {
			for i := range each {
				places <- struct{}{}
				q.push(p*each + i)
				filled <- struct{}{}
			}
		})
		wg.Go(func() {
			for range each {
				<-filled
				var v int
				if !q.pop(&v) {
					t.Error("Pop failed with a value in the ring")
				}
				got[p] = append(got[p], v)
				<-places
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

func TestNobodyActsOnAPermissionThatWasTakenAway(t *testing.T) {
	const capacity = 64
	for range 300 {
		r := ring.New[int](capacity)
		r.Grant(capacity)
		r.Seal(false)
		var pushes, pops atomic.Uint64
		var wg sync.WaitGroup
		started := make(chan struct{}, 2)
		for range cap(started) {
			wg.Go(func() {
				started <- struct{}{}
				for tryPush(r, 1) {
					if pushes.Add(1); r.TryPop(new(int)) == ring.Popped {
						pops.Add(1)
					}
				}
			})
		}
		<-started
		r.Seal(true)
		popped := r.Popped()
		r.Revoke()
		pushed := r.Pushed()
		if wg.Wait(); pushes.Load() != pushed || pops.Load() != popped {
			t.Fatalf("%d pushes and %d pops, but the lock holder saw %d and %d", pushes.Load(), pops.Load(), pushed, popped)
		}
	}
}
