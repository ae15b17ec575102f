package sched

// The jobs of a demand that lack at most a share, a place under a limit or a worker. They
// are kept in classes by what they lack, so that looking for one that could start does
// not visit the many that cannot.
//
// Invariant: a class exists exactly while it has a watch.
//
// Everything here requires Scheduler.mu.

import (
	"iter"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/shrink"
)

type readyJobs struct {
	len       int
	classes   list.List[class]
	byKey     shrink.Map[classKey, *class]
	contended shrink.Map[any, contention] // by *stock, and by the *caller.Target of a group
}

type classKey struct {
	lacks   *stock   // nil unless they are Short
	backlog *Backlog // nil unless it has a limit, or needs no permit
}

type class struct {
	classKey
	watches list.List[watch]   // oldest first
	bySize  rank.Queue[*watch] // smallest first, if they lack a share
	link    list.Link[class]
}

// A contention sums up the jobs that need a resource, or a place under a limit.
type contention struct {
	jobs int
	room int64 // others may hold this much, or perhaps more, and keep none of them out
}

// contended yields what j needs a part of, and how much of that others may hold meanwhile.
func (j *Job) contended(yield func(of any, room int64) bool) {
	for _, sh := range j.shares() {
		if !yield(sh.stock, sh.stock.Size-sh.N) {
			return
		}
	}
	if b := j.backlog(); j.limited() {
		yield(&b.Target, int64(b.limit)-1)
	}
}

func classOf(j *Job) (key classKey) {
	if j.Plan != nil && j.Plan.stage == Short {
		key.lacks = j.Plan.Terms.line.stock
	}
	if b := j.backlog(); j.limited() || b != nil && b.Unrated {
		key.backlog = b
	}
	return key
}

// put lists w in the class that its job is of now.
func (r *readyJobs) put(w *watch) {
	key := classOf(w.job)
	if w.class != nil && w.class.classKey == key {
		return
	}
	w.unlist()
	c := r.byKey.Get(key)
	if c == nil {
		c = &class{classKey: key}
		r.byKey.Set(key, c)
		r.classes.PushBack(&c.link, c)
	}
	r.len++
	w.class, w.bySize.Value = c, w
	if c.watches.PushBack(&w.inDemand, w); key.lacks != nil {
		c.bySize.Push(&w.bySize, w.job.smallestFirst(key.lacks))
	}
	for of, room := range w.job.contended {
		sum := r.contended.Get(of)
		if sum.jobs > 0 {
			room = min(room, sum.room)
		}
		r.contended.Set(of, contention{sum.jobs + 1, room})
	}
}

func (r *readyJobs) remove(w *watch) {
	c := w.class
	r.len--
	w.class = nil
	c.bySize.Remove(&w.bySize)
	if c.watches.Remove(&w.inDemand); c.watches.Empty() {
		r.byKey.Delete(c.classKey)
		r.classes.Remove(&c.link)
	}
	for of := range w.job.contended {
		if sum := r.contended.Get(of); sum.jobs > 1 {
			r.contended.Set(of, contention{sum.jobs - 1, sum.room})
		} else {
			r.contended.Delete(of)
		}
	}
}

func (r *readyJobs) all() iter.Seq[*watch] {
	return func(yield func(*watch) bool) {
		for c := range r.classes.All() {
			for w := range c.watches.All() {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// next returns a watch whose job is not known to lack a share or a place, or nil.
// It asks permits, unless that is nil, about each such job.
func (r *readyJobs) next(permits func(*Job) bool) *watch {
	for c := range r.classes.All() {
		if w := c.next(); w != nil && (permits == nil || permits(w.job)) {
			return w
		}
	}
	return nil
}

// next returns the oldest watch if its job could start, else the smallest if that could.
func (c *class) next() *watch {
	fits := func(w *watch) bool { return c.lacks == nil || c.lacks.fits(w.job.shareOf(c.lacks).N) }
	if c.backlog != nil && c.backlog.jobs.places() == 0 {
		return nil
	}
	oldest := c.watches.Front().Value
	if fits(oldest) {
		return oldest
	}
	if smallest := c.bySize.Highest().Value; smallest != oldest && fits(smallest) {
		return smallest
	}
	return nil
}

// mayLack reports false only if held keeps none of the jobs out. It takes time in
// proportion to held.
func (r *readyJobs) mayLack(held map[any]holding) bool {
	for of, h := range held {
		if sum := r.contended.Get(of); sum.jobs > 0 && h.amount > sum.room {
			return true
		}
	}
	return false
}
