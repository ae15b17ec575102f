package sched

// Finding the cycles of waits that lead through plans. Everything here requires
// Scheduler.mu.
//
// A job needs all its dependencies and all that are ahead on its key, so those are
// steps like any wait. Of a resource or a group's limit it needs only some holder to
// end. It is stuck if too many of them are stuck themselves, which is found by
// supposing that all such jobs are, and striking out those for which that is not so.

import (
	"maps"

	"github.com/bobbin/bobbin/internal/caller"
)

// A walk is a set of tasks that cannot end, and the demands that wait for them.
type walk struct {
	caller.Behind
	s       *Scheduler
	visited int
	reached map[*demand]int // with the index of the step that each waits for
	held    map[any]holding // by *stock, and by the *caller.Target of a group
}

type holding struct {
	amount int64
	holder int // the index of one
}

// cycle returns the tasks of the cycle that w would complete by parking, or nil.
func (s *Scheduler) cycle(w *Wait) []caller.Label {
	k := &walk{s: s}
	k.Find(w.Frame, &s.cfg.Owner.Owner)
	closes := func() []caller.Label {
		if k.spread(); w.Job != nil {
			if at := k.Index(w.On); at >= 0 {
				return k.Cycle(at)
			}
		}
		if at, ok := k.reached[w.demand]; ok {
			return k.Cycle(at)
		}
		return nil
	}
	if cycle := closes(); cycle != nil || !k.holdsContended() {
		return cycle
	}
	stuck, held := s.stuck()
	for grown := true; grown; {
		grown = false
		for d, lack := range stuck {
			if _, ok := k.held[lack.of]; !ok {
				lack = k.lackOf(d, held) // it may lack more than one thing
			}
			if h, ok := k.held[lack.of]; ok && k.reach(lack.dj, h.holder) {
				grown = true
			}
		}
		if cycle := closes(); cycle != nil {
			return cycle
		}
	}
	return nil
}

// spread adds those who need the jobs that are running in k, and notes what those hold.
func (k *walk) spread() {
	ps := k.s.plans
	for ; ps != nil && k.visited < k.Len(); k.visited++ {
		f := k.Frame(k.visited)
		if f == nil {
			continue
		}
		j, _ := f.Job.(*Job)
		own := f.Owner() == &k.s.cfg.Owner.Owner
		if j != nil && (own || f.Owner() == nil || k.s.cfg.Transient) { // a group with no pool goes with its opener's
			for _, sh := range j.shares() { // they stay as they are while it runs
				k.hold(sh.stock, sh.N)
			}
		}
		if !own {
			continue
		}
		if ps.limited+ps.count[Short] > 0 && f.Of != nil { // one that is short of a share may lack a place too
			k.hold(f.Of, 1)
		}
		if j != nil {
			for dj := range j.inDemands.All() {
				k.reach(dj, k.visited)
			}
			if front := j.heldUp(); front != nil {
				for dj := range front.inDemands.All() { // these may not have j yet
					k.reach(dj, k.visited)
				}
			}
		}
	}
}

func (k *walk) hold(of any, amount int64) {
	if k.held == nil {
		k.held = map[any]holding{}
	}
	k.held[of] = holding{k.held[of].amount + amount, k.visited}
}

// holdsContended reports whether the tasks in k hold anything that a demanded job needs.
func (k *walk) holdsContended() bool {
	for of := range k.held {
		if k.s.plans.contended.Get(of) > 0 {
			return true
		}
	}
	return false
}

// reach adds the waiters of dj's demand, and reports whether that is new. The job of
// dj is, or else waits for, the task at index at.
func (k *walk) reach(dj *demanded, at int) bool {
	d := dj.demand
	if _, ok := k.reached[d]; ok || d.failed {
		return false
	}
	for ; dj != nil; dj = dj.by {
		if dj.job.queued() {
			at = k.AddQueued(caller.Label{Name: dj.job.Name, PC: dj.job.PC}, at)
		}
	}
	if k.reached == nil {
		k.reached = map[*demand]int{}
	}
	k.reached[d] = at
	k.AddWaiters(d.on, at)
	return true
}

// A lack is something that a demanded job cannot get.
type lack struct {
	dj *demanded
	of any // a key of walk.held
}

// stuck returns the demands that wait for something which only stuck tasks could free,
// and what those tasks hold.
func (s *Scheduler) stuck() (stuck map[*demand]lack, held map[any]holding) {
	stuck = map[*demand]lack{}
	for d := range s.plans.helpable.All() {
		if !d.failed && d.ready.contended.Len() > 0 {
			stuck[d] = lack{}
		}
	}
	for before := 0; before != len(stuck); {
		before = len(stuck)
		k := &walk{s: s}
		k.Find(nil, &s.cfg.Owner.Owner)
		for d := range stuck {
			k.AddWaiters(d.on, -1)
		}
		k.spread()
		held = k.held
		for d := range stuck {
			stuck[d] = k.lackOf(d, held)
		}
		maps.DeleteFunc(stuck, func(_ *demand, l lack) bool { return l.dj == nil })
	}
	return stuck, held
}

// lackOf returns something that d needs, of which the tasks in k hold some, and the
// stuck tasks too much.
func (k *walk) lackOf(d *demand, byStuck map[any]holding) lack {
	if d.ready.len > len(k.held)+len(byStuck) && !d.ready.mayLack(k.held) && !d.ready.mayLack(byStuck) {
		return lack{}
	}
	for dj := range d.ready.all() {
		for of, room := range dj.job.contended {
			if amount := k.held[of].amount; amount > 0 && max(amount, byStuck[of].amount) > room {
				return lack{dj, of}
			}
		}
	}
	return lack{}
}
