package caller

import (
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/list"
)

// A Target is something to wait for: a group or a future. Targets form trees. A
// group lies below what its opener was part of, and a future below what the
// waiter that runs it was part of, so none can end before all below it have.
type Target struct {
	Pool *Owner // nil for RunGroup

	flags atomic.Uint32

	// Set before any of its tasks starts.
	depth  int32
	parent *Target
	skip   *Target // an ancestor, so chosen that any other is a logarithm of steps away
	opener *Frame  // of a group that was opened inside a task
	ties   *tie

	waits list.List[Wait] // on a future, by parked tasks; guarded by the lock of Pool's scheduler
}

// The flags of a Target.
const (
	reusable   = 1 << iota // see AllowReuse
	spansPools             // see SpansPools; set on a target only after all those above it
)

// AllowReuse marks t as a future from which nobody walks up the tree. The goroutine of
// its task clears the mark once any other target lies below it: a walk from that one
// can come after both have ended.
func (t *Target) AllowReuse() { t.flags.Store(reusable) }

// Reusable reports whether t still has the mark of AllowReuse.
func (t *Target) Reusable() bool { return t.flags.Load()&reusable != 0 }

// SpansPools reports whether a group has been opened below t, on a pool, by a task of
// another pool or of RunGroup.
func (t *Target) SpansPools() bool { return t.flags.Load()&spansPools != 0 }

func (t *Target) markSpansPools() {
	if t != nil && !t.SpansPools() {
		t.parent.markSpansPools()
		t.flags.Or(spansPools)
	}
}

// Open makes t a group that c opens on pool, which may be nil. The caller must
// defer Close.
func (t *Target) Open(c *Caller, pool *Owner) {
	t.Pool, t.ties = pool, c.bequest(pool)
	if f := c.Frame(); f != nil {
		t.PlaceBelow(f)
		if t.opener, f.open = f, t; pool != nil && pool != f.Owner() {
			t.parent.markSpansPools()
		}
	}
}

// Close undoes Open, once all the group's tasks have ended.
func (t *Target) Close() {
	if f := t.opener; f != nil {
		if f.open = t.parent; f.open == f.Of {
			f.open = nil
		}
		if t.ties != f.ties {
			f.caller.untieAbove(f)
		}
	}
}

// Opener returns the task that opened the group t, or nil.
func (t *Target) Opener() *Frame { return t.opener }

// Parent returns the target that t lies directly below, or nil.
func (t *Target) Parent() *Target { return t.parent }

// Depth counts the targets above t.
func (t *Target) Depth() int { return int(t.depth) }

// PlaceBelow makes t part of what f is doing, or of nothing if f is nil.
func (t *Target) PlaceBelow(f *Frame) {
	var p *Target
	if f != nil {
		if p = f.open; p == nil {
			p = f.Of
		}
	}
	if t.parent, t.skip, t.depth = p, p, 0; p == nil {
		return
	}
	t.depth = p.depth + 1
	if s := p.skip; s != nil && s.skip != nil && p.depth-s.depth == s.depth-s.skip.depth {
		t.skip = s.skip
	}
	for ; p != nil && p.Reusable() && !t.Reusable(); p = p.parent {
		p.flags.And(^uint32(reusable))
	}
}

// Within reports whether t is ancestor or lies below it.
func (t *Target) Within(ancestor *Target) bool {
	for t.depth > ancestor.depth {
		if t.skip.depth >= ancestor.depth {
			t = t.skip
		} else {
			t = t.parent
		}
	}
	return t == ancestor
}
