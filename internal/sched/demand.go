package sched

// What a running task's wait depends on, beyond the jobs that it is for: their
// dependencies, and the jobs that have their keys. A waiter may run those, they pass
// others in line for a resource, and a cycle may lead through them.
//
// Invariant: once Scheduler.updateWatches has run, a demand watches exactly the jobs
// that its target cannot end without, less those in line ahead of them. So each step
// of a wait costs what changed. Only for a line in plans.moved may it lag behind.
//
// Unexported methods here require Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/shrink"
)

// A demand belongs to a future that tasks wait for, or a group that a task opened.
type demand struct {
	on    *caller.Target
	group *groupJobs // or else
	root  *watch     // of the future's job

	watches   shrink.Map[*Job, *watch]
	ready     readyJobs
	running   list.List[watch]
	waits     list.List[Wait]
	link      list.Link[demand] // in plans.helpable
	inStirred list.Link[demand]
	failed    bool // its group has been told of a cycle
	standing  bool // it lasts until its job ends, waited for or not
}

// A watch says that a demand needs a job.
type watch struct {
	demand *demand
	job    *Job
	by     *watch   // one that needs it, or nil
	needs  []*watch // what its job waits for
	refs   int
	own    bool // the job is a held one of the demand's group, which counts in refs
	stale  bool

	onJob    list.Link[watch]
	inDemand list.Link[watch] // in its class, or else in demand.running
	class    *class           // nil unless it is in demand.ready
	bySize   rank.Entry[*watch]
}

// awaited reports whether a running task waits for j.
func (j *Job) awaited() bool {
	b, f := j.backlog(), j.heldUp()
	return !j.watches.Empty() || b != nil && b.jobs.demand != nil || f != nil && !f.watches.Empty()
}

// changed tells those who watch j that it has moved.
func (s *Scheduler) changed(j *Job) {
	if b := j.backlog(); b != nil && b.jobs.demand != nil && j.Plan.stage < Ready {
		w := s.watchFor(b.jobs.demand, j, nil)
		if w.own {
			w.refs--
		}
		w.own = true
	}
	if !j.watches.Empty() {
		for w := range j.watches.All() {
			s.markStale(w)
		}
	}
}

func (s *Scheduler) markStale(w *watch) {
	if !w.stale {
		w.stale = true
		s.plans.stale = append(s.plans.stale, w)
	}
}

// watchFor returns a reference to d's watch of j.
func (s *Scheduler) watchFor(d *demand, j *Job, by *watch) *watch {
	w := d.watches.Get(j)
	if w == nil {
		w = &watch{demand: d, job: j, by: by}
		d.watches.Set(j, w)
		j.watches.PushBack(&w.onJob, w)
		s.markStale(w)
	}
	w.refs++
	return w
}

func (s *Scheduler) unwatch(w *watch) {
	if w.refs--; w.refs == 0 {
		s.markStale(w)
	}
}

func (s *Scheduler) updateWatches() {
	const keptStale = 256
	ps := s.plans
	for i := 0; i < len(ps.stale); i++ { // it grows meanwhile
		s.update(ps.stale[i])
	}
	if clear(ps.stale); cap(ps.stale) > keptStale {
		ps.stale = nil
	}
	ps.stale = ps.stale[:0]
}

func (s *Scheduler) update(w *watch) {
	d, j, needed := w.demand, w.job, w.needs
	stage := claimed
	if j.Plan != nil {
		stage = j.Plan.stage
	} else if j.queued() {
		stage = Ready
	}
	if w.stale, w.needs = false, nil; w.own && stage >= Ready {
		w.own = false
		w.refs--
	}
	if d.standing && w == d.root && stage >= withdrawn {
		d.standing = false
		s.dropIfUnwanted(d)
	}
	var ready, running bool
	switch {
	case w.refs == 0:
		d.watches.Delete(j)
		j.watches.Remove(&w.onJob)
		w.by = nil
	case stage == Ready, stage == Short:
		ready = true
	case stage == claimed:
		running = true
	case stage == InLine && s.cfg.PerKey == 1:
		if ahead := j.Plan.key.ahead(j); ahead != nil {
			w.needs = append(w.needs, s.watchFor(d, ahead, w))
		}
	case stage < InLine && j.Plan.Terms != nil:
		for _, dependency := range j.Plan.Terms.After {
			if dependency != nil {
				w.needs = append(w.needs, s.watchFor(d, dependency, w))
			}
		}
	}
	// A cycle can lead only through a job that runs, or that lacks what running jobs have.
	alert := running && !w.inDemand.Listed() || ready && j.contends()
	switch {
	case ready:
		d.ready.put(w)
	case running:
		w.listRunning()
	default:
		w.unlist()
	}
	for _, old := range needed {
		s.unwatch(old)
	}
	if d.relist(s.plans); ready {
		s.stir(d)
	}
	if stage == Short {
		j.Plan.Terms.line.index(j)
	}
	if alert {
		for waiter := range d.waits.All() {
			waiter.alerted.Store(true)
			s.woken.add(waiter.wake) // it may be in a cycle, or able to help with j's groups
		}
	}
}

// contends reports whether j needs a share, or a place under a limit.
func (j *Job) contends() bool { return len(j.shares()) > 0 || j.limited() }

func (j *Job) limited() bool {
	b := j.backlog()
	return b != nil && b.limit != Unlimited
}

func (w *watch) listRunning() {
	if w.class != nil {
		w.unlist()
	}
	if !w.inDemand.Listed() {
		w.demand.running.PushBack(&w.inDemand, w)
	}
}

func (w *watch) unlist() {
	if w.class != nil {
		w.demand.ready.remove(w)
	} else {
		w.demand.running.Remove(&w.inDemand)
	}
}

// relist keeps d in plans.helpable while it may have a job for a waiter to run.
func (d *demand) relist(ps *plans) {
	if d.ready.len == 0 && (d.group == nil || !d.group.entry.Listed()) {
		ps.helpable.Remove(&d.link)
		ps.stirred.Remove(&d.inStirred)
	} else if !d.link.Listed() {
		ps.helpable.PushBack(&d.link, d)
	}
}

// demandFor adds w, which is a task's wait, to the demand of its job.
func (s *Scheduler) demandFor(w *Wait) {
	d := s.demandOf(w.Job, w.On)
	s.updateWatches()
	d.add(w)
}

func (s *Scheduler) demandOf(j *Job, on *caller.Target) *demand {
	demands := &s.planning().demands
	d := demands.Get(j)
	if d == nil {
		d = &demand{on: on}
		d.root = s.watchFor(d, j, nil)
		demands.Set(j, d)
	}
	return d
}

// Demand counts j, a future's job, as awaited until it ends. It is for a dependency of
// an awaited job of another scheduler, whose own demands stop short of it.
func (s *Scheduler) Demand(j *Job) {
	s.lock()
	defer s.unlock()
	if p := j.Plan; p != nil && p.stage > 0 && p.stage < withdrawn {
		s.demandOf(j, j.Target).standing = true
	}
}

func (d *demand) add(w *Wait) {
	w.demand = d
	d.waits.PushBack(&w.inDemand, w)
}

func (s *Scheduler) leaveDemand(w *Wait) {
	d := w.demand
	w.demand = nil
	d.waits.Remove(&w.inDemand)
	s.dropIfUnwanted(d)
}

func (s *Scheduler) dropIfUnwanted(d *demand) {
	if d.root != nil && d.waits.Empty() && !d.standing {
		s.plans.demands.Delete(d.root.job)
		s.unwatch(d.root)
	}
}
