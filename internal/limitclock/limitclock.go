// Package limitclock times how long a group is at its limit, so that a task needs
// no record of its own to tell how long the limit held it. With a limit of 1, it times pauses.
package limitclock

// Invariant: periods are in order, and do not overlap.
//
// Clock.mu is a leaf lock.

import (
	"slices"
	"sort"
	"sync"
	"time"
)

// Kept is how many of the latest periods at the limit a Clock is sure to remember.
// Each start begins at most one, so that is twice what a full backlog needs.
const Kept = 2048

// A Clock runs while a number of tasks do. Times are from any one epoch.
type Clock struct {
	limit int

	mu      sync.Mutex // guards the rest
	running int
	periods []period
	total   time.Duration // of the periods that have ended
	left    time.Duration // when the last of them did
}

// A period is a time at the limit.
type period struct {
	start  time.Duration
	before time.Duration // Clock.total at its start
}

// New returns a clock that runs while limit tasks do.
func New(limit int) *Clock { return &Clock{limit: limit} }

// Start counts a task as running, and returns [Clock.Held] for its wait.
func (c *Clock) Start(since, now time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held(since, now)
	if c.running++; c.running == c.limit {
		if len(c.periods) == 2*Kept {
			c.periods = slices.Delete(c.periods, 1, Kept+1)
		}
		c.periods = append(c.periods, period{max(now, c.left), c.total})
	}
	return held
}

// End undoes Start.
func (c *Clock) End(now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == c.limit {
		start := c.periods[len(c.periods)-1].start
		c.left = max(now, start)
		c.total += c.left - start
	}
	c.running--
}

// Held returns how long c ran between since and now. If since lies among periods
// that it has forgotten, the result may be too short.
func (c *Clock) Held(since, now time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held(since, now)
}

func (c *Clock) held(since, now time.Duration) time.Duration {
	return max(c.reading(now)-c.reading(since), 0)
}

// reading returns how long c had run by the time t.
func (c *Clock) reading(t time.Duration) time.Duration {
	next := len(c.periods)
	if next > 0 && t < c.periods[next-1].start {
		next = sort.Search(next, func(i int) bool { return c.periods[i].start > t })
	}
	if next == 0 {
		return 0
	}
	p := c.periods[next-1]
	switch unended := p.before + t - p.start; {
	case next < len(c.periods):
		return min(unended, c.periods[next].before)
	case c.running < c.limit:
		return min(unended, c.total)
	default:
		return unended
	}
}
