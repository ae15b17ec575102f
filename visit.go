package bobbin

// Who is calling? Contexts cannot say, since a task may pass any context and
// hand its own to any goroutine. So each goroutine that bobbin calls user code
// on keeps a stack of visits, found by the goroutine's identity.
//
// Invariant: a goroutine's visits are read only by itself, or under Pool.mu
// while it is a blocked submitter. Methods accept a nil visit: an outsider.

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/goid"
)

var visits goid.Table[visit]

// A visit is a stay in user code that an owner's end must wait for. With a
// runner it is a task. Without, it is a hook, a cleanup, or the body of a group
// or scope.
type visit struct {
	entry  goid.Entry[visit]
	outer  *visit
	owner  *owner // nil on a goroutine of RunGroup
	runner *runner
	worker *worker // if this is a worker's own visit
}

func currentVisit() *visit { return visits.Top(goid.Get()) }

// begin pushes v, which may be used only once. The caller must defer end.
func (v *visit) begin() {
	id := goid.Get()
	v.outer = visits.Top(id)
	visits.Push(id, &v.entry, v)
}

func (v *visit) end() { visits.Remove(&v.entry) }

// runnerIn returns the runner by which the caller is inside a task of p, or nil.
func (v *visit) runnerIn(p *Pool) *runner {
	for ; v != nil; v = v.outer {
		if r := v.runner; r != nil && r.pool == p && r.top != nil {
			return r
		}
	}
	return nil
}

// occupies reports whether the caller keeps one of p's workers, or tasks, from going on.
func (v *visit) occupies(p *Pool) bool {
	for ; v != nil; v = v.outer {
		if v.owner == &p.owner && (v.runner != nil || v.worker != nil) {
			return true
		}
	}
	return false
}

// onWorker returns the caller's worker, unless its task belongs to another pool.
// A waiter may run a task above one of another pool, and then only ctx can tell.
func (v *visit) onWorker(ctx context.Context) *worker {
	var taskOwner *owner
	for ; v != nil; v = v.outer {
		if v.runner != nil && taskOwner == nil {
			taskOwner = v.owner
		}
		if v.worker != nil && (taskOwner == nil || taskOwner == v.owner || ownerOf(ctx) == v.owner) {
			return v.worker
		}
	}
	return nil
}

// A level tells one task on a goroutine from those above and below it. It is
// zero outside any task.
type level struct {
	goroutine goid.ID
	depth     int32
}

func (v *visit) level() (l level) {
	for ; v != nil; v = v.outer {
		if v.runner != nil {
			l = level{v.entry.ID(), l.depth + v.runner.depth.Load()}
		}
	}
	return l
}

// A tie binds a caller to an owner that cannot end before the caller has.
type tie struct {
	owner *owner
	task  bool // as one of its tasks, which may go on adding work while it drains
}

// inherited returns the ties that v's task has from whoever opened its group.
func (v *visit) inherited() []tie {
	if r := v.runner; r != nil && r.top != nil && r.top.group != nil {
		return r.top.group.ties
	}
	return nil
}

// ties returns what the tasks of a group on p, opened now, inherit.
func (v *visit) ties(p *Pool) []tie {
	var ties []tie
	for ; v != nil; v = v.outer {
		if inherited := v.inherited(); ties == nil {
			ties = slices.Clip(inherited)
		} else {
			for _, t := range inherited {
				ties = withTie(ties, t)
			}
		}
		if v.owner != nil && (p == nil || v.owner != &p.owner) {
			ties = withTie(ties, tie{v.owner, v.runner != nil})
		}
	}
	return ties
}

func withTie(ties []tie, t tie) []tie {
	if slices.Contains(ties, t) {
		return ties
	}
	return append(ties, t)
}

// worksBelow reports whether the caller is a task of o or of a pool below it,
// or a task of a group that such a task opened.
func (v *visit) worksBelow(o *owner) bool {
	for ; v != nil; v = v.outer {
		if v.runner != nil && v.owner.within(o) {
			return true
		}
		for _, t := range v.inherited() {
			if t.task && t.owner.within(o) {
				return true
			}
		}
	}
	return false
}

// standing reports whether the end of o waits for the caller, and if so whether
// the caller is simply inside one of its tasks.
func (v *visit) standing(o *owner) (tied, inTask bool) {
	for ; v != nil; v = v.outer {
		if v.owner.within(o) {
			r := v.runner
			return true, r != nil && r.top != nil && r.top.nested == 0
		}
		for _, t := range v.inherited() {
			tied = tied || t.owner.within(o)
		}
	}
	return tied, false
}

// A pause is a goroutine's stay in a bobbin call that may block. Meanwhile it
// holds no slot, does not keep a shutdown from within waiting, and is not
// charged for the time.
type pause struct {
	top    *visit
	lender *worker // gave back its slot
	since  time.Time
}

func (v *visit) pause() pause {
	s := pause{top: v}
	for ; v != nil; v = v.outer {
		r := v.runner
		if r == nil || r.top == nil {
			continue
		}
		if r.clock.open > 0 && s.since.IsZero() {
			s.since = time.Now()
		}
		if v.worker != nil && v.worker.releaseSlot() {
			s.lender = v.worker
		}
		r.addPauses(1)
	}
	return s
}

func (s pause) resume() {
	for v := s.top; v != nil; v = v.outer {
		if r := v.runner; r != nil && r.top != nil {
			r.addPauses(-1)
		}
	}
	if s.lender != nil {
		s.lender.reacquire()
	}
	if !s.since.IsZero() {
		s.top.discount(time.Since(s.since))
	}
}

func (r *runner) addPauses(n int) {
	was := r.pauses > 0
	r.pauses += n
	if p := r.pool; p != nil && was != (r.pauses > 0) {
		p.mu.Lock()
		p.paused += n
		p.unlock()
	}
}
