package live

// The records of pools and scopes, and of the tasks that wait in them.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
)

// How many waiting tasks of each kind a snapshot looks at.
const (
	lookPerPool = 1024
	lookInAll   = 65536
	lookAtLeast = 64
)

var stageReasons = [sched.Ready]Reason{
	sched.Delayed: forDelay, sched.BackingOff: forBackoff, sched.Dependent: forAfter,
	sched.InLine: forKey, sched.Short: forResource,
}

// reasonOf returns what t waits for, which is ready if nothing of its own holds it.
func reasonOf(t sched.Glimpse, ready Reason) Reason {
	switch {
	case t.Stage < sched.Ready && !t.Near:
		return cmp.Or(stageReasons[t.Stage], ready)
	case t.Limited:
		return forLimit
	}
	return ready
}

// words returns what follows "waits for".
func (r Reason) words(resource string) string {
	if r == forResource && resource != "" {
		return "the resource " + resource
	}
	return cmp.Or(reasonWords[r], string(r))
}

var reasonWords = map[Reason]string{
	forWorker: "a worker", forDelay: "a delay", forBackoff: "a retry's backoff", forAfter: "a dependency",
	forKey: "a key", forResource: "a resource", forLimit: "a group's Limit", forRate: "the Rate",
	forPause: "the end of a pause", forRoom: "room",
}

func (g *graph) describeOwners(s *Snapshot) {
	pools, scopes := g.members.inOrder()
	pools, s.OmittedPools = cut(pools, maxOwners)
	scopes, s.OmittedScopes = cut(scopes, maxOwners)
	for _, m := range scopes {
		s.Scopes = append(s.Scopes, Scope{clip(m.Owner.Name), m.scopeName(), m.stopping()})
	}

	// A scheduler does not list a group that only its Limit holds. That one has tasks running.
	backlogs := map[*caller.Owner][]*sched.Backlog{}
	note := func(b *sched.Backlog) {
		pool := b.Pool
		if _, watched := g.members[pool]; !watched {
			pool = nil
		}
		backlogs[pool] = append(backlogs[pool], b)
	}
	for _, t := range g.tasks {
		for _, b := range [...]*sched.Backlog{t.backlog(), g.waits[t].Backlog} {
			if b != nil {
				note(b)
			}
		}
	}
	for _, m := range pools {
		most := min(max(lookInAll/len(pools), lookAtLeast), lookPerPool)
		s.Pools = append(s.Pools, g.describePool(m, backlogs[&m.Owner.Owner], most))
	}
	tasks, total := census(backlogs[nil], lookPerPool)
	s.Backlog = tally(tasks, total, forWorker)
}

func (m member) scopeName() string {
	if scope := m.Owner.Parent; scope != nil {
		return clip(scope.Name)
	}
	return ""
}

func (m member) stopping() bool {
	select {
	case <-m.Owner.Stopping():
		return true
	default:
		return false
	}
}

func (g *graph) describePool(m member, backlogs []*sched.Backlog, most int) Pool {
	p := Pool{Stats: m.Info.(*bobbin.PoolInfo).Stats(), Scope: m.scopeName(), Stopping: m.stopping()}
	p.Name = clip(p.Name)
	now := m.Sched.Stats()
	p.HeldBy = holds(&now)

	most = min(most, max(p.Queued+p.Blocked+p.Busy, lookAtLeast))
	c := m.Sched.Census(most)
	inGroups, _ := census(append(c.Backlogs, backlogs...), most)
	queued := append(c.Queued, inGroups...)
	p.Waiting, p.Submitters = tally(queued, p.Queued, reasonOfReady(&now)), tally(c.Blocked, p.Blocked, forRoom)

	for _, t := range queued {
		c.Keys = append(c.Keys, t.Key)
	}
	for _, t := range g.ofPool[&m.Owner.Owner] {
		c.Keys = append(c.Keys, t.view.Key)
	}
	p.Keys = g.longestLines(c.Keys)
	return p
}

// reasonOfReady says why a pool's tasks wait if nothing of their own holds them.
func reasonOfReady(now *sched.Stats) Reason {
	switch {
	case now.Paused:
		return forPause
	case now.Rate > 0:
		return forRate
	}
	return forWorker
}

func holds(now *sched.Stats) (by []Hold) {
	rest := now.Held
	add := func(reason Reason, tasks int) {
		if tasks > 0 {
			by, rest = append(by, Hold{reason, tasks}), rest-tasks
		}
	}
	for stage, tasks := range now.In {
		add(stageReasons[stage], tasks)
	}
	add(forLimit, now.Limit)
	add(forRate, now.Rate)
	add(forPause, rest)
	return by
}

// census returns up to most of the tasks in backlogs, which may repeat, and how many
// there are in all.
func census(backlogs []*sched.Backlog, most int) (tasks []sched.Glimpse, total int) {
	counted := map[*sched.Backlog]bool{}
	for _, b := range backlogs {
		if !counted[b] {
			first, n := b.Census(most - len(tasks))
			tasks, total, counted[b] = append(tasks, first...), total+n, true
		}
	}
	return tasks, total
}

// tally counts tasks, which are the first of total.
func tally(tasks []sched.Glimpse, total int, ready Reason) Tally {
	type kind struct {
		label    caller.Label
		key      any
		reason   Reason
		resource sched.Resource
	}
	// Names and keys are slow to write out, so like tasks are gathered first.
	type likeTasks struct {
		first *sched.Glimpse
		n     int
	}
	kinds := map[kind]likeTasks{}
	for i := range tasks {
		t := &tasks[i]
		k := kind{t.Label, t.Key.ID, reasonOf(*t, ready), t.Resource}
		kinds[k] = likeTasks{t, kinds[k].n + 1}
	}
	sums := map[Count]int{}
	for k, like := range kinds {
		c := Count{Name: nameText(k.label), Key: keyText(like.first.Key), Reason: k.reason}
		if k.reason == forResource {
			c.Resource = clip(k.resource.String())
		}
		sums[c] += like.n
	}
	var counts []Count
	for c, n := range sums {
		c.Tasks = n
		counts = append(counts, c)
	}
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(b.Tasks-a.Tasks, cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Resource, b.Resource))
	})
	counts, _ = cut(counts, maxCounts)
	for _, c := range counts {
		total -= c.Tasks
	}
	return Tally{slices.Clone(counts), max(total, 0)}
}

func (g *graph) longestLines(views []sched.KeyView) []Key {
	// Keys are slow to write out, so the longest are chosen first.
	slices.SortStableFunc(views, func(a, b sched.KeyView) int { return b.Waiting - a.Waiting })
	lines := map[any]Key{}
	for _, v := range views {
		if _, ok := lines[v.ID]; !ok && v.Waiting > 0 && len(lines) < maxKeys {
			lines[v.ID] = Key{keyText(v), len(g.ofKey[v.ID]), v.Waiting}
		}
	}
	return slices.SortedFunc(maps.Values(lines), func(a, b Key) int { return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.Key, b.Key)) })
}
