package stress

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bobbin/bobbin"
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
	f := &future{submitter: *a}
	a.prepare(&f.task, p, a.share())
	f.maybeBelow |= a.maybeBelow
	publish := d.oneIn(4)
	if f.published = a.published || publish; f.published {
		f.maybeBelow = everyOwner
	}
	f.doomed.Store(a.barredFrom(p.owner) || a.ctx.Err() != nil)
	defer func() {
		if f.handle == nil {
			return // it ran on this goroutine, and called Goexit
		}
		if !f.check() {
			a.mu.Lock()
			a.futures = append(a.futures, f)
			a.mu.Unlock()
		}
	}()
	a.submitting(p, func() { f.handle = bobbin.Submit(a.ctx, p.Pool, f.run) })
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
	a.calling(f.pool, func() { _, _ = f.handle.Wait(ctx) })
	if gaveUp := ctx.Err() != nil; !f.check() && !gaveUp {
		a.failf("Wait returned before its future had settled")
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
	case fate(f.fate.Load()) != started:
		f.checkLoss(err)
	case f.ctx.Err() == nil:
		f.failf("a future's context outlived it")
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
	switch {
	case err == nil:
	case errors.Is(err, bobbin.ErrDropped) && errors.Is(err, bobbin.ErrFull):
		explained = p.sheds()
		p.shed.Add(1)
	case errors.Is(err, bobbin.ErrDropped):
		explained = f.aborting.has(p.chain)
	default:
		explained = by.mayBeRefused(p, err, false) || f.cancelled.Load() && errors.Is(err, errCancelled) ||
			by.ctx.Err() != nil && f.aborting.has(p.chain)
	}
	if !explained {
		f.failf("a future of %s never ran, and holds %v", p.name, err)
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
