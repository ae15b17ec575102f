package caller

// Finding cycles of waits.
//
// The walk reads other goroutines' frames without their locks. That is safe
// because it starts from the walker's own frame, and reaches only frames that
// cannot end before one that it has reached already: the frame under it, the
// opener of its group, and the waiters of its future, who need the lock that the
// walker holds in order to leave.

import "slices"

// Behind is the set of tasks that cannot end before a first one has, each with
// the step by which it waits for that one.
type Behind struct {
	pool   *Owner
	steps  []Step
	frames map[*Frame]bool
}

// A Step is a task, and the index of the one that it waits for.
type Step struct {
	Frame *Frame // nil if it has not started
	Label Label
	Next  int // -1 for the first
}

// Find makes b the set behind first, following the futures of pool alone. It
// requires the lock of that pool's scheduler, for as long as b is used.
func (b *Behind) Find(first *Frame, pool *Owner) {
	b.pool, b.frames = pool, map[*Frame]bool{}
	b.add(first, -1)
	b.spread(0)
}

// AddWaiters records that t cannot end before the task at index next, and adds all behind t.
func (b *Behind) AddWaiters(t *Target, next int) {
	at := len(b.steps)
	b.addWaiters(t, next)
	b.spread(at)
}

// spread adds all that are behind the tasks from index at on. It turns to the frame under
// a task last, so that a cycle names the program's own waits, whoever ran its tasks.
func (b *Behind) spread(at int) {
	for under := at; under < len(b.steps); under++ {
		for ; at < len(b.steps); at++ {
			if t := b.steps[at].Frame.Of; t != nil {
				b.addWaiters(t, at)
			}
		}
		b.add(b.steps[under].Frame.under(), under)
	}
}

func (b *Behind) addWaiters(t *Target, next int) {
	if b.add(t.opener, next); t.Pool == b.pool {
		for w := range t.waits.All() {
			if !w.Bounded {
				b.add(w.Frame, next)
			}
		}
	}
}

// AddQueued adds a task that has not started, and waits for the one at index next.
// It returns its index.
func (b *Behind) AddQueued(label Label, next int) int {
	b.steps = append(b.steps, Step{nil, label, next})
	return len(b.steps) - 1
}

// Len returns the number of tasks.
func (b *Behind) Len() int { return len(b.steps) }

// Frame returns the task at an index, or nil if that has not started.
func (b *Behind) Frame(at int) *Frame { return b.steps[at].Frame }

func (b *Behind) add(f *Frame, next int) {
	if f != nil && !b.frames[f] {
		b.frames[f] = true
		b.steps = append(b.steps, Step{f, f.label, next})
	}
}

// Index returns the index of a task of t, or -1.
func (b *Behind) Index(t *Target) int {
	return slices.IndexFunc(b.steps, func(s Step) bool { return s.Frame != nil && s.Frame.Of == t })
}

// Cycle lists the first task, and then those from index at on. If the first
// waited for the one at that index, each would wait for the next.
func (b *Behind) Cycle(at int) []Label {
	cycle := []Label{b.steps[0].Label}
	for ; at > 0; at = b.steps[at].Next {
		cycle = append(cycle, b.steps[at].Label)
	}
	return cycle
}
