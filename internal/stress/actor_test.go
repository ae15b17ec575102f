package stress

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// An actor takes random steps on one goroutine: a client, a task or a hook.
type actor struct {
	*program
	standing
	dice   dice
	ctx    context.Context
	budget int    // how many more steps it and its descendants may take
	self   *task  // nil unless it is one
	pool   *pool  // that it is a task of
	group  *group // that it is a task of

	recent [3]*future // that it has submitted, for later tasks to run after

	onWorker bool // it counts against its pool's Workers
}

// standing is what an actor is inside of.
//
// Waits between pools must form no cycle, so they only go up: from a pool to
// itself, or to one with a higher id.
type standing struct {
	held  int  // the highest pool that is waiting for the actor
	apart bool // it cannot help that pool, so may not wait for it either

	below      ownerSet // it is a task below these, so they admit it while they drain
	maybeBelow ownerSet // likewise, if it happens to run on top of another task
	awaitedBy  ownerSet // these cannot end before it does
	scope      *owner   // of its context
	published  bool     // strangers may be waiting for it, so it waits for no stranger

	firstLock int  // it, or a task that awaits it, may have the locks before this one
	confined  bool // one of those is a resource, which a task of any pool may want, so it waits for no other pool
}

func (w *program) outsider(d dice) *actor {
	return &actor{program: w, dice: d, ctx: w.ctx, standing: standing{held: -1}}
}

// bystander returns an actor for a hook or callback, which may be on top of
// anything and so waits for nothing.
func (w *program) bystander() *actor {
	a := w.outsider(*w.throw())
	a.held, a.maybeBelow = math.MaxInt, everyOwner
	return a
}

func (s *standing) mayWaitFor(p *pool) bool {
	return p.id > s.held && !s.confined || p.id == s.held && !s.apart
}

// A step is one thing that an actor can do.
type step func(*actor)

// chooseSteps gives a program its own mix.
func chooseSteps(d *dice, schedules bool) []step {
	type choice struct {
		step    step
		weights []int
	}
	choices := []choice{
		{(*actor).detach, []int{0, 20, 60}},
		{(*actor).flood, []int{0, 10, 30}},
		{(*actor).useFuture, []int{0, 10, 40}},
		{(*actor).awaitStranger, []int{0, 0, 10}},
		{(*actor).useGroup, []int{0, 20, 60}},
		{(*actor).addSibling, []int{0, 10}},
		{(*actor).narrow, []int{0, 5, 20}},
		{(*actor).watch, []int{0, 0, 8}},
		{(*actor).doze, []int{0, 0, 5}},
		{(*actor).resize, []int{0, 0, 5}},
		{(*actor).readStats, []int{0, 0, 3}},
		{(*actor).runScope, []int{0, 0, 0, 2}},
		{(*actor).stop, []int{0, 0, 0, 1, 4}},
		{(*actor).shutDown, []int{0, 0, 0, 1, 4}},
		{(*actor).abort, []int{0, 0, 0, 0, 1, 3}},
	}
	if schedules {
		choices = append(choices, []choice{
			{(*actor).useFuture, []int{0, 20}},
			{(*actor).pause, []int{0, 0, 2, 8}},
			{(*actor).waitForPool, []int{0, 0, 4}},
			{(*actor).block, []int{0, 0, 8}},
			{(*actor).waitForOwnKey, []int{0, 0, 5}},
		}...)
	}
	steps := []step{(*actor).detach}
	for _, s := range choices {
		for range pick(d, s.weights...) {
			steps = append(steps, s.step)
		}
	}
	return steps
}

// act takes steps until the budget is spent.
func (a *actor) act() {
	for a.budget > 0 && !a.failed.Load() {
		a.budget--
		pick(&a.dice, a.steps...)(a)
	}
}

// actAWhile spends a part of the budget.
func (a *actor) actAWhile() {
	part := a.share()
	rest := a.budget
	defer func() { a.budget = rest }()
	a.budget = part
	a.act()
}

// share takes a random part of the budget.
func (a *actor) share() int {
	n := a.dice.size(a.budget+1) - 1
	a.budget -= n
	return n
}

// burst is how many small tasks to submit in a row. A torrent is long enough to
// fill a default queue and a group's backlog, and go round them several times.
func (a *actor) burst() int {
	if a.dice.oneIn(a.odds.torrent) && a.torrents.Add(-1) >= 0 {
		return 1000 + a.dice.below(12000)
	}
	return a.share()
}

// target picks a pool, with a liking for the actor's own.
func (a *actor) target() *pool {
	if p := pick(&a.dice, a.shared...); a.dice.oneIn(3) || a.pool == nil {
		return p
	}
	return a.pool
}

