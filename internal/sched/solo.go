package sched

// A backlog with no scheduler, which starts a goroutine for each task that has none.
//
// Invariants:
//   - While a task could start, one goroutine is on its way to claim it, and has the next
//     on its way before it runs that task. So no task waits for another to end.
//   - The backlog waits for that goroutine even if no task is left. Otherwise an opener
//     that goes straight on to its next group would keep it from ever being scheduled,
//     and thousands would pile up.
//   - Once in a backlog's life, that goroutine may be its opener. It claims nothing, but
//     starts another if a task is still waiting. Short tasks have all ended by then, so
//     the wake-up that it needed anyway saves a goroutine.
//
// Lane.mu guards the backlog; see lane.go for the lock order.

import (
	"context"

	"github.com/bobbin/bobbin/internal/yield"
)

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

// Next is for Serve. It finishes t, which is zero in the first call, and claims
// the next task.
func (b *Backlog) Next(t *Task, stride *Stride) bool { return b.lane.next(b, t, stride) }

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

// unlockSolo is the end of [Lane.unlock] for a lane with no scheduler.
func (l *Lane) unlockSolo(b *Backlog) {
	spawn := b.link.Listed() && !b.searching
	if spawn {
		if b.searching = true; b.standby && b.joiner != nil {
			spawn, b.standby = false, false
			l.woken.add(b.joiner)
		}
	}
	woken := l.woken.take()
	l.mu.Unlock()
	yield.Point()
	if woken.send(); spawn {
		go b.Group.Serve()
	}
}

// standBy parks the opener of b until it is woken, perhaps instead of a call of Serve.
// It requires l.mu, which it gives up meanwhile.
func (l *Lane) standBy(b *Backlog, wake chan struct{}) {
	b.joiner, b.standby = wake, true
	l.mu.Unlock()
	<-wake
	yield.Point()
	l.mu.Lock()
	if b.standby {
		b.standby = false
	} else if b.searching = false; b.startable() {
		l.unlock(b)
		l.mu.Lock()
	}
}
