// Package caller says what a goroutine is doing: a task, a hook, the body of a
// group, or nothing of bobbin's; and what it waits for.
//
// Contexts cannot say, since a task may pass any context and hand its own to any
// goroutine. So each goroutine on which bobbin calls user code has a stack of
// Callers, found by the goroutine's identity.
package caller

// Invariants:
//   - A Caller belongs to one goroutine. Its exported fields do not change once
//     it has begun.
//   - Other goroutines read its frames under Caller.mu, or while they know that
//     a frame cannot end: see Behind.
//   - A nil *Caller is a goroutine that is doing nothing of bobbin's.
//
// Caller.mu is a leaf lock.

import (
	"iter"
	"runtime"
	"sync"

	"github.com/bobbin/bobbin/internal/goid"
)

var callers goid.Table[Caller]

// An Owner stands for a pool or a scope.
type Owner struct {
	Parent *Owner // a scope, or nil
	Name   string // in full
}

// OwnerOf returns the Owner of a *bobbin.Pool. Package bobbin sets it, for package graph.
var OwnerOf func(pool any) *Owner

// Within reports whether o, which may be nil, is ancestor or lies below it.
func (o *Owner) Within(ancestor *Owner) bool {
	for o != nil && o != ancestor {
		o = o.Parent
	}
	return o != nil
}

// A Host runs tasks, and is told when its goroutine parks in the middle of one.
type Host interface {
	Park()
	Resume()
}

// A Caller is a stay in user code. With a Host it runs tasks, and between them
// counts as a hook. Without, it is a hook, a cleanup, or the body of a group or scope.
type Caller struct {
	Owner *Owner // cannot end before the stay does; nil on a goroutine of RunGroup
	Host  Host
	Name  string // for reports

	entry goid.Entry[Caller]
	outer *Caller
	top   *Frame          // nil between tasks
	ends  bool            // it is a hook, and part of the end of a task
	fails bool            // see BeginFailing
	frees map[*Owner]bool // see BeginFreeing
	body  *Target         // see BeginBody

	mu        sync.Mutex
	base      *Frame // written under mu
	completed int64  // guarded by mu: what to add to the frames' own counts
}

// Current returns the calling goroutine's innermost Caller.
func Current() *Caller { return callers.Top(goid.Get()) }

// All yields the Callers of all goroutines.
func All() iter.Seq[*Caller] { return callers.All() }

// Begin makes c, which may be used only once, current. The caller must defer End.
func (c *Caller) Begin() {
	id := goid.Get()
	c.outer = callers.Top(id)
	callers.Push(id, &c.entry, c)
}

// End undoes Begin.
func (c *Caller) End() { callers.Remove(&c.entry) }

// Do calls f with c current, and with c's address in any stack trace. That is how
// [Stacks] finds it: asking for the goroutine's number would take microseconds.
//
//go:noinline
func (c *Caller) Do(f func()) {
	c.Begin()
	defer c.End()
	f()
	runtime.KeepAlive(c)
}

// Hook runs user code on behalf of o, such that it cannot join o.
func Hook(o *Owner, f func()) {
	c := &Caller{Owner: o}
	c.Begin()
	defer c.End()
	f()
}

// EndTask is [Hook] for user code that is part of the end of a task of pool, which may be nil.
func EndTask(pool *Owner, f func()) {
	c := &Caller{Owner: pool, ends: true}
	c.Begin()
	defer c.End()
	f()
}

// BeginFreeing begins a stay that withdraws tasks of pools one by one, with user code
// in between. The caller must defer End on the result.
func BeginFreeing(pools map[*Owner]bool) *Caller {
	c := &Caller{frees: pools}
	c.Begin()
	return c
}

// BeginFailing is [BeginFreeing] for the dependants of a future, which may be of any pool or group.
func BeginFailing() *Caller {
	c := &Caller{ends: true, fails: true}
	c.Begin()
	return c
}

// BeginBody keeps the body of group from counting as the hook that opens it. The
// caller must defer End on the result.
func BeginBody(group *Target) *Caller {
	c := &Caller{body: group}
	c.Begin()
	return c
}

// HoldsUpTasks reports whether the goroutine is in a hook that the tasks of group may be
// waiting behind: one between the tasks of a Host, at the end of a task, or in a stay that
// frees room in the group's pool.
func (c *Caller) HoldsUpTasks(group *Target) bool {
	for ; c != nil && c.top == nil && c.body != group; c = c.outer {
		if c.ends || c.Host != nil || c.frees[group.Pool] {
			return true
		}
	}
	return false
}

// Outer returns the Caller that was current when c began.
func (c *Caller) Outer() *Caller { return c.outer }

// Top returns the innermost task in progress on c itself, or nil.
func (c *Caller) Top() *Frame { return c.top }

// Frame returns the innermost task in progress on the goroutine, or nil.
func (c *Caller) Frame() *Frame {
	for ; c != nil; c = c.outer {
		if c.top != nil {
			return c.top
		}
	}
	return nil
}

// Hosted reports whether the goroutine is one that runs tasks.
func (c *Caller) Hosted() bool {
	for c != nil && c.Host == nil {
		c = c.outer
	}
	return c != nil
}

// InTask returns the Caller by which the goroutine is inside a task of pool, or nil.
func (c *Caller) InTask(pool *Owner) *Caller {
	for c != nil && (c.top == nil || c.Owner != pool) {
		c = c.outer
	}
	return c
}

// Hosts counts the Callers on the goroutine that run or end the tasks of pool.
func (c *Caller) Hosts(pool *Owner) (n int) {
	for ; c != nil; c = c.outer {
		if (c.Host != nil || c.ends) && c.Owner == pool || c.fails || c.frees[pool] {
			n++
		}
	}
	return n
}