// occupy counts the actor in or out of the limits that bind running tasks. It is
// out during a call on p, which may be nil, that can help or lend its slot.
func (a *actor) occupy(p *pool, n int32) {
	if !a.onWorker {
		return
	}
	own := a.pool
	if p == own {
		if active := own.active.Add(n); n > 0 && int64(active) > own.ceiling.Load() {
			a.failf("%d tasks are running in %s, beyond its Workers", active, own.name)
		}
	}
	if own.cfg.Slots != nil {
		a.slots.use(n)
	}
}

// calling makes a call on p that may wait.
func (a *actor) calling(p *pool, call func()) {
	a.occupy(p, -1)
	defer a.occupy(p, 1)
	call()
}

func (a *actor) doze() { a.nap(pick(&a.dice, nil, a.ctx.Done(), bobbin.Stopping(a.ctx))) }

var errCancelled = errors.New("cancelled by the program")

// narrow acts for a while under a context that ends early.
func (a *actor) narrow() {
	outer := a.ctx
	defer func() { a.ctx = outer }()
	var cancel func()
	switch a.dice.below(4) {
	case 0:
		a.ctx, cancel = context.WithCancel(outer)
	case 1:
		a.ctx, cancel = context.WithTimeout(outer, pick(&a.dice, 0, tick, tick, 2*tick))
	case 2:
		token := cancellation.New(outer)
		a.ctx, cancel = token, func() { token.Cancel(errCancelled) }
	case 3:
		other, cancelOther := context.WithCancelCause(a.program.ctx)
		a.ctx, cancel = cancellation.New(outer, other), func() { cancelOther(errCancelled) }
	}
	defer cancel()
	if a.dice.oneIn(3) {
		type key struct{}
		a.ctx = context.WithValue(a.ctx, key{}, 0)
	}
	if a.dice.oneIn(4) {
		a.expectEnd(a.ctx)
	}
	if a.dice.oneIn(2) {
		a.soon(cancel)
	}
	a.actAWhile()
}

// soon calls f on another goroutine, after a short while.
func (a *actor) soon(f func()) {
	w, yields, nap := a.program, a.dice.size(8)-1, a.dice.oneIn(4)
	w.spawn(func() {
		if nap {
			w.nap(nil)
		}
		for range yields {
			runtime.Gosched()
		}
		f()
	})
}

// expectEnd checks that a callback on ctx runs once before the round is over.
func (w *program) expectEnd(ctx context.Context) {
	w.callbacks.Add(1)
	if _, err := cancellation.Register(ctx, func(error) { w.callbacks.Add(-1) }); err != nil {
		w.callbacks.Add(-1)
	}
}

// watch acts for a while with a callback on its context.
func (a *actor) watch() {
	var started, returned atomic.Int32
	w, ctx := a.program, a.ctx
	callback, err := cancellation.Register(ctx, func(cause error) {
		if started.Add(1) > 1 || cause == nil || ctx.Err() == nil {
			w.failf("callback: call %d with cause %v, while Err is %v", started.Load(), cause, ctx.Err())
		}
		w.bystander().meddle()
		returned.Add(1)
	})
	if err != nil {
		if ctx.Err() == nil {
			a.failf("Register on a live context: %v", err)
		}
		return
	}
	defer func() {
		if callback.Deregister() {
			if started.Add(1) > 1 {
				a.failf("Deregister claims to have stopped a callback that ran")
			}
		} else if returned.Load() != 1 {
			a.failf("Deregister neither stopped its callback nor waited for it")
		}
	}()
	a.actAWhile()
}

// meddle does something that is safe in any hook or callback.
func (a *actor) meddle() {
	switch a.dice.below(8) {
	case 0, 1:
		a.detach()
	case 2:
		a.readStats()
	case 3:
		runtime.Gosched()
	case 4:
		if a.aborting.Load() != 0 {
			a.abort()
		} else if a.stopping.Load() != 0 {
			a.stop()
		}
	}
}

func (a *actor) resize() {
	p, size := a.target(), 1+a.dice.below(5)
	raise(&p.ceiling, int64(size+p.cfg.Spares))
	p.resized.Store(true)
	valid := size >= p.cfg.MinWorkers && p.cfg.Workers != bobbin.Unlimited
	if err := p.Resize(size); (err == nil) != valid {
		a.failf("Resize(%d) of %s: %v", size, p.name, err)
	}
}

func (a *actor) readStats() {
	p := a.target()
	s := p.Stats()
	if ended(s) > s.Accepted || s.Held < 0 || s.Held > s.Queued || s.Failed > s.Completed || s.Blocked < 0 || s.Workers > min(s.PeakWorkers, int(p.ceiling.Load())) {
		a.failf("impossible figures: %+v", s)
	}
}

func ended(s bobbin.Stats) uint64 { return s.Completed + s.Panicked + s.Skipped + s.Dropped }
