package bobbin

// Admission: whether a task enters the queue, and what happens when it is full.
//
// Invariants:
//   - Blocked submitters are admitted in order by whoever makes room, so none
//     wakes to find its place taken.
//   - A submitter leaves Pool.blocked exactly once, under Pool.mu: it is sent a
//     verdict, or it gives up.
//
// See pool.go for the lock order.

import (
	"context"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/ring"
	"github.com/bobbin/bobbin/internal/yield"
)

// Go hands task to the pool and does not wait for it. If it returns an error,
// the task never runs: [ErrStopped], [ErrFull], or the cause of ctx.
//
// The task is detached. ctx bounds the wait for room in the queue and nothing
// after it. The task's context has the values of ctx, and ends only if the pool
// is aborted. Go allocates nothing while ctx repeats. It panics if task is nil.
func (p *Pool) Go(ctx context.Context, task Task, opts ...TaskOption) error {
	return p.submit(ctx, task, opts, p.cfg.WhenFull)
}

// TryGo is like [Pool.Go], but if the queue is full it returns [ErrFull],
// whatever the pool's policy.
func (p *Pool) TryGo(ctx context.Context, task Task, opts ...TaskOption) error {
	return p.submit(ctx, task, opts, Reject)
}

func (p *Pool) submit(ctx context.Context, task Task, opts []TaskOption, policy FullPolicy) error {
	if task == nil {
		panic("bobbin: nil task")
	}
	if ctx.Err() != nil || p.owner.node.Err() != nil {
		return p.refuse(ctx)
	}
	name, queued := nameIn(opts, ""), p.tracer.now()
	c := p.queue.ring.Load().QuickReserve()
	if c == nil {
		if c = p.reserve(ctx, policy); c == nil {
			return p.admit(ctx, &entry{task: task, ctx: ctx, name: name, queued: queued}, policy)
		}
	}
	yield.Point()
	e := &c.Value
	e.task, e.ctx, e.name, e.queued = task, ctx, name, queued
	c.Publish()
	yield.Point()
	if p.flags.Load()&wantsWork != 0 && !p.lingering.Load() {
		p.poke()
	}
	return nil
}

// reserve finds a place in the queue with no lock, or returns nil.
func (p *Pool) reserve(ctx context.Context, policy FullPolicy) *ring.Cell[entry] {
	for tries := 0; ctx.Err() == nil; tries++ {
		r := p.queue.ring.Load()
		if c := r.Reserve(); c != nil {
			return c
		}
		full := p.queueSize > 0 && r.Cap() >= p.queueSize && p.flags.Load()&(gated|overstaffed) == 0
		if !full || policy != Block || tries == patience || currentVisit().occupies(p) {
			break
		}
		p.yieldForRoom()
	}
	return nil
}

// elastic reports whether there is a worker for every task.
func (p *Pool) elastic() bool { return p.cfg.Workers == Unlimited && p.cfg.Thread == nil }

// sureToGrow reports whether a worker will come for every task, come what may.
func (p *Pool) sureToGrow() bool { return p.elastic() && p.cfg.WorkerInit == nil }

// refuse turns away a submit because ctx has ended or the pool is aborted.
func (p *Pool) refuse(ctx context.Context) error {
	p.mu.Lock()
	p.rejected++
	p.mu.Unlock()
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return ErrStopped
	case p.owner.node.Err() != nil:
		return because(ErrStopped, cause)
	default:
		return cause
	}
}

// admits reports whether caller may add work. It requires p.mu.
func (p *Pool) admits(caller *visit) bool {
	return !p.owner.node.Ended() && !p.dismissed && (p.gate == nil || caller.worksBelow(p.gate))
}

// room is how many tasks the queue may hold: QueueSize, and one for each worker
// that is free to take one. It requires p.mu.
func (p *Pool) room() int {
	free := p.limit - p.occupied
	switch {
	case p.cfg.Slots != nil && p.queueSize > 0:
		free = 0 // a worker with no slot is not free
	case p.retrier.set && p.cfg.Workers != Unlimited:
		free = p.staff() - p.occupied
	}
	return saturatingAdd(p.queueSize, max(free, 0))
}

