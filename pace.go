package bobbin

// The few places where a goroutine waits a moment before it parks. Each is
// bounded by a count, and none is reached by a light load.

import (
	"runtime"
	"time"
)

const (
	// patience is how often a submitter yields to the workers before it joins the
	// line for a full queue. Once there is a line, every submit costs a park and a
	// wake-up, and many fast submitters would keep one for good.
	patience = 4

	// A worker that parks twice within briskPace lingers instead, by yielding
	// once, after each of its next briskYields tasks.
	briskPace   = 100 * time.Microsecond
	briskYields = 32

	// shortStreak is how many tasks in a row a worker must have run to fall behind.
	shortStreak = 8
)

// fallBehind spins for two or three microseconds, to let a fast submitter get
// ahead. A worker that stays on its heels takes each cache line from it while it
// is still writing there, which halves the speed of both.
func fallBehind() {
	for range 8000 {
	}
}

// giveWay returns what a worker does when it has collided with another. To
// yield lets a submitter have the core, but costs a locked thread two switches.
func (p *Pool) giveWay() func() {
	if p.cfg.Thread != nil {
		return fallBehind
	}
	return runtime.Gosched
}

// yieldsAfter returns how often a worker may linger, given the time between its
// last two parks. One that lingers is not free, which a short queue would feel.
func (p *Pool) yieldsAfter(interval time.Duration) int {
	if interval >= briskPace || p.cfg.Thread != nil || p.cfg.Slots != nil || p.queue.sureRoom < briskYields {
		return 0
	}
	return briskYields
}
