package sched

// A lane is the source for groups. It has a lock of its own, so that a group which
// its opener runs through costs the scheduler's lock nothing.
//
// Invariants:
//   - A backlog with no jobs is in its lane's ready list exactly while one of its tasks could start.
//   - Whoever changes which tasks could start, without Scheduler.mu, leaves through
//     Lane.unlock, which tells the scheduler what it needs to know.
//
// Lock order: Scheduler.mu, then Lane.mu.

import (
	"sync"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/yield"
)

// anyLane stands for whichever lane a worker is serving, while no source is listed.
var anyLane = new(Lane)

// A Lane holds the backlogs of some groups. The zero value belongs to no
// scheduler, and serves one backlog.
type Lane struct {
	*listing // nil with no scheduler

	mu        sync.Mutex // guards the rest, and the backlogs
	woken     signals
	ready     list.List[Backlog]
	queued    int
	startable int // the sum of Backlog.offered
	losing    int // calls of Flush whose tasks have yet to be told of
	accepted  uint64
}

// A listing is a lane's place in a scheduler.
type listing struct {
	s        *Scheduler
	awaited  bool // a waiter may help with its tasks
	rotating bool // its groups take turns; else the oldest goes first, having the most work below it

	entry      rank.Entry[source] // guarded by Scheduler.mu
	nestedLink list.Link[Lane]    // guarded by Scheduler.mu
	listed     bool               // written under both locks
	inquired   bool               // guarded by Lane.mu: its next change must be announced
	buffers    []buffer           // guarded by Lane.mu: from closed backlogs, for the next
}

func (l *Lane) init(s *Scheduler, awaited, rotating bool) {
	l.listing = &listing{s: s, awaited: awaited, rotating: rotating}
	l.entry.Value = l
}

// counts leaves out of queued the tasks that are jobs.
func (l *Lane) counts() (accepted uint64, queued, startable int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted, l.queued, l.startable
}

// isQuiet reports whether l, listed or not, has no task that is being lost and, unless
// paused, none that is queued. If it has, the scheduler will hear of its next change.
func (l *Lane) isQuiet(paused bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inquired = l.losing > 0 || l.queued > 0 && !paused
	return !l.inquired
}

// lockToClaim locks l for the goroutine whose stride that is.
func (l *Lane) lockToClaim(stride *Stride) {
	if !l.mu.TryLock() {
		if stride.collided(); !l.mu.TryLock() {
			l.mu.Lock()
			stride.restart() // that wait was no task's
		}
	}
	stride.tasks++
}

// unlock unlocks l, in which b may have changed.
func (l *Lane) unlock(b *Backlog) {
	fresh := b.refresh()
	woken := l.woken.take()
	if g := b.jobs; g != nil {
		defer g.s.pokeGroup(g)
	}
	if l.listing == nil {
		spawn := b.link.Listed() && !b.searching
		b.searching = b.searching || spawn
		l.mu.Unlock()
		if woken.send(); spawn {
			go b.Group.Serve()
		}
		return
	}
	news := !l.listed && !l.ready.Empty()
	if l.inquired {
		news, l.inquired = true, false
	}
	l.mu.Unlock()
	yield.Point()
	woken.send()
	if fresh = fresh && l.awaited; news || l.s.counting.Load() || fresh && l.s.helping.Load() > 0 {
		l.s.announce(b, fresh)
	}
}

// announce lists the lane of b if it has work. If b has just become ready, it also
// wakes those who could help with it.
func (s *Scheduler) announce(b *Backlog, fresh bool) {
	s.lock()
	defer s.unlock()
	if l := b.lane; l.enlist() {
		if s.lanes.Push(&l.entry, 0); l.awaited {
			s.nested.PushBack(&l.nestedLink, l)
		}
	}
	if fresh {
		s.wakeHelpers(&b.Target)
	}
}

func (l *Lane) enlist() (added bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	added = !l.listed && !l.ready.Empty()
	l.listed = l.listed || added
	return added
}

// leave unlocks l for a holder of Scheduler.mu, and delists it if it is empty.
func (l *Lane) leave(s *Scheduler) {
	if l.listing != nil && l.listed && l.ready.Empty() {
		l.listed = false
		s.lanes.Remove(&l.entry)
		s.nested.Remove(&l.nestedLink)
	}
	if l.woken.first != nil {
		s.woken.adopt(&l.woken)
	}
	l.mu.Unlock()
}

func (l *Lane) runnable(s *Scheduler) int {
	l.mu.Lock()
	defer l.leave(s)
	return l.startable
}

func (l *Lane) claim(s *Scheduler, t *Task) bool {
	l.mu.Lock()
	defer l.leave(s)
	some := !l.ready.Empty()
	if some {
		l.claimNext(t)
	}
	return some
}

// claimNext requires l.mu, and a backlog that is ready.
func (l *Lane) claimNext(t *Task) {
	b := l.ready.Front().Value
	if l.rotating {
		l.ready.Rotate()
	}
	b.claim(t)
	b.refresh()
}

// claimFrom claims a task of b or, if t is nil, only looks for one. It requires Scheduler.mu.
func (l *Lane) claimFrom(b *Backlog, t *Task) bool {
	l.mu.Lock()
	defer l.leave(l.s)
	defer b.refresh()
	return b.startable() && (t == nil || b.claim(t))
}

// claimBelow is claimFrom for any group that lies below target.
func (l *Lane) claimBelow(target *caller.Target, t *Task) bool {
	l.mu.Lock()
	defer l.leave(l.s)
	for b := range l.ready.All() {
		if b.Within(target) {
			if t != nil {
				b.claim(t)
				b.refresh()
			}
			return true
		}
	}
	return false
}

// serve finishes t, unless that is zero, and claims the lane's next task if a
// worker may without the scheduler's lock.
func (l *Lane) serve(t *Task, stride *Stride) (claimed bool) {
	l.lockToClaim(stride)
	b := t.Backlog
	if b != nil {
		b.running--
	}
	// Read under the lock, solo is as new as any task in the lane.
	switch solo := l.s.solo.Load(); {
	case solo != l && solo != anyLane:
	case !l.ready.Empty():
		l.claimNext(t)
		claimed = true
	case b != nil:
		claimed = b.claim(t) // into the place that has just come free
	}
	if b == nil {
		b = t.Backlog
	}
	if !claimed {
		t.Backlog = nil
	}
	if b == nil {
		l.mu.Unlock()
	} else {
		l.unlock(b)
	}
	return claimed
}

// serveSame is serve, but changes nothing unless the next task is of t's own backlog.
func (l *Lane) serveSame(t *Task, stride *Stride) bool {
	l.lockToClaim(stride)
	b, solo, first := t.Backlog, l.s.solo.Load(), l.ready.Front()
	alone := first == nil || first == &b.link && l.ready.Next(first) == nil
	next := b.len > 0 && b.jobs == nil && b.running <= b.limit // a flush or a refusal counts as running too
	if solo != l && solo != anyLane || !alone || !next {
		l.mu.Unlock()
		return false
	}
	b.running--
	b.claim(t)
	l.unlock(b)
	return true
}
