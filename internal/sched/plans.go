package sched

// What a scheduler keeps for all its jobs that have plans. Everything here requires Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/shrink"
	"github.com/bobbin/bobbin/internal/spare"
)

// plans is what a scheduler needs once a job has had a plan. Scheduler.mu guards it.
type plans struct {
	count   [stages]int
	serial  uint32
	limited int // ready jobs that their group's limit holds
	sharing int // ready jobs, in no group, that need shares and may yet find them taken

	// The rolls of the queued jobs that are in no group. The first of droppable
	// is the oldest of the lowest priority.
	droppable, exempt rank.Queue[*Job]
	groups            list.List[groupJobs] // those whose own roll is not empty

	tiers  shrink.Map[int, *tier] // by priority
	tiered bool

	overdue overdue

	delays heap.Heap[*Job]
	timer  alarm

	keys       shrink.Map[any, *keyLine]
	spareKeys  spare.Stack[keyLine]
	keyBlocked list.List[submitter]
	near       int                                 // jobs that are near their key
	moved      list.List[keyLine]                  // whose demands may have an earlier holder
	inKey      shrink.Map[*Job, *rank.Entry[*Job]] // in keyLine.droppable

	lines    shrink.Map[*stock, *shareLine]
	opened   openLines
	reserved list.List[shareLine] // lines for which a share is reserved
	kept     list.List[shareLine] // those for which one is kept instead
	keepers  list.List[Job]       // jobs for which one is kept
	ticker   alarm                // bounds how long
	news     []*shareLine         // lines to review, of any scheduler

	demands  shrink.Map[*Job, *demand]
	helpable list.List[demand]
	stale    []*demanded
	stirred  list.List[demand]    // those of helpable whose parked waiters may have work
	freed    list.List[shareLine] // lines with a dormant class whose share may be free
	ages     int64                // the last that nextAge returned

	runningAs list.Keyed[*caller.Target, demanded] // running jobs by their target, if that is not the demand's
	contended shrink.Map[any, int]                 // how many demands have each key of readyJobs.contended
}

func (s *Scheduler) planning() *plans {
	if s.plans == nil {
		s.plans = new(plans)
	}
	return s.plans
}

// nextAge returns an age, for a firstfit.Queue, that is newer than all before.
func (ps *plans) nextAge() int64 {
	ps.ages++
	return ps.ages
}

func (ps *plans) queued() (n int) {
	for _, count := range ps.count[Delayed : Ready+1] {
		n += count
	}
	return n
}

// updatePlans acts on what has changed for jobs with plans.
func (s *Scheduler) updatePlans() {
	ps := s.plans
	if s.catchUpLines(0); len(ps.stale) > 0 {
		s.updateDemands()
	}
	if len(ps.news) > 0 || !ps.reserved.Empty() || !ps.kept.Empty() || !ps.keepers.Empty() {
		s.reviewLines()
	}
	if !ps.stirred.Empty() || !ps.freed.Empty() {
		s.summonHelpers()
	}
}
