package bobbin

// Stats describes a pool at one moment. Its workers count for themselves, so
// while tasks come and go its figures may be a moment apart from each other.
type Stats struct {
	// Name is the full name: the pool's scopes, and its own.
	Name string

	// MaxWorkers and QueueSize are the limits in force. A pool of Unlimited
	// workers has NoQueue.
	MaxWorkers, QueueSize int

	// Workers counts those alive, and PeakWorkers the most that ever were. Busy
	// counts those that are in a task, and submitters that are running one. Queued
	// includes the backlogs of groups. Blocked counts the submitters that wait for
	// room in the queue.
	Workers, Busy, Queued, Blocked, PeakWorkers int

	// Accepted and Rejected count tasks submitted, those of groups included.
	Accepted, Rejected uint64

	// These count how accepted tasks ended, and add up to Accepted when the pool
	// is at rest. A task that returns an error has completed, and one that calls
	// Goexit has panicked.
	Completed, Panicked, Skipped, Dropped uint64

	// Failed counts those of Completed that returned an error.
	Failed uint64

	// Parked counts those of Busy that are blocked in a bobbin call.
	Parked int

	// Held counts those of Queued that could not start even on a free worker: for
	// their options, their group's Limit, a pause, or a Rate that is being waited for.
	// Tasks beyond their group's Limit count even while it is workers that the group lacks.
	// Behind the first in line for a Resource or a Key, some that could start may count too.
	// A task whose share was free when it came does not count until a worker finds that taken.
	// A task that waits for Rate on its submitter, under CallerRuns, is not in the queue.
	Held int

	// Paused reports whether the pool is paused.
	Paused bool

	// Retried counts the attempts after a task's first.
	Retried uint64
}

// Stats describes the pool. It takes time in proportion to the workers and groups.
func (p *Pool) Stats() Stats {
	p.skipUnnoticed()
	return p.readStats()
}

// skipUnnoticed flushes the groups that are not armed, and so may not have noticed their
// end. Their hooks start only afterwards: on a goroutine of their own, they might take
// the tasks out and not count them in time.
func (p *Pool) skipUnnoticed() {
	for _, outside := range p.sched.OutsideGroups() {
		g := outside.(*group)
		if g.tracer != nil {
			continue
		}
		if startHooks := g.Notice(); startHooks != nil {
			defer startHooks()
		}
		if g.node.Ended() {
			g.Ended()
		}
	}
}

// readStats calls no hook, so its caller may hold a lock that one takes.
func (p *Pool) readStats() Stats {
	// These are read first, so that endings never outnumber the tasks accepted.
	s := Stats{
		Name: p.owner.Name, QueueSize: p.cfg.QueueSize, Rejected: p.rejected.Load(),
		Failed: p.ended[OutcomeFailed].Load(), Panicked: p.ended[OutcomePanicked].Load(),
		Skipped: p.ended[OutcomeSkipped].Load(), Dropped: p.ended[OutcomeDropped].Load(),
	}
	cutShort := p.cutShort.Load()
	now := p.sched.Stats()
	s.Held, s.Paused, s.Retried = now.Held, now.Paused, p.retried.Load()
	s.MaxWorkers, s.Workers, s.PeakWorkers = now.MaxWorkers, now.Workers, now.PeakWorkers
	s.Busy, s.Parked, s.Queued, s.Blocked = now.Busy, now.Parked, now.Queued, now.Blocked
	s.Accepted, s.Completed = now.Accepted, now.Completed+cutShort
	if p.cfg.Workers == Unlimited {
		s.MaxWorkers = Unlimited
	}
	return s
}
