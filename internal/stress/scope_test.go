package stress

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin"
)

func (w *program) newScope(d *dice, parent *owner) *owner {
	o := w.newOwner(parent)
	ctx, scope := bobbin.NewScope(o.cancellable(d), w.name)
	o.ctx, o.stopper = ctx, scope
	o.deferCleanups(d, scope)
	return o
}

// deferCleanups adds cleanups that check when they are run.
func (o *owner) deferCleanups(d *dice, scope *bobbin.Scope) {
	for range d.below(3) {
		turn, d := o.cleanups.Add(1), d.fork()
		scope.Defer(func() error {
			o.checkMembersEnded()
			if o.ctx.Err() != nil && !o.aborting.has(o.chain) {
				o.failf("the context of %s ended before its cleanups", o.name)
			}
			if d.oneIn(4) {
				o.bystander().joinSelf(context.Background(), o)
			}
			o.checkNotJoined("a cleanup")
			if o.cleanups.Add(-1) != turn-1 {
				o.failf("the cleanups of %s ran out of order, or twice", o.name)
			}
			return o.cleanupResult(&d)
		})
	}
}

func (o *owner) checkMembersEnded() {
	for _, p := range o.allPools() {
		if p.chain&o.self == 0 {
			continue
		}
		if !closed(p.Done()) {
			o.failf("a cleanup of %s ran before %s had ended", o.name, p.name)
		}
		for between := p.parent; between != o; between = between.parent {
			if between.cleanups.Load() != 0 {
				o.failf("a cleanup of %s ran before those of %s", o.name, between.name)
			}
		}
	}
}

func (w *program) allPools() []*pool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pools
}

// runScope runs a private pool in a scope of its own, below that of the actor's context.
func (a *actor) runScope() {
	if a.held >= len(a.owners) || a.confined || a.scope != nil && a.below&a.scope.self == 0 {
		return // private pools do not nest, and only a task of a scope is sure to get in
	}
	o := a.newOwner(a.scope)
	if o == nil {
		return
	}
	ctx := a.program.ctx
	if o.parent != nil {
		ctx = o.parent.ctx
	}
	if a.dice.oneIn(3) {
		ctx = a.ctx
		a.aborting.add(o.self) // that context may end at any time
	}
	barred := a.barredFrom(o)
	var err, bodyErr error
	returned := false
	defer func() {
		if v := recover(); v != nil {
			a.checkPanic(v)
		}
		a.occupy(nil, 1)
		switch {
		case !returned:
			a.joined.add(o.self)
		case bodyErr == nil:
			o.noteJoined(err)
		case !errors.Is(err, bodyErr):
			a.failf("RunScope returned %v, but its body %v", err, bodyErr)
		}
	}()
	err = bobbin.RunScope(ctx, a.name, func(ctx context.Context, scope *bobbin.Scope) error {
		o.ctx, o.stopper = ctx, scope
		if barred && ctx.Err() == nil {
			a.failf("%s took a member after its abort", o.parent.name)
		}
		bodyErr = o // until it has returned
		defer func() {
			a.occupy(nil, -1)
			a.stopping.add(o.self)
			a.joining.add(o.self)
			if bodyErr != nil {
				a.aborting.add(o.self)
			}
		}()
		o.deferCleanups(&a.dice, scope)
		a.usePrivatePool(o)
		bodyErr = a.conclude(o)
		return bodyErr
	})
	returned = true
}

func (a *actor) usePrivatePool(scope *owner) {
	o := a.newOwner(scope)
	if o == nil {
		return
	}
	p := a.newPool(&a.dice, o)
	if err := p.open(scope.ctx); err != nil {
		if !errors.Is(err, bobbin.ErrStopped) || !a.mayBeBarredFrom(o) {
			a.failf("NewPool in %s: %v", scope.name, err)
		}
		return
	}
	p.ready.Store(true)
	for range a.dice.size(4) {
		a.goOn(p, a.share(), nil)
	}
}
