package stress

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// counts is the program's own record of a pool's tasks.
type counts struct {
	submitted, refused atomic.Int64 // refused leaves out futures, whose errors may be echoes
	started            atomic.Int64
	completed, crashed atomic.Int64
	lost               atomic.Int64 // dropped, skipped, or a future that was refused
	lostFutures        atomic.Int64
	retried            atomic.Int64
	between            atomic.Int64 // those of completed that wait for another attempt
	holding            atomic.Bool  // it may have held a task since it last had none
}

func (c *counts) running() int64 { return c.started.Load() - c.completed.Load() - c.crashed.Load() }

func (c *counts) unaccounted() int64 {
	return c.submitted.Load() - c.refused.Load() - c.started.Load() - c.lost.Load()
}

// A fate is given to each task at most once. The counts show that none goes without.
type fate int32

const (
	undecided fate = iota
	started
	refused
	lost
)

func (f fate) String() string { return [...]string{"undecided", "started", "refused", "lost"}[f] }

// A task is an actor that the library starts. It is also its own error and panic value.
type task struct {
	actor
	schedule
	fate   atomic.Int32
	doomed atomic.Bool // its context ended before it could have started
	parent *task       // that submitted it, if any
	loose  bool        // it is a task of Go
	line   *line
	place  int64 // in line

	state   *workerState // of its worker, if that has one
	beneath *task        // the waiter that runs it there

	// Plain, so that the race detector checks that whoever joins the task may read them.
	returned bool
	result   error
}

func (t *task) Error() string { return fmt.Sprintf("task %p failed", t) }

// A line is a run of tasks from one goroutine, which one worker must start in order.
type line struct {
	length int64
	last   atomic.Int64
}

func (l *line) add(t *task) {
	l.length++
	t.line, t.place = l, l.length
}

// prepare makes t a task of p, which is nil for RunGroup.
func (a *actor) prepare(t *task, p *pool, budget int) {
	t.program, t.dice, t.pool, t.budget = a.program, a.dice.fork(), p, budget
	t.self, t.parent = t, a.self
	if p != nil {
		t.standing = standing{held: p.id, below: p.chain, maybeBelow: p.chain, awaitedBy: p.chain, scope: p.parent}
		if p.cfg.WhenFull == bobbin.CallerRuns {
			t.maybeBelow |= a.maybeBelow
			t.published, t.firstLock, t.confined = a.published, a.firstLock, a.confined
		}
	}
	t.counts().submitted.Add(1)
}

func (t *task) counts() *counts {
	if t.pool == nil {
		return &t.unpooled
	}
	return &t.pool.counts
}

func (t *task) decide(f fate) {
	if was := fate(t.fate.Swap(int32(f))); was != undecided {
		t.failf("a task was %v and then %v", was, f)
	}
}

// run is the body of every task.
func (t *task) run(ctx context.Context) error {
	t.ctx = ctx
	t.begin()
	defer t.end()
	d := &t.dice
	if d.oneIn(t.odds.yield) {
		runtime.Gosched()
	}
	t.act()
	if d.oneIn(t.odds.nap) {
		t.doze()
	}
	if t.retries && d.oneIn(3) {
		t.result = t
	} else {
		t.result = t.conclude(t)
	}
	t.returned = true
	return t.result
}

// conclude ends a task or a body in a random way.
func (a *actor) conclude(failure error) error {
	switch d := &a.dice; {
	case d.oneIn(a.odds.panic):
		panic(failure)
	case d.oneIn(a.odds.goexit):
		runtime.Goexit()
	case d.oneIn(a.odds.fail):
		return failure
	case d.oneIn(4):
		return a.ctx.Err()
	}
	return nil
}

func (t *task) begin() {
	if t.beginAttempt(); t.attempts == 1 {
		t.decide(started)
		t.counts().started.Add(1)
	}
	if t.doomed.Load() {
		t.failf("a task started although its context had ended")
	}
	thorough := t.dice.oneIn(8)
	if thorough && t.ctx.Value(programKey{}) != t.program {
		t.failf("a task's context lacks the submitter's values")
	}
	p := t.pool
	if p == nil {
		return
	}
	p.rate.spend()
	t.onWorker = true
	if inline := p.cfg.WhenFull == bobbin.CallerRuns; inline || thorough || p.cfg.WorkerInit != nil {
		var worker bobbin.Worker
		worker, t.onWorker = bobbin.WorkerOf(t.ctx)
		if !t.onWorker && !inline {
			t.failf("a task of %s is not on a worker", p.name)
		}
		if p.cfg.WorkerInit != nil {
			t.enter(worker.State.(*workerState))
		}
	}
	t.occupy(p, 1)
	if t.line != nil && t.line.last.Swap(t.place) > t.place && p.serial() {
		t.failf("%s started a goroutine's tasks out of order", p.name)
	}
}

