package sched

// Shares that lie idle so that a job does not starve: while it lacks another share or a place
// under a limit, or while its line lacks a worker, a slot or a permit. Whoever has what it
// lacks may be waiting, in a way that no scheduler sees, for a task that needs those
// shares. So they lie idle only for a while, and for twice as long the next time.
//
// Invariants:
//   - plans.ticker is set while a share is kept, or reserved for a worker that is starting.
//   - A job takes its shares in sorted order, or else passes those that are kept for
//     others. So no two jobs wait for what is kept for each other.
//
// Everything here but tick requires Scheduler.mu.

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/list"
)

const (
	// patience is how often a job gives back the shares that it could have had, for
	// lack of another or of a place, before they are kept for it.
	patience = 2

	// keepTick is the unit of a keepLimit. Counting ticks spares each keep a look at the clock.
	keepTick    = time.Second
	maxExpiries = 30
)

// A keepLimit bounds how long shares lie idle for one job or line.
type keepLimit struct {
	ticks    int32 // since they began to
	expiries int32
	until    time.Duration // none may lie idle before this, so that those held up can catch up
}

// expires counts a tick, and reports whether the shares must be given up.
func (k *keepLimit) expires(now time.Duration) bool {
	if k.ticks++; k.ticks <= 1<<k.expiries {
		return false
	}
	k.ticks, k.until = 0, now+keepTick<<k.expiries
	k.expiries = min(k.expiries+1, maxExpiries)
	return true
}

// served records that a line has had its share, and shortens a limit that was ample.
func (k *keepLimit) served() {
	if k.expiries > 0 && k.ticks <= 1<<k.expiries/4 {
		k.expiries--
	}
	k.ticks, k.until = 0, 0
}

func (k *keepLimit) allows(s *Scheduler) bool { return k.until == 0 || time.Since(s.epoch) >= k.until }

// A jobKeep is the luck that a job has had in this attempt.
type jobKeep struct {
	misses int32          // of a share, after it had others
	passed int32          // times that it could have had a share, and later tasks had its place
	link   list.Link[Job] // in plans.keepers
	limit  keepLimit

	reordered bool // its shares are no longer sorted
}

// forgetLuck readies t for another attempt.
func (t *Terms) forgetLuck() {
	if t.keep.reordered {
		slices.SortFunc(t.Shares, func(a, b Share) int { return CompareResources(a.Resource, b.Resource) })
	}
	t.keep = jobKeep{}
}

// mayKeep reports whether shares may lie idle until the scheduler has a worker for
// them. If all its workers are waiting, that may be for a task that needs the shares.
func (s *Scheduler) mayKeep() bool {
	return !s.halted() && (s.crew.away == 0 || s.crew.away < s.crew.count[occupied] || s.hasFreeWorker())
}

// mayKeep is [Scheduler.mayKeep] for the share of l. That does not lie idle while the
// rate is asked, unless a permit has gone to another task since l missed its turn.
func (l *shareLine) mayKeep() bool {
	s := l.s
	return s.mayKeep() && (!s.lacksPermit() || l.inMissed.Listed() && l.missedAt != s.pace.spent) && l.limit.allows(s)
}

// deservesKeep reports whether shares are to be kept for j, which has missed its start that often.
func (s *Scheduler) deservesKeep(j *Job, misses int32) bool {
	return misses > patience && !j.awaited() && j.Plan.Terms.keep.limit.allows(s)
}

// beginKeep records that shares are kept for j.
func (s *Scheduler) beginKeep(j *Job) {
	if k := &j.Plan.Terms.keep; !k.link.Listed() {
		k.limit.ticks = 0
		s.plans.keepers.PushBack(&k.link, j)
	}
}

// endKeep records that none are. j must have terms.
func (s *Scheduler) endKeep(j *Job) {
	if k := &j.Plan.Terms.keep; k.link.Listed() {
		s.plans.keepers.Remove(&k.link)
		if b := j.backlog(); b != nil && b.jobs.keeper == j {
			b.jobs.keeper = nil
		}
	}
}

// missPlace notes that j has its turn at a resource while g is at its limit, and reports
// whether its shares are to be kept. Only one job can have the next place.
func (g *groupJobs) missPlace(j *Job) bool {
	terms := j.Plan.Terms
	if g.newest <= terms.order {
		return false
	}
	terms.keep.passed = min(terms.keep.passed, patience) + 1
	return g.keeper == nil && g.s.deservesKeep(j, terms.keep.passed)
}

// keepForPlace keeps the shares that j, which is Short, has taken, and makes it the
// first of its priority in g.
func (g *groupJobs) keepForPlace(j *Job) {
	s, shares := g.s, j.shares()
	for i := range shares {
		shares[i].stock.give(&shares[i], true, true, &s.plans.news)
	}
	s.beginKeep(j)
	g.keeper = j
	s.unlist(j)
	s.listReady(j)
	g.ready.Advance(&j.entry)
}

// timeKeeps starts plans.ticker if it is needed, and stops it once no job is left.
func (s *Scheduler) timeKeeps() {
	switch ps := s.plans; {
	case ps.ticker.set:
		if ps.queued() == 0 {
			ps.ticker.stop()
		}
	case !ps.keepers.Empty(), !ps.kept.Empty(), !ps.reserved.Empty() && s.crew.count[starting] > 0:
		ps.ticker.start(keepTick, s.tick)
	}
}

// tick gives up the shares that have lain idle for too long.
func (s *Scheduler) tick() {
	s.lock()
	defer s.unlock()
	ps, now := s.plans, time.Since(s.epoch)
	ps.ticker.set = false
	for j := range ps.keepers.All() {
		if terms := j.Plan.Terms; terms.keep.limit.expires(now) {
			if s.returnShares(j, false); terms.line != nil {
				terms.takeFirst(terms.line.stock)
			}
		}
	}
	if s.asking() {
		return // the rate waits for no task
	}
	for _, lines := range [...]*list.List[shareLine]{&ps.kept, &ps.reserved} {
		for l := range lines.All() {
			if l.limit.expires(now) {
				l.stock.decline(l, false, &ps.news)
				l.noteReservation(false, false)
			}
		}
	}
}

// takeFirst makes the job take its share of lacked before its others. If the holders
// of that one need the others, only this order can succeed.
func (t *Terms) takeFirst(lacked *stock) {
	i := slices.IndexFunc(t.Shares, func(sh Share) bool { return sh.stock == lacked })
	first := t.Shares[i]
	copy(t.Shares[1:], t.Shares[:i])
	t.Shares[0], t.keep.reordered = first, true
}

// passes reports whether j, which has terms, may take a share that others wait for or are kept.
func (j *Job) passes() bool { return j.Plan.Terms.keep.reordered || j.awaited() }
