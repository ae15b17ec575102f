package goid_test

import (
	"runtime"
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
