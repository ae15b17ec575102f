package bobbin

// Running the tasks of Go. This is the pool's hottest loop, and everything here
// belongs to the goroutine of one runner.

import (
	"context"
	"runtime"
	"unsafe"
	"weak"

	"github.com/bobbin/bobbin/internal/yield"
)

// runDetached runs a task of Go. If more is set it goes on to those that follow
// in the queue, all in one frame and under one defer, while nothing else waits.
func (r *runner) runDetached(e *entry, more bool) {
	p, f := r.pool, r.push(nil)
	defer r.pop()
	var running *detached
	defer func() {
		if running != nil {
			r.detachedCrashed(running, recover())
		}
	}()
	unbroken := false // this task was taken right after the last one ended, with no wait
	for streak := 1; ; streak++ {
		ctx := r.contexts.current
		if !ctx.wraps(&e.ctx) {
			ctx = r.contexts.wrap(p, e.ctx)
		}
		if l := labelOf(e.name, e.task); !f.label.same(l) {
			r.setLabel(f, l)
		}
		running = ctx
		if observed(p.tracer) {
			if unbroken && p.tracer != nil {
				r.clock.resume = f.span.started + f.span.info.Run // saves a clock read
			}
			r.beginSpan(ctx, p.tracer, r.contexts.phase(ctx), e.queued)
		}
		e.task(ctx)
		running = nil
		r.completed.Add(1)
		r.endSpan(OutcomeCompleted)
		if p.owner.node.Err() != nil {
			p.cut.Store(true)
			return
		}
		if !more || p.flags.Load()&(overstaffed|oneLane) != 0 || streak%refillCheck == 0 && p.needsRefill() {
			return
		}
		yield.Point()
		q := p.queue.ring.Load()
		c := q.QuickClaim()
		if unbroken = c != nil; unbroken {
			yield.Point()
			*e = c.Value
			q.Release(c)
		} else if !q.Pop(e, p.giveWay) {
			if !r.lookAgain(e, streak) {
				return
			}
			streak = 0
		}
		yield.Point()
		if p.flags.Load()&wantsClaims != 0 {
			p.poke()
			unbroken = false
		}
	}
}

// lookAgain waits a moment for another task, if the load suggests that one is coming.
func (r *runner) lookAgain(e *entry, streak int) bool {
	p := r.pool
	switch {
	case streak >= shortStreak:
		fallBehind()
	case r.yields > 0 && p.lingering.CompareAndSwap(false, true):
		// Whoever waited for the last task can now submit the next, with no wake-up.
		r.yields--
		r.depth.Add(-1) // it is in no task, should anyone ask
		runtime.Gosched()
		r.depth.Add(1)
		p.lingering.Store(false)
	default:
		return false
	}
	yield.Point()
	if p.flags.Load()&overstaffed != 0 || p.owner.node.Err() != nil || !p.queue.ring.Load().Pop(e, p.giveWay) {
		return false
	}
	if !p.queue.looksEmpty() {
		p.pokeIf(wantsWork) // their submitters may have left that to us
	}
	return true
}

func (r *runner) detachedCrashed(ctx context.Context, recovered any) {
	p := r.pool
	panicked, err := crashError(recovered, r.top.label.String())
	if panicked != nil && p.cfg.OnPanic == nil {
		// Raised here, the panic could be recovered by a submitter under CallerRuns,
		// and unwinding would let Close return and main exit before the crash.
		go panic(panicked)
		select {}
	}
	r.panicked.Add(1)
	p.noteIfAborted()
	r.endSpan(OutcomePanicked)
	r.hook(func() {
		if panicked != nil {
			p.reportPanic(ctx, panicked)
		} else {
			p.logError(ctx, "task did not return", "task", r.top.label.String(), "error", err)
		}
	})
}

// A contextCache lets a runner reuse one detached context while the
// submitter's context repeats. At rest it holds that only weakly, so that an
// idle worker keeps no values alive.
type contextCache struct {
	current  *detached
	rested   weak.Pointer[detached]
	restedAt uintptr // the address of the values last let go of

	phaseOf   *detached // the context that phaseInfo was looked up for
	phaseInfo *ScopeInfo
}

// An identity is the two words of an interface. Comparing those is quick, and
// unlike == on contexts it cannot panic on an uncomparable type.
type identity struct{ kind, data uintptr }

func identityOf(ctx *context.Context) identity { return *(*identity)(unsafe.Pointer(ctx)) }

// wraps reports whether c, which may be nil, has exactly the values of *ctx.
func (c *detached) wraps(ctx *context.Context) bool {
	return c != nil && identityOf(&c.values) == identityOf(ctx)
}

// wrap returns the context for a task that was submitted to p with submitted.
func (c *contextCache) wrap(p *Pool, submitted context.Context) *detached {
	if d, ok := submitted.(*detached); ok && d.pool == p {
		return d
	}
	values := valuesOf(submitted)
	if c.current == nil {
		c.current = c.rested.Value()
	}
	if !c.current.wraps(&values) {
		c.current, c.rested = &detached{p, values}, weak.Pointer[detached]{}
	}
	return c.current
}

// phase is phaseOf, remembered.
func (c *contextCache) phase(d *detached) *ScopeInfo {
	if c.phaseOf != d {
		c.phaseOf, c.phaseInfo = d, phaseOf(d.values)
	}
	return c.phaseInfo
}

// rest lets go of the cached context. A weak pointer costs an allocation, so
// one is made only for a context that has come twice running.
func (c *contextCache) rest() {
	if d := c.current; d != nil && c.rested == (weak.Pointer[detached]{}) {
		at := identityOf(&d.values).data
		if at == c.restedAt {
			c.rested = weak.Make(d)
		}
		c.restedAt = at
	}
	c.current, c.phaseOf, c.phaseInfo = nil, nil, nil
}
