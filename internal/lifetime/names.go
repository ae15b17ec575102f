package lifetime

import (
	"strconv"

	"github.com/bobbin/bobbin/internal/heap"
	"github.com/bobbin/bobbin/internal/shrink"
)

// A numberedName tells pools of one name apart: "io", then "io#2" and so on.
type numberedName struct {
	base     string
	number   int
	position int32 // among the free names of its series
}

func (n *numberedName) Position() *int32 { return &n.position }

func (n *numberedName) String() string {
	if n.number == 1 {
		return n.base
	}
	return n.base + "#" + strconv.Itoa(n.number)
}

// names holds the names of a scope's live pools. The lowest free number is
// reused, so that pools which come and go do not flood a metric with labels.
type names struct {
	taken  shrink.Map[string, bool]
	series shrink.Map[string, *series]
}

// A series is the names with one base.
type series struct {
	live, highest int
	free          heap.Heap[*numberedName]
}

func (ns *names) take(base string) numberedName {
	s := ns.series.Get(base)
	if s == nil {
		s = new(series)
		ns.series.Set(base, s)
	}
	for {
		name := numberedName{base: base, number: s.highest + 1}
		if s.free.Len() > 0 {
			_, lowest := s.free.Min()
			s.free.Remove(lowest)
			name = *lowest
		}
		s.highest = max(s.highest, name.number)
		if !ns.taken.Get(name.String()) { // a pool may be called "io#2" outright
			ns.taken.Set(name.String(), true)
			s.live++
			return name
		}
	}
}

func (ns *names) free(name numberedName) {
	ns.taken.Delete(name.String())
	s := ns.series.Get(name.base)
	if s.live--; s.live == 0 {
		ns.series.Delete(name.base)
	} else {
		s.free.Push(int64(name.number), &name)
	}
}
