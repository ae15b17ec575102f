package live

// From a graph to the records of its tasks and deadlocks.

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
)

// deadlocks returns the cycles of g, each from its oldest running task on.
func (g *graph) deadlocks() (found [][]*node) {
	for _, cycle := range cycles(g.nodes) {
		first := -1
		for i, n := range cycle {
			if n.running != nil && (first < 0 || n.running.history.id < cycle[first].running.history.id) {
				first = i
			}
		}
		if first >= 0 { // with no parked task in it, nothing confirms it
			found = append(found, slices.Concat(cycle[first:], cycle[:first]))
		}
	}
	return found
}

func (g *graph) describeDeadlock(cycle []*node) (d Deadlock) {
	var steps []Step
	for _, n := range cycle {
		switch t, q := n.running, n.queued; {
		case t != nil:
			steps = append(steps, Step{t.history.id, nameText(t.Label), keyText(t.view.Key), poolName(t.in), g.waitOf(t).For})
		case q != nil:
			steps = append(steps, Step{0, nameText(q.Label), keyText(q.Key), poolName(q.in), ""})
		case n.what != "":
			last := &steps[len(steps)-1]
			if last.WaitsFor != "" {
				last.WaitsFor += ", and so for "
			}
			last.WaitsFor += n.what
		}
	}
	steps, d.Omitted = cut(steps, maxSteps)
	d.Steps = slices.Clone(steps)
	return d
}

// tasksToShow returns the running tasks, with those of the deadlocks first.
func (g *graph) tasksToShow(deadlocks [][]*node) (tasks []*task) {
	listed := map[*task]bool{}
	for _, cycle := range deadlocks {
		for _, n := range cycle {
			if n.running != nil {
				tasks, listed[n.running] = append(tasks, n.running), true
			}
		}
	}
	for _, t := range g.tasks {
		if !listed[t] {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (g *graph) describeTask(t *task) Task {
	d := Task{
		ID: t.history.id, Name: nameText(t.Label), Key: keyText(t.view.Key), Pool: poolName(t.in), Worker: clip(t.caller.Name),
		Age: t.age, Stuck: !t.node.free,
	}
	for _, share := range t.view.Shares {
		d.Uses = append(d.Uses, Share{clip(share.Resource.String()), share.N})
	}
	if w := g.waitOf(t); w.Kind != "" {
		for _, lead := range t.node.leads(maxLeads) {
			w.Tasks = append(w.Tasks, lead.history.id)
		}
		if to := t.node.edges[0].node; to.queued != nil {
			w.For += " (" + nameText(to.queued.Label) + ", which waits for " + g.obstacle(to.queued) + ")"
		}
		d.Wait = &w
	}
	return d
}

// waitOf returns the zero Wait for a task that waits for nothing.
func (g *graph) waitOf(t *task) Wait {
	if t.above != nil {
		return Wait{Kind: "task", For: "a task that it runs itself"}
	}
	w := g.waits[t]
	wait := func(kind, what string) Wait { return Wait{Kind: kind, For: what, Age: t.stay} }
	switch w.Kind {
	case caller.ForFuture:
		return wait("future", "a future of "+poolName(w.In))
	case caller.ForGroup:
		return wait("group", "the tasks of its group")
	case caller.ForBacklog:
		return wait("backlog", "room in its group's backlog")
	case caller.ForResult:
		return wait("result", "a result from its stream")
	case caller.ForOwner:
		return wait("shutdown", "the tasks of "+clip(w.Owner.Name))
	case caller.ForRoom:
		if w.Key.ID != nil {
			return wait("queue", "room in the line of the key "+keyText(w.Key)+" in "+poolName(w.In))
		}
		return wait("queue", "room in the queue of "+poolName(w.In))
	}
	return Wait{}
}

// obstacle says in words what q waits for.
func (g *graph) obstacle(q *queuedTask) string {
	if q.in != nil && g.ready[q.in] == "" {
		g.ready[q.in] = reasonOfReady(new(q.in.Stats()))
	}
	switch reason := reasonOf(q.Glimpse, cmp.Or(g.ready[q.in], forWorker)); reason {
	case forWorker:
		return "its turn to start"
	case forKey:
		return "the key " + keyText(q.Key)
	case forResource:
		return reason.words(clip(q.Resource.String()))
	default:
		return reason.words("")
	}
}

// stacksOf returns the stack of each task, or "" if it has ended.
func stacksOf(tasks []*task) []string {
	if len(tasks) == 0 {
		return nil
	}
	all, stacks := caller.TakeStacks(), make([]string, len(tasks))
	for i, t := range tasks {
		if !t.Over() {
			stacks[i] = all.Of(t.caller)
		}
	}
	return stacks
}

func poolName(in *sched.Scheduler) string {
	if in == nil {
		return ""
	}
	return clip(in.Owner().Name)
}

func nameText(label caller.Label) string { return clip(label.String()) }

func keyText(key sched.KeyView) string {
	switch {
	case key.ID == nil:
		return ""
	case reflect.ValueOf(key.Key).Kind() == reflect.Pointer: // a task may be changing what it points to
		return clip(fmt.Sprintf("%T(%[1]p)", key.Key))
	}
	return clip(cmp.Or(fmt.Sprint(key.Key), `""`))
}

// clip cuts the middle out of a long text, since names tend to differ at the end.
func clip(text string) string {
	const mark, half = "…", (maxTextBytes - len("…")) / 2
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:half], "") + mark + strings.ToValidUTF8(text[len(text)-half:], "")
}
