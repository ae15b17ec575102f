package sched

// What a monitor can learn of the tasks that wait. Each call is told how many to
// look at, so none holds a lock for longer as the queue grows. See sched.go for
// the lock order.

import (
	"iter"
	"slices"

	"github.com/bobbin/bobbin/internal/caller"
)

// A Glimpse is a task that has not started, or is between attempts.
type Glimpse struct {
	Label    caller.Label
	Stage    Stage
	Limited  bool     // it is Ready, but its group has no place for it
	Near     bool     // it is InLine, but lacks only a worker
	Resource Resource // the one that it is Short of
	Key      KeyView
}

// A KeyView is the state of a key. Its zero value stands for none.
type KeyView struct {
	ID      any // the same for as long as the key is in use
	Key     any
	Waiting int // tasks that have yet to start
}

// A Census is a sample of what waits in a scheduler.
type Census struct {
	Queued   []Glimpse  // in the queue, the oldest of each kind
	Blocked  []Glimpse  // the tasks of blocked submitters
	Keys     []KeyView  // any of them
	Backlogs []*Backlog // all that have tasks, but for those that only a limit holds
}

// mostKeys is lower than a monitor's other limits, since keys lie scattered in memory.
const mostKeys = 512

// first yields no more than n values of seq.
func first[T any](n int, seq iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		left := n
		for v := range seq {
			if left--; left < 0 || !yield(v) {
				return
			}
		}
	}
}

// Census looks at no more than most things of each kind, and lets go of the lock
// between kinds.
func (s *Scheduler) Census(most int) (c Census) {
	// Not made under the lock, where they could wait for the collector.
	c.Queued, c.Keys = make([]Glimpse, 0, most), make([]KeyView, 0, min(most, mostKeys))
	for _, count := range [...]func(*Census, int){s.countRing, s.countJobs, s.countBlocked, s.countKeys, s.countBacklogs} {
		s.lock()
		count(&c, most)
		s.unlock()
	}
	return c
}

func (s *Scheduler) countRing(c *Census, most int) {
	s.queue.seal(true)
	for e := range first(most, s.queue.ring.Load().Peek()) {
		c.Queued = append(c.Queued, Glimpse{Label: caller.Label{Name: e.Name, PC: caller.PC(e.Go)}, Stage: Ready})
	}
}

func (s *Scheduler) countJobs(c *Census, most int) {
	for j := range s.queuedJobs(most) {
		c.Queued = append(c.Queued, j.glimpse())
	}
}

// queuedJobs yields the jobs that have a place in the queue: up to most that have a
// plan, and up to most that have none.
func (s *Scheduler) queuedJobs(most int) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for src := range first(most, s.queue.jobs.All()) {
			if j := src.(*Job); j.Plan == nil && !yield(j) {
				return
			}
		}
		if ps := s.plans; ps != nil {
			for j := range first(most, ps.droppable.All()) {
				if !yield(j) {
					return
				}
			}
			first(most-ps.droppable.Len(), ps.exempt.All())(yield)
		}
	}
}

func (s *Scheduler) countBlocked(c *Census, most int) {
	count := func(line iter.Seq[*submitter]) {
		for b := range first(most, line) {
			c.Blocked = append(c.Blocked, Glimpse{Label: b.task.Label(), Key: b.key.view()})
		}
	}
	if count(s.blocked.submitters.All()); s.plans != nil {
		count(s.plans.keyBlocked.All())
	}
}

func (s *Scheduler) countKeys(c *Census, most int) {
	if s.plans != nil {
		for k := range first(cap(c.Keys), s.plans.keys.Values()) {
			c.Keys = append(c.Keys, k.view())
		}
	}
}

func (s *Scheduler) countBacklogs(c *Census, most int) {
	for src := range first(most, s.lanes.All()) {
		if l, ok := src.(*Lane); ok {
			c.Backlogs = l.appendReady(c.Backlogs, most)
		}
	}
	if s.plans != nil {
		for g := range first(most, s.plans.groups.All()) {
			c.Backlogs = append(c.Backlogs, g.b)
		}
	}
}

func (l *Lane) appendReady(backlogs []*Backlog, most int) []*Backlog {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.AppendSeq(backlogs, first(most-len(backlogs), l.ready.All()))
}

// A backlogState is a backlog at one moment.
type backlogState struct {
	jobs        *groupJobs
	tasks       []Glimpse // the first, unless they are jobs
	len, places int
	full        bool
}

// stateOf describes b, with no more than most of its tasks.
func (l *Lane) stateOf(b *Backlog, most int) backlogState {
	l.mu.Lock()
	defer l.mu.Unlock()
	st := backlogState{jobs: b.jobs, len: b.len, places: b.limit - b.running, full: b.full()}
	if b.jobs == nil {
		st.tasks = make([]Glimpse, min(b.len, most))
		for i := range st.tasks {
			st.tasks[i] = Glimpse{Label: b.label(i), Stage: Ready, Limited: i >= st.places}
		}
	}
	return st
}

// Census returns the first tasks of b, and how many it has.
func (b *Backlog) Census(most int) (tasks []Glimpse, total int) {
	st := b.lane.stateOf(b, most)
	if st.jobs == nil {
		return st.tasks, st.len
	}
	return st.jobs.s.countGroup(st.jobs, most, st.places)
}

func (s *Scheduler) countGroup(g *groupJobs, most, places int) (tasks []Glimpse, total int) {
	s.lock()
	defer s.unlockUnchanged()
	for j := range first(most, g.roll.All()) {
		t := j.glimpse()
		if t.Stage == Ready {
			t.Limited = places <= 0
			places--
		}
		tasks = append(tasks, t)
	}
	return tasks, g.roll.Len()
}

// glimpse requires Scheduler.mu.
func (j *Job) glimpse() Glimpse {
	t := Glimpse{Label: caller.Label{Name: j.Name, PC: j.PC}, Stage: Ready}
	if p := j.Plan; p != nil {
		t.Near = p.atKey == near && p.key.counted > 0
		if t.Stage, t.Key = p.stage, p.key.view(); p.stage == Short {
			t.Resource = j.shareOf(p.Terms.line.stock).Resource
		}
	}
	return t
}

// view requires Scheduler.mu. k may be nil.
func (k *keyLine) view() KeyView {
	if k == nil {
		return KeyView{}
	}
	v := KeyView{ID: k, Key: k.key, Waiting: k.jobs.Len() + k.later.Len()}
	if k.last != nil && !k.last.Plan.started {
		v.Waiting++
	}
	return v
}
