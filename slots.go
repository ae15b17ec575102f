package bobbin

import (
	"context"
	"time"
)

const slotTurn = 20 * time.Millisecond

// Slots is a budget of running workers that a pool shares with other pools or
// processes. Package jobserver has the one that GNU make hands out.
//
// A worker takes a slot before it claims a task. It gives the slot back when it
// goes idle, when it exits for any reason, and while it is parked in a bobbin
// call, such as the wait for a group. It takes a slot again before that call
// returns, so hold no lock across one if other tasks need that lock. It also gives
// it back between tasks after 20 ms, so that pools which share slots take turns.
// It keeps the slot in the waits of package cancellation.
type Slots interface {
	// Acquire waits for a slot, and returns a function that gives it back. The
	// pool cancels ctx when no work remains. Any other error, and a panic here or
	// in release, is logged and aborts the pool; a task that was parked then goes on
	// without a slot. Neither may call [runtime.Goexit]. While either blocks, it can hold
	// up the pool's tasks that wait for the same [Resource] as its worker's task does.
	// So neither should wait for a task of the pool.
	Acquire(ctx context.Context) (release func(), err error)
}

// turnIsOver reports whether w, which may be nil, has had its slot for long enough.
func (w *worker) turnIsOver() bool {
	return w != nil && w.slot != nil && time.Since(w.slotSince) >= slotTurn
}

// takeTurns is called by a waiter, before it looks for a task and after it has run one.
// It reports whether w, which may be nil, has let others have its slot.
func (w *worker) takeTurns() bool {
	over := w.turnIsOver()
	if over {
		w.park()
		w.resume()
	}
	return over
}

// acquireSlot takes a slot, unless wanted ends or that fails.
func (w *worker) acquireSlot(wanted context.Context) {
	w.pool.callLimiter(wanted, "Slots", func(wanted context.Context) error {
		release, err := w.pool.cfg.Slots.Acquire(wanted)
		if err == nil {
			if w.slot, w.slotSince = release, time.Now(); release == nil {
				w.slot = func() {}
			}
		}
		return err
	})
}

// releaseSlot reports whether w has given back a slot.
func (w *worker) releaseSlot() bool {
	release := w.slot
	if release == nil {
		return false
	}
	w.slot = nil
	return w.pool.callLimiter(context.Background(), "Slots", func(context.Context) error { release(); return nil })
}
