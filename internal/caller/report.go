package caller

// What other goroutines can learn of a Caller. See caller.go for the invariants.

import (
	"fmt"
	"runtime"
	"strings"
)

// A Task is a task in progress, as seen from another goroutine.
type Task struct {
	Label Label
	Owner *Owner // the pool that runs it, or else the one whose task opened its group
	Wait  any    // the Record of its wait, if it is parked
}

// TasksBelow lists, outermost first, the tasks in progress on c that are of a
// pool at or below o, or of a group that such a task opened.
func (c *Caller) TasksBelow(o *Owner) (tasks []Task) {
	own := c.Owner.Within(o)
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := c.base; f.inUse(); f = f.above {
		t := Task{Label: f.label, Owner: c.Owner}
		if !own {
			t.Owner = f.ties.within(o, true)
		}
		if f.wait != nil {
			t.Wait = f.wait.Record
		}
		if t.Owner != nil {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// Stacks holds the stack traces of the goroutines that are in [Caller.Do].
type Stacks map[string]string

// TakeStacks stops the world to trace all goroutines.
func TakeStacks() Stacks {
	dump := make([]byte, 1<<16)
	n := runtime.Stack(dump, true)
	for n == len(dump) {
		dump = make([]byte, 4*n)
		n = runtime.Stack(dump, true)
	}
	stacks := Stacks{}
	for stack := range strings.SplitSeq(string(dump[:n]), "\n\n") {
		for _, call := range strings.Split(stack, "caller.(*Caller).Do(")[1:] {
			stacks[strings.Clone(call[:strings.IndexAny(call, ",?)")])] = strings.Clone(stack)
		}
	}
	return stacks
}

// Of returns the stack of c, or "" if the trace left out its call of Do.
func (s Stacks) Of(c *Caller) string { return s[fmt.Sprintf("%p", c)] }
