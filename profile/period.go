package profile

import "time"

// A period follows when a phase or pool is under way. Several scopes or pools
// of one name may be open at once, and the time then counts once.
type period struct {
	entered    int64 // how many have opened
	open       int
	start, end time.Duration // of the first to open, and of the last to close
	since      time.Duration // when open last left zero
	wall       time.Duration // up to end
	lastTask   time.Duration // when its last task ended
}

func newPeriod(now time.Duration) period { return period{start: now, end: now} }

// enter reports whether nothing was open before.
func (p *period) enter(now time.Duration) bool {
	p.entered++
	if p.open++; p.open > 1 {
		return false
	}
	p.since = now
	return true
}

// leave reports whether it closed the last one open.
func (p *period) leave(now time.Duration) bool {
	if p.open == 0 {
		return false
	}
	if p.open--; p.open > 0 {
		return false
	}
	p.end = now
	p.wall += now - p.since
	return true
}

// cover takes in a task. What was never seen to open is known only by its tasks.
func (p *period) cover(from, to time.Duration) {
	if p.entered == 0 && from < p.start {
		p.start, p.end = from, from
	}
	p.lastTask = max(p.lastTask, to)
}

// tail returns the stretch that wall does not hold yet: the one that is open,
// or that of the tasks which outlasted the last.
func (p *period) tail(now time.Duration) (from, to time.Duration) {
	if p.open > 0 {
		return p.since, now
	}
	return p.end, max(p.end, p.lastTask)
}

// extent returns the period as it stands now.
func (p *period) extent(now time.Duration) (start, end, wall time.Duration) {
	from, to := p.tail(now)
	return p.start, to, p.wall + to - from
}
