package bobbin

// The queue is one ring for the tasks of Go and Submit, replaced by a larger or
// smaller one as the backlog changes.
//
// Invariants:
//   - Tasks of Go enter an unsealed ring, and leave unless guarded, with no lock.
//     Everything else here requires Pool.mu.
//   - A future's entry is guarded, so futures leave only under the lock. One that
//     is withdrawn leaves a void entry behind; the length less void is exact.
//   - Whatever enters while the pool is overstaffed is guarded too, so a worker
//     that read the flags just before Resize cannot take a task that came after.
//   - A ring that has been replaced stays sealed and empty.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/ring"
)

const minRing = 8

// An entry is a task in the queue.
type entry struct {
	task   Task            // nil for a future
	ctx    context.Context // the submitter's; for a future, its *ticket
	name   string
	queued time.Duration // by the tracer's clock, if there is one

	_ [8]byte // makes a cell one cache line, so that workers with neighbouring tasks share none
}

// A ticket is a future's place in the queue. It lets go of a withdrawn job at
// once, however long the entry stays.
type ticket struct {
	*job // guarded by Pool.mu; nil once void
}

// job returns the future's job, or nil for a task of Go or a void entry.
func (e *entry) job() *job {
	if e.task != nil {
		return nil
	}
	return e.ctx.(*ticket).job
}

type queue struct {
	ring     atomic.Pointer[ring.Ring[entry]] // never nil
	sureRoom int                              // set by NewPool: a queue shorter than this has room, whatever the workers are doing
	void     int
	guardAll bool   // the pool is overstaffed
	offset   uint64 // accepted, less the pushes onto the current ring
}

func (q *queue) init(sureRoom int) {
	q.sureRoom = sureRoom
	q.ring.Store(ring.New[entry](minRing, sureRoom))
}

// looksEmpty needs no lock, and counts void entries.
func (q *queue) looksEmpty() bool {
	return q.ring.Load().Empty()
}

// push adds e unless limit tasks are waiting.
func (q *queue) push(e *entry, limit int) bool {
	for limit > 0 {
		bound := saturatingAdd(limit, q.void)
		r := q.ring.Load()
		if r.PushLocked(e, bound, e.task == nil || q.guardAll) {
			if j := e.job(); j != nil {
				j.ticket = e.ctx.(*ticket)
			}
			return true
		}
		if r.Cap() >= bound {
			break
		}
		q.refit()
	}
	return false
}

// pop takes the oldest task.
func (q *queue) pop(e *entry) bool {
	for r := q.ring.Load(); r.PopLocked(e); q.void-- {
		if e.task != nil {
			return true
		}
		if j := e.job(); j != nil {
			j.ticket = nil
			return true
		}
	}
	return false
}

// withdraw takes j out of turn, and reports whether it was queued.
func (q *queue) withdraw(j *job) bool {
	if j.ticket == nil {
		return false
	}
	j.ticket.job, j.ticket = nil, nil
	q.void++
	return true
}

// len is the number of tasks waiting.
func (q *queue) len() int { return q.ring.Load().Len() - q.void }

// accepted is the number of tasks ever queued.
func (q *queue) accepted() uint64 { return q.offset + q.ring.Load().Pushed() }

func (q *queue) seal(on bool) { q.ring.Load().Seal(on) }

// refit moves the tasks to a sealed ring with 40% more room than they need.
// Growing no faster keeps a queued task under 96 bytes.
func (q *queue) refit() {
	q.seal(true)
	n, accepted := q.len(), q.accepted()
	next := q.ring.Load().Move(max(n+2*n/5, minRing), func(e *entry) bool { return e.task != nil || e.job() != nil })
	q.void, q.offset = 0, accepted-next.Pushed()
	q.ring.Store(next)
}

// oversized reports whether refit would free much.
func (q *queue) oversized() bool {
	r := q.ring.Load()
	return r.Cap() > minRing && q.len() < r.Cap()/4
}

func saturatingAdd(a, b int) int { return min(a, Unlimited-b) + b }
