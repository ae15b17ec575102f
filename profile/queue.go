package profile

// How many tasks were queued. The spans tell how many had been submitted and had
// not started, but that takes in blocked submitters and tasks on their way to a
// free worker, and misses what the timeline lacks. So the pool is asked too.

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

// A gauge waits 500 times as long as its last reading took, within these
// bounds, so that a pool spends little of its time answering.
const (
	minReadingGap = 50 * time.Microsecond
	maxReadingGap = 10 * time.Millisecond
)

// A gauge reads a pool's queue as tasks end, which is just before it shrinks.
type gauge struct {
	due  atomic.Int64 // the time of the next reading
	peak atomic.Int64
}

// poll takes a reading if one is due.
func (g *gauge) poll(pool *bobbin.PoolInfo, now time.Duration) {
	if due := g.due.Load(); int64(now) >= due && g.due.CompareAndSwap(due, int64(now+maxReadingGap)) {
		began := time.Now()
		g.read(pool)
		g.due.Store(int64(now + min(max(500*time.Since(began), minReadingGap), maxReadingGap)))
	}
}

func (g *gauge) read(pool *bobbin.PoolInfo) {
	queued := int64(pool.Stats().Queued)
	for peak := g.peak.Load(); queued > peak && !g.peak.CompareAndSwap(peak, queued); {
		peak = g.peak.Load()
	}
}

// raisePeaks adds what the gauges missed between readings. The spans can be
// trusted up to a queue's size: no submitter blocks until that many are queued.
func (d *draft) raisePeaks() {
	for pool, spans := range d.queuedSpans() {
		q := &d.Queues[pool]
		for _, point := range d.queueDepth(spans, 0, 2, d.queueSizes[pool]) {
			q.Peak = max(q.Peak, point.queued)
		}
	}
}

// queuedSpans returns, for each pool, the spans that its submitters did not run.
func (p *Profile) queuedSpans() [][]int {
	spans := make([][]int, len(p.Pools))
	for i := range p.Spans {
		s := &p.Spans[i]
		cutShort := s.Outcome == bobbin.OutcomeFailed && s.Run == 0 // between attempts
		if s.Pool != None && (s.Worker != None || !started(s.Outcome) || cutShort) {
			spans[s.Pool] = append(spans[s.Pool], i)
		}
	}
	return spans
}

// queuePeaks returns the peak of each pool, or None where it was not measured.
func (p *Profile) queuePeaks() []int {
	peaks := slices.Repeat([]int{None}, len(p.Pools))
	for _, q := range p.Queues {
		peaks[q.Pool] = q.Peak
	}
	return peaks
}

// A depth is how many tasks were queued from a time on.
type depth struct {
	at     time.Duration
	queued int
}

// queueDepth works out a queue's depth from when its tasks were submitted and
// started, up to a ceiling unless that is None. If it may change too often for about
// limit points, it keeps each stretch's peak and its last value.
func (p *Profile) queueDepth(spans []int, from time.Duration, limit, ceiling int) []depth {
	if len(spans) == 0 {
		return nil
	}
	submits := make([]time.Duration, len(spans))
	for i, span := range spans {
		submits[i] = p.Spans[span].Start - p.Spans[span].Wait
	}
	slices.Sort(submits)

	var points []depth
	emit := func(d depth) {
		if len(points) == 0 || points[len(points)-1].queued != d.queued {
			points = append(points, d)
		}
	}
	var step time.Duration
	if 2*len(spans) > limit { // each span changes the depth twice
		step = (p.Spans[spans[len(spans)-1]].Start - max(submits[0], from)) / time.Duration(limit/2)
	}
	var peak, last depth
	stretchEnd := time.Duration(math.MinInt64)
	for in, out := 0, 0; out < len(spans); {
		now := p.Spans[spans[out]].Start
		if in < len(submits) {
			now = min(now, submits[in])
		}
		now = max(now, from)
		for in < len(submits) && submits[in] <= now {
			in++
		}
		for out < len(spans) && p.Spans[spans[out]].Start <= now {
			out++
		}
		current := depth{now, in - out}
		if ceiling != None {
			current.queued = min(current.queued, ceiling)
		}
		if now > stretchEnd {
			if stretchEnd >= 0 {
				emit(peak)
				emit(last)
			}
			peak, stretchEnd = current, now+max(step, 0)
		} else if current.queued > peak.queued {
			peak = current
		}
		last = current
	}
	emit(peak)
	emit(last)
	return points
}
