package fleet

import (
	"context"
	"fmt"
	"sync"
)

// A Tally counts the items of work that processes have reported as done. The zero
// value is ready, and its methods are safe for concurrent use.
type Tally struct {
	mu      sync.Mutex // guards the rest
	items   map[string]bool
	shares  map[string]int
	repeats int
	want    int           // the number of items that Wait is waiting for
	reached chan struct{} // nil unless Wait is waiting
}

// From returns the function that hears the named process's items.
func (t *Tally) From(process string) func(item string) {
	return func(item string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.items == nil {
			t.items, t.shares = map[string]bool{}, map[string]int{}
		}
		if t.items[item] {
			t.repeats++
		}
		t.items[item] = true
		t.shares[process]++
		t.wake()
	}
}

func (t *Tally) wake() {
	if t.reached != nil && len(t.items) >= t.want {
		close(t.reached)
		t.reached = nil
	}
}

// Wait returns once n different items are done. One goroutine may wait at a time.
func (t *Tally) Wait(ctx context.Context, n int) error {
	reached := make(chan struct{})
	t.mu.Lock()
	t.want, t.reached = n, reached
	t.wake()
	t.mu.Unlock()
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%d of %d items are done: %w", t.Done(), n, context.Cause(ctx))
	}
}

// Done returns how many different items are done.
func (t *Tally) Done() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.items)
}

// Repeats returns how often an item was done again.
func (t *Tally) Repeats() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.repeats
}

// Share returns how many items the named process has done.
func (t *Tally) Share(process string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.shares[process]
}
