package profile

// The layout of the timeline, which the trace and the page share.

import (
	"math"
	"slices"
	"time"
)

// A lane holds the tasks of one worker, or those of a pool that had no worker.
type lane struct {
	pool, worker int
	neverRan     bool    // its tasks were skipped or dropped
	rows         [][]int // indexes in Spans, in order; those of a row do not overlap
}

// nests reports whether the lane is one goroutine's, so that a task on a lower
// row ran inside the one above it.
func (p *Profile) nests(l *lane) bool { return l.worker != None && !p.Workers[l.worker].Merged }

func (p *Profile) laneName(l *lane) string {
	switch {
	case l.worker != None:
		return p.Workers[l.worker].Name
	case l.neverRan:
		return "(never ran)"
	case l.pool != None:
		return "(callers)"
	}
	return "(goroutines)"
}

const noPoolName = "(no pool)"

func (p *Profile) poolName(i int) string {
	if i == None {
		return noPoolName
	}
	return p.Pools[i].Name
}

// inOrder returns p, or a copy if its spans need sorting.
func (p *Profile) inOrder() *Profile {
	if !slices.IsSortedFunc(p.Spans, compareSpans) {
		p = clone(p)
		p.Spans = slices.SortedFunc(slices.Values(p.Spans), compareSpans)
	}
	return p
}

// timelineStart returns the time from which the timeline has every task.
func (p *Profile) timelineStart() time.Duration {
	if p.OmittedSpans == 0 || len(p.Spans) == 0 {
		return 0
	}
	start := p.Wall
	for i := range p.Spans {
		start = min(start, p.Spans[i].Start+p.Spans[i].Run)
	}
	if start == p.Wall {
		return 0 // only running tasks are left, so show them whole
	}
	return start
}

// A track is the part of the timeline that belongs to one pool, or to none.
type track struct {
	pool  int
	lanes []lane
	queue []depth
}

// queuePoints is about how many points the queues of all pools get together.
const queuePoints = 40_000

// tracks lays out the spans, which must be in order.
func (p *Profile) tracks() []track {
	// These are indexed by pool+1, which makes room for None.
	type poolSpans struct{ all, byCallers, neverRan []int }
	pools := make([]poolSpans, len(p.Pools)+1)
	tracks := make([]track, len(p.Pools)+1)
	byWorker := make([][]int, len(p.Workers))
	for i := range p.Spans {
		s := &p.Spans[i]
		pool := &pools[s.Pool+1]
		pool.all = append(pool.all, i)
		switch {
		case !started(s.Outcome):
			pool.neverRan = append(pool.neverRan, i)
		case s.Worker == None:
			pool.byCallers = append(pool.byCallers, i)
		default:
			byWorker[s.Worker] = append(byWorker[s.Worker], i)
		}
	}
	extent := func(i int) (start, end time.Duration) { return p.Spans[i].Start, p.Spans[i].Start + p.Spans[i].Run }
	from := p.timelineStart()
	for i, w := range p.Workers {
		if t := &tracks[w.Pool+1]; len(byWorker[i]) > 0 || w.End >= from && !w.Merged {
			t.lanes = append(t.lanes, lane{pool: w.Pool, worker: i, rows: pack(byWorker[i], extent)})
		}
	}
	for i, spans := range pools {
		t := &tracks[i]
		t.pool = i - 1
		slices.SortStableFunc(t.lanes, func(a, b lane) int { return p.compareWorkers(a.worker, b.worker) })
		if len(spans.byCallers) > 0 {
			t.lanes = append(t.lanes, lane{pool: t.pool, worker: None, rows: pack(spans.byCallers, extent)})
		}
		if len(spans.neverRan) > 0 {
			t.lanes = append(t.lanes, lane{t.pool, None, true, pack(spans.neverRan, extent)})
		}
		if t.pool != None && len(spans.all) > 0 {
			t.queue = p.queueDepth(spans.all, from, max(queuePoints*len(spans.all)/max(len(p.Spans), queuePoints/4), 2))
		}
	}
	tracks = append(tracks[1:], tracks[0])
	return slices.DeleteFunc(tracks, func(t track) bool { return len(t.lanes) == 0 })
}

// bandRows lays out the bands, each below those of the phases above its own.
func (p *Profile) bandRows() [][]int {
	levels := make([][]int, len(p.Phases))
	depths := p.phaseDepths()
	for i, b := range p.Bands {
		levels[depths[b.Phase]] = append(levels[depths[b.Phase]], i)
	}
	var rows [][]int
	for _, bands := range levels {
		rows = append(rows, pack(bands, func(i int) (start, end time.Duration) { return p.Bands[i].Start, p.Bands[i].End })...)
	}
	return rows
}

func (p *Profile) phaseDepths() []int {
	depths := make([]int, len(p.Phases))
	for i, phase := range p.Phases {
		if phase.Parent != None {
			depths[i] = depths[phase.Parent] + 1
		}
	}
	return depths
}

// pack puts each item, in order of start, on the first row that is free by then.
func pack(items []int, extent func(int) (start, end time.Duration)) [][]int {
	leaves := 1
	for leaves < len(items) {
		leaves *= 2
	}
	// free is a binary tree with a leaf per row. Each node holds the earliest
	// time at which a row under it is free.
	free := make([]time.Duration, 2*leaves)
	var rows [][]int
	for _, item := range items {
		start, end := extent(item)
		node := leaves // the first row, which takes most items
		if free[node] > start {
			for node = 1; node < leaves; {
				if node *= 2; free[node] > start {
					node++
				}
			}
		}
		row := node - leaves
		if row == len(rows) {
			rows = append(rows, nil)
		}
		rows[row] = append(rows[row], item)
		for free[node] = end; node > 1; node /= 2 {
			earliest := min(free[node], free[node^1])
			if free[node/2] == earliest {
				break
			}
			free[node/2] = earliest
		}
	}
	return rows
}

// A depth is how many tasks were queued from a time on.
type depth struct {
	at     time.Duration
	queued int
}

// queueDepth works out a queue's depth from when its tasks were submitted and
// started. Where it changes too fast for about limit points, it keeps each
// stretch's peak and its last value.
func (p *Profile) queueDepth(spans []int, from time.Duration, limit int) []depth {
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
	step := (p.Spans[spans[len(spans)-1]].Start - max(submits[0], from)) / time.Duration(limit/2)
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
