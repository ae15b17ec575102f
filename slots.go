package bobbin

// Invariants:
//   - A worker claims and runs tasks only while it holds a slot.
//   - Only the searcher acquires a slot for new work, so a pool has at most one
//     such Acquire pending.
//
// Acquire and release are user code, and run with no lock held.

import (
	"context"
	"fmt"
)

// Slots is a budget of running workers that a pool shares with other pools or
// processes. Package jobserver has the one that GNU make hands out.
//
// A worker takes a slot before it claims a task. It gives the slot back when it
// goes idle, when it exits for any reason, and while it is parked in a bobbin
// call, such as the wait for a group. It takes a slot again before that call
// returns, so hold no lock across one if other tasks need that lock.
type Slots interface {
	// Acquire waits for a slot, and returns a function that gives it back. The
	// pool cancels ctx when no work remains. Any other error aborts the pool.
	Acquire(ctx context.Context) (release func(), err error)
}

// awaitSlot unlocks Pool.mu, and waits until w has a slot or no work remains.
func (w *worker) awaitSlot() {
	p := w.runner.pool
	ctx, cancel := context.WithCancel(context.WithoutCancel(p.context()))
	defer cancel()
	p.searcher, p.cancelAcquire = w, cancel
	p.unlock()
	w.acquire(ctx)
	p.mu.Lock()
	p.cancelAcquire = nil
	p.mu.Unlock()
}

// acquire takes a slot, unless ctx ends or that fails.
func (w *worker) acquire(ctx context.Context) {
	p := w.runner.pool
	w.hook(func() {
		release, err := p.cfg.Slots.Acquire(ctx)
		switch {
		case err == nil && release == nil:
			w.slot = func() {}
		case err == nil:
			w.slot = release
		case ctx.Err() == nil:
			p.Abort(fmt.Errorf("bobbin: Slots of %s: %w", p.owner.name, err))
		}
	})
}

// reacquire takes a slot for a task that is already under way. Not even an
// abort excuses it, since the task would go on beyond the budget.
func (w *worker) reacquire() { w.acquire(context.WithoutCancel(w.runner.pool.context())) }

// giveSlotBack unlocks Pool.mu and releases the slot of a worker that found no work.
func (w *worker) giveSlotBack() {
	w.runner.pool.unlock()
	w.releaseSlot()
}

// releaseSlot reports whether w had a slot to give back.
func (w *worker) releaseSlot() bool {
	release := w.slot
	if release == nil {
		return false
	}
	w.slot = nil
	w.hook(release)
	return true
}
