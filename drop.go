package bobbin

// Tasks that were accepted and will never run. Whoever takes one from the
// scheduler keeps the pool from ending until the loss has been told.

import (
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/caused"
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/unwind"
)

// dropLogDelay gathers the drops of an overloaded pool into one line a second.
const dropLogDelay = time.Second

// Dropped describes a task of [Pool.Go] that was accepted and will never run there.
type Dropped struct {
	Task  Task
	Name  string
	Cause error // the abort's cause, ErrFull, or the error of a dependency
}

// lose ends a task of p, which may be nil, as skipped or dropped. One that has made
// an attempt fails instead.
func lose(p *Pool, t *sched.Task, loss Outcome, cause error) {
	terms, err := termsOf(t), cause
	if terms != nil {
		terms.lost = true
	}
	switch {
	case terms != nil && terms.lastErr != nil:
		if loss, err = OutcomeFailed, caused.By(terms.lastErr, cause); p != nil {
			p.cutShort.Add(1)
			p.noteIfAborted()
		}
	case loss == OutcomeDropped && (t.Go == nil || p.owner.tracing() != nil || terms != nil):
		err = caused.By(ErrDropped, cause)
	}
	if p != nil {
		p.ended[loss].Add(1)
	}
	switch g, j := groupOf(t), jobOf(t); {
	case g != nil:
		defer terms.doneAway(err)
		g.noteLoss(t.Order, loss, err)
		g.tracing().taskLost(g, p, t, loss, err)
	case j != nil:
		defer j.abandon(err)
		p.owner.tracing().taskLost(j, p, t, loss, err)
	default:
		if p.cfg.OnDrop == nil && (terms == nil || len(terms.onDone) == 0) {
			p.drops.add(p)
		}
		defer terms.doneAway(err)
		if p.cfg.OnDrop == nil && p.owner.tracing() == nil {
			return
		}
		ctx := valuesOf(t.Ctx)
		if p.cfg.OnDrop != nil {
			d := Dropped{Task: t.Go, Name: t.Label().String(), Cause: cause}
			defer p.endHook(hasPlan(t), func() { p.cfg.OnDrop(ctx, d) })
		}
		p.owner.tracing().taskLost(ctx, p, t, loss, err)
	}
}

// endHook is hook for the end of a task. If others may be held until f returns, for
// the task's key or its dependency, then f must not wait for the room that they take.
func (p *Pool) endHook(holdsOthers bool, f func()) {
	switch {
	case !holdsOthers:
		p.hook(f)
	case p == nil:
		caller.EndTask(nil, f)
	default:
		caller.EndTask(&p.owner.Owner.Owner, f)
	}
}

// loseAll loses every one of tasks, even if a hook panics or exits.
func loseAll(p *Pool, tasks []sched.Task, loss Outcome, cause error) {
	unwind.Through(func() bool {
		if len(tasks) == 0 {
			return false
		}
		t := &tasks[0]
		tasks = tasks[1:]
		lose(p, t, loss, cause)
		return true
	})
}

// A dropLog counts the drops that no hook has heard of, until they are logged.
type dropLog struct {
	mu    sync.Mutex // a leaf lock; guards the rest
	count int
	timer *time.Timer // set while count is not zero; it counts in Pool.exited
}

func (l *dropLog) add(p *Pool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count++; l.count == 1 {
		p.exited.Add(1)
		l.timer = time.AfterFunc(dropLogDelay, func() {
			defer p.exited.Done()
			l.flush(p)
		})
	}
}

func (l *dropLog) flush(p *Pool) {
	l.mu.Lock()
	count := l.count
	if l.count = 0; count > 0 && l.timer.Stop() {
		p.exited.Done()
	}
	l.mu.Unlock()
	if count > 0 {
		p.hook(func() { p.logError(p.context(), "tasks dropped", "count", count) })
	}
}
