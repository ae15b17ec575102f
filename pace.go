package bobbin

// The few places where a goroutine waits a moment, or yields, before it parks.
// Each is bounded by a count, and takes a backlog, a brisk load or a collision.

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

	// refillCheck is how many tasks a worker runs between two calls of needsRefill.
	refillCheck = 16
)

// coresFor returns how many of that many workers can run at one instant.
func coresFor(workers int) int32 { return int32(min(workers, runtime.GOMAXPROCS(0))) }

// yieldForRoom lets the workers shorten a full queue. If they have only just
// begun to, the submitter is on their heels, and falls behind.
func (p *Pool) yieldForRoom() {
	p.stalled.Add(1)
	runtime.Gosched()
	p.stalled.Add(-1)
	if room := p.queueSize - p.queue.ring.Load().Len(); room > 0 && room < p.queueSize/16 {
		fallBehind()
	}
}

// needsRefill reports whether a worker should yield to a stalled submitter. With
// a worker on every core, that one would run only once the queue was empty and
// the workers had parked, and cores would idle while it woke them. A crowd of
// submitters keeps the cores busy anyway, and would spend its patience on the
// extra turns.
func (p *Pool) needsRefill() bool {
	stalled := p.stalled.Load()
	return stalled > 0 && stalled < p.cores.Load() && p.queue.ring.Load().Len() < p.queueSize/4
}

// fallBehind spins for two or three microseconds, to let the other end of the
// queue get ahead. Whoever stays on its heels takes each cache line from it while
// it is still writing there, which halves the speed of both.
func fallBehind() {
	for range 8000 {
	}
}

// giveWay is what a worker does each time that Pop loses a task to another,
// usually after QuickClaim has lost one too.
func (p *Pool) giveWay(losses int) {
	// With more losses than rivals, one of those has run a whole task meanwhile.
	// Tasks that short go faster through fewer workers.
	crowded := losses+1 >= int(p.cores.Load())
	switch {
	case p.cfg.Thread == nil && (!crowded || p.stalled.Load() > 0):
		runtime.Gosched() // for a locked thread, that would be two switches
	case crowded:
		for range 3 {
			fallBehind()
		}
	}
}

// yieldsAfter returns how often a worker may linger, given the time between its
// last two parks. One that lingers is not free, which a short queue would feel.
func (p *Pool) yieldsAfter(interval time.Duration) int {
	if interval >= briskPace || p.cfg.Thread != nil || p.cfg.Slots != nil || p.queue.sureRoom < briskYields {
		return 0
	}
	return briskYields
}
