package bobbin

// Tasks that were accepted and will never run. Whoever takes one from the queue
// to drop it takes one of Pool.holds under the same lock, so that the pool
// cannot finish before the loss has been told.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/unwind"
	"github.com/bobbin/bobbin/internal/yield"
)

// dropLogDelay gathers the drops of an overloaded pool into one line a second.
const dropLogDelay = time.Second

// Dropped describes a task of [Pool.Go] that was accepted and will never run there.
type Dropped struct {
	Task  Task
	Name  string
	Cause error // the abort's cause, or ErrFull
}

// shedOne drops a task for want of room, and unlocks p.mu.
func (p *Pool) shedOne(e entry) {
	p.shed++
	p.countDrop(&e)
	if p.unlogged > 0 && !p.dropLogger.set {
		p.dropLogger.start(dropLogDelay, p.logDropsLater)
	}
	p.holds++
	p.unlock()
	defer p.release()
	p.tellDrop(&e, ErrFull)
}

// countDrop requires p.mu.
func (p *Pool) countDrop(e *entry) {
	p.tally.dropped++
	if e.task != nil && p.cfg.OnDrop == nil {
		p.unlogged++
	}
}

// dropQueue carries out an abort. Only the first call finds anything to do.
func (p *Pool) dropQueue() {
	yield.Point()
	p.mu.Lock()
	if p.aborted || p.dismissed {
		p.mu.Unlock()
		return
	}
	p.aborted = true
	p.queue.seal(true)
	p.refuseBlocked()
	lost := make([]entry, 0, p.queue.len())
	for e := (entry{}); p.queue.pop(&e); {
		p.countDrop(&e)
		lost = append(lost, e)
	}
	p.queue.refit()
	p.holds++
	p.unlock()

	defer p.release()
	defer p.logDrops()
	p.owner.stop()
	p.tellDrops(lost, p.owner.node.Cause())
}

// tellDrops tells of every task in lost, even if a hook panics or exits.
func (p *Pool) tellDrops(lost []entry, cause error) {
	unwind.Through(func() bool {
		if len(lost) == 0 {
			return false
		}
		e := &lost[0]
		lost = lost[1:]
		p.tellDrop(e, cause)
		return true
	})
}

func (p *Pool) tellDrop(e *entry, cause error) {
	if j := e.job(); j != nil {
		j.lose(OutcomeDropped, because(ErrDropped, cause))
		return
	}
	if p.tracer == nil && p.cfg.OnDrop == nil {
		return
	}
	ctx, task := context.WithoutCancel(valuesOf(e.ctx)), labelOf(e.name, e.task)
	if p.tracer != nil {
		p.tracer.taskLost(ctx, p, task, phaseOf(ctx), e.queued, OutcomeDropped)
	}
	if p.cfg.OnDrop != nil {
		p.hook(func() { p.cfg.OnDrop(ctx, Dropped{Task: e.task, Name: task.String(), Cause: cause}) })
	}
}

func (p *Pool) logDropsLater() {
	p.mu.Lock()
	p.dropLogger.set = false
	if p.dismissed {
		p.mu.Unlock()
		return
	}
	p.exited.Add(1) // a hold would be too late for a pool that has drained
	p.mu.Unlock()
	defer p.exited.Done()
	p.logDrops()
}

func (p *Pool) logDrops() {
	p.mu.Lock()
	count := p.unlogged
	p.unlogged = 0
	p.mu.Unlock()
	if count > 0 {
		p.hook(func() { p.logError(p.context(), "tasks dropped", "count", count) })
	}
}

// dropping reports whether dropQueue has nothing left to start.
func (p *Pool) dropping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.aborted || p.dismissed
}
