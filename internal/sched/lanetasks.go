package sched

// The steps by which a lane changes one of its backlogs, each under Lane.mu. See
// backlog.go for the invariants, and lane.go for the lock order.

import "context"

func (l *Lane) add(b *Backlog, f func(context.Context) error, origin *Origin, mode Mode) Added {
	if !l.mu.TryLock() {
		if b.long.Load() {
			fallBehind() // bursts of adding and of claiming beat taking turns by the task
		}
		l.mu.Lock()
	}
	refusal := b.refusal(mode)
	if refusal == 0 && b.jobs != nil {
		refusal = NeedsJob
	}
	if refusal != 0 {
		l.mu.Unlock()
		return refusal
	}
	b.put(f, origin)
	b.len++
	l.queued++
	l.accepted++
	added := Runnable
	if b.len > b.limit-b.running {
		added = Limited
	}
	l.unlock(b)
	return added
}

func (l *Lane) next(b *Backlog, t *Task, stride *Stride) bool {
	l.lockToClaim(stride)
	if t.Backlog == nil {
		b.searching = false
	} else {
		b.running--
	}
	t.Backlog = nil
	claimed := b.claim(t)
	l.unlock(b)
	return claimed
}

// keepOpen counts one more task of b as running, unless b has closed.
func (l *Lane) keepOpen(b *Backlog) bool {
	l.mu.Lock()
	if b.closed {
		l.mu.Unlock()
		return false
	}
	b.running++
	l.unlock(b)
	return true
}

func (l *Lane) finish(b *Backlog) {
	l.mu.Lock()
	b.running--
	l.unlock(b)
}

// flush takes out the queued tasks of b, or leaves that to the caller if they are jobs.
// If it returns any, b stays open until finishFlush.
func (l *Lane) flush(b *Backlog) (lost []Task, jobs *groupJobs) {
	l.mu.Lock()
	defer l.unlock(b)
	b.flushed = true
	b.wakeAll()
	if b.jobs != nil || b.len == 0 {
		return nil, b.jobs
	}
	lost = make([]Task, b.len)
	for i := range lost {
		t := &lost[i]
		t.Func, t.Backlog = b.take(i, &t.Origin), b
	}
	l.queued -= b.len
	b.taken, b.len = b.taken+int64(b.len), 0
	b.running++
	l.losing++
	return lost, nil
}

func (l *Lane) finishFlush(b *Backlog) {
	l.mu.Lock()
	b.running--
	l.losing--
	l.unlock(b)
}
