package caller_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

// A host counts the times that its goroutine has parked and resumed.
type host struct{ parks, resumes int }

func (h *host) Park()   { h.parks++ }
func (h *host) Resume() { h.resumes++ }

func newRunner(pool *caller.Owner) *caller.Caller {
	return &caller.Caller{Owner: pool, Host: new(host)}
}

// push starts a task, which is part of target if that is not nil.
func push(c *caller.Caller, name string, target *caller.Target) *caller.Frame {
	return c.Push(context.Background(), caller.Label{Name: name}, target)
}

// running returns the Caller of a goroutine of its own, which is in a task.
func running(pool *caller.Owner, name string, target *caller.Target) *caller.Caller {
	c := newRunner(pool)
	push(c, name, target)
	return c
}

// open returns a group that c has opened on pool.
func open(c *caller.Caller, pool *caller.Owner) *caller.Target {
	group := new(caller.Target)
	group.Open(c, pool)
	return group
}

func TestOwnerIsWithinItselfAndItsScopes(t *testing.T) {
	scope := new(caller.Owner)
	pool, sibling := &caller.Owner{Parent: scope}, &caller.Owner{Parent: scope}
	if !pool.Within(pool) || !pool.Within(scope) {
		t.Error("a pool is not within itself and its scope")
	}
	if pool.Within(sibling) || scope.Within(pool) || (*caller.Owner)(nil).Within(scope) {
		t.Error("an owner is within one that is not above it")
	}
}

func TestNilCallerIsOutsideEverything(t *testing.T) {
	c, o := caller.Current(), new(caller.Owner)
	tied, inTask := c.Standing(o)
	if c != nil || c.Frame() != nil || c.InTask(o) != nil || c.Hosts(o) != 0 || c.HoldsUpTasks(new(caller.Target)) || c.WorksBelow(o) || tied || inTask {
		t.Error("a plain goroutine is inside something")
	}
}

func TestCallersNestOnTheirOwnGoroutine(t *testing.T) {
	a, b := new(caller.Owner), new(caller.Owner)
	worker := newRunner(a)
	worker.Do(func() {
		if caller.Current() != worker || worker.InTask(a) != nil || worker.Frame() != nil {
			t.Error("a worker between tasks is not current, or is in a task")
		}
		f := push(worker, "task", nil)
		caller.Hook(b, func() {
			c := caller.Current()
			if c.Owner != b || c.Outer() != worker || c.Frame() != f || c.InTask(a) != worker || c.InTask(b) != nil {
				t.Error("a hook does not see the task under it")
			}
			newRunner(a).Do(func() {
				if c := caller.Current(); c.Hosts(a) != 2 || c.Hosts(b) != 0 {
					t.Errorf("Hosts = %d and %d, want 2 and 0", c.Hosts(a), c.Hosts(b))
				}
			})
		})
		started := make(chan *caller.Caller)
		go func() { started <- caller.Current() }()
		if <-started != nil || caller.Current() != worker {
			t.Error("a Caller spread to a new goroutine, or was not restored")
		}
	})
}

func TestCallerEndsHoweverItsCodeDoes(t *testing.T) {
	for _, leave := range []func(){func() {}, func() { panic("boom") }, runtime.Goexit} {
		var wg sync.WaitGroup
		wg.Go(func() {
			defer func() {
				if _ = recover(); caller.Current() != nil {
					t.Error("a Caller outlived its stay")
				}
			}()
			newRunner(nil).Do(func() { caller.Hook(nil, leave) })
		})
		wg.Wait()
	}
	if left := slices.Collect(caller.All()); len(left) != 0 {
		t.Errorf("%d Callers are left", len(left))
	}
}
