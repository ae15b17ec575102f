package stress

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/list"
)

const backlogSize = 1024

// A group is one call of Pool.Group or RunGroup. It is also its body's error.
type group struct {
	pool      *pool // nil for RunGroup
	opener    *task // nil unless that is a task of the same pool
	limit     int32
	keepGoing bool
	standing  standing // of its tasks

	// What its tasks may have, or have by default.
	firstKey int
	timeout  time.Duration
	retries  bool
	shares   []share

	// Set when the body starts.
	handle *bobbin.Group
	ctx    context.Context
	link   list.Link[group] // guarded by program.mu

	added, started, running atomic.Int32
	flooding, joining, over atomic.Bool
	unheard                 atomic.Int32 // tasks whose OnDone has yet to run
	dependent               atomic.Bool  // one of its tasks has dependencies, which may fail it

	mu       sync.Mutex // guards the rest
	failures []error    // that must be in the result
	troubled bool       // the body or a task did not return nil
	crashed  bool       // the body or a task did not return
}

func (*group) Error() string { return "the body failed" }

func (a *actor) useGroup() {
	d := &a.dice
	g := &group{pool: a.target(), limit: unlimited, standing: a.standing, firstKey: keyCount}
	if p := g.pool; d.oneIn(8) || !a.mayWaitFor(p) {
		g.pool, g.standing.apart = nil, true
	} else {
		if p == a.pool {
			g.opener = a.self
		}
		s := &g.standing
		s.held, s.apart, s.scope = p.id, false, p.parent
		s.below, s.maybeBelow, s.awaitedBy = s.below|p.chain, s.maybeBelow|p.chain, s.awaitedBy|p.chain
	}
	var opts []bobbin.GroupOption
	if d.oneIn(3) || g.pool == nil && !d.oneIn(4) {
		g.limit = int32(1 + d.below(3))
		opts = append(opts, bobbin.Limit(int(g.limit)))
	}
	if g.keepGoing = d.oneIn(3); g.keepGoing {
		opts = append(opts, bobbin.KeepGoing())
	}
	opts = append(opts, a.drawDefaults(g)...)
	open, barred := bobbin.RunGroup, false
	if g.pool != nil {
		open, barred = g.pool.Group, a.barredFrom(g.pool.owner)
	}

	var err error
	returned := false
	defer func() {
		v := recover()
		if g.handle == nil {
			if !errors.Is(err, bobbin.ErrStopped) || g.pool == nil || !a.mayBeBarredFrom(g.pool.owner) {
				a.failf("a group was refused for no reason: %v, %v", err, v)
			}
			return
		}
		if barred {
			a.failf("%s opened a group that it had to refuse", g.pool.name)
		}
		a.occupy(g.pool, 1)
		a.closeGroup(g)
		if returned {
			a.checkResult(g, err)
		} else if v != nil {
			a.checkPanic(v)
			if a.pool != nil && d.oneIn(2) && a.scope == a.pool.parent {
				panic(v)
			}
		}
	}()
	err = open(a.ctx, func(ctx context.Context, handle *bobbin.Group) error {
		g.ctx, g.handle = ctx, handle
		return a.runBody(g)
	}, opts...)
	returned = true
}

func (a *actor) runBody(g *group) (err error) {
	a.mu.Lock()
	a.groups.PushBack(&g.link, g)
	a.mu.Unlock()

	d, ctx, standing, returned := &a.dice, a.ctx, a.standing, false
	defer func() {
		a.ctx, a.standing = ctx, standing
		g.note(g, returned, err)
		g.joining.Store(true)
		a.occupy(g.pool, -1)
	}()
	a.ctx, a.scope, a.awaitedBy = g.ctx, g.standing.scope, g.standing.awaitedBy
	if g.pool != nil {
		a.held, a.apart = g.pool.id, false
	}
	if d.oneIn(16) {
		a.expectEnd(g.ctx)
	}
	if d.oneIn(3) {
		l := new(line)
		g.flooding.Store(true)
		for n := a.burst(); n > 0 && (g.ctx.Err() == nil || !d.oneIn(32)); n-- {
			a.calling(g.pool, func() { a.addTo(g, 0, l) })
		}
		g.flooding.Store(false)
	}
	for range d.size(4) {
		a.calling(g.pool, func() { a.addTo(g, a.share(), nil) })
		if d.oneIn(8) {
			a.actAWhile()
		}
	}
	err = a.conclude(g)
	returned = true
	return err
}

