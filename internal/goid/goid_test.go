package goid_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/goid"
)

func getAtDepth(n int) goid.ID {
	if n == 0 {
		runtime.Gosched()
		return goid.Get()
	}
	return getAtDepth(n - 1)
}

func TestIDSurvivesAMovingStack(t *testing.T) {
	if id, deep := goid.Get(), getAtDepth(5000); id == 0 || id != deep {
		t.Fatalf("ID changed from %d to %d", id, deep)
	}
}

func TestEachGoroutineFindsItsOwnNewestValue(t *testing.T) {
	const goroutines = 1000 // enough for some to share a bucket
	table := new(goid.Table[int])
	var pushed, done sync.WaitGroup
	pushed.Add(goroutines)
	for range goroutines {
		done.Go(func() {
			id := goid.Get()
			var entries [2]goid.Entry[int]
			values := []*int{nil, new(1), new(2)}
			table.Push(id, &entries[0], values[1])
			table.Push(id, &entries[1], values[2])
			pushed.Done()
			pushed.Wait()
			for n := 2; n >= 0; n-- {
				if table.Top(id) != values[n] {
					t.Errorf("with %d pushed, Top is not the newest", n)
				}
				if n > 0 {
					table.Remove(&entries[n-1])
				}
			}
		})
	}
	done.Wait()
}

func TestEntriesMayLeaveInAnyOrder(t *testing.T) {
	table, id := new(goid.Table[int]), goid.Get()
	var entries [3]goid.Entry[int]
	for i := range entries {
		table.Push(id, &entries[i], new(i))
	}
	table.Remove(&entries[1])
	table.Remove(&entries[2])
	if top := table.Top(id); top == nil || *top != 0 {
		t.Errorf("Top = %v, want the first value", top)
	}
}

func TestAllYieldsEveryValueThatStays(t *testing.T) {
	const stayers = 30_000 // more than there are buckets
	table := new(goid.Table[int])
	for i := range stayers {
		table.Push(goid.ID(i+1), new(goid.Entry[int]), new(i))
	}
	var churn sync.WaitGroup
	defer churn.Wait()
	churn.Go(func() {
		for i := range stayers {
			e := new(goid.Entry[int])
			table.Push(goid.ID(i+1), e, new(-1))
			table.Remove(e)
		}
	})
	var seen [stayers]int
	for v := range table.All() {
		if *v >= 0 {
			seen[*v]++
		}
	}
	for i, n := range seen {
		if n != 1 {
			t.Fatalf("value %d was yielded %d times", i, n)
		}
	}
}

func TestAllHoldsNoLockAndCanBeCutShort(t *testing.T) {
	table, id := new(goid.Table[int]), goid.Get()
	var entries [3]goid.Entry[int]
	for i := range entries {
		table.Push(id, &entries[i], new(i))
	}
	var got []int
	for v := range table.All() {
		table.Remove(&entries[*v])
		if got = append(got, *v); len(got) == 2 {
			break
		}
	}
	if !slices.Equal(got, []int{2, 1}) {
		t.Errorf("got %v, want [2 1]", got)
	}
}
