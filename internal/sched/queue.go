package sched

// The queue is the source for Go and Submit: a ring of entries, and a list of jobs.
//
// With credit, a submit needs no lock. Unless the ring is sealed, nor does a claim.
//
// Invariants:
//   - The ring has credit only while the queue is listed and has that much room.
//   - The ring is sealed while queue.jobs has any, so the two leave in the order
//     in which they came.
//   - A ring that has been replaced stays sealed, with no credit.
//
// Everything here but Reserve and canPop requires Scheduler.mu.

import (
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/ring"
)

const (
	firstRing = 2 // cells, until the first push: a pool of groups and futures makes none
	minRing   = 8 // with fewer, credit runs out too often
)

type queue struct {
	ring atomic.Pointer[ring.Ring[Entry]] // never nil
	_    [64]byte                         // every task reads the above

	entry    rank.Entry[source]
	jobs     rank.Queue[source] // those that are ready, and of priority 0
	ranked   int                // those that are ready, and of another priority
	counted  int                // all of them, the held included
	promises promises
	returned uint64 // jobs that came back for another attempt
	sealed   bool
	moved    uint64 // entries popped from earlier rings
	jobsEver uint64
}

func (q *queue) init() {
	q.ring.Store(ring.New[Entry](firstRing))
	q.entry.Value, q.sealed = q, true
}

// Reserve returns a place in the queue if one can be had with no lock. The caller
// must fill and publish it at once.
func (s *Scheduler) Reserve() *ring.Cell[Entry] { return s.queue.ring.Load().Reserve() }

// canPop reports whether a task could be claimed with no lock.
func (q *queue) canPop() bool { return q.ring.Load().CanPop() }

// len counts the tasks that have a place.
func (q *queue) len() int { return q.ring.Load().Len() + q.counted }

// listed counts those that this source has to offer.
func (q *queue) listed() int { return q.ring.Load().Len() + q.jobs.Len() }

// pushed counts the entries ever pushed on the ring.
func (q *queue) pushed() uint64 { return q.moved + q.ring.Load().Pushed() }

func (q *queue) popped() uint64 { return q.moved + q.ring.Load().Popped() }

// entered counts the tasks ever queued.
func (q *queue) entered() uint64 { return q.pushed() + q.jobsEver }

func (q *queue) revoke() { q.ring.Load().Revoke() }

func (q *queue) seal(on bool) {
	if q.sealed != on {
		q.sealed = on
		q.ring.Load().Seal(on)
	}
}

// push adds t, room or not. The ring must have no credit.
func (q *queue) push(s *Scheduler, t *Task, delay time.Duration) {
	j := t.Job
	if j == nil {
		r := q.ring.Load()
		if r.Len() == r.Cap() || r.Cap() < minRing {
			r = q.refit()
		}
		r.Push(&t.Entry)
		q.enlist(s)
		return
	}
	if q.jobsEver++; j.Plan == nil {
		j.entry.Value = j
		q.counted++
		q.list(s, j)
		return
	}
	if k := j.Plan.key; k != nil {
		k.queued++
	}
	s.accept(j, delay)
}

// list offers a job that is ready.
func (q *queue) list(s *Scheduler, j *Job) {
	j.after = q.pushed()
	q.jobs.Push(&j.entry, 0)
	q.enlist(s)
}

func (q *queue) enlist(s *Scheduler) {
	if !q.entry.Listed() {
		s.ready.Push(&q.entry, 0)
	}
}

// pop takes the oldest task that is listed, unless that turns out to lack a share.
func (q *queue) pop(s *Scheduler, t *Task) bool {
	if e := q.jobs.Highest(); e != nil && e.Value.(*Job).after <= q.popped() {
		return e.Value.claim(s, t)
	}
	*t = Task{}
	return q.ring.Load().Pop(&t.Entry)
}

func (q *queue) runnable(s *Scheduler) int {
	aborted := s.cfg.Owner.Node.Ended() // then the tasks are Drop's to take
	n := q.listed()
	if n == 0 || aborted {
		q.revoke()
		if n = q.listed(); n == 0 || aborted {
			s.ready.Remove(&q.entry)
			return 0
		}
	}
	return n
}

func (q *queue) claim(s *Scheduler, t *Task) bool {
	for q.runnable(s) > 0 {
		if q.pop(s, t) {
			return true
		}
	}
	return false
}

// refit moves the entries to a ring with 40% more room than they need. Growing
// no faster keeps a queued task under 96 bytes.
func (q *queue) refit() *ring.Ring[Entry] {
	q.revoke()
	q.seal(true)
	old := q.ring.Load()
	n := old.Len()
	next := old.Move(max(n+2*n/5, minRing))
	q.moved += old.Popped()
	q.ring.Store(next)
	return next
}

// oversized reports whether refit would free much.
func (q *queue) oversized() bool {
	r := q.ring.Load()
	return r.Cap() > minRing && r.Len() < r.Cap()/4
}
