package sched

// What a running task's wait depends on, beyond the jobs that it is for: their
// dependencies, and the jobs that have their keys. A waiter may run those, they pass
// others in line for a resource, and a cycle may lead through them.
//
// Invariant: once Scheduler.updateDemands has run, a demand has exactly the jobs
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
	root  *demanded  // of the future's job

	jobs      shrink.Map[*Job, *demanded]
	ready     readyJobs
	running   list.List[demanded]
	waits     list.List[Wait]
	link      list.Link[demand] // in plans.helpable
	inStirred list.Link[demand]
	failed    bool // its group has been told of a cycle
	standing  bool // it lasts until its job ends, waited for or not
}

// A demanded is a demand's record of one of its jobs.
type demanded struct {
	demand *demand
	job    *Job
	by     *demanded   // one that needs it, or nil
	needs  []*demanded // what its job waits for
	refs   int
	own    bool // the job is a held one of the demand's group, which counts in refs
	stale  bool

	onJob    list.Link[demanded]
	inDemand list.Link[demanded] // in its class, or else in demand.running
	asTarget list.Link[demanded] // in plans.runningAs
	class    *class              // nil unless it is in demand.ready
	bySize   rank.Entry[*demanded]
}

// awaited reports whether a running task waits for j.
func (j *Job) awaited() bool {
	b, f := j.backlog(), j.heldUp()
	return !j.inDemands.Empty() || b != nil && b.jobs.demand != nil || f != nil && !f.inDemands.Empty()
}

// changed tells the demands that have j that it has moved.
func (s *Scheduler) changed(j *Job) {
	if b := j.backlog(); b != nil && b.jobs.demand != nil && j.Plan.stage < Ready {
		dj := s.addDemanded(b.jobs.demand, j, nil)
		if dj.own {
			dj.refs--
		}
		dj.own = true
	}
	if !j.inDemands.Empty() {
		for dj := range j.inDemands.All() {
			s.markStale(dj)
		}
	}
}

func (s *Scheduler) markStale(dj *demanded) {
	if !dj.stale {
		dj.stale = true
		s.plans.stale = append(s.plans.stale, dj)
	}
}

// addDemanded returns a reference to d's record of j.
func (s *Scheduler) addDemanded(d *demand, j *Job, by *demanded) *demanded {
	dj := d.jobs.Get(j)
	if dj == nil {
		dj = &demanded{demand: d, job: j, by: by}
		d.jobs.Set(j, dj)
		j.inDemands.PushBack(&dj.onJob, dj)
		s.markStale(dj)
	}
	dj.refs++
	return dj
}

func (s *Scheduler) dropDemanded(dj *demanded) {
	if dj.refs--; dj.refs == 0 {
		s.markStale(dj)
	}
}

func (s *Scheduler) updateDemands() {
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

func (s *Scheduler) update(dj *demanded) {
	d, j, needed := dj.demand, dj.job, dj.needs
	stage := claimed
	if j.Plan != nil {
		stage = j.Plan.stage
	} else if j.queued() {
		stage = Ready
	}
	if dj.stale, dj.needs = false, nil; dj.own && stage >= Ready {
		dj.own = false
		dj.refs--
	}
	if d.standing && dj == d.root && stage >= withdrawn {
		d.standing = false
		s.dropIfUnwanted(d)
	}
	var ready, running bool
	switch {
	case dj.refs == 0:
		d.jobs.Delete(j)
		j.inDemands.Remove(&dj.onJob)
		dj.by = nil
	case stage == Ready, stage == Short:
		ready = true
	case stage == claimed:
		running = true
	case stage == InLine && s.cfg.PerKey == 1:
		if ahead := j.Plan.key.ahead(j); ahead != nil {
			dj.needs = append(dj.needs, s.addDemanded(d, ahead, dj))
		}
	case stage < InLine && j.Plan.Terms != nil:
		for _, dependency := range j.Plan.Terms.After {
			if dependency != nil {
				dj.needs = append(dj.needs, s.addDemanded(d, dependency, dj))
			}
		}
	}
	// A cycle can lead only through a job that runs, or that lacks what running jobs have.
	alert := running && !dj.inDemand.Listed() || ready && j.contends()
	switch {
	case ready:
		d.ready.put(s.plans, dj)
	case running:
		dj.listRunning(s.plans)
	default:
		dj.unlist(s.plans)
	}
	for _, old := range needed {
		s.dropDemanded(old)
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

func (dj *demanded) listRunning(ps *plans) {
	if dj.class != nil {
		dj.unlist(ps)
	}
	if dj.inDemand.Listed() {
		return
	}
	dj.demand.running.PushBack(&dj.inDemand, dj)
	if t := dj.job.Target; t != nil && t != dj.demand.on {
		ps.runningAs.PushBack(t, &dj.asTarget, dj)
	}
}

func (dj *demanded) unlist(ps *plans) {
	if dj.class != nil {
		dj.demand.ready.remove(ps, dj)
	} else {
		dj.demand.running.Remove(&dj.inDemand)
		ps.runningAs.Remove(dj.job.Target, &dj.asTarget)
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
	s.updateDemands()
	d.add(w)
}

func (s *Scheduler) demandOf(j *Job, on *caller.Target) *demand {
	demands := &s.planning().demands
	d := demands.Get(j)
	if d == nil {
		d = &demand{on: on}
		d.root = s.addDemanded(d, j, nil)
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
		s.dropDemanded(d.root)
	}
}
