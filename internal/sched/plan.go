package sched

// The way of a job that has a plan. It waits for its delay and its dependencies,
// then for its key, then for its shares and a worker.
//
// Invariants:
//   - A job's stage says where it is listed, and only Scheduler.move changes it.
//   - A job that has been claimed or withdrawn keeps its key, and keeps its group
//     from ending, until it is retired.
//
// Unexported methods here require Scheduler.mu.

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/firstfit"
	"github.com/bobbin/bobbin/internal/rank"
)

// A Stage is how far a job with a plan has come. Those before Ready hold it.
type Stage uint8

const (
	Delayed    Stage = iota + 1
	BackingOff       // between attempts
	Dependent        // its delay is over, but not its dependencies
	InLine           // for its key
	Short            // of a share of a resource
	Ready
	claimed
	withdrawn
	retired
	stages
)

// A Plan says when a job may start.
type Plan struct {
	Priority int
	Terms    *Terms // may be nil
	Exempt   bool   // DropOldest may not take it

	// Guarded by Scheduler.mu.
	stage    Stage
	atKey    standing
	started  bool
	serial   uint32 // of acceptance; it wraps around
	position int32  // in plans.delays
	pending  int32  // dependencies
	key      *keyLine
	age      rank.Entry[*Job] // in its roll, while it is queued
	behind   uint64           // how many entries were pushed on the ring before it was accepted
}

// Terms are the parts of a plan that most jobs do without. Once the job has been
// submitted, the scheduler guards After and Shares.
type Terms struct {
	After  []*Job // one for each dependency; nil if it is not a job of this scheduler
	Shares []Share
	Held   *Held // nil unless someone will read it
	Data   any   // for whoever runs the job

	// For a task of a group.
	Func    func(context.Context) error
	backlog *Backlog
	order   int64

	// Guarded by Scheduler.mu.
	line    *shareLine            // while it is Short
	passing *firstfit.Entry[*Job] // while it is in line.passing
	request *request              // likewise, if the line is prompt
	keep    jobKeep
	linedUp bool // it has been Short in this attempt
	awaited bool // it counts in line.awaited
	pinned  bool // a keptTurn may refer to the job even after its end, so it must not be reused
}

// A Hold is the part of a plan that is needed only to accept the job.
type Hold struct {
	Delay time.Duration
	Key   any
	Keyed bool
}

func (j *Job) backlog() *Backlog {
	if j.Plan == nil || j.Plan.Terms == nil {
		return nil
	}
	return j.Plan.Terms.backlog
}

func (j *Job) shares() []Share {
	if j.Plan == nil || j.Plan.Terms == nil {
		return nil
	}
	return j.Plan.Terms.Shares
}

func (j *Job) queued() bool {
	if j.Plan == nil {
		return j.entry.Listed()
	}
	return j.Plan.age.Listed()
}

func (s *Scheduler) move(j *Job, to Stage) {
	p, ps := j.Plan, s.plans
	j.held().note(s, p.stage)
	if len(j.shares()) > 0 && j.backlog() == nil {
		if p.stage == Ready {
			ps.sharing--
		}
		if to == Ready {
			ps.sharing++
		}
	}
	ps.count[p.stage]--
	ps.count[to]++
	if p.stage = to; p.key != nil && p.key.open != nil && p.key.last == j {
		p.key.noteOpen(s)
	}
	if s.changed(j); j.heldUp() != nil && (to == Short || to == Ready && j.limited()) {
		p.key.catchUp(s) // the tasks that wait for its key may have what it lacks
	}
}

// accept takes in j, whose key, if it has one, is set.
func (s *Scheduler) accept(j *Job, delay time.Duration) {
	p, ps := j.Plan, s.planning()
	ps.serial++
	j.entry.Value, p.age.Value, p.serial, p.behind = j, j, ps.serial, s.queue.pushed()
	if t := p.Terms; t != nil {
		if !ps.tiered && p.Priority != 0 && (t.backlog != nil || len(t.Shares) > 0) {
			s.formTiers()
		}
		p.pending = int32(len(t.After))
		for i := range t.Shares {
			sh := &t.Shares[i]
			sh.stock = sh.Resource.bind(sh.Resource.key)
		}
	}
	s.enrol(j)
	s.hold(j, delay, Delayed)
}

func (s *Scheduler) rollOf(j *Job) *rank.Queue[*Job] {
	switch b := j.backlog(); {
	case b != nil:
		return &b.jobs.roll
	case j.Plan.Exempt || j.Plan.started || !s.cfg.DropOldest:
		return &s.plans.exempt
	}
	return &s.plans.droppable
}

// enrol counts j as queued. Its group, if it has one, counts it too.
func (s *Scheduler) enrol(j *Job) {
	roll, rank := s.rollOf(j), 0
	if roll == &s.plans.droppable {
		rank = ^j.Plan.Priority // lowest first
		s.enrolInKey(j, rank)
	}
	if roll.Push(&j.Plan.age, rank); j.backlog() == nil {
		s.queue.counted++
	} else if g := j.backlog().jobs; roll.Len() == 1 {
		s.plans.groups.PushBack(&g.link, g)
	}
}

