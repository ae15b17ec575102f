package bobbin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
)

// A StuckError reports a shutdown whose context ended before the join. The
// drain goes on.
type StuckError struct {
	// Tasks lists the tasks that were running, those that were waiting for others
	// included, and the tasks of the calls of RunGroup and package parallel that they
	// had made. It is empty if only hooks, cleanups or groups' bodies were.
	Tasks []StuckTask

	held string
	name string
	err  error
}

// A StuckTask is a task that had not ended in time.
type StuckTask struct {
	Worker string // off the workers, the pool's name and "-caller" or, for RunGroup, "-group"
	Task   string
	Stack  string // of its goroutine; empty for a task under CallerRuns that has over 50 calls both below and above it
}

// Error names the first few tasks, and says how many are held and by what. The stacks are in Tasks.
// The held tasks of a [RunGroup] are counted only while a task is waiting for that group.
func (e *StuckError) Error() string {
	const named = 8
	var b strings.Builder
	fmt.Fprintf(&b, "bobbin: shutdown of %s: %v; tasks still running: %d", e.name, e.err, len(e.Tasks))
	for _, t := range e.Tasks[:min(len(e.Tasks), named)] {
		fmt.Fprintf(&b, "\n\t%q on %s", t.Task, t.Worker)
	}
	if more := len(e.Tasks) - named; more > 0 {
		fmt.Fprintf(&b, "\n\tand %d more", more)
	}
	return b.String() + e.held
}

// Unwrap returns the error of the shutdown's context.
func (e *StuckError) Unwrap() error { return e.err }

func (o *owner) stuck(ctx context.Context) error {
	e := &StuckError{name: o.Name, err: ctx.Err()}
	for _, pool := range o.Pools() {
		p := (*Pool)(pool.(*poolLife))
		holds := p.sched.Stats().Holds
		holds.Rate += int(p.callersAtRate.Load())
		e.held += describeHeld(p.owner.Name, holds)
	}
	var stacks caller.Stacks
	unpooled := map[*sched.Backlog]bool{}
	for c := range caller.All() {
		for _, t := range c.TasksBelow(&o.Owner.Owner) {
			if stacks == nil {
				stacks = caller.TakeStacks()
			}
			e.Tasks = append(e.Tasks, StuckTask{cmp.Or(c.Name, t.Owner.Name+"-group"), t.Label.String(), stacks.Of(c)})
			if w, ok := t.Wait.(*sched.Wait); ok && w.Backlog != nil && w.Backlog.Group.(*group).pool == nil {
				unpooled[w.Backlog] = true
			}
		}
	}
	var holds sched.Holds
	for b := range unpooled {
		holds.Add(b.SoloHolds())
	}
	e.held += describeHeld("groups with no pool", holds)
	slices.SortStableFunc(e.Tasks, func(a, b StuckTask) int {
		return cmp.Or(cmp.Compare(len(a.Worker), len(b.Worker)), cmp.Compare(a.Worker, b.Worker))
	})
	return e
}

// describeHeld gives a line to each reason for which tasks are held.
func describeHeld(place string, now sched.Holds) (lines string) {
	line := func(n int, reason string) {
		if n > 0 {
			lines += fmt.Sprintf("\n\t%d held in %s by %s", n, place, reason)
		}
	}
	line(now.In[sched.Delayed], "a delay")
	line(now.In[sched.BackingOff], "the backoff before a retry")
	line(now.In[sched.Dependent], "a dependency")
	line(now.In[sched.InLine], "a key")
	line(now.In[sched.Short], "a resource")
	line(now.Limit, "a group's limit")
	line(now.Rate, "the rate")
	line(now.Slot, "the lack of a slot")
	return lines
}
