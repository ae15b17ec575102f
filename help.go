package bobbin

// Waiting for groups and futures, and helping meanwhile.
//
// A waiter inside a task runs only what it awaits: its own group's tasks or its
// own future, then the tasks of groups whose chain of openers leads to those.
// Each of them must end before the waiter can go on anyway, so running it on
// top of the waiter adds no wait that was not there.
//
// Before it parks, a waiter listens to its unit's signal, counts itself in
// Pool.helpers, and looks again. Whoever changes what it waits for does so
// first, and reads the count and broadcasts second.
//
// See pool.go for the lock order.

import (
	"runtime"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/groupctx"
	"github.com/bobbin/bobbin/internal/yield"
)

// A unit is something to wait for: a group or a future.
type unit struct {
	parent  *unit // that of the task which opened the group, or is running the future
	changed signal
}

// A signal wakes all who listen to it.
type signal struct{ next atomic.Pointer[chan struct{}] }

// listen returns a channel that the next broadcast closes.
func (s *signal) listen() <-chan struct{} {
	for {
		if ch := s.next.Load(); ch != nil {
			return *ch
		}
		ch := make(chan struct{})
		s.next.CompareAndSwap(nil, &ch)
	}
}

func (s *signal) broadcast() {
	yield.Point()
	if s.next.Load() != nil {
		if ch := s.next.Swap(nil); ch != nil {
			close(*ch)
		}
	}
}

// join waits until g has no task left, closes it and ends its context. If r is
// not nil, it helps.
func (g *group) join(r *runner) {
	closed := false
	defer func() {
		if !closed {
			g.abandon(recover()) // a task that r ran called Goexit
		} else {
			g.node.Close()
		}
	}()
	var (
		m       member
		next    *member
		outcome Outcome
	)
	if r != nil {
		next = &m
	} else if g.pool != nil {
		g.pool.summonSecond()
	}
	for {
		var claimed bool
		if claimed, closed = g.advance(outcome, next, asJoiner); closed {
			return
		}
		if outcome = 0; claimed {
			outcome = g.run(r, &m)
		} else {
			g.wait(r, g.quiet, nil, nil)
		}
	}
}

// awaitRoom waits for the backlog to change, if the caller is one who may.
// A patient caller only yields.
func (g *group) awaitRoom(patient bool) bool {
	caller := currentVisit()
	if at := caller.level(); at != g.body && at.depth > 0 {
		return false
	}
	var (
		r       *runner
		stunted <-chan struct{}
	)
	if p := g.pool; p != nil {
		r = caller.runnerIn(p)
		if r != nil && p.cfg.Workers == Unlimited {
			// Its tasks may be waiting for those yet to be added, so help is the last resort.
			if next := p.stunted.listen(); p.flags.Load()&cannotGrow == 0 {
				r, stunted = nil, next
			}
		}
	}
	switch {
	case g.runOne(r):
	case patient:
		runtime.Gosched()
	default:
		g.wait(r, func() bool { return g.backlog.len < backlogSize }, nil, stunted)
	}
	return true
}

// Node implements [groupctx.Group].
func (g *group) Node() *groupctx.Node { return &g.node }

// Await receives one value from ready and returns true, or returns false once
// the group's context has ended. Inside a task it helps the group meanwhile.
// Package parallel finds this method on the context of a group's body.
func (g *group) Await(ready <-chan struct{}, _ groupctx.Group) bool {
	var r *runner
	if p := g.pool; p != nil && !p.sureToGrow() {
		r = currentVisit().runnerIn(p)
	}
	for {
		select {
		case <-ready:
			return true
		default:
		}
		if g.node.Err() != nil {
			return false
		}
		if !g.runOne(r) && g.wait(r, func() bool { return false }, ready, g.Done()) {
			return true
		}
	}
}

// runOne runs one of g's tasks on r, which may be nil, if one can start.
func (g *group) runOne(r *runner) bool {
	if r == nil {
		return false
	}
	var m member
	claimed, _ := g.advance(0, &m, asRunner)
	if claimed {
		g.advance(g.run(r, &m), nil, asRunner)
	}
	return claimed
}

// wait is [unit.wait] for a condition that the lane's lock guards.
func (g *group) wait(r *runner, over func() bool, ready, quit <-chan struct{}) bool {
	return g.unit.wait(r, func() bool {
		g.lane.mu.Lock()
		defer g.lane.mu.Unlock()
		return over()
	}, ready, quit)
}

// wait takes one step of a wait for u, after which the caller looks again. It
// runs a task below u on r, if r is not nil and there is one. Otherwise, unless
// over says that there is no need, it parks until u changes or a channel is
// ready. It reports whether it received from ready.
func (u *unit) wait(r *runner, over func() bool, ready, quit <-chan struct{}) (received bool) {
	changed := u.changed.listen()
	if r != nil {
		r.pool.helpers.Add(1)
	}
	yield.Point()
	var a assignment
	if !over() && (r == nil || !r.pool.claimBelow(u, &a)) {
		pause := currentVisit().pause()
		select {
		case <-changed:
		case <-ready:
			received = true
		case <-quit:
		}
		pause.resume()
	}
	if r != nil {
		r.pool.helpers.Add(-1)
	}
	if g := a.group; g != nil {
		g.advance(g.run(r, &a.member), nil, asRunner)
	}
	return received
}

// claimBelow claims a task of u, or of a group whose openers lead to u.
func (p *Pool) claimBelow(u *unit, a *assignment) bool {
	p.mu.Lock()
	defer p.unlock()
	for l := range p.ready[nestedLane].All() {
		l.mu.Lock()
		if g := l.firstBelow(u); g != nil {
			g.assign(a)
		}
		p.delistIfEmpty(l)
		l.mu.Unlock()
		if a.group != nil {
			return true
		}
	}
	return false
}

// firstBelow requires l.mu.
func (l *lane) firstBelow(u *unit) *group {
	var missed *unit // a lane's groups mostly nest, so the walks can stop at the last one
	for g := range l.ready.All() {
		for at := &g.unit; at != nil && at != missed; at = at.parent {
			if at == u {
				return g
			}
		}
		missed = &g.unit
	}
	return nil
}
