package live

// Looking at the tasks in progress, and remembering since when each has been.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/watch"
)

// A sample is one look at the watched tasks. It belongs to one goroutine, which must
// be between spare.Look and spare.EndLook from before it is taken until its last use.
type sample struct {
	time    time.Time // before the first task was seen, so that ages are lower bounds
	members roster
	tasks   []*task // oldest first
}

// A task is one that was in progress.
type task struct {
	caller.Sighting
	caller    *caller.Caller
	in        *sched.Scheduler // nil on a plain goroutine of RunGroup
	outermost bool             // of its caller's tasks
	above     *task            // the one that runs on top of it, on its goroutine

	history    *history
	age, stay  time.Duration // since its start, and since it parked
	parkedLong bool          // an earlier sample saw it in the same park

	view sched.JobView // set by graph.add
	node node
}

// A history is what the monitor remembers of a task.
type history struct {
	id    uint64
	since time.Time

	// Guarded by Monitor.mu.
	park     uint64
	parkedAt time.Time

	// These belong to the goroutine that samples.
	loggedSlow, loggedDeadlock bool
}

func (t *task) job() *sched.Job {
	j, _ := t.Job.(*sched.Job)
	return j
}

// jobView returns the zero view for a task that is no job.
func (t *task) jobView() (v sched.JobView) {
	if j := t.job(); j != nil {
		v = t.in.View(j)
	}
	return v
}

func (t *task) backlog() *sched.Backlog {
	b, _ := t.Group.(*sched.Backlog)
	return b
}

func (m *Monitor) sample() *sample {
	s := &sample{time: time.Now(), members: m.roster()}
	if s.members == nil {
		return s
	}
	var (
		seen   []caller.Sighting
		groups = map[*sched.Backlog]bool{}
	)
	watched := func(t *task) bool {
		if _, ok := s.members[t.caller.Owner]; ok || t.backlog() == nil {
			return ok
		}
		b := t.backlog()
		if _, asked := groups[b]; !asked {
			groups[b] = b.Group.(watch.Group).Watches((*registry)(m))
		}
		return groups[b]
	}
	for c := range caller.All() {
		host, ok := c.Host.(watch.Host)
		if !ok {
			continue
		}
		seen = slices.AppendSeq(seen[:0], c.Sightings())
		for i, sighting := range seen {
			t := &task{Sighting: sighting, caller: c, in: host.Runner().Scheduler(), outermost: i == 0}
			if watched(t) {
				s.tasks = append(s.tasks, t)
			}
		}
	}
	stackUp(s.tasks)
	if !m.recall(s) {
		s.tasks = nil
	}
	slices.SortFunc(s.tasks, func(a, b *task) int { return cmp.Compare(a.history.id, b.history.id) })
	return s
}

// stackUp sets above. The tasks of each caller come together, the outermost first.
func stackUp(tasks []*task) {
	var onOthers []*task // the first of each caller that began inside another
	for i, t := range tasks {
		if i > 0 && tasks[i-1].caller == t.caller {
			tasks[i-1].above = t
		} else if t.caller.Outer() != nil {
			onOthers = append(onOthers, t)
		}
	}
	if onOthers == nil {
		return
	}
	last := make(map[*caller.Caller]*task, len(tasks))
	for _, t := range tasks {
		last[t.caller] = t
	}
	for _, t := range onOthers {
		outer := t.caller.Outer()
		for outer != nil && last[outer] == nil {
			outer = outer.Outer()
		}
		if outer != nil {
			last[outer].above = t
		}
	}
}

// byWorker puts "io-2" before "io-10", and the goroutines of RunGroup last.
func byWorker(a, b *task) int {
	x, y := a.caller.Name, b.caller.Name
	if x == "" || y == "" {
		return len(y) - len(x)
	}
	return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
}

// recall gives the tasks of s their histories, or reports false if m has closed.
func (m *Monitor) recall(s *sample) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.history == nil {
		return false
	}
	now := time.Now() // after the last task was seen
	var unknown []*task
	for _, t := range s.tasks {
		if t.history = m.history[t.Start]; t.history == nil {
			unknown = append(unknown, t)
		}
	}
	slices.SortStableFunc(unknown, byWorker)
	for _, t := range unknown {
		m.lastID++
		t.history = &history{id: m.lastID, since: now}
		m.history[t.Start] = t.history
	}
	for _, t := range s.tasks {
		h := t.history
		if t.parkedLong = t.Park != 0 && t.Park == h.park; t.Park > h.park {
			h.park, h.parkedAt = t.Park, now
		}
		if t.age = max(s.time.Sub(h.since), 0); t.parkedLong {
			t.stay = max(s.time.Sub(h.parkedAt), 0)
		}
	}
	before := len(m.history)
	maps.DeleteFunc(m.history, func(start caller.Start, _ *history) bool { return start.Over() })
	if len(m.history) < before/4 { // a map never shrinks by itself
		m.history = maps.Collect(maps.All(m.history))
	}
	return true
}
