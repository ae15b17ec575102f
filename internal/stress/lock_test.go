package stress

// Keys and resources are locks, so a program takes them in one order: keys by
// number, then resources by number. What a task awaits may take only later ones.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/bobbin/bobbin"
)

const (
	keyCount      = 4
	resourceCount = 4
	lockCount     = keyCount + resourceCount
)

// lockedTo records that whoever has s may have any lock up to number last.
func (s *standing) lockedTo(last int) {
	s.firstLock = max(s.firstLock, last+1)
	s.confined = s.confined || last >= keyCount
	s.published, s.maybeBelow = true, everyOwner // whoever wants the lock waits for it
}

// A key is what the program knows of one key of one pool.
type key struct {
	holders atomic.Int32 // tasks that have started and not ended
	clock   atomic.Int64 // ticks before and after each submit
	newest  atomic.Int64 // the latest time at which the submit of a started task began
	waiting atomic.Int32 // tasks of Go with no dependency that were accepted and have not started
	passed  atomic.Bool  // it has had a task that may go beyond KeyQueueSize
}

// A turn is a task's place in the line of a key.
type turn struct {
	*key
	number   int
	began    int64        // by the key's clock, it joined the line after this
	joinedBy atomic.Int64 // and before this, if known
}

func (t *task) useKey(number int) {
	k := &t.pool.keys[number]
	t.turn = &turn{key: k, number: number, began: k.clock.Add(1)}
	t.opts = append(t.opts, bobbin.Key(number))
	t.lockedTo(number)
	if t.group != nil || t.parent != nil {
		k.passed.Store(true)
	}
}

// waitInKey counts t in or out of key.waiting.
func (t *task) waitInKey(n int32) {
	if t.turn != nil && t.loose && t.after == nil {
		t.turn.waiting.Add(n)
	}
}

// inspectKeys checks KeyQueueSize, where a task that was accepted is sure to start.
func (p *pool) inspectKeys() {
	if p.cfg.KeyQueueSize == 0 || p.sheds() || p.aborting.has(p.chain) {
		return
	}
	for i := range p.keys {
		if k := &p.keys[i]; int(k.waiting.Load()) > p.cfg.KeyQueueSize && !k.passed.Load() {
			p.failf("%d tasks wait for key %d of %s, beyond its KeyQueueSize", k.waiting.Load(), i, p.name)
		}
	}
}

// takeKey checks that t's key has room for it, and that no later task went first.
func (t *task) takeKey() {
	p, turn := t.pool, t.turn
	perKey := max(p.cfg.PerKey, 1)
	t.waitInKey(-1)
	if n := turn.holders.Add(1); int(n) > perKey {
		t.failf("%d tasks have key %d of %s", n, turn.number, p.name)
	}
	if perKey > 1 && !p.serial() {
		return // tasks that are claimed in order may get here in any
	}
	if by := turn.joinedBy.Load(); by != 0 && turn.newest.Load() > by {
		t.failf("%s started the tasks of key %d out of order", p.name, turn.number)
	}
	raise(&turn.newest, turn.began)
}

// raise sets v to n, if that is more.
func raise(v *atomic.Int64, n int64) {
	for old := v.Load(); n > old && !v.CompareAndSwap(old, n); {
		old = v.Load()
	}
}

// A resource is a real one, or one key of it, with what is in use.
type resource struct {
	whole *bobbin.Resource
	key   string
	size  int64
	unit  int64 // by which bobbin's amounts are larger
	used  atomic.Int64
}

func (w *program) makeResources() {
	for i := range w.resources {
		r := &w.resources[i]
		if i < 2 {
			r.size = pick[int64](&w.dice, 1, 2, 3, 10)
			r.unit = pick(&w.dice, 1, 1, math.MaxInt64/r.size)
			r.whole = bobbin.NewResource(fmt.Sprint("resource ", i), r.size*r.unit)
		} else {
			of := &w.resources[1]
			r.whole, r.size, r.unit, r.key = of.whole, of.size, of.unit, fmt.Sprint(i)
		}
	}
}

// A share is a part of a resource.
type share struct {
	*resource
	n int64
}

func (s share) option() bobbin.Option {
	if s.key == "" {
		return bobbin.Uses(s.whole, s.n*s.unit)
	}
	return bobbin.Uses(s.whole.For(s.key), s.n*s.unit)
}

// drawShares picks shares that a task which has s may take, and adds them to s.
func (a *actor) drawShares(s *standing) (shares []share) {
	d, first := &a.dice, max(s.firstLock, keyCount)
	if first == lockCount {
		return nil
	}
	for lock := first + d.below(lockCount-first); lock < lockCount; lock += 1 + d.below(6) {
		r := &a.resources[lock-keyCount]
		shares = append(shares, share{r, int64(d.size(int(r.size)))})
		s.lockedTo(lock)
	}
	return shares
}

// useShares counts t's shares in or out.
func (t *task) useShares(sign int64) {
	for _, s := range t.shares {
		if used := s.used.Add(sign * s.n); used > s.size {
			t.failf("running tasks use %d of a resource of %d", used, s.size)
		}
	}
}

// claimEverything checks that every share has come back: it hangs if one has not.
func (w *program) claimEverything() {
	var all []bobbin.GroupOption
	for i := range w.resources {
		all = append(all, share{&w.resources[i], w.resources[i].size}.option())
	}
	ran := false
	err := bobbin.RunGroup(context.Background(), func(_ context.Context, g *bobbin.Group) error {
		g.Go(func(context.Context) error { ran = true; return nil })
		return nil
	}, all...)
	if err != nil || !ran {
		w.failf("a task that uses every resource ran: %v; its group returned %v", ran, err)
	}
}

// waitForOwnKey waits for a task that needs the key which the actor has.
func (a *actor) waitForOwnKey() {
	p := a.pool
	if p == nil || a.self.turn == nil || p.cfg.PerKey > 1 || !p.holds() || !a.mayWaitFor(p) {
		return
	}
	f := a.newFuture(p, 0)
	f.useKey(a.self.turn.number)
	a.submitFuture(f)
	var err error
	a.calling(p, func() { _, err = f.handle.Wait(a.program.ctx) })
	if _, cycle := errors.AsType[*bobbin.CycleError](err); !cycle && !f.check() || err == nil {
		a.failf("a wait for the waiter's own key returned %v", err)
	}
}
