package caller_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestTasksBelowAnOwner(t *testing.T) {
	scope := new(caller.Owner)
	pool, other := &caller.Owner{Parent: scope, Name: "pool"}, &caller.Owner{Name: "other"}
	c := running(other, "own", nil)
	push(c, "member", open(running(pool, "opener", nil), other))
	push(c, "hook's member", open(&caller.Caller{Owner: pool}, other))
	push(c, "ended", nil)
	c.Pop()
	for o, want := range map[*caller.Owner][]string{
		scope:             {"member of pool"},
		other:             {"own of other", "member of other", "hook's member of other"},
		new(caller.Owner): nil,
	} {
		var got []string
		for _, task := range c.TasksBelow(o) {
			got = append(got, task.Label.Name+" of "+task.Owner.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func atDepth(n int, f func()) {
	if n == 0 {
		f()
	} else {
		atDepth(n-1, f)
	}
}

func TestStacksFindEachCallersGoroutine(t *testing.T) {
	var ready, done sync.WaitGroup
	release := make(chan struct{})
	callers := make([]caller.Caller, 100) // enough to outgrow the first buffer
	ready.Add(len(callers))
	for i := range callers {
		done.Go(func() {
			callers[i].Do(func() {
				block := func() { ready.Done(); <-release }
				if i%2 == 0 {
					block()
				} else {
					atDepth(500, block)
				}
			})
		})
	}
	ready.Wait()
	stacks := caller.TakeStacks()
	close(release)
	done.Wait()
	for i := range callers {
		if stack := stacks.Of(&callers[i]); !strings.HasPrefix(stack, "goroutine ") || strings.Contains(stack, "atDepth") != (i%2 == 1) {
			t.Fatalf("caller %d has the stack:\n%s", i, stack)
		}
	}
	if stack := stacks.Of(new(caller.Caller)); stack != "" {
		t.Errorf("a Caller that never began has the stack:\n%s", stack)
	}
}