// admit is the slow path of every submit.
func (p *Pool) admit(ctx context.Context, e *entry, policy FullPolicy) error {
	if ctx.Err() != nil {
		return p.refuse(ctx)
	}
	caller := currentVisit()
	p.mu.Lock()
	if !p.admits(caller) {
		p.rejected++
		p.mu.Unlock()
		return ErrStopped
	}
	if p.blocked.Empty() && p.queue.push(e, p.room()) {
		p.unlock()
		return nil
	}
	switch policy {
	case Block:
		if !caller.occupies(p) {
			return p.block(ctx, e, caller)
		}
		p.queue.push(e, Unlimited) // to wait here could be to wait for itself
		p.unlock()
	case Reject:
		p.rejected++
		p.unlock()
		return ErrFull
	case CallerRuns:
		p.runOnCaller(e)
	case DropNewest:
		p.tally.accepted++
		p.shedOne(*e)
	case DropOldest:
		p.displaceOldest(e)
	}
	return nil
}

// displaceOldest queues e in the place of the oldest task, and unlocks p.mu.
func (p *Pool) displaceOldest(e *entry) {
	p.queue.seal(true)
	var oldest entry
	full := p.queue.len() >= p.room() && p.queue.pop(&oldest)
	p.queue.push(e, Unlimited)
	if full {
		p.shedOne(oldest)
	} else {
		p.unlock()
	}
}

// runOnCaller unlocks p.mu and runs e on the calling goroutine.
func (p *Pool) runOnCaller(e *entry) {
	r := &runner{}
	r.init(p, nil)
	p.tally.accepted++
	p.callers++
	p.runners.PushBack(&r.link, r)
	p.unlock()

	r.visit.begin()
	defer func() {
		r.visit.end()
		p.mu.Lock()
		p.callers--
		p.forget(r)
		p.unlock()
	}()
	r.marked(func() { r.runEntry(e) })
}

// A submitter is a call that waits for room in the queue.
type submitter struct {
	link    list.Link[submitter] // guarded by Pool.mu
	entry   entry
	caller  *visit
	gaveUp  <-chan struct{}
	verdict chan error
}

// block unlocks p.mu, and waits until e is admitted or refused.
func (p *Pool) block(ctx context.Context, e *entry, caller *visit) error {
	p.unlock()
	yield.Point()
	s := p.spare.Swap(nil)
	if s == nil {
		s = &submitter{verdict: make(chan error, 1)}
	}
	s.entry, s.caller, s.gaveUp = *e, caller, ctx.Done()

	p.mu.Lock()
	p.blocked.PushBack(&s.link, s)
	p.blockedSize++
	if !p.admits(caller) {
		p.answer(s, ErrStopped)
	}
	p.unlock()

	pause := caller.pause()
	p.stalled.Add(1)
	err := p.awaitVerdict(ctx, s)
	p.stalled.Add(-1)
	*s = submitter{verdict: s.verdict}
	p.spare.Store(s)
	pause.resume()
	return err
}

func (p *Pool) awaitVerdict(ctx context.Context, s *submitter) error {
	var err error
	select {
	case err = <-s.verdict:
	case <-s.gaveUp:
		yield.Point()
		p.mu.Lock()
		if s.link.Listed() {
			p.answer(s, context.Canceled)
		}
		p.unlock()
		err = <-s.verdict
	}
	if err == context.Canceled { //nolint:errorlint // our own signal, never wrapped
		return context.Cause(ctx)
	}
	return err
}

// answer ends the wait of s. It requires p.mu.
func (p *Pool) answer(s *submitter, verdict error) {
	p.blocked.Remove(&s.link)
	p.blockedSize--
	if verdict != nil {
		p.rejected++
	}
	s.verdict <- verdict
}

// admitBlocked moves blocked submitters' tasks to the queue while it has room.
// It requires p.mu.
func (p *Pool) admitBlocked() {
	for !p.blocked.Empty() && !p.owner.node.Ended() {
		s := p.blocked.Front().Value
		select {
		case <-s.gaveUp:
			p.answer(s, context.Canceled)
		default:
			if !p.queue.push(&s.entry, p.room()) {
				return
			}
			p.answer(s, nil)
		}
	}
}

// refuseBlocked wakes the submitters that may no longer add work. It requires p.mu.
func (p *Pool) refuseBlocked() {
	for s := range p.blocked.All() {
		if !p.admits(s.caller) {
			p.answer(s, ErrStopped)
		}
	}
}
