package profile

import (
	"time"

	"github.com/bobbin/bobbin"
)

// A tally sums up tasks that have one account.
type tally struct {
	outcomes      [bobbin.OutcomeRetried + 1]int64
	unstarted     int64         // those that were cut short between attempts
	from, to      time.Duration // the first submit and the last end
	firstRun      time.Duration // the first start of one that was neither skipped nor dropped
	lastRun       time.Duration // the last end of such a one
	busy, longest time.Duration
	queued        time.Duration
}

func newTally() tally { return tally{from: bobbin.Forever, firstRun: bobbin.Forever} }

// add counts a task, which was held for part of its wait.
func (t *tally) add(n *note, held time.Duration) {
	end := n.start + n.run
	t.outcomes[n.outcome]++
	t.from, t.to = min(t.from, max(n.start-n.wait, 0)), max(t.to, end)
	if t.queued = sum(t.queued, max(n.wait-held, 0)); !started(n.outcome) {
		return
	}
	t.firstRun, t.lastRun = min(t.firstRun, n.start), max(t.lastRun, end)
	t.busy, t.longest = sum(t.busy, n.busy), max(t.longest, n.busy)
	if n.unstarted {
		t.unstarted++
	}
}

// cover stretches the phase and pool of some tasks over them.
func (l *ledger) cover(at *account, t *tally) {
	l.phases[at.phase].cover(t.from, t.to)
	if at.pool != None {
		l.pools[at.pool].cover(t.from, t.to)
	}
}

// credit adds some tasks to their records.
func (p *Profile) credit(at *account, t *tally) {
	count := &t.outcomes
	tasks := count[running] + count[bobbin.OutcomeCompleted] + count[bobbin.OutcomeFailed] + count[bobbin.OutcomePanicked]
	totals := &p.Names[at.name].Totals
	totals.add(&Totals{
		Tasks: tasks, Busy: t.busy, Running: count[running], Retried: count[bobbin.OutcomeRetried],
		Failed: count[bobbin.OutcomeFailed], Panicked: count[bobbin.OutcomePanicked],
		Skipped: count[bobbin.OutcomeSkipped], Dropped: count[bobbin.OutcomeDropped],
	})

	share := &p.Shares[at.share]
	share.Tasks += tasks
	share.Busy = sum(share.Busy, t.busy)

	if phase := &p.Phases[at.phase]; t.longest > phase.LongestBusy {
		phase.Longest, phase.LongestBusy = at.label, t.longest
	}
	if at.worker != None {
		w := &p.Workers[at.worker]
		w.Tasks += tasks
		w.Busy = sum(w.Busy, t.busy)
		// A recording of a running program hears of a worker after its task has begun.
		w.Start, w.End = min(w.Start, t.firstRun), max(w.End, t.lastRun)
	} else if at.pool != None {
		totals.ByCallers += tasks - t.unstarted
	}
}
