package sched

// How the tasks of a group wait, start and end. The lock of a backlog's lane guards
// it, and its unexported methods require that; see lane.go and lanetasks.go.
//
// Invariants:
//   - A backlog closes only with nothing queued or running.
//   - Each claim wakes at most one of those who wait for room, so their number costs nothing.
//   - With no scheduler, one goroutine at a time is on its way to claim a task, and
//     starts the next before it runs that. So no task waits for another to end.
//   - The backlog waits for that goroutine even if no task is left. Otherwise an opener
//     that goes straight on to its next group would keep it from ever being scheduled,
//     and thousands would pile up.

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/yield"
)

const (
	// Unlimited is the limit of a backlog that has none.
	Unlimited = math.MaxInt

	// BacklogSize is how many tasks fill a backlog.
	BacklogSize = 1024
)

// A Backlog holds the tasks of a group.
type Backlog struct {
	caller.Target

	// Serve is called on a new goroutine, if the backlog has no scheduler. It must
	// run tasks for as long as [Backlog.Next] gives any.
	Group interface{ Serve() }

	lane  *Lane
	limit int
	jobs  *groupJobs // written once, under Scheduler.mu too

	link      list.Link[Backlog] // in Lane.ready
	buffer    buffer
	name      string // of the tasks in buffer, unless that has their origins
	taken     int64
	len       int
	running   int
	offered   int             // tasks that could start, as of the last refresh
	joiner    chan struct{}   // wakes the opener
	crowd     list.List[Wait] // waiting for room
	passedBy  int             // starts since one of those was last let in
	searching bool            // a call of Serve is on its way
	flushed   bool
	closed    bool

	// Unrated says that its tasks need no permit. Otherwise, if the scheduler has a
	// rate, all of them must be added as jobs. It is set before the backlog opens.
	Unrated bool

	long atomic.Bool // longRun tasks have been claimed
}

// Open prepares b to run at most limit tasks at once, in l.
func (b *Backlog) Open(l *Lane, limit int) { b.lane, b.limit = l, limit }

// Solo is a lane that belongs to no scheduler, with room for the first few tasks
// of its one backlog.
type Solo struct {
	lane  Lane
	funcs [smallBuffer]func(context.Context) error
}

// Lane returns the lane in which to open b.
func (s *Solo) Lane(b *Backlog) *Lane {
	b.buffer.funcs = s.funcs[:]
	return &s.lane
}

// OutsideGroups returns the Group of each backlog that was opened outside any
// task and has a task that could start.
func (s *Scheduler) OutsideGroups() (groups []any) {
	for _, b := range s.outside.appendReady(nil, Unlimited) {
		groups = append(groups, b.Group)
	}
	return groups
}

// Lane returns the lane for the groups that r's tasks open.
func (r *Runner) Lane() *Lane { return &r.lane }

// EnterGroup returns the lane for a group that c opens outside the scheduler's
// tasks, or nil if c may add no work. The scheduler cannot drain before LeaveGroup.
func (s *Scheduler) EnterGroup(c *caller.Caller) *Lane {
	entered := false
	if !s.gated.Load() { // else a crowd of refused callers could keep it from draining
		s.groups.Add(1)
		if entered = !s.gated.Load(); !entered {
			s.groups.Add(-1)
		}
	}
	if !entered {
		s.lock()
		defer s.unlock()
		if !s.admits(c) {
			return nil
		}
		s.groups.Add(1)
	}
	if c.Frame() != nil {
		return &s.adopted
	}
	return &s.outside
}

// LeaveGroup undoes EnterGroup.
func (s *Scheduler) LeaveGroup() {
	if s.groups.Add(-1); s.gated.Load() {
		s.poke()
	}
}

// An Added says how adding to a backlog went.
type Added uint8

const (
	Runnable Added = iota
	Limited        // it must wait for another task of the backlog to end
	NoRoom         // it was not added
	Closed         // it was not added
	NeedsJob       // it was not added, since the backlog takes only jobs
)

