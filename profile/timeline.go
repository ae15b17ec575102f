package profile

// The layout of the timeline, which the trace and the page share.

import (
	"cmp"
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

// tracks lays out the spans, which must be in order, for a timeline that has
// every task from the given time on.
func (p *Profile) tracks(from time.Duration) []track {
	// These are indexed by pool+1, which makes room for None.
	type poolSpans struct{ byCallers, neverRan []int }
	pools := make([]poolSpans, len(p.Pools)+1)
	tracks := make([]track, len(p.Pools)+1)
	byWorker := make([][]int, len(p.Workers))
	for i := range p.Spans {
		s := &p.Spans[i]
		pool := &pools[s.Pool+1]
		switch {
		case !started(s.Outcome):
			pool.neverRan = append(pool.neverRan, i)
		case s.Worker == None:
			pool.byCallers = append(pool.byCallers, i)
		default:
			byWorker[s.Worker] = append(byWorker[s.Worker], i)
		}
	}
	for i, w := range p.Workers {
		if t := &tracks[w.Pool+1]; len(byWorker[i]) > 0 || w.End >= from && !w.Merged {
			t.lanes = append(t.lanes, lane{pool: w.Pool, worker: i, rows: pack(byWorker[i], p.spanExtent)})
		}
	}
	queued, peaks := p.queuedSpans(), p.queuePeaks()
	for i, spans := range pools {
		t := &tracks[i]
		t.pool = i - 1
		slices.SortStableFunc(t.lanes, func(a, b lane) int { return p.compareWorkers(a.worker, b.worker) })
		if len(spans.byCallers) > 0 {
			t.lanes = append(t.lanes, lane{pool: t.pool, worker: None, rows: pack(spans.byCallers, p.spanExtent)})
		}
		if len(spans.neverRan) > 0 {
			t.lanes = append(t.lanes, lane{t.pool, None, true, pack(spans.neverRan, p.spanExtent)})
		}
		if t.pool != None {
			points := int64(queuePoints) * int64(len(queued[t.pool])) / int64(max(len(p.Spans), queuePoints/4))
			t.queue = p.queueDepth(queued[t.pool], from, max(int(points), 2), peaks[t.pool])
		}
	}
	tracks = append(tracks[1:], tracks[0])
	return slices.DeleteFunc(tracks, func(t track) bool { return len(t.lanes) == 0 })
}

// findSpan returns the index of a span in Spans, which must be in order.
func (p *Profile) findSpan(s *Span) (i int, found bool) {
	return slices.BinarySearchFunc(p.Spans, *s, compareSpans)
}

func (p *Profile) spanExtent(i int) (start, end time.Duration) {
	return p.Spans[i].Start, p.Spans[i].Start + p.Spans[i].Run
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

// packAll sorts items by their start, and packs them.
func packAll[T any](items []T, extent func(T) (start, end time.Duration)) [][]T {
	slices.SortStableFunc(items, func(a, b T) int {
		first, _ := extent(a)
		second, _ := extent(b)
		return cmp.Compare(first, second)
	})
	return pack(items, extent)
}

// pack puts each item, in order of start, on the first row that is free by then.
func pack[T any](items []T, extent func(T) (start, end time.Duration)) [][]T {
	leaves := 1
	for leaves < len(items) {
		leaves *= 2
	}
	// free is a binary tree with a leaf per row. Each node holds the earliest
	// time at which a row under it is free.
	free := make([]time.Duration, 2*leaves)
	var rows [][]T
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