// enter checks that t's worker is its pool's, and is not running it on top of a
// task that does not wait for it.
func (t *task) enter(state *workerState) {
	if state.pool != t.pool || state.gone {
		t.failf("a task of %s has the state %+v", t.pool.name, state)
	}
	t.state, t.beneath = state, state.top.Swap(t)
	ancestor := t
	for t.beneath != nil && ancestor != nil && ancestor != t.beneath {
		ancestor = ancestor.parent
	}
	if t.beneath != nil && (t.loose && t.turn == nil || ancestor == nil && !t.published) {
		t.failf("a waiter in %s ran a task that it does not await", t.pool.name)
	}
}

func (t *task) end() {
	t.endAttempt()
	if t.state != nil {
		t.state.top.Store(t.beneath)
	}
	if p := t.pool; p != nil {
		t.occupy(p, -1)
		p.checkNotJoined("a task")
		if t.aborted.has(p.chain) || p.parent != nil && p.parent.ctx.Err() != nil {
			p.cut.Store(true)
			if t.ctx.Err() == nil {
				t.failf("the abort of %s did not cancel a task", p.name)
			}
		}
	}
	if t.returned {
		t.counts().completed.Add(1)
	} else {
		t.counts().crashed.Add(1)
	}
}

// A dropNotice is the context with which OnDrop tells a task that it was dropped.
type dropNotice struct {
	context.Context
	cause error
}

func (t *task) noteDrop(cause error) {
	p := t.pool
	t.decide(lost)
	p.lost.Add(1)
	switch {
	case cancellation.IsDerived(cause) && t.lostADependency(), errors.Is(cause, bobbin.ErrFull) && p.sheds():
		p.shed.Add(1)
	case !t.aborting.has(p.chain):
		t.failf("%s dropped a task because of %v", p.name, cause)
	}
}

func (t *task) runDetached(ctx context.Context) {
	if notice, dropped := ctx.(dropNotice); dropped {
		t.noteDrop(notice.cause)
		return
	}
	if ctx.Err() != nil && !t.aborting.has(t.pool.chain) {
		t.failf("a task of Go was cancelled, but %s was not aborted", t.pool.name)
	}
	if t.timeout == 0 && t.pool.detachedCtx.Load() == nil {
		t.pool.detachedCtx.Store(new(ctx))
	}
	_ = t.run(ctx)
}

func (a *actor) detach() { a.goOn(a.target(), a.share(), nil) }

// flood submits a run of small tasks.
func (a *actor) flood() {
	p, l := a.target(), new(line)
	for n := a.burst(); n >= 0 && (a.goOn(p, 0, l) || !a.dice.oneIn(32)); {
		n--
	}
}

// goOn submits a task with Go or TryGo, and reports whether it was accepted.
func (a *actor) goOn(p *pool, budget int, l *line) bool {
	t := &task{loose: true}
	a.prepare(t, p, budget)
	a.drawOptions(t, l, t.firstLock)
	try := a.dice.oneIn(8) || !a.maySubmit(p)
	barred := a.barredFrom(p.owner) || a.ctx.Err() != nil
	var err error
	if try {
		err = p.TryGo(a.ctx, t.runDetached, t.opts...)
	} else {
		a.submitting(p, func() { err = p.Go(a.ctx, t.runDetached, t.opts...) })
	}
	if t.noteSubmitted(); err == nil {
		if t.waitInKey(1); barred {
			a.failf("%s accepted a task that it had to refuse", p.name)
		}
		return true
	}
	t.decide(refused)
	p.refused.Add(1)
	if t.onDone && (t.heard.Load() != 1 || !errors.Is(t.heardErr, err)) {
		a.failf("%s refused a task with %v, but OnDone got %v", p.name, err, t.heardErr)
	}
	if t.onDone && p.cfg.OnDrop == nil {
		p.lost.Add(-1) // OnDone took it for a drop
	}
	if !a.mayBeRefused(p, err, try) {
		a.failf("%s refused a task for no reason: %v", p.name, err)
	}
	return false
}

// maySubmit reports whether Go and Submit are sure not to close a cycle of waits.
func (a *actor) maySubmit(p *pool) bool {
	return a.mayWaitFor(p) || p.cfg.WhenFull != bobbin.Block && p.cfg.WhenFull != bobbin.CallerRuns
}

// submitting makes a call of Go or Submit.
func (a *actor) submitting(p *pool, call func()) {
	if a.pool != nil && p.cfg.WhenFull == bobbin.CallerRuns && a.schedules {
		p.overfilled.Store(true) // as under Block, if it is paused
	}
	if p == a.pool && p.cfg.WhenFull == bobbin.Block {
		p.overfilled.Store(true)
		call() // it neither waits nor runs the task
		return
	}
	a.calling(p, call)
}

func (a *actor) mayBeRefused(p *pool, err error, try bool) bool {
	switch {
	case a.ctx.Err() != nil && errors.Is(err, context.Cause(a.ctx)):
		return true
	case errors.Is(err, bobbin.ErrFull):
		bounded := p.cfg.Workers != bobbin.Unlimited && p.cfg.QueueSize != bobbin.Unlimited
		return (bounded || p.cfg.KeyQueueSize > 0) && (try || p.cfg.WhenFull == bobbin.Reject)
	}
	return errors.Is(err, bobbin.ErrStopped) && a.mayBeBarredFrom(p.owner)
}
