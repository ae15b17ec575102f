package sched

// The jobs of a demand that lack at most a share, a place under a limit or a worker. They
// are kept in classes by what they lack, so that looking for one that could start does
// not visit the many that cannot.
//
// Invariant: a class exists exactly while it has a job.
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
	jobs   list.List[demanded]   // oldest first
	bySize rank.Queue[*demanded] // smallest first, if they lack a share
	link   list.Link[class]
	demand *demand
	dormancy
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

// put lists dj in the class that its job is of now.
func (r *readyJobs) put(ps *plans, dj *demanded) {
	key := classOf(dj.job)
	if dj.class != nil && dj.class.classKey == key {
		return
	}
	dj.unlist(ps)
	c := r.byKey.Get(key)
	if c == nil {
		c = &class{classKey: key, demand: dj.demand}
		r.byKey.Set(key, c)
		r.classes.PushBack(&c.link, c)
	}
	r.len++
	dj.class, dj.bySize.Value = c, dj
	if c.jobs.PushBack(&dj.inDemand, dj); key.lacks != nil {
		c.bySize.Push(&dj.bySize, dj.job.smallestFirst(key.lacks))
	}
	for of, room := range dj.job.contended {
		sum := r.contended.Get(of)
		if sum.jobs > 0 {
			room = min(room, sum.room)
		} else {
			ps.countContention(of, 1)
		}
		r.contended.Set(of, contention{sum.jobs + 1, room})
	}
}

func (r *readyJobs) remove(ps *plans, dj *demanded) {
	c := dj.class
	r.len--
	dj.class = nil
	c.bySize.Remove(&dj.bySize)
	if c.jobs.Remove(&dj.inDemand); c.jobs.Empty() {
		r.byKey.Delete(c.classKey)
		r.classes.Remove(&c.link)
		c.endDormancy()
	}
	for of := range dj.job.contended {
		if sum := r.contended.Get(of); sum.jobs > 1 {
			r.contended.Set(of, contention{sum.jobs - 1, sum.room})
		} else {
			r.contended.Delete(of)
			ps.countContention(of, -1)
		}
	}
}

func (ps *plans) countContention(of any, demands int) {
	if demands += ps.contended.Get(of); demands > 0 {
		ps.contended.Set(of, demands)
	} else {
		ps.contended.Delete(of)
	}
}

func (r *readyJobs) all() iter.Seq[*demanded] {
	return func(yield func(*demanded) bool) {
		for c := range r.classes.All() {
			for dj := range c.jobs.All() {
				if !yield(dj) {
					return
				}
			}
		}
	}
}

// next returns a job that is not known to lack a share or a place, or nil.
// It asks permits, unless that is nil, about each such job.
func (r *readyJobs) next(ps *plans, permits func(*Job) bool) *demanded {
	for c := range r.classes.All() {
		if dj := c.next(ps); dj != nil && (permits == nil || permits(dj.job)) {
			return dj
		}
	}
	return nil
}

// next returns the oldest job if that could start, else the smallest if that could.
// If neither could, c becomes dormant.
func (c *class) next(ps *plans) *demanded {
	dj := c.jobs.Front().Value
	if c.lacks != nil {
		free := c.lacks.free()
		if dj = c.choose(free); c.need(dj) > free {
			c.awaitShare(ps, c.need(dj))
			return nil
		}
	}
	if c.backlog != nil && c.backlog.jobs.places() == 0 {
		c.awaitPlace()
		return nil
	}
	return dj
}

// choose returns the oldest job if free is enough for that, and else the smallest.
func (c *class) choose(free int64) *demanded {
	if oldest := c.jobs.Front().Value; c.need(oldest) <= free {
		return oldest
	}
	return c.bySize.Highest().Value
}

func (c *class) need(dj *demanded) int64 { return dj.job.shareOf(c.lacks).N }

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
