package profile

import (
	"sort"
	"time"
)

// An idleClock runs only while no task is queued, held or running. Of the time
// that a goroutine spends outside any task, only that is sure to be its own: the
// rest may be a wait that bobbin cannot see, which more workers would shorten.
type idleClock []lull

type lull struct {
	start, end time.Duration
	before     time.Duration // the length of the earlier lulls
}

// newIdleClock takes spans that are in order.
func newIdleClock(spans []Span, from, to time.Duration) idleClock {
	// A task was submitted before it started, so it can fill in lulls behind it.
	type stretch struct{ start, end time.Duration }
	var busy []stretch
	for i := range spans {
		s := stretch{spans[i].Start - spans[i].Wait, spans[i].Start + spans[i].Run}
		for len(busy) > 0 && busy[len(busy)-1].end >= s.start {
			last := busy[len(busy)-1]
			s, busy = stretch{min(s.start, last.start), max(s.end, last.end)}, busy[:len(busy)-1]
		}
		busy = append(busy, s)
	}
	var c idleClock
	var total time.Duration
	for _, s := range append(busy, stretch{to, to}) {
		if s.start > from {
			c = append(c, lull{from, s.start, total})
			total += s.start - from
		}
		from = max(from, s.end)
	}
	return c
}

func (c idleClock) between(from, to time.Duration) time.Duration { return c.at(to) - c.at(from) }

func (c idleClock) at(t time.Duration) time.Duration {
	i := sort.Search(len(c), func(i int) bool { return c[i].start >= t }) - 1
	if i < 0 {
		return 0
	}
	return c[i].before + min(t, c[i].end) - c[i].start
}
