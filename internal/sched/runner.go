package sched

// What a scheduler knows of the goroutines that run its tasks. See sched.go for the
// invariants and the lock order.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
)

// A Runner is a goroutine that runs a scheduler's tasks: a worker, or a submitter
// that was told to run its own. Only that goroutine may call its methods.
type Runner struct {
	Caller *caller.Caller // set before the scheduler gets it

	s    *Scheduler
	lane Lane // of the groups that its tasks open

	link     list.Link[Runner] // guarded by Scheduler.mu
	isWorker bool

	// Written under Scheduler.mu.
	parked, blocking bool
}

func (s *Scheduler) addRunner(r *Runner) {
	r.s = s
	r.lane.init(s, true, false)
	s.crew.runners.PushBack(&r.link, r)
}

func (s *Scheduler) removeRunner(r *Runner) {
	completed, _ := r.Caller.Progress()
	accepted, _, _ := r.lane.counts()
	s.crew.completed += completed
	s.crew.accepted += accepted
	s.crew.runners.Remove(&r.link)
	r.lane.runnable(s) // delists it
}

// AddCaller makes r the runner of a task whose verdict was [RunHere].
func (s *Scheduler) AddCaller(r *Runner) {
	s.lock()
	defer s.unlock()
	s.addRunner(r)
	s.crew.callers++
	s.stop.debts--
}

// RemoveCaller undoes AddCaller.
func (s *Scheduler) RemoveCaller(r *Runner) {
	s.lock()
	defer s.unlock()
	s.removeRunner(r)
	s.crew.callers--
}

// Finish ends a claimed task and clears t. It does nothing to a zero Task, and r
// may be nil if the task is of a backlog with no scheduler.
func (r *Runner) Finish(t *Task) {
	switch {
	case t.Job != nil && t.Job.Plan != nil:
		r.s.finish(t.Job)
	case t.Backlog != nil:
		t.Backlog.lane.finish(t.Backlog)
	}
	*t = Task{}
}

func (s *Scheduler) finish(j *Job) {
	s.lock()
	defer s.unlock()
	s.retire(j)
}

// SetParked records whether r's task is parked.
func (r *Runner) SetParked(parked bool) {
	if r.parked != parked {
		r.s.setAway(r, parked, r.blocking)
	}
}

// SetBlocking records whether r's task is blocked outside the scheduler, and
// returns what was so before.
func (r *Runner) SetBlocking(blocking bool) (was bool) {
	if was = r.blocking; was != blocking {
		r.s.setAway(r, r.parked, blocking)
	}
	return was
}

func (s *Scheduler) setAway(r *Runner, parked, blocking bool) {
	s.lock()
	defer s.unlock()
	r.set(parked, blocking)
}

// leavesFreeWorker reports whether a worker would be free if r parked, since a spare may
// stand in for it. It requires Scheduler.mu.
func (r *Runner) leavesFreeWorker() bool {
	defer r.setParked(r.parked)
	r.setParked(true)
	return r.s.hasFreeWorker()
}

func (r *Runner) setParked(parked bool) { r.set(parked, r.blocking) }

func (r *Runner) set(parked, blocking bool) {
	r.count(-1)
	r.parked, r.blocking = parked, blocking
	r.count(1)
}

func (r *Runner) count(n int) {
	c := &r.s.crew
	if r.parked {
		c.parked += n
	}
	if r.isWorker && (r.parked || r.blocking) {
		c.away += n
	}
}

// Stats is what a scheduler knows of its state.
type Stats struct {
	MaxWorkers, Workers, PeakWorkers int
	Busy, Parked, Queued, Blocked    int
	Accepted, Completed              uint64

	// Those of Queued that are held. While paused, that is all of them.
	Held   int
	Paused bool
	Holds
}

// Holds counts tasks by what holds them.
type Holds struct {
	In    [Ready]int // by stage
	Limit int
	Rate  int
	Slot  int // these do not count as held
}

// Add adds other to h.
func (h *Holds) Add(other Holds) {
	for stage, n := range other.In {
		h.In[stage] += n
	}
	h.Limit, h.Rate, h.Slot = h.Limit+other.Limit, h.Rate+other.Rate, h.Slot+other.Slot
}

// SoloHolds counts the held tasks of b, which is in a [Solo].
func (b *Backlog) SoloHolds() Holds {
	st := b.lane.stateOf(b, 0)
	if st.jobs != nil {
		return st.jobs.s.Stats().Holds
	}
	return Holds{Limit: max(st.len-max(st.places, 0), 0)}
}

// Stats takes time in proportion to the runners.
func (s *Scheduler) Stats() Stats {
	s.lock()
	defer s.unlockUnchanged()
	c := &s.crew
	st := Stats{MaxWorkers: c.limit, Workers: c.alive(), PeakWorkers: c.peak, Parked: c.parked, Blocked: s.blocked.len + s.blocked.byKey}
	st.Completed = c.completed
	for r := range c.runners.All() {
		completed, busy := r.Caller.Progress()
		if st.Completed += completed; busy {
			st.Busy++
		}
	}

	// Accepted is read last, so that endings never outnumber it.
	unrated := 0
	add := func(l *Lane) {
		accepted, queued, startable := l.counts()
		st.Accepted += accepted
		st.Queued += queued
		st.Limit += queued - startable
		unrated += startable
	}
	add(&s.outside)
	add(&s.adopted)
	for r := range c.runners.All() {
		add(&r.lane)
	}
	st.Accepted += c.accepted + s.queue.entered()
	q := &s.queue
	plain := q.ring.Load().Len() // read once, since it changes without the lock
	queued, runnable := plain+q.counted, plain+q.jobs.Len()+q.ranked
	if ps := s.plans; ps != nil {
		st.Queued += ps.queued() - ps.droppable.Len() - ps.exempt.Len() // those of groups
		st.Limit += ps.limited
		copy(st.In[Delayed:], ps.count[Delayed:])
		st.In[InLine] -= ps.near
		st.In[Short] -= s.fitting()
	}
	// Beyond the queue's size, a task that a free worker is about to take is not waiting.
	asking := s.asking()
	switch st.Paused = s.paused(); {
	case st.Paused, asking:
		st.Queued += queued
	case s.cfg.Elastic:
		st.Queued += max(queued-runnable, 0)
	default:
		st.Queued += max(min(queued, s.cfg.QueueSize), queued-min(runnable, s.freeWorkers()))
	}
	st.Held = st.Limit
	for _, n := range st.In {
		st.Held += n
	}
	if st.Paused {
		st.Held = st.Queued
	} else if asking {
		st.Rate = st.Queued - st.Held - unrated
		st.Held += st.Rate
	}
	if s.cancelAcquire != nil {
		st.Slot = st.Queued - st.Held
	}
	return st
}
