package sched

// Shares that lie idle so that a job does not starve: while it lacks another share or a place
// under a limit, or while its line lacks a worker, a slot or a permit. Whoever has what it
// lacks may be waiting, in a way that no scheduler sees, for a task that needs those
// shares. So they lie idle only for a while, and for longer the next time.
//
// Invariants:
//   - plans.ticker is set while a share is kept, or reserved for a worker that is starting.
//   - A job takes its shares in sorted order, or else passes those that are kept for
//     others. So no two jobs wait for what is kept for each other.
//
// Everything here but tick requires Scheduler.mu.

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/list"
)

const (
	// patience is how often a job gives back the shares that it could have had, for
	// lack of another or of a place, before they are kept for it.
	patience = 2

	// keepTick is the unit of a keepLimit. Counting ticks spares each keep a look at the clock.
	keepTick = time.Second
)

// A keepLimit bounds how long shares lie idle for one job or line: at first for two
// ticks, and then for as long as it has waited since. So the second try is on the scale of the tasks.
type keepLimit struct {
	idle  time.Duration // in this try
	since time.Duration // the first expiry, or 0
	until time.Duration // none may lie idle before this, so that those held up can catch up
}

// expires counts a tick, and reports whether the shares must be given up.
func (k *keepLimit) expires(now time.Duration) bool {
	if k.idle += keepTick; k.idle <= keepTick || k.since > 0 && k.idle <= now-k.idle-k.since {
		return false
	}
	*k = keepLimit{since: cmp.Or(k.since, now), until: now + k.idle}
	return true
}

// waitFor makes the tries of a line as long as those of j, which joins it.
func (l *shareLine) waitFor(j *Job) {
	if since := j.Plan.Terms.keep.limit.since; since > 0 && (l.limit.since == 0 || since < l.limit.since) {
		l.limit.since = since
	}
}

// serve starts l's limit afresh, as j has had its share. If a first try was too
// short for l, it would be for the next line of j too.
func (l *shareLine) serve(j *Job) {
	if k := &j.Plan.Terms.keep.limit; l.limit.since > 0 && k.since == 0 {
		k.since = time.Since(l.s.epoch)
	}
	l.limit = keepLimit{}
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
	return s.mayKeep() && (!s.lacksPermit() || l.inMissed.Listed() && l.missedAt != s.pace.spent) &&
		(l.limit.allows(s) || s.aboutToClaim() && s.crew.count[starting] == 0)
}

// deservesKeep reports whether shares are to be kept for j, which has missed its start that often.
func (s *Scheduler) deservesKeep(j *Job, misses int32) bool {
	return misses > patience && j.Plan.Terms.keep.limit.allows(s)
}

// beginKeep records that shares are kept for j.
func (s *Scheduler) beginKeep(j *Job) {
	if k := &j.Plan.Terms.keep; !k.link.Listed() {
		k.limit.idle = 0
		s.plans.keepers.PushBack(&k.link, j)
	}
}

// endKeep records that none are. j must have terms.
func (s *Scheduler) endKeep(j *Job) { s.plans.keepers.Remove(&j.Plan.Terms.keep.link) }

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

// keepForPlace keeps the shares that j, which is Short, has taken, and gives it the
// next place in g. Its priority does not count, since it has had turns that it could not use.
func (g *groupJobs) keepForPlace(j *Job) {
	s, shares := g.s, j.shares()
	for i := range shares {
		shares[i].stock.give(&shares[i], true, true, &s.plans.news)
	}
	s.beginKeep(j)
	s.unlist(j)
	g.keeper = j
	s.listReady(j)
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
		terms := j.Plan.Terms
		if again := terms.keep.limit.since > 0; terms.keep.limit.expires(now) {
			if s.returnShares(j, false); again && terms.line != nil {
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
