package ledger

import "github.com/bobbin/bobbin"

// A Series sums the pools of one label, which is its Name. The counters take
// in closed pools, and PeakWorkers is the highest that any one pool reached.
// MaxWorkers and QueueSize are [bobbin.Unlimited] if they are for any open pool.
type Series struct {
	bobbin.Stats
	Pools       int // open now
	PausedPools int // those of Pools that are paused
}

// Ended returns the tasks that have ended, by outcome.
func (s *Series) Ended() map[bobbin.Outcome]uint64 {
	return map[bobbin.Outcome]uint64{
		bobbin.OutcomeCompleted: s.Completed,
		bobbin.OutcomePanicked:  s.Panicked,
		bobbin.OutcomeSkipped:   s.Skipped,
		bobbin.OutcomeDropped:   s.Dropped,
	}
}

// addHistory adds the figures that outlive a pool.
func (s *Series) addHistory(p bobbin.Stats) {
	s.PeakWorkers = max(s.PeakWorkers, p.PeakWorkers)
	s.Accepted += p.Accepted
	s.Rejected += p.Rejected
	s.Completed += p.Completed
	s.Failed += p.Failed
	s.Retried += p.Retried
	s.Panicked += p.Panicked
	s.Skipped += p.Skipped
	s.Dropped += p.Dropped
}

func (s *Series) addOpen(p bobbin.Stats) {
	s.addHistory(p)
	s.Pools++
	s.MaxWorkers = addLimit(s.MaxWorkers, p.MaxWorkers)
	s.QueueSize = addLimit(s.QueueSize, max(p.QueueSize, 0)) // NoQueue is negative
	s.Workers += p.Workers
	s.Busy += p.Busy
	s.Parked += p.Parked
	s.Queued += p.Queued
	s.Held += p.Held
	s.Blocked += p.Blocked
	if p.Paused {
		s.PausedPools++
	}
}

func addLimit(a, b int) int { return a + min(b, bobbin.Unlimited-a) }
