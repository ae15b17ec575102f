package lifetime

// The end of an owner that has drained, and waiting for that. See owner.go for
// the lock order.
//
// Invariant: one goroutine, started by beginEnding, joins an owner and runs its cleanups.

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/yield"
)

// Defer adds a cleanup to a scope, or reports false if its cleanups have begun.
func (o *Owner) Defer(cleanup func() error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.cleaned {
		o.cleanups = append(o.cleanups, cleanup)
	}
	return !o.cleaned
}

// DelayCleanups keeps a scope's cleanups from starting until body is closed. It
// must be called from the set-up that [Owner.Start] runs.
func (o *Owner) DelayCleanups(body chan struct{}) { o.body = body }

// beginEnding requires mu.
func (o *Owner) beginEnding() {
	if o.state == drained {
		o.state = ending
		go o.end()
	}
}

func (o *Owner) end() {
	var report Report
	if o.pool != nil {
		report = o.pool.Join()
	} else {
		o.joinMembers()
		report.CleanupErrs = o.cleanUp()
	}
	defer func() {
		if v := recover(); v != nil {
			panic(v) // the program is ending, and must not look as if it had drained
		}
		o.leave(report)
	}()
	o.Hook(func() {
		defer o.last()
		if o.pool != nil {
			o.Node.Spare() // only an abort may cancel what its tasks have left running elsewhere
		} else {
			o.Node.Cancel(nil)
		}
	})
}

// joinMembers waits for all the pools below a scope, and then ends its member
// scopes, newest first.
func (o *Owner) joinMembers() {
	for _, at := range o.pools(nil) {
		<-at.done
	}
	if o.body != nil {
		<-o.body
	}
	for {
		o.mu.Lock()
		newest := o.members.Back()
		if newest == nil {
			o.mu.Unlock()
			return
		}
		newest.Value.beginEnding()
		o.mu.Unlock()
		<-newest.Value.done
	}
}

func (o *Owner) cleanUp() (errs []error) {
	o.mu.Lock()
	cleanups := o.cleanups
	o.cleanups, o.cleaned = nil, true
	o.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		var err error
		o.Hook(func() { err = cleanup() })
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// leave is an owner's last act.
func (o *Owner) leave(report Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.state, o.ledger.Report = over, report
	if scope := o.parent; scope != nil {
		scope.members.Remove(&o.link)
		scope.ledger.adopt(o.ledger)
		if o.pool != nil {
			scope.names.free(o.name)
		}
	}
	close(o.done)
}

// Shutdown stops o and waits until it is over, or until ctx ends: then it is stuck.
//
// If the end of o waits for the caller, self is set. A caller inside a task waits
// only until no other task below o is active, and any other returns at once.
func (o *Owner) Shutdown(ctx context.Context) (self, stuck bool) {
	if isClosed(o.done) {
		return false, false
	}
	o.Stop()
	for _, at := range o.pools(nil) {
		if at.Node.Err() != nil && !at.dropping.Load() {
			go at.aborted(nil) // the caller may be a cancellation callback that the drop comes after
		}
	}
	c := caller.Current()
	tied, inTask := c.Standing(&o.Owner)
	if tied && !inTask {
		return true, false
	}
	end := o.done
	if inTask {
		end = o.nextLull() // before parking, which may be what brings it about
	}
	yield.Point()
	w := &caller.Wait{Kind: caller.ForOwner, Owner: &o.Owner}
	if !inTask {
		w.Record = o.Done()
	}
	w.Begin(ctx, c)
	w.Park()
	defer w.Resume()
	select {
	case <-end:
	case <-ctx.Done():
	}
	return inTask, !isClosed(end)
}

// nextLull returns a channel that is closed when nothing below o is active.
func (o *Owner) nextLull() chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lull == nil {
		o.lull = make(chan struct{})
	}
	lull := o.lull
	o.addLoad(Load{})
	return lull
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
