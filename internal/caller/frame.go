package caller

// The tasks in progress on a goroutine. See caller.go for the invariants.

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/bobbin/bobbin/internal/funcname"
)

// keptFrames bounds what an idle goroutine keeps after deep nesting.
const keptFrames = 64

// A Frame is a task in progress. A goroutine has more than one while a waiter
// helps. Frames are reused.
type Frame struct {
	Ctx   context.Context // the task's
	Of    *Target         // its group or future, if it has one
	Job   any             // its scheduler's record of it, if that keeps one
	Aside int             // hooks and group bodies that it is in the middle of

	caller *Caller
	below  *Frame
	open   *Target       // the innermost group that it has open
	serial atomic.Uint64 // counts starts and ends, so it is odd while in use

	// Written under Caller.mu.
	above *Frame
	label Label
	ties  *tie
	wait  *Wait  // while parked
	parks uint64 // how often wait has been written
	shown Shown
}

// A Label is enough to name a task later.
type Label struct {
	Name string
	PC   uintptr
}

// PC returns the address of the code of f, which must be a function.
func PC[F any](f F) uintptr {
	// A func value points to a record that starts with its code address.
	// reflect reads the same word, at a cost that shows in the benchmarks.
	return **(**uintptr)(unsafe.Pointer(&f))
}

// Same is a quick ==, which may miss equal names that lie apart in memory.
func (l Label) Same(other Label) bool {
	return l.PC == other.PC && len(l.Name) == len(other.Name) && unsafe.StringData(l.Name) == unsafe.StringData(other.Name)
}

func (l Label) String() string {
	if l.Name != "" {
		return l.Name
	}
	return funcname.At(l.PC)
}

// Label returns the label of f's task.
func (f *Frame) Label() Label { return f.label }

// Owner returns the pool of f's task, or nil.
func (f *Frame) Owner() *Owner { return f.caller.Owner }

// Push opens a frame for a task. of may be nil.
func (c *Caller) Push(ctx context.Context, label Label, of *Target) *Frame {
	next := c.next()
	var ties *tie
	if of != nil {
		ties = of.ties
	}
	f := *next
	if f == nil || !f.label.Same(label) || f.ties != ties {
		f = c.relabel(next, label, ties)
	}
	f.Ctx, f.Of, c.top = ctx, of, f
	f.serial.Add(1)
	return f
}

// Give saves c the allocation of its first frame. It must come before Begin.
func (c *Caller) Give(f *Frame) { f.caller, c.base = c, f }

func (c *Caller) relabel(next **Frame, label Label, ties *tie) *Frame {
	c.mu.Lock()
	if *next == nil {
		*next = &Frame{caller: c, below: c.top}
	}
	f := *next
	f.label, f.ties = label, ties
	c.mu.Unlock()
	return f
}

// Pop closes the top frame, and counts its task as completed.
func (c *Caller) Pop() {
	f := c.top
	f.Ctx, f.Of, f.Job, f.Aside, c.top = nil, nil, nil, 0, f.below
	f.serial.Add(1)
}

// Renew is Pop and then Push, for a task of the same group, or of none, and with no job.
func (c *Caller) Renew(ctx context.Context, label Label) {
	if f := c.top; f.label.Same(label) {
		f.Ctx = ctx
		f.serial.Add(2)
		return
	}
	of := c.top.Of
	c.Pop()
	c.Push(ctx, label, of)
}

// Discard closes the top frame, whose task has not completed.
func (c *Caller) Discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Pop()
	c.completed--
}

// Rest lets go of what past tasks left in c, which has none in progress.
func (c *Caller) Rest() {
	if f := c.base; f == nil || f.above == nil && f.ties == nil && f.shown.Job == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.base
	for n := 1; n < keptFrames && last.above != nil; n++ {
		last.ties, last.shown, last = nil, Shown{}, last.above
	}
	c.completed += completedFrom(last.above)
	last.ties, last.shown, last.above = nil, Shown{}, nil
}

// untieAbove keeps the frames above top, which are not in use, from holding on to owners.
func (c *Caller) untieAbove(top *Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := top.above; f != nil && f.ties != nil; f = f.above {
		f.ties = nil
	}
}

func completedFrom(f *Frame) (n int64) {
	for ; f != nil; f = f.above {
		n += int64(f.serial.Load() / 2)
	}
	return n
}

// Progress says how many tasks c has completed, and whether it is in one now.
// Any goroutine may call it.
func (c *Caller) Progress() (completed uint64, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return uint64(c.completed + completedFrom(c.base)), c.base.inUse()
}

func (f *Frame) inUse() bool { return f != nil && f.serial.Load()%2 == 1 }

// under returns the frame that f runs on top of, of whichever Caller, or nil.
func (f *Frame) under() *Frame {
	if f.below != nil {
		return f.below
	}
	return f.caller.outer.Frame()
}
