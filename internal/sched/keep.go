package sched

// Shares that lie idle so that a job does not starve: while it lacks another share, or while
// its line lacks a worker, a slot or a permit. Whoever has what it lacks may be waiting, in a
// way that no scheduler sees, for a task that needs those shares. So they lie idle only for a
// while, and then their stock rests for as long again.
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
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/list"
)

const (
	// patience is how often a job gives back the shares that it could have had, for
	// lack of another, before they are kept for it.
	patience = 2

	// keepTick is the unit of a keepLimit. Counting ticks spares each keep a look at the clock.
	keepTick = time.Second
)

// A keepLimit bounds how long shares lie idle for one job or line: at first for two ticks,
// and then for as long as it has waited since. So the second try is on the scale of the tasks.
type keepLimit struct {
	idle  time.Duration // in this try
	since time.Duration // the first expiry, or 0
}

// expires counts a tick, and reports whether the shares must be given up.
func (k *keepLimit) expires(now time.Duration) bool {
	k.idle += keepTick
	if began := now - k.idle; k.idle == keepTick || k.since > 0 && k.idle <= began-k.since {
		return false
	}
	k.since = cmp.Or(k.since, now)
	return true
}

// adoptLimit makes the tries of l at least as long as those of j, which is in it.
func (l *shareLine) adoptLimit(j *Job) {
	if since := j.Plan.Terms.keep.limit.since; since > 0 && (l.limit.since == 0 || since < l.limit.since) {
		l.limit.since = since
	}
}

// handOnLimit starts l's limit afresh, as j has had its share. If a first try was too
// short for l, it would be for the next line of j too.
func (l *shareLine) handOnLimit(j *Job) {
	if k := &j.Plan.Terms.keep.limit; l.limit.since > 0 && k.since == 0 {
		k.since = time.Since(l.s.epoch)
	}
	l.limit = keepLimit{}
}

// A rest is a time in which a stock begins no keep, so that those whom one held up can
// catch up. Were that up to each job or line, several could keep a share idle in turn. It
// does not bind a job that was unlucky earlier, which the rests of others could starve.
type rest struct {
	until time.Time
	from  uint64 // the least seniority that it binds
}

// unlucky counts the jobs, of all schedulers, that have needed a seniority.
var unlucky atomic.Uint64

// seniority is lower for a job that met an expiry or a rest earlier.
func (j *Job) seniority() uint64 {
	k := &j.Plan.Terms.keep
	if k.seniority == 0 {
		k.seniority = unlucky.Add(1)
	}
	return k.seniority
}

// restAfter begins a rest, since a share has lain idle for j that long in vain.
func (k *stock) restAfter(j *Job, idle time.Duration) {
	now := time.Now()
	r := &rest{now.Add(idle), j.seniority()}
	if old := k.rest.Load(); old != nil && now.Before(old.until) {
		if r.from = min(r.from, old.from); r.until.Before(old.until) {
			r.until = old.until
		}
	}
	k.rest.Store(r)
}

// restsFor reports whether k may begin no keep for j, which may be nil.
func (k *stock) restsFor(j *Job) bool {
	r := k.rest.Load()
	if r == nil || j == nil {
		return false
	}
	if !time.Now().Before(r.until) {
		k.rest.CompareAndSwap(r, nil)
		return false
	}
	return j.seniority() >= r.from
}

// A jobKeep is the luck that a job has had in this attempt.
type jobKeep struct {
	misses    uint8          // of a share, after it had others
	reordered bool           // its shares are no longer sorted
	link      list.Link[Job] // in plans.keepers
	seniority uint64         // or 0
	limit     keepLimit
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

// mayKeep is [Scheduler.mayKeep] for the share of head, which is l's. That does not lie idle
// while the rate is asked, unless a permit has gone to another task since l missed its turn.
func (l *shareLine) mayKeep(head *Job) bool {
	s := l.s
	return s.mayKeep() && (!s.lacksPermit() || l.inMissed.Listed() && l.missedAt != s.pace.spent) &&
		(!l.stock.restsFor(head) || s.aboutToClaim() && s.crew.count[starting] == 0)
}

// miss notes that j had some shares and lacked the next, and reports whether it deserves to have them kept.
func (j *Job) miss() bool {
	k := &j.Plan.Terms.keep
	k.misses = min(k.misses, patience) + 1
	return k.misses > patience && !j.awaited()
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
		s.tickJob(j, now)
	}
	// The rate waits for no task, so time spent on it does not count against a line.
	free := s.readClocks().free
	if free < ps.nextLineTick {
		return
	}
	ps.nextLineTick = free + keepTick
	for _, lines := range [...]*list.List[shareLine]{&ps.kept, &ps.reserved} {
		for l := range lines.All() {
			head := l.head()
			if l.adoptLimit(head); l.limit.expires(now) {
				l.stock.restAfter(head, l.limit.idle)
				l.stock.decline(l, false, &ps.news)
				l.noteReservation(false, false)
			}
		}
	}
}

func (s *Scheduler) tickJob(j *Job, now time.Duration) {
	terms := j.Plan.Terms
	limit := &terms.keep.limit
	again := limit.since > 0
	if !limit.expires(now) {
		return
	}
	for _, sh := range terms.Shares {
		if sh.kept {
			sh.stock.restAfter(j, limit.idle)
		}
	}
	if s.returnShares(j, false); again && terms.line != nil { // it is in no line once it is withdrawn
		terms.takeFirst(terms.line.stock)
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
