package graph

// Keys that need each other.
//
// The pool finds a cycle, as a wait that would never end. Which wait that is, and
// so which error each Compute sees, depends on timing. So the runs on a cycle join
// a component, and no outcome of theirs is published until all have ended. By then
// the component is a strongly connected one of the dependency graph, which does
// not depend on timing, and each key's error is worked out from that.
//
// Graph.mu guards everything here.

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin"
)

// A component is a set of runs that need each other.
type component struct {
	members     []*run
	open        []*run   // includes the members that are not over
	provisional *outcome // what a member gets when it asks for another

	// Members would keep each other going, so only the wants of others count. Whoever
	// started the oldest member is one. So there is no need to count until one has left.
	deserted bool
	wanted   int32 // valid if deserted
}

func (r *run) sharesCycleWith(other *run) bool {
	return r != nil && other != nil && r.component != nil && r.component == other.component
}

// unfinished returns a run that must end before r can be settled.
func (r *run) unfinished() *run {
	if r.phase() != over {
		return r
	}
	return r.component.unfinished()
}

func (c *component) unfinished() *run {
	for ; len(c.open) > 0; c.open = c.open[:len(c.open)-1] {
		if r := c.open[len(c.open)-1]; r.phase() != over {
			return r
		}
	}
	return nil
}

// closeCycle is called when the pool has refused a's wait for target. It joins the
// runs on that cycle, and reports whether it found them.
func (g *Graph) closeCycle(a *ask, target *run) bool {
	var abandoned []*run
	g.mu.Lock()
	path := chainOfWaits(target, a.by)
	if path != nil {
		abandoned = join(path).abandonIfUnwanted(nil)
	}
	g.mu.Unlock()
	g.cancel(abandoned)
	return path != nil
}

// join puts the runs of a cycle, and their components, into one component.
func join(path []*run) *component {
	c := &component{provisional: cycleOutcome(path)}
	for _, r := range path {
		if r.shared = true; r.component == nil {
			r.component = &component{members: []*run{r}, open: []*run{r}, deserted: r.deserted}
		}
		c = c.merge(r.component)
	}
	if c.deserted {
		c.count()
	}
	return c
}

func (c *component) count() {
	c.wanted = 0
	for _, r := range c.members {
		c.wanted += r.wanted
		for a := range r.asks.All() {
			for i := range a.slots {
				if r.sharesCycleWith(a.slots[i].run) {
					c.wanted--
				}
			}
		}
	}
}

// release notes that an asker from outside has left a member.
func (c *component) release(abandoned []*run) []*run {
	if c.wanted--; !c.deserted {
		c.deserted = true
		c.count()
	}
	return c.abandonIfUnwanted(abandoned)
}

func (c *component) unwanted() bool { return c.deserted && c.wanted == 0 }

func (c *component) abandonIfUnwanted(abandoned []*run) []*run {
	if c.unwanted() {
		for _, r := range c.members {
			abandoned = r.abandon(abandoned)
		}
	}
	return abandoned
}

// chainOfWaits returns runs from first to last such that each waits for the next, or nil.
func chainOfWaits(first, last *run) (path []*run) {
	if last == nil || last.phase() == over {
		return nil
	}
	next := map[*run]*run{last: nil}
	for queue := []*run{last}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == first {
			for r := first; r != nil; r = next[r] {
				path = append(path, r)
			}
			return path
		}
		for a := range queue[0].waits.All() {
			if _, seen := next[a.by]; !seen && a.by.phase() != over {
				next[a.by] = queue[0]
				queue = append(queue, a.by)
			}
		}
	}
	return nil
}

// merge moves the smaller of two components into the larger, and returns that.
func (c *component) merge(other *component) *component {
	if c == other {
		return c
	}
	if len(c.members) < len(other.members) {
		c, other = other, c
	}
	for _, r := range other.members {
		r.component = c
	}
	c.members, c.open = append(c.members, other.members...), append(c.open, other.open...)
	c.deserted = c.deserted || other.deserted
	c.provisional = cmp.Or(c.provisional, other.provisional)
	return c
}

func byName(a, b *run) int { return cmp.Compare(a.name, b.name) }

// cycleOutcome returns the failure of runs that each need the next.
func cycleOutcome(cycle []*run) *outcome {
	first := slices.Index(cycle, slices.MinFunc(cycle, byName))
	names := make([]string, len(cycle))
	for i := range names {
		names[i] = cycle[(first+i)%len(cycle)].name
	}
	err := &bobbin.CycleError{Tasks: names}
	from := &origin{at: cycle[first].node, cycle: err}
	from.firstCycle = from
	return &outcome{failure: &failure{err, from}, changed: never}
}

// strayRetries is how often an asker tries again before it takes a cycle with a member that strayed.
const strayRetries = 3

// settleIfOver publishes the outcomes of all the members or of none, once all have ended.
func (c *component) settleIfOver() {
	if c.unfinished() != nil {
		return
	}
	members := slices.SortedFunc(slices.Values(c.members), byName)
	now := members[0].graph.now()
	cycles := coverWithCycles(edgesAmong(members))
	tainted := cycles == nil // a member gave up before it had asked for the next
	// A whole cycle answers those who still want it, even if a member was given up.
	// Another try could go the same way for ever.
	answers := cycles != nil && !c.unwanted()
	// So could one in which a member strays, if it is a computation that gives that one up.
	lastTry := slices.ContainsFunc(members, func(r *run) bool { return r.retries >= strayRetries })
	since, until, cutShort := revision(0), now, false
	for _, r := range members {
		from, to := r.holds()
		since, until = max(since, from), min(until, to)
		tainted = tainted || r.tainted
		doubtful := r.cutShort() && (!answers || r.crashedAt != 0 || r.strayed && !lastTry)
		cutShort = cutShort || doubtful || cycles == nil && r.start < now
	}
	// A run from before an Invalidate and one from after can form a cycle that never existed.
	if cutShort || since > until {
		for _, r := range members {
			r.detach()
		}
		return
	}

	failures := make([]*failure, len(members))
	for _, cycle := range cycles {
		runs := make([]*run, len(cycle))
		for i, at := range cycle {
			runs[i] = members[at]
		}
		f := cycleOutcome(runs).failure
		for _, at := range cycle {
			failures[at] = cmp.Or(failures[at], f)
		}
	}
	for i, r := range members {
		if r.crashedAt == 0 { // a panic is the more urgent news
			r.outcome = &outcome{failure: cmp.Or(failures[i], c.provisional.failure)}
		}
		r.outcome.since, r.outcome.until = since, until
		for i := range r.deps {
			r.deps[i].seen = min(r.deps[i].seen, until)
		}
		r.setTainted(tainted)
		r.publish()
	}
}

// edgesAmong returns, for each of runs, the sorted indexes of those that it asked for.
func edgesAmong(runs []*run) [][]int {
	index := make(map[*node]int, len(runs))
	for i, r := range runs {
		index[r.node] = i
	}
	edges := make([][]int, len(runs))
	for i, r := range runs {
		for _, e := range r.deps {
			if to, ok := index[e.to]; ok {
				edges[i] = append(edges[i], to)
			}
		}
		slices.Sort(edges[i])
	}
	return edges
}
