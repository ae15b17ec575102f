package caller

// The one record of a wait. See caller.go for the invariants.

import (
	"context"

	"github.com/bobbin/bobbin/internal/list"
)

// A Kind says what a wait is for.
type Kind uint8

const (
	ForFuture  Kind = iota + 1 // the end of On
	ForGroup                   // the end of the tasks of On
	ForBacklog                 // room in the backlog of On
	ForResult                  // something that the tasks of On produce
	ForRoom                    // room in the queue of Owner
	ForOwner                   // the end of Owner, or of its work
)

// A Wait is a goroutine's stay in a bobbin call that may block.
type Wait struct {
	Kind  Kind
	On    *Target
	Owner *Owner

	// Record is for monitors: the scheduler's record of the wait, or else a
	// <-chan struct{} that is closed once the tasks of Owner have ended. It may be nil.
	Record any

	// Set by Begin.
	Ctx     context.Context
	Caller  *Caller
	Frame   *Frame // nil outside any task
	Bounded bool   // a deadline ends the wait before it ends the waiting task

	link list.Link[Wait] // in On.waits
}

// Begin makes w a wait by c that gives up when ctx, which may be nil, ends.
func (w *Wait) Begin(ctx context.Context, c *Caller) {
	if w.Ctx, w.Caller, w.Frame = ctx, c, c.Frame(); w.Frame == nil || ctx == nil {
		return
	}
	if deadline, ok := ctx.Deadline(); ok {
		own, has := w.Frame.Ctx.Deadline()
		w.Bounded = !has || deadline.Before(own)
	}
}

// Park tells the hosts of the goroutine's tasks that it is about to block.
func (w *Wait) Park() {
	w.record(w)
	for c := w.Caller; c != nil; c = c.outer {
		if c.Host != nil {
			c.Host.Park()
		}
	}
}

// Resume undoes Park. It may block, until a worker has its slot back.
func (w *Wait) Resume() {
	w.record(nil)
	w.Caller.resume()
}

// resume goes from the outside in, so that all the tasks stay parked while the
// outermost's worker waits for its slot.
func (c *Caller) resume() {
	if c == nil {
		return
	}
	if c.Host != nil {
		defer c.Host.Resume()
	}
	c.outer.resume()
}

func (w *Wait) record(parked *Wait) {
	if f := w.Frame; f != nil {
		f.caller.setWait(f, parked)
	}
}

func (c *Caller) setWait(f *Frame, parked *Wait) {
	c.mu.Lock()
	f.wait = parked
	f.parks++
	c.mu.Unlock()
}

// Link lets [Behind] follow w, a task's wait for a future. Like Unlink, it
// requires the lock of the future's scheduler.
func (w *Wait) Link() { w.On.waits.PushBack(&w.link, w) }

// Unlink undoes Link, if that was called.
func (w *Wait) Unlink() {
	if w.link.Listed() {
		w.On.waits.Remove(&w.link)
	}
}
