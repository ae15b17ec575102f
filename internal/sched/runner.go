package sched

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

	link   list.Link[Runner] // guarded by Scheduler.mu
	parked bool              // written under Scheduler.mu
}

func (s *Scheduler) addRunner(r *Runner) {
	r.s = s
	r.lane.init(s, true, false)
	s.crew.runners.PushBack(&r.link, r)
}

func (s *Scheduler) removeRunner(r *Runner) {
	completed, _ := r.Caller.Progress()
	accepted, _ := r.lane.counts()
	s.crew.completed += completed
	s.crew.accepted += accepted
	s.crew.runners.Remove(&r.link)
	r.lane.runnable(s, 1) // delists it
}

// AddCaller makes r the runner of a task whose verdict was [RunHere].
func (s *Scheduler) AddCaller(r *Runner) {
	s.mu.Lock()
	defer s.unlock()
	s.addRunner(r)
	s.crew.callers++
	s.stop.debts--
}

// RemoveCaller undoes AddCaller.
func (s *Scheduler) RemoveCaller(r *Runner) {
	s.mu.Lock()
	defer s.unlock()
	s.removeRunner(r)
	s.crew.callers--
}

// Finish ends a claimed task and clears t. It does nothing to a zero Task, and r
// may be nil if the task is of a backlog with no scheduler.
func (r *Runner) Finish(t *Task) {
	if b := t.Backlog; b != nil {
		b.finish(t)
	}
	*t = Task{}
}

// SetParked records whether r's task is parked.
func (r *Runner) SetParked(parked bool) {
	if r.parked != parked {
		r.s.mu.Lock()
		r.setParked(parked)
		r.s.unlock()
	}
}

func (r *Runner) setParked(parked bool) {
	switch {
	case parked && !r.parked:
		r.s.crew.parked++
	case r.parked && !parked:
		r.s.crew.parked--
	}
	r.parked = parked
}

// Stats is what a scheduler knows of its state.
type Stats struct {
	MaxWorkers, Workers, PeakWorkers int
	Busy, Parked, Queued, Blocked    int
	Accepted, Completed              uint64
}

// Stats takes time in proportion to the runners.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.crew
	st := Stats{MaxWorkers: c.limit, Workers: c.alive(), PeakWorkers: c.peak, Parked: c.parked, Blocked: s.blocked.len}
	st.Completed = c.completed
	for r := range c.runners.All() {
		completed, busy := r.Caller.Progress()
		if st.Completed += completed; busy {
			st.Busy++
		}
	}

	// Accepted is read last, so that endings never outnumber it.
	add := func(l *Lane) {
		accepted, queued := l.counts()
		st.Accepted += accepted
		st.Queued += queued
	}
	add(&s.outside)
	add(&s.adopted)
	for r := range c.runners.All() {
		add(&r.lane)
	}
	st.Accepted += c.accepted + s.queue.entered()
	// Beyond the queue's size, a task that a free worker is about to take is not waiting.
	if queued := s.queue.len(); !s.cfg.Elastic {
		st.Queued += max(min(queued, s.cfg.QueueSize), queued-s.freeWorkers())
	}
	return st
}
