package sched

// How long shares may lie idle for one job or line. Whoever has what it lacks may be waiting,
// in a way that no scheduler sees, for a task that needs those shares. That looks just like a
// long task. So each try ends, the tries grow, and all of them together are paid for in advance.
//
// The credit of a job or line is the time for which a stock has been at work, less the time for
// which it has lain idle in vain for anyone, both since the job or line was first unlucky. A try
// spends only a part of that. So, long first tries aside, others have the stock about half of
// the time or more however many are unlucky, and a credit grows unless many short tries take up all the rest.
//
// A keepLimit requires its Scheduler.mu. Lock order: that, then stock.mu.

import (
	"math"
	"slices"
	"time"
)

// ticks counts the scheduler's ticks. That spares each keep a look at the clock.
type ticks int32

const (
	tickLength = time.Second

	// A first try needs no credit. It must wait only for firstGap after the last
	// that was in vain, so that credits grow among first tries too. A try for a
	// worker that is slow to start can be longer than that gap.
	firstTry ticks = 2
	firstGap       = 2 * time.Duration(firstTry) * tickLength
)

// A waste is the time for which a stock has lain idle in vain. It is never changed.
type waste struct {
	total ticks
	last  ticks     // the last unbroken part of that
	until time.Time // the end of that part
}

// addWaste records a try that has just ended in vain. Where it overlaps the last, it counts once.
func (k *stock) addWaste(idle ticks) {
	if idle == 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	w := &waste{total: idle, last: idle, until: time.Now()}
	if old := k.waste.Load(); old != nil {
		w.total += old.total
		if gap := ticks(w.until.Sub(old.until).Round(tickLength) / tickLength); 0 <= gap && gap < idle {
			overlap := min(idle-gap, old.last)
			w.total, w.last = w.total-overlap, max(idle, old.last+gap)
		}
	}
	k.waste.Store(w)
}

// addWaste records such a try with the stocks that keep a share for t's job.
func (t *Terms) addWaste(idle ticks) {
	for _, sh := range t.Shares {
		if sh.kept {
			sh.stock.addWaste(idle)
		}
	}
}

func (k *stock) wasted() ticks {
	if w := k.waste.Load(); w != nil {
		return w.total
	}
	return 0
}

// tooSoon reports whether it is too soon for a first try.
func (k *stock) tooSoon() bool {
	w := k.waste.Load()
	return w != nil && time.Since(w.until) < firstGap
}

// A keepLimit bounds the tries of one job or line.
type keepLimit struct {
	since        time.Duration // when it was first unlucky, or 0
	idle, length ticks         // of this try, which may come in pieces
	failed       ticks         // the length of the last try, if that was in vain
}

// affordable returns the length of a try at a stock, which had wasted *before at k.since.
func (k *keepLimit) affordable(s *Scheduler, at *stock, before *ticks) ticks {
	if k.since == 0 {
		return 0
	}
	elapsed, wasted := ticks((time.Since(s.epoch)-k.since)/tickLength), at.wasted()
	*before = max(*before, wasted-elapsed) // a try is recorded when it ends, and may have begun long before
	return spendable(elapsed - 2*(wasted-*before))
}

// spendable returns the part of a credit that one try may take.
func spendable(credit ticks) ticks { return credit - credit/4 }

// needed is the least length that makes another try worth while.
func (k *keepLimit) needed() ticks { return max(firstTry, k.failed+k.failed/2) }

// expires counts a tick, and reports whether the shares must be given up. The least ticks need no credit.
func (k *keepLimit) expires(least, affordable ticks) bool {
	// Others' waste cuts a try short. Its own time is not yet recorded, and has swollen the credit.
	if left := affordable - spendable(k.idle); k.idle == 0 || left < k.length {
		k.length = left
	}
	if k.idle++; k.idle < max(least, k.length) {
		return false
	}
	k.idle, k.failed = 0, k.idle
	return true
}

// begin starts the credit, and reports whether that had yet to be done.
func (k *keepLimit) begin(s *Scheduler) bool {
	if k.since != 0 {
		return false
	}
	k.since = max(time.Since(s.epoch), 1)
	return true
}

// beginCredit starts the credit of t's job, unless it has one.
func (t *Terms) beginCredit(s *Scheduler) {
	if t.keep.limit.begin(s) {
		for i := range t.Shares {
			t.Shares[i].wasted = t.Shares[i].stock.wasted()
		}
	}
}

// keepable returns the shares that can be kept: all but the one that is taken last.
func (t *Terms) keepable() []Share { return t.Shares[:len(t.Shares)-1] }

func (t *Terms) affordable(s *Scheduler) ticks {
	least := ticks(math.MaxInt32)
	for i := range t.keepable() {
		least = min(least, t.keep.limit.affordable(s, t.Shares[i].stock, &t.Shares[i].wasted))
	}
	return least
}

// mayTry reports whether shares may be kept for t's job. If not, it earns credit.
func (t *Terms) mayTry(s *Scheduler) bool {
	limit, tooSoon := &t.keep.limit, func(sh Share) bool { return sh.stock.tooSoon() }
	if limit.failed == 0 && !slices.ContainsFunc(t.keepable(), tooSoon) {
		return true
	}
	t.beginCredit(s)
	return t.affordable(s) >= limit.needed()
}

func (l *shareLine) beginCredit() {
	if l.limit.begin(l.s) {
		l.wasted = l.stock.wasted()
	}
}

// affordable lets l use the credit of head, its first job, if that is older.
func (l *shareLine) affordable(head *Job) ticks {
	if since := head.Plan.Terms.keep.limit.since; since > 0 && (l.limit.since == 0 || since < l.limit.since) {
		l.limit.since, l.wasted = since, head.shareOf(l.stock).wasted
	}
	return l.limit.affordable(l.s, l.stock, &l.wasted)
}

// mayTry reports whether a share may be kept for l, whose first job is head. If not, it earns credit.
func (l *shareLine) mayTry(head *Job) bool {
	if head == nil || l.limit.failed == 0 && !l.stock.tooSoon() {
		return true
	}
	l.beginCredit()
	return l.affordable(head) >= l.limit.needed()
}

// handOnLimit starts l's limit afresh, as j has had its share. If a first try was too
// short for l, it would be for the next line of j too.
func (l *shareLine) handOnLimit(j *Job) {
	if l.limit.since > 0 {
		j.Plan.Terms.beginCredit(l.s)
	}
	l.limit = keepLimit{}
}
