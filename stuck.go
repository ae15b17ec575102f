package bobbin

import (
	"context"
	"fmt"
	"runtime"
	"strings"
)

// A StuckError reports a shutdown whose context ended before the join. The
// drain goes on.
type StuckError struct {
	// Tasks lists the tasks that were running, those that were waiting for others
	// included. It is empty if only hooks, cleanups or groups' bodies were.
	Tasks []StuckTask

	name string
	err  error
}

// A StuckTask is a task that had not ended in time.
type StuckTask struct {
	Worker string // for a task under CallerRuns, the pool's name and "-caller"
	Task   string
	Stack  string // of its goroutine; empty for a task under CallerRuns that has over 50 calls both below and above it
}

// Error names the first few tasks. The stacks are in Tasks.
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
	return b.String()
}

// Unwrap returns the error of the shutdown's context.
func (e *StuckError) Unwrap() error { return e.err }

func (o *owner) stuck(ctx context.Context) error {
	e := &StuckError{name: o.name, err: ctx.Err()}
	var marks []string
	for _, p := range o.pools() {
		p.mu.Lock()
		for r := range p.runners.All() {
			for _, task := range r.tasks() {
				e.Tasks = append(e.Tasks, StuckTask{Worker: r.name(), Task: task.String()})
				marks = append(marks, fmt.Sprintf("%p", r))
			}
		}
		p.mu.Unlock()
	}
	if len(marks) > 0 {
		stacks := markedStacks()
		for i, mark := range marks {
			e.Tasks[i].Stack = stacks[mark]
		}
	}
	return e
}

// tasks returns the labels of the tasks in progress on r, outermost first.
func (r *runner) tasks() (labels []label) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for f, n := &r.base, r.depth.Load(); n > 0; f, n = f.above, n-1 {
		if f.label.pc != 0 {
			labels = append(labels, f.label)
		}
	}
	return labels
}

// name may be called by other goroutines only once r has started a task.
func (r *runner) name() string {
	if w := r.visit.worker; w != nil {
		return w.info.Name
	}
	return r.pool.owner.name + "-caller"
}

// marked calls f under a frame that shows r's address in a stack trace. That is
// how a runner's stack is found: asking for the goroutine's number instead would
// add microseconds to the start of every worker.
//
//go:noinline
func (r *runner) marked(f func()) {
	f()
	runtime.KeepAlive(r)
}

// markedStacks returns the stacks of all runners, by their addresses.
func markedStacks() map[string]string {
	dump := make([]byte, 1<<16)
	for {
		n := runtime.Stack(dump, true)
		if n < len(dump) {
			dump = dump[:n]
			break
		}
		dump = make([]byte, 4*len(dump))
	}
	stacks := map[string]string{}
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		for _, call := range strings.Split(stack, ".(*runner).marked(")[1:] {
			stacks[call[:strings.IndexAny(call, ",?)")]] = strings.Clone(stack)
		}
	}
	return stacks
}
