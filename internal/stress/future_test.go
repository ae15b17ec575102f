package stress

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// A future is a task of Submit.
type future struct {
	task
	handle    *bobbin.Future[*future]
	submitter actor // as it was at the time
	cancelled atomic.Bool
	checked   atomic.Bool
}

func (f *future) run(ctx context.Context) (*future, error) { return f, f.task.run(ctx) }

// useFuture submits a task, and may cancel it, publish it and wait for it.
func (a *actor) useFuture() {
	p, d := a.target(), &a.dice
	if !a.maySubmit(p) {
		return
	}
	f := a.newFuture(p, a.share())
	publish, depend := d.oneIn(4), a.odds.options.after > 0 && d.oneIn(2)
	if publish || depend {
		f.published, f.maybeBelow = true, everyOwner
	}
	firstKey := f.firstLock
	if p.cfg.PerKey > 1 && (publish || depend || a.held >= p.id) {
		firstKey = keyCount // no task of p may wait for it
	}
	a.drawOptions(&f.task, nil, firstKey)
	if a.submitFuture(f); depend {
		a.recent[d.below(len(a.recent))] = f
	}
	if publish {
		p.published.Store(f)
	}
	if d.oneIn(2) {
		a.actAWhile()
	}
	switch d.below(12) {
	case 0:
		a.soon(f.cancel)
	case 1:
		f.cancel()
		if p == a.pool && p.serial() { // no other worker can have claimed it
			f.doomed.Store(true)
		}
	}
	if !d.oneIn(4) {
		a.await(f)
	}
}

func (a *actor) newFuture(p *pool, budget int) *future {
	f := &future{submitter: *a}
	a.prepare(&f.task, p, budget)
	f.maybeBelow |= a.maybeBelow
	if f.published = a.published; f.published {
		f.maybeBelow = everyOwner
	}
	f.firstLock, f.confined = a.firstLock, a.confined
	return f
}

func (a *actor) submitFuture(f *future) {
	p := f.pool
	f.doomed.Store(a.barredFrom(p.owner) || a.ctx.Err() != nil)
	if f.mayBeHeld() {
		p.holding.Store(true)
	}
	a.submitting(p, func() { f.handle = bobbin.Submit(a.ctx, p.Pool, f.run, f.opts...) })
	f.noteSubmitted()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.futures = append(a.futures, f)
}

// hasFailed reports whether f has settled with an error.
func (f *future) hasFailed() bool {
	if !closed(f.handle.Done()) {
		return false
	}
	_, err := f.handle.Wait(context.Background())
	return err != nil
}

func (f *future) cancel() {
	f.cancelled.Store(true)
	f.handle.Cancel(errCancelled)
}

// awaitStranger waits for a future that some other actor submitted.
func (a *actor) awaitStranger() {
	if f := a.target().published.Load(); f != nil && !a.published {
		a.await(f)
	}
}

func (a *actor) await(f *future) {
	if !a.mayWaitFor(f.pool) {
		return
	}
	ctx := pick(&a.dice, a.ctx, a.program.ctx)
	var err error
	a.calling(f.pool, func() { _, err = f.handle.Wait(ctx) })
	a.checkNoCycle(err)
	if gaveUp := ctx.Err() != nil; !f.check() && !gaveUp {
		a.failf("Wait returned before its future had settled")
	}
}

func (w *program) checkNoCycle(err error) {
	if cycle, ok := errors.AsType[*bobbin.CycleError](err); ok {
		w.failf("there is no cycle, but a wait returned %v", cycle)
	}
}

// check reports whether f has settled, and if so checks its result.
func (f *future) check() bool {
	if !closed(f.handle.Done()) {
		return false
	}
	if f.checked.Swap(true) {
		return true
	}
	value, err := f.handle.Wait(context.Background())
	var panicked *bobbin.PanicError
	switch {
	case f.onDone && (f.heard.Load() != 1 || !errors.Is(err, f.heardErr)):
		f.failf("a future holds %v, but OnDone ran %d times and got %v", err, f.heard.Load(), f.heardErr)
	case fate(f.fate.Load()) != started:
		f.checkLoss(err)
	case f.ctx.Err() == nil:
		f.failf("a future's context outlived it")
	case f.between:
		cut := f.cancelled.Load() || f.submitter.ctx.Err() != nil || f.aborting.has(f.pool.chain)
		if !cut || !errors.Is(err, f.result) {
			f.failf("a future that was due another attempt after %v holds %v", f.result, err)
		}
	case f.returned:
		if value != f || err != f.result {
			f.failf("a future holds %p, %v, but its task returned %p, %v", value, err, f, f.result)
		}
	case !errors.Is(err, bobbin.ErrGoexit) && !errors.As(err, &panicked):
		f.failf("a future whose task did not return holds %v", err)
	}
	return true
}

// checkLoss checks the error of a future whose task never ran.
func (f *future) checkLoss(err error) {
	p, by := f.pool, &f.submitter
	f.decide(lost)
	p.lost.Add(1)
	p.lostFutures.Add(1)
	var explained bool
	inherited := errors.Is(context.Cause(by.ctx), bobbin.ErrDropped) // a group can end with another task's drop
	switch {
	case err == nil:
	case cancellation.IsDerived(err): // it may wrap any other
		explained = f.lostADependency() || by.ctx.Err() != nil || f.aborting.has(p.chain)
	case errors.Is(err, bobbin.ErrDropped) && errors.Is(err, bobbin.ErrFull):
		explained = p.sheds() || inherited
		p.shed.Add(1)
	case errors.Is(err, bobbin.ErrDropped):
		explained = f.aborting.has(p.chain) || inherited
	default:
		explained = by.mayBeRefused(p, err, false) || f.cancelled.Load() && errors.Is(err, errCancelled)
		if !explained && by.ctx.Err() != nil { // of two causes, each context keeps the first to reach it
			explained = f.aborting.has(p.chain) || errors.Is(err, errCancelled) || errors.Is(err, context.Canceled)
			// A submitter that waits for Rate asks for Done, by which any context above may reach the task first.
			explained = explained || p.rate != nil && p.cfg.WhenFull == bobbin.CallerRuns
		}
	}
	if !explained {
		f.failf("a future of %s never ran, and holds %v; it was submitted with %v, whose cause is %v", p.name, err, by.ctx, context.Cause(by.ctx))
	}
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
