package sched

// Shares that lie idle so that a job does not starve: while it lacks another share, or while
// its line lacks a worker, a slot or a permit. Each time is a try, which a keepLimit bounds.
//
// Invariants:
//   - A job for which a share is kept is in a line.
//   - plans.ticker is set while a share is kept, or reserved for a worker that is starting.
//   - A job takes its shares in sorted order, or else passes for those that are out of order.
//     So no two jobs wait for what is kept for each other.
//   - A job that no task awaits passes only where it has had its turn. So few pass any request.
//
// Everything here but tick requires Scheduler.mu.

import (
	"slices"

	"github.com/bobbin/bobbin/internal/list"
)

// patience is how often a job gives back the shares that it could have had, for
// lack of another, before they are kept for it.
const patience = 2

// A jobKeep is the luck that a job has had in this attempt.
type jobKeep struct {
	misses    uint8          // of a share, after it had others
	losses    uint8          // of a kept share to a job that passes, since it was last reordered
	reordered bool           // its shares are no longer sorted
	link      list.Link[Job] // in plans.keepers
	limit     keepLimit
}

// forgetLuck readies t for another attempt.
func (t *Terms) forgetLuck() {
	if t.keep.reordered {
		slices.SortFunc(t.Shares, func(a, b Share) int { return CompareResources(a.Resource, b.Resource) })
	}
	for i := range t.Shares {
		t.Shares[i].hadTurn = false
	}
	t.keep, t.linedUp = jobKeep{}, false
}

// mayKeep reports whether shares may lie idle until the scheduler has a worker for
// them. If all its workers are waiting, that may be for a task that needs the shares.
func (s *Scheduler) mayKeep() bool {
	return !s.halted() && (s.crew.away == 0 || s.crew.away < s.crew.count[occupied] || s.hasFreeWorker())
}

// mayKeep is [Scheduler.mayKeep] for the share of head, which is l's. That does not lie idle
// while the rate is asked, unless a permit has gone to another task since l missed its turn.
func (l *shareLine) mayKeep(head *Job) bool {
	s := l.s
	return s.mayKeep() && (!s.lacksPermit() || l.inMissed.Listed() && l.missedAt != s.pace.spent) &&
		(l.mayTry(head) || s.claimsAtOnce())
}

// miss notes that j had some shares and lacked the next, and reports whether it deserves to have them kept.
func (j *Job) miss() bool {
	k := &j.Plan.Terms.keep
	k.misses = min(k.misses, patience) + 1
	return k.misses > patience
}

// lose notes that a job which passes has taken what was kept, and reports whether to try another
// order. Such jobs gather while others have the share, so there may be one at every turn.
func (k *jobKeep) lose() bool {
	k.losses++
	return k.losses > patience
}

// beginKeep records that shares are kept for j.
func (s *Scheduler) beginKeep(j *Job) {
	if k := &j.Plan.Terms.keep; !k.link.Listed() {
		s.plans.keepers.PushBack(&k.link, j)
	}
}

// endKeep records that none are. j must have terms.
func (s *Scheduler) endKeep(j *Job) { s.plans.keepers.Remove(&j.Plan.Terms.keep.link) }

// timeKeeps starts plans.ticker if it is needed, and stops it once no job is left.
func (s *Scheduler) timeKeeps() {
	switch ps := s.plans; {
	case ps.ticker.set:
		if ps.queued() == 0 {
			ps.ticker.stop()
		}
	case !ps.keepers.Empty(), !ps.kept.Empty(), !ps.reserved.Empty() && s.crew.count[starting] > 0:
		ps.ticker.start(tickLength, s.tick)
	}
}

// tick gives up the shares that have lain idle for too long.
func (s *Scheduler) tick() {
	s.lock()
	defer s.unlock()
	ps := s.plans
	ps.ticker.stop()
	for j := range ps.keepers.All() {
		s.tickJob(j)
	}
	if s.pace != nil && s.pace.heldUpWorkers() {
		return // the rate waits for no task
	}
	least := firstTry + ticks(s.timeToStart()/tickLength)
	for _, lines := range [...]*list.List[shareLine]{&ps.kept, &ps.reserved} {
		for l := range lines.All() {
			if l.limit.expires(least, l.affordable(l.head())) {
				l.stock.addWaste(l.limit.failed)
				l.beginCredit()
				l.giveUp()
			}
		}
	}
}

func (s *Scheduler) tickJob(j *Job) {
	terms := j.Plan.Terms
	limit := &terms.keep.limit
	again := limit.failed > 0
	if !limit.expires(firstTry, terms.affordable(s)) {
		return
	}
	terms.addWaste(limit.failed)
	terms.beginCredit(s)
	if s.returnShares(j, false); again {
		terms.takeFirst(terms.line.stock)
	}
}

// takeFirst makes the job take its share of lacked before its others. If the holders
// of that one need the others, or jobs that pass keep taking those, only this order can succeed.
func (t *Terms) takeFirst(lacked *stock) {
	i := slices.IndexFunc(t.Shares, func(sh Share) bool { return sh.stock == lacked })
	first := t.Shares[i]
	copy(t.Shares[1:], t.Shares[:i])
	t.Shares[0], t.keep.reordered, t.keep.losses = first, true, 0
}

// passes reports whether j may take sh though others wait for it, or have it kept. A job
// that has been reordered has had its turn at all that it used to take earlier.
func (j *Job) passes(sh *Share) bool { return sh.hadTurn && j.Plan.Terms.keep.reordered || j.awaited() }
