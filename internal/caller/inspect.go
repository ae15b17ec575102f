package caller

// What a monitor can learn of the tasks in progress. See caller.go for the invariants.

import (
	"context"
	"iter"
)

// Shown is the scheduler's records of a task, which other goroutines may read. It
// outlasts the task, so that a run of tasks of one group writes it once.
type Shown struct{ Job, Group any }

// next returns the place of the frame that Push will open.
func (c *Caller) next() **Frame {
	if c.top != nil {
		return &c.top.above
	}
	return &c.base
}

// Shown returns what the next task would be shown as.
func (c *Caller) Shown() Shown {
	if f := *c.next(); f != nil {
		return f.shown
	}
	return Shown{}
}

// Show sets that. s.Job must not be a nil interface.
func (c *Caller) Show(s Shown) {
	next := c.next()
	c.mu.Lock()
	if *next == nil {
		*next = &Frame{caller: c, below: c.top}
	}
	(*next).shown = s
	c.mu.Unlock()
}

// A Start tells one task in progress from every other, past or future.
type Start struct {
	frame  *Frame
	serial uint64
}

// Over reports whether the task has ended.
func (s Start) Over() bool { return s.frame.serial.Load() != s.serial }

// A Sighting is a task in progress, as it was at one moment.
type Sighting struct {
	Start
	Shown
	Label Label

	// The rest is zero unless it was parked.
	Park uint64          // counts the times that its frame has parked
	Ctx  context.Context // the task's
}

// Sightings yields the tasks in progress on c, outermost first. Any goroutine may
// call it. The loop runs under c's lock.
func (c *Caller) Sightings() iter.Seq[Sighting] {
	return func(yield func(Sighting) bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for f := c.base; f != nil; f = f.above {
			serial := f.serial.Load()
			s := Sighting{Start: Start{f, serial}, Label: f.label, Shown: f.shown}
			if f.wait != nil {
				s.Park, s.Ctx = f.parks, f.Ctx
			}
			if serial%2 == 0 || !yield(s) {
				return
			}
		}
	}
}

// Still reports whether the task is as it was seen, and has been ever since. If so
// and it is parked, Still calls read, unless that is nil, and keeps the task from
// leaving its wait meanwhile. read may take no lock.
func (s *Sighting) Still(read func(*Wait)) bool { return s.frame.caller.still(s, read) }

func (c *Caller) still(s *Sighting, read func(*Wait)) bool {
	f := s.frame
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Over() {
		return false
	}
	if s.Park == 0 {
		return true
	}
	if f.wait == nil || f.parks != s.Park {
		return false
	}
	if read != nil {
		read(f.wait)
	}
	return true
}

// Awaited reports whether a task waits for the future t. It requires the lock of
// that future's scheduler.
func (t *Target) Awaited() bool { return !t.waits.Empty() }
