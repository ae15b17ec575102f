package stress

// What sets the pace of a whole pool: Rate, Pause and Spares.

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bobbin/bobbin"
)

// drawScheduling fills in the scheduling fields of the pool's Config.
func (p *pool) drawScheduling(d *dice) {
	cfg := &p.cfg
	cfg.PerKey = pick(d, 0, 0, 0, 1, 2, 3)
	if cfg.Workers != bobbin.Unlimited {
		cfg.Spares = pick(d, 0, 0, 0, 1, 3)
	}
	if p.holds() {
		cfg.KeyQueueSize = pick(d, 0, 0, 1, 3)
	}
	if d.oneIn(4) {
		p.rate = &rate{pool: p, napOdds: pick(d, 0, 4, 50), failOdds: pick(d, 0, 0, 0, 100)}
		cfg.Rate = p.rate
	}
}

// holds reports whether the pool's queue can keep a held task.
func (p *pool) holds() bool {
	return p.cfg.QueueSize != bobbin.NoQueue && p.cfg.WhenFull != bobbin.CallerRuns
}

// A rate is a pool's Rate.
type rate struct {
	pool              *pool
	napOdds, failOdds int
	waiting           atomic.Int32
	unspent           atomic.Int64 // starts that it has allowed, less those that were made
}

func (r *rate) Wait(ctx context.Context) error {
	p := r.pool
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	defer p.checkNotJoined("Rate")
	if _, ok := ctx.Deadline(); ok {
		p.failf("the Rate of %s got a deadline", p.name)
	}
	d := p.throw()
	if d.oneIn(r.failOdds) {
		p.aborting.add(p.self)
		return errors.New("no rate")
	}
	if d.oneIn(r.napOdds) && p.delays.Add(1) < 200 {
		p.nap(ctx.Done())
	}
	if err := ctx.Err(); err != nil && d.oneIn(2) {
		return err
	}
	r.unspent.Add(1)
	return nil
}

func (r *rate) spend() {
	if r != nil && r.unspent.Add(-1) < 0 {
		r.pool.failf("a task of %s started without waiting for Rate", r.pool.name)
	}
}

func (r *rate) isAwaited() bool { return r != nil && r.waiting.Load() > 0 }

// pause pauses a pool for a short while.
func (a *actor) pause() {
	p := a.target()
	p.everPaused.Store(true)
	p.holding.Store(true)
	stopped := a.stopped.has(p.chain)
	if p.Pause(); stopped && p.Stats().Paused {
		a.failf("%s was paused after its stop", p.name)
	}
	a.soon(p.Resume)
}

// waitForPool waits until a pool has run out of work.
func (a *actor) waitForPool() {
	p := a.target()
	if p == a.pool {
		if err := p.Wait(a.program.ctx); !errors.Is(err, bobbin.ErrSelfJoin) {
			a.failf("Wait inside a task of %s: %v", p.name, err)
		}
		return
	}
	if p.id <= a.held || a.confined {
		return
	}
	before := p.Stats()
	var err error
	a.calling(nil, func() { err = p.Wait(a.ctx) })
	switch after := p.Stats(); {
	case err != nil && a.ctx.Err() == nil:
		a.failf("Wait of %s gave up early: %v", p.name, err)
	case err == nil && ended(after) < before.Accepted && !p.everPaused.Load():
		a.failf("Wait of %s began at %+v, and returned at %+v", p.name, before, after)
	}
}

// block spends a while in Blocking.
func (a *actor) block() {
	called := false
	a.calling(nil, func() {
		bobbin.Blocking(a.ctx, func() {
			if called = true; a.dice.oneIn(2) {
				a.doze()
			}
		})
	})
	if !called {
		a.failf("Blocking did not call its function")
	}
}
