package profile

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// maxSlowest is how many tasks are kept for their run time, and again for their
// busy time. Where work nests, the longest runs may all be waiters.
const maxSlowest = 50

// slowest keeps the tasks that took longest. Assignment copies it whole.
type slowest struct{ byRun, byBusy ranking }

// add considers a task. No two may have the same serial.
func (s *slowest) add(span *packedSpan, serial int64) {
	if s.byRun.admits(span.run) {
		s.byRun.insert(ranked{span.run, serial, *span})
	}
	if s.byBusy.admits(span.busy) {
		s.byBusy.insert(ranked{span.busy, serial, *span})
	}
}

// spans returns each task once, the longest run first.
func (s *slowest) spans(spanOf func(*ranked) Span) []Span {
	var spans []Span
	seen := map[int64]bool{}
	for _, task := range slices.Concat(s.byRun.tasks[:], s.byBusy.tasks[:]) {
		if task.length > 0 && !seen[task.serial] {
			seen[task.serial] = true
			spans = append(spans, spanOf(&task))
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Or(cmp.Compare(b.Run, a.Run), compareSpans(a, b)) })
	return spans
}

// A ranking lists tasks, the longest first. A free place has a length of zero.
type ranking struct{ tasks [maxSlowest]ranked }

type ranked struct {
	length time.Duration
	serial int64
	span   packedSpan
}

func (r *ranking) admits(length time.Duration) bool { return length > r.tasks[maxSlowest-1].length }

func (r *ranking) insert(task ranked) {
	i := sort.Search(maxSlowest, func(i int) bool { return r.tasks[i].length < task.length })
	copy(r.tasks[i+1:], r.tasks[i:])
	r.tasks[i] = task
}

// slowestSpans returns p.Slowest. For a profile that was saved without that
// list, it picks from the timeline.
func (p *Profile) slowestSpans() []Span {
	if p.Slowest != nil {
		return p.Slowest
	}
	var s slowest
	for i := range p.Spans {
		s.add(&packedSpan{run: p.Spans[i].Run, busy: p.Spans[i].Busy}, int64(i))
	}
	return s.spans(func(task *ranked) Span { return p.Spans[task.serial] })
}