// hold starts j, which is listed nowhere, on its way.
func (s *Scheduler) hold(j *Job, delay time.Duration, why Stage) {
	p := j.Plan
	switch {
	case delay > 0:
		s.delay(j, delay)
		s.move(j, why)
	case p.pending > 0:
		s.move(j, Dependent)
	case p.key != nil && p.atKey != holder:
		p.key.join(s, j)
		return
	default:
		s.makeReady(j)
		return
	}
	if p.key != nil {
		p.key.later.Push(&j.entry, 0)
	}
}

// Release records that dependency i of j has succeeded.
func (s *Scheduler) Release(j *Job, i int) {
	s.lock()
	defer s.unlock()
	p := j.Plan
	p.Terms.After[i] = nil
	if p.pending--; p.pending == 0 && p.stage == Dependent {
		s.unlist(j)
		s.hold(j, 0, 0)
	}
}

// makeReady lists j, which needs only its shares and a worker.
func (s *Scheduler) makeReady(j *Job) {
	if short := s.shortOf(j); short != nil {
		s.lineUp(j, short)
	} else {
		s.listReady(j)
	}
}

func (s *Scheduler) listReady(j *Job) {
	s.move(j, Ready)
	switch b := j.backlog(); {
	case b != nil:
		b.jobs.ready.Push(&j.entry, j.Plan.Priority)
		b.jobs.review()
	case j.Plan.Priority != 0:
		s.listRanked(j)
		s.queue.ranked++
	default:
		s.queue.list(s, j)
	}
}

// unlist takes j out of wherever its stage has it wait.
func (s *Scheduler) unlist(j *Job) {
	switch p, b := j.Plan, j.backlog(); {
	case p.stage == InLine:
		p.key.remove(s, j)
	case p.stage == Short:
		p.Terms.line.remove(j)
	case p.stage != Ready:
		if p.stage != Dependent {
			s.undelay(j)
		}
		if p.key != nil {
			p.key.later.Remove(&j.entry)
		}
	case b != nil:
		b.jobs.ready.Remove(&j.entry)
	case p.Priority != 0:
		s.unlistRanked(j)
		s.queue.ranked--
	default:
		s.queue.jobs.Remove(&j.entry)
	}
}

// start claims j, which is Ready or Short, or else lists it by what it lacks.
func (s *Scheduler) start(j *Job, t *Task) bool {
	p, b := j.Plan, j.backlog()
	if b != nil && b.jobs.places() == 0 {
		if p.stage == Short {
			s.unlist(j)
			s.returnShares(j, false) // whoever has the place may be waiting for one that is kept
			s.listReady(j)
		}
		return false
	}
	if short := s.takeShares(j); short != nil {
		if p.stage == Short && p.Terms.line.stock == short {
			p.Terms.line.review()
			return false
		}
		if s.unlist(j); b != nil {
			b.jobs.review()
		}
		s.lineUp(j, short)
		return false
	}
	s.take(j, claimed)
	if p.started = true; p.key != nil {
		p.key.advance(s)
	}
	t.Fill(j)
	return true
}

// take removes j, which is queued, for someone who will retire it.
func (s *Scheduler) take(j *Job, as Stage) {
	p := j.Plan
	if s.unlist(j); as == withdrawn && p.Terms != nil {
		p.Terms.addWaste(p.Terms.keep.limit.idle)
		s.returnShares(j, false) // user code runs before j is retired, and may wait for them
	}
	s.rollOf(j).Remove(&p.age)
	if p.key != nil && !p.started {
		s.strikeFromKey(j)
		p.key.free(s)
	}
	if b := j.backlog(); b != nil {
		if b.jobs.count(-1, 1); b.jobs.roll.Len() == 0 {
			s.plans.groups.Remove(&b.jobs.link)
		}
	} else {
		s.queue.counted--
	}
	if s.move(j, as); p.key != nil {
		p.key.countNear(s)
	}
}

// retire forgets j, which has been claimed or withdrawn, or was never queued.
func (s *Scheduler) retire(j *Job) {
	p := j.Plan
	if p.stage == 0 {
		return
	}
	if p.stage == claimed {
		s.returnShares(j, true)
	}
	for _, sh := range j.shares() {
		sh.Resource.unbind(sh.Resource.key, sh.stock)
	}
	s.move(j, retired)
	if k := p.key; k != nil {
		k.retire(s, j)
	}
	if p.Terms != nil {
		clear(p.Terms.After)
	}
	if b := j.backlog(); b != nil {
		b.jobs.count(0, -1)
	}
}

// Again holds the job t for another attempt, room or not, and clears t. It reports
// false, and leaves t to be finished, if the job's queue or backlog has been emptied.
func (s *Scheduler) Again(t *Task, wait time.Duration) bool {
	j, b := t.Job, t.Backlog
	s.lock()
	defer s.unlock()
	j.held().note(s, claimed) // what held the last attempt has been reported
	if b != nil && b.jobs.flushed || s.stop.aborted {
		return false
	}
	*t = Task{}
	s.planning()
	j.entry.Value, j.Plan.age.Value, j.Plan.started = j, j, true // a submitter may have run it
	if s.returnShares(j, true); j.Plan.Terms != nil {
		j.Plan.Terms.forgetLuck()
	}
	if s.enrol(j); b != nil {
		b.jobs.count(1, -1)
	} else {
		s.queue.revoke()
		s.queue.returned++
	}
	s.hold(j, wait, BackingOff)
	return true
}