// addSibling adds a task to the actor's own group.
func (a *actor) addSibling() {
	if a.group != nil {
		a.addTo(a.group, a.share(), nil)
	}
}

func (a *actor) addTo(g *group, budget int, l *line) {
	t := new(task)
	a.prepare(t, g.pool, budget)
	t.group, t.standing = g, g.standing
	t.timeout, t.retries, t.shares = g.timeout, g.retries, g.shares
	if a.drawOptions(t, l, g.firstKey); t.after != nil {
		g.dependent.Store(true)
	}
	if g.ctx.Err() != nil {
		t.doomed.Store(true)
	}
	if a.schedules && a.dice.oneIn(8) {
		a.tryToAdd(t)
		return
	}
	added := false
	defer func() {
		if !added { // a task that this goroutine ran meanwhile called Goexit
			t.decide(refused)
			t.counts().submitted.Add(-1)
		}
	}()
	g.handle.Go(t.runInGroup, t.opts...)
	added = true
	t.noteSubmitted()
	g.added.Add(1)
}

func (a *actor) tryToAdd(t *task) {
	g := t.group
	if g.handle.TryGo(t.runInGroup, t.opts...) {
		t.noteSubmitted()
		g.added.Add(1)
		return
	}
	t.decide(refused)
	t.counts().refused.Add(1)
	if g.limit == unlimited && a.odds.torrent == 0 && a.program.budget < backlogSize {
		a.failf("TryGo refused a task although its group has no Limit and little backlog")
	}
}

func (t *task) runInGroup(ctx context.Context) error {
	g := t.group
	if t.attempts == 0 {
		g.started.Add(1)
	}
	if running := g.running.Add(1); running > g.limit {
		t.failf("%d tasks of a group are running, beyond its Limit", running)
	}
	defer func() {
		if !t.retries { // or else OnDone does
			g.note(t, t.returned, t.result)
		}
		if g.running.Add(-1); g.over.Load() {
			t.failf("a task ran after its group had ended")
		}
	}()
	return t.run(ctx)
}

// note records how the body or a task ended. Any error but its own is an echo.
func (g *group) note(own error, returned bool, err error) {
	if returned && err == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.troubled, g.crashed = true, g.crashed || !returned
	if err == own {
		g.failures = append(g.failures, err)
	}
}

// closeGroup checks what holds however a group ends.
func (a *actor) closeGroup(g *group) {
	g.over.Store(true)
	a.mu.Lock()
	a.groups.Remove(&g.link)
	a.mu.Unlock()
	if running := g.running.Load(); running > 0 || g.ctx.Err() == nil {
		a.failf("a group ended with %d tasks running, and its context's Err %v", running, g.ctx.Err())
	}
	if n := g.unheard.Load(); n != 0 {
		a.failf("a group ended before the OnDone of %d tasks", n)
	}
	skipped, counts := g.waiting(), &a.unpooled
	if skipped == 0 {
		return
	}
	if g.pool != nil {
		counts = &g.pool.counts
	}
	counts.lost.Add(int64(skipped))
	cancelled := g.troubled && !g.keepGoing || g.crashed || g.dependent.Load() || a.ctx.Err() != nil || g.pool != nil && a.aborting.has(g.pool.chain)
	if !cancelled && a.odds.goexit == 0 { // a helper's Goexit may come from any task below
		a.failf("a group that nothing cancelled left out %d tasks", skipped)
	}
}

// waiting counts the tasks that were added and have not started.
func (g *group) waiting() int { return int(g.added.Load() - g.started.Load()) }

func (a *actor) checkResult(g *group, err error) {
	a.checkNoCycle(err)
	if whole := g.waiting() == 0 && !g.troubled; whole != (err == nil) {
		a.failf("a group returned %v, with %d tasks left out; troubled: %v", err, g.waiting(), g.troubled)
	}
	for _, failure := range g.failures[:min(len(g.failures), 8)] {
		if !errors.Is(err, failure) {
			a.failf("a group returned %v, which leaves out %v", err, failure)
		}
	}
	if g.crashed && a.odds.goexit == 0 {
		a.failf("a group swallowed a panic, and returned %v", err)
	}
}

// checkPanic checks that v is one of the program's own, wrapped at most once.
func (w *program) checkPanic(v any) {
	if panicked, ok := v.(*bobbin.PanicError); ok {
		v = panicked.Value
	}
	switch v.(type) {
	case *task, *group, *owner:
	default:
		w.failf("unexpected panic: %v", v)
	}
}
