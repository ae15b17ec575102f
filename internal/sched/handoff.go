package sched

// A task that finds a worker idle and nothing else waiting is handed to that worker,
// which then starts it without the lock.
//
// Invariants:
//   - Whoever clears handOff.pending has the task: the worker, or the next to lock.
//   - So no holder of Scheduler.mu sees a hand-off under way. Either the worker is occupied
//     with the task, or that is queued and the worker searching, as if it had been summoned.
//     A worker that is slow to get a processor thus keeps its task from nobody.

import (
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/yield"
)

// A handOff is a task on its way to a worker.
type handOff struct {
	pending atomic.Bool // set under Scheduler.mu; guards the rest
	entry   Entry
	job     *Job
}

// take moves the task, if it is still there, to t, which must be zero.
func (h *handOff) take(t *Task) bool {
	if !h.pending.CompareAndSwap(true, false) {
		return false
	}
	t.Entry, t.Job = h.entry, h.job
	h.entry, h.job = Entry{}, nil
	return true
}

// mayHandOff reports whether t, for which there is room, can do without the queue.
// It requires Scheduler.mu.
func (s *Scheduler) mayHandOff(t *Task) bool {
	return !s.crew.idle.Empty() && s.canSummon() && s.solo.Load() == anyLane && s.stop.gate == nil &&
		(t.Job == nil || t.Job.Plan == nil)
}

// handOffAndUnlock gives t to the newest idle worker. That leaves dispatch nothing to do.
func (s *Scheduler) handOffAndUnlock(t *Task) {
	c := &s.crew
	w := c.idle.Back().Value
	c.idle.Remove(&w.idleLink)
	s.setState(w, occupied)
	c.accepted++
	if c.count[occupied] > 1 {
		s.solo.Store(nil) // or another worker could keep to its lane, and never recall t
	}
	s.handedTo, w.handed.entry, w.handed.job = w, t.Entry, t.Job
	w.handed.pending.Store(true)
	s.mu.Unlock()
	yield.Point()
	w.wake <- struct{}{}
}

// recall queues the task of the last hand-off, unless its worker has taken it.
// It requires Scheduler.mu.
func (s *Scheduler) recall() {
	w := s.handedTo
	s.handedTo = nil
	if !w.handed.pending.Load() {
		return
	}
	yield.Point()
	if t := new(Task); w.handed.take(t) {
		s.setState(w, searching)
		s.crew.accepted--
		s.queue.push(s, t, 0)
		s.promiseWorkers()
		s.publish()
	}
}

// Sleep parks w until it is summoned or retired, or is handed a task. It reports
// whether it has claimed one into t, which must be zero.
func (w *Worker) Sleep(t *Task) bool {
	<-w.wake
	yield.Point()
	return w.handed.pending.Load() && w.s.cfg.Owner.Node.Err() == nil && w.handed.take(t)
}