// A Mode says when a backlog has room.
type Mode uint8

const (
	UnlessFull Mode = iota
	Always
	UnderLimit // it is not full, and has fewer unfinished tasks than its limit
)

// refusal returns why b cannot take a task, or zero.
func (b *Backlog) refusal(mode Mode) Added {
	switch {
	case b.closed:
		return Closed
	case mode != Always && b.full(), mode == UnderLimit && b.len >= b.limit-b.running:
		return NoRoom
	}
	return 0
}

// WhileOpen calls f, unless b has closed, and keeps b from closing meanwhile. The
// result is that of adding a task that is refused.
func (b *Backlog) WhileOpen(f func()) Added {
	if !b.lane.keepOpen(b) {
		return Closed
	}
	defer b.lane.finish(b)
	f()
	return NoRoom
}

// Add queues a task.
func (b *Backlog) Add(f func(context.Context) error, origin *Origin, mode Mode) Added {
	return b.lane.add(b, f, origin, mode)
}

// Next is for Serve. It finishes t, which is zero in the first call, and claims
// the next task.
func (b *Backlog) Next(t *Task, stride *Stride) bool { return b.lane.next(b, t, stride) }

// Flush takes out the queued tasks, and from then on b is never full. It calls lose
// if there were any, and b cannot close before that has returned.
func (b *Backlog) Flush(lose func([]Task)) {
	switch lost, jobs := b.lane.flush(b); {
	case jobs != nil:
		jobs.s.flushGroup(jobs, lose)
	case len(lost) > 0:
		defer b.lane.finishFlush(b)
		yield.Point()
		lose(lost)
	}
}

func (b *Backlog) full() bool  { return b.len >= BacklogSize && !b.flushed }
func (b *Backlog) quiet() bool { return b.len == 0 && b.running == 0 && !b.searching }

// startable reports whether the lane has a task of b to offer.
func (b *Backlog) startable() bool { return b.len > 0 && b.running < b.limit && b.jobs == nil }

// claim moves the next task to t, which is zero or a task of a backlog, if one can start.
func (b *Backlog) claim(t *Task) bool {
	if !b.startable() {
		return false
	}
	t.Func, t.Order, t.Backlog = b.take(0, &t.Origin), b.taken, b
	if b.taken++; b.taken == longRun {
		b.long.Store(true)
	}
	b.len--
	b.lane.queued--
	b.running++
	if !b.crowd.Empty() {
		b.offerRoom()
	}
	return true
}

// offerRoom is called as a task leaves b while some wait for room. Tasks that add tasks
// may keep b full, but cannot make the first wait for more than a backlog of them.
func (b *Backlog) offerRoom() {
	if b.passedBy++; b.passedBy >= BacklogSize {
		b.passedBy = 0
		b.crowd.Front().Value.due.Store(true)
	} else if b.full() {
		return
	}
	b.wakeFirst()
}

func (b *Backlog) wakeFirst() {
	w := b.crowd.Front().Value
	b.crowd.Remove(&w.crowdLink)
	b.lane.woken.add(w.wake)
}

func (b *Backlog) wakeAll() {
	for !b.crowd.Empty() {
		b.wakeFirst()
	}
}

// refresh acts on a change to b, and reports whether that made it ready.
func (b *Backlog) refresh() (fresh bool) {
	l, offered := b.lane, 0
	if b.startable() {
		offered = min(b.len, b.limit-b.running)
	}
	l.startable += offered - b.offered
	if b.offered = offered; offered > 0 {
		if fresh = !b.link.Listed(); fresh {
			l.ready.PushBack(&b.link, b)
		}
		return fresh
	}
	l.ready.Remove(&b.link)
	if b.joiner != nil && b.quiet() {
		l.woken.add(b.joiner)
		b.joiner = nil
	}
	return false
}
