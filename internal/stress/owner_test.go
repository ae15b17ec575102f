package stress

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/bobbin/bobbin"
)

// An ownerSet has a bit for each of a program's pools and scopes.
type ownerSet uint64

const (
	everyOwner = ^ownerSet(0)
	maxOwners  = 64
)

type sharedSet struct{ atomic.Uint64 }

func (s *sharedSet) add(owners ownerSet)      { s.Or(uint64(owners)) }
func (s *sharedSet) has(owners ownerSet) bool { return s.Load()&uint64(owners) != 0 }

// stopper is what pools and scopes have in common.
type stopper interface {
	Stop()
	Abort(cause error)
	Shutdown(ctx context.Context) error
	Done() <-chan struct{}
}

// An owner is a pool or a scope. It is also the error of a RunScope's body.
type owner struct {
	*program
	stopper stopper
	id      int
	name    string
	parent  *owner
	self    ownerSet
	chain   ownerSet // itself and the scopes above it
	lowest  int      // the lowest id of a shared pool at or below it

	ctx    context.Context         // a scope's
	cancel context.CancelCauseFunc // of the context that it was made from, if that has one

	cleanups      atomic.Int32 // a scope's that have yet to run
	cleanupFailed atomic.Bool  // here or below
	verdict       atomic.Pointer[verdict]
}

// A verdict is the result of the first Shutdown that joined an owner.
type verdict struct {
	err     error
	joining ownerSet // the owners whose Shutdown had been called by then
}

func (o *owner) Error() string { return "the body of " + o.name + " failed" }

// newOwner returns nil if the program has too many.
func (w *program) newOwner(parent *owner) *owner {
	id := int(w.ownerIDs.Add(1)) - 1
	if id >= maxOwners {
		return nil
	}
	o := &owner{program: w, id: id, name: fmt.Sprint("owner ", id), parent: parent, self: 1 << id, chain: 1 << id, lowest: math.MaxInt}
	if parent != nil {
		o.chain |= parent.chain
	}
	return o
}

// cancellable returns a context to make o from, which may have a cancel of its own.
func (o *owner) cancellable(d *dice) context.Context {
	ctx := o.program.ctx
	if o.parent != nil {
		ctx = o.parent.ctx
	}
	if d.oneIn(3) {
		ctx, o.cancel = context.WithCancelCause(ctx)
	}
	return ctx
}

func (o *owner) checkNotJoined(what string) {
	if o.joined.has(o.chain) {
		o.failf("%s of %s ran after Shutdown had joined", what, o.name)
	}
}

func (o *owner) cleanupResult(d *dice) error {
	if o.odds.fail == 0 || !d.oneIn(8) {
		return nil
	}
	for at := o; at != nil; at = at.parent {
		at.cleanupFailed.Store(true)
	}
	return crashOr(d, errCleanup)
}

// barredFrom reports whether o is sure to refuse work that the actor brings from now on.
func (a *actor) barredFrom(o *owner) bool {
	return a.aborted.has(o.chain) || a.stopped.has(o.chain&^a.maybeBelow)
}

// mayBeBarredFrom reports whether o can have had a reason to refuse the actor.
// A drain is none for a task below it: that is what keeps a pipeline whole.
func (a *actor) mayBeBarredFrom(o *owner) bool {
	return a.aborting.has(o.chain) || a.stopping.has(o.chain&^a.below)
}

// victim picks a pool or scope to stop.
func (a *actor) victim() *owner {
	if o := pick(&a.dice, a.owners...); a.pool == nil || a.dice.oneIn(2) {
		return o
	}
	return a.pool.owner
}

func (a *actor) stop() {
	o := a.victim()
	a.stopping.add(o.self)
	o.stopper.Stop()
	a.stopped.add(o.self)
}

var errAborted = errors.New("aborted by the program")

func (a *actor) abort() {
	o := a.victim()
	a.aborting.add(o.self)
	if o.cancel != nil && a.dice.oneIn(2) {
		o.cancel(errAborted) // reaches o in its own time
		a.cancelled.add(o.self)
		return
	}
	o.stopper.Abort(errAborted)
	a.aborted.add(o.self)
}

func (a *actor) shutDown() {
	o, ctx := a.victim(), context.Background()
	if a.dice.oneIn(16) { // seldom, as a StuckError stops the world for its stacks
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, pick(&a.dice, 0, tick))
		defer cancel()
	}
	switch {
	case a.awaitedBy&o.self != 0:
		a.joinSelf(ctx, o)
	case o.lowest > a.held && o.id < len(a.owners) && !a.confined:
		a.join(ctx, o)
	}
}

func (a *actor) callShutdown(ctx context.Context, o *owner) (err error) {
	a.stopping.add(o.self)
	a.calling(nil, func() { err = o.stopper.Shutdown(ctx) })
	a.stopped.add(o.self)
	return err
}

// joinSelf shuts down an owner whose end waits for the actor.
func (a *actor) joinSelf(ctx context.Context, o *owner) {
	if err := a.callShutdown(ctx, o); !errors.Is(err, bobbin.ErrSelfJoin) || closed(o.stopper.Done()) {
		a.failf("Shutdown of %s from within: %v; Done: %v", o.name, err, closed(o.stopper.Done()))
	}
}

// join shuts down an owner whose end does not wait for the actor.
func (a *actor) join(ctx context.Context, o *owner) {
	a.joining.add(o.self)
	err := a.callShutdown(ctx, o)
	if _, stuck := errors.AsType[*bobbin.StuckError](err); stuck {
		if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
			a.failf("Shutdown of %s gave up early: %v", o.name, err)
		}
		return
	}
	o.noteJoined(err)
}

func (o *owner) noteJoined(err error) {
	o.joined.add(o.self)
	if !closed(o.stopper.Done()) || o.cleanups.Load() != 0 || o.ctx != nil && o.ctx.Err() == nil {
		o.failf("Shutdown of %s returned %v before the end", o.name, err)
	}
	o.verdict.CompareAndSwap(nil, &verdict{err, ownerSet(o.joining.Load())})
	if first := o.verdict.Load().err; (first == nil) != (err == nil) {
		o.failf("Shutdown of %s returned %v, and also %v", o.name, first, err)
	}
}
