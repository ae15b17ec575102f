package bobbin

// Stats describes a pool at one moment. The pool keeps no shared counter, so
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
}

// A tally counts tasks.
type tally struct{ accepted, completed, panicked, skipped, dropped uint64 }

func (t *tally) add(other *tally) {
	t.accepted += other.accepted
	t.completed += other.completed
	t.panicked += other.panicked
	t.skipped += other.skipped
	t.dropped += other.dropped
}

func (t *tally) count(outcome Outcome, n uint64) {
	switch outcome {
	case OutcomeCompleted, OutcomeFailed:
		t.completed += n
	case OutcomePanicked:
		t.panicked += n
	case OutcomeSkipped:
		t.skipped += n
	case OutcomeDropped:
		t.dropped += n
	}
}

// Stats describes the pool. It takes time in proportion to the workers and the
// open groups.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Stats{
		Name:        p.owner.name,
		MaxWorkers:  p.limit,
		QueueSize:   p.cfg.QueueSize,
		Workers:     p.workers,
		Blocked:     p.blockedSize,
		PeakWorkers: p.peak,
		Rejected:    p.rejected,
	}
	if p.cfg.Workers == Unlimited {
		s.MaxWorkers = Unlimited
	}
	// Beyond QueueSize, a task that a free worker is about to take is not waiting.
	queued := p.queue.len()
	s.Queued = max(min(queued, p.queueSize), queued-(p.room()-p.queueSize))

	total := p.tally
	addLane := func(l *lane) {
		l.mu.Lock()
		total.add(&l.tally)
		s.Queued += l.queued
		l.mu.Unlock()
	}
	for r := range p.runners.All() {
		total.completed += r.completed.Load()
		total.panicked += r.panicked.Load()
		if r.depth.Load() > 0 {
			s.Busy++
		}
		addLane(&r.lane)
	}
	for l := range p.groups.All() {
		addLane(l)
	}
	s.Accepted = total.accepted + p.queue.accepted() // read last, so that endings never outnumber it
	s.Completed, s.Panicked, s.Skipped, s.Dropped = total.completed, total.panicked, total.skipped, total.dropped
	return s
}
