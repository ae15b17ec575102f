package sched

// Waiting for a backlog to have room, or to close. The lock of its lane guards it.
// See backlog.go for the invariants, and lane.go for the lock order.

import "github.com/bobbin/bobbin/internal/caller"

// Join is for the opener of b. It finishes t, which is zero or a task of b, and
// closes b if that was the last. Otherwise, if help is set, it tries to claim the next.
func (b *Backlog) Join(t *Task, help bool) (claimed, closed bool) { return b.lane.join(b, t, help) }

func (l *Lane) join(b *Backlog, t *Task, help bool) (claimed, closed bool) {
	l.mu.Lock()
	if t.Backlog != nil {
		b.running--
		t.Backlog = nil
	}
	if closed = b.quiet(); closed {
		b.close()
	} else {
		claimed = help && b.claim(t)
	}
	l.unlock(b)
	return claimed, closed
}

// Await is Join for an opener that is in no task, and so has nothing to run or to
// record. It parks until b has closed, or else until quit, which may be nil, is ready.
func (b *Backlog) Await(quit <-chan struct{}) (closed bool) { return b.lane.await(b, quit) }

func (l *Lane) await(b *Backlog, quit <-chan struct{}) (closed bool) {
	l.mu.Lock()
	if !b.quiet() {
		wake := make(chan struct{}, 1)
		for ; !b.quiet(); l.mu.Lock() {
			b.joiner = wake
			several := l.listing != nil && b.len > 1
			if l.mu.Unlock(); several {
				l.s.beforeParking()
			}
			if quit == nil {
				<-wake
				continue
			}
			select {
			case <-wake:
			case <-quit:
				return false
			}
		}
	}
	b.close()
	l.unlock(b)
	return true
}

func (b *Backlog) close() {
	b.dropBuffer()
	b.closed, b.joiner = true, nil
	b.wakeAll()
}

// enroll has w woken when what it waits for comes about, or reports false if it has.
func (l *Lane) enroll(b *Backlog, w *Wait) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch w.jobs = b.jobs; {
	case w.Kind == caller.ForGroup:
		b.joiner = w.wake
		return !b.quiet()
	case w.Kind != caller.ForBacklog:
		return true
	case b.full() && !w.crowdLink.Listed():
		b.crowd.PushBack(&w.crowdLink, w)
	}
	return b.full()
}

// withdraw takes w out of the line for room.
func (l *Lane) withdraw(b *Backlog, w *Wait) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.crowd.Remove(&w.crowdLink)
	b.passedBy = 0
}
