package profile

// How the page fits a pool's workers into few lanes.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bobbin/bobbin/internal/display"
)

// fewLanes is how many lanes are easy to read even if they are near empty.
const fewLanes = 16

// A pageLane is a lane that several workers may share.
type pageLane struct {
	label  string
	rows   [][]int // as in a lane
	lives  []stay  // of its workers, in order
	nested bool    // a task on a lower row ran inside the one above it
}

// A stay is what stays together in one lane: a worker's life, or a task with
// those that it ran.
type stay struct {
	worker     int
	start, end time.Duration
	spans      []int
}

func (s stay) extent() (start, end time.Duration) { return s.start, s.end }

// pageLanes lets workers that lived at different times share a lane. If that
// leaves many lanes, mostly idle, it packs their tasks instead, whoever ran them.
func (p *Profile) pageLanes(t *track) []pageLane {
	var lives, tasks []stay
	var rest []pageLane
	for _, l := range t.lanes {
		if l.worker == None {
			rest = append(rest, pageLane{label: p.laneName(&l), rows: l.rows})
			continue
		}
		w, spans := &p.Workers[l.worker], slices.Sorted(slices.Values(slices.Concat(l.rows...)))
		outermost := p.taskStays(&l, spans)
		tasks = append(tasks, outermost...)
		if w.Merged {
			lives = append(lives, outermost...)
		} else {
			lives = append(lives, stay{l.worker, w.Start, w.End, spans})
		}
	}
	var lanes []pageLane
	byLife, byTask := packAll(lives, stay.extent), packAll(tasks, stay.extent)
	if len(byLife) > fewLanes && len(byTask) <= len(byLife)/2 {
		for i, stays := range byTask {
			lanes = append(lanes, p.join("lane "+strconv.Itoa(i+1), stays))
		}
		return append(lanes, rest...)
	}
	slices.SortStableFunc(byLife, func(a, b []stay) int { return p.compareWorkers(a[0].worker, b[0].worker) })
	for _, stays := range byLife {
		l := p.join(p.sharedName(stays), stays)
		l.lives = slices.DeleteFunc(stays, func(s stay) bool { return p.Workers[s.worker].Merged })
		lanes = append(lanes, l)
	}
	return append(lanes, rest...)
}

// taskStays returns a stay for each of a lane's spans that did not run inside another.
func (p *Profile) taskStays(l *lane, spans []int) []stay {
	var stays []stay
	for n, i := range spans {
		start, end := p.spanExtent(i)
		if last := len(stays) - 1; last >= 0 && p.nests(l) && start < stays[last].end {
			stays[last].spans = spans[n-len(stays[last].spans) : n+1]
		} else {
			stays = append(stays, stay{l.worker, start, end, spans[n : n+1]})
		}
	}
	return stays
}

func (p *Profile) join(label string, stays []stay) pageLane {
	var spans []int
	for _, s := range stays {
		spans = append(spans, s.spans...)
	}
	slices.Sort(spans)
	return pageLane{label: label, rows: pack(spans, p.spanExtent), nested: true}
}

// sharedName names a lane for its first worker, and counts the other names in it.
func (p *Profile) sharedName(stays []stay) string {
	first, others, merged := p.Workers[stays[0].worker].Name, map[string]bool{}, false
	for _, s := range stays {
		if w := &p.Workers[s.worker]; w.Merged {
			merged = w.Name != first
		} else if w.Name != first {
			others[w.Name] = true
		}
	}
	switch {
	case merged:
		return first + " +more"
	case len(others) > 0:
		return first + " +" + display.Count(len(others))
	}
	return first
}

// sortTracks leaves pools in the order in which they began, except that those
// whose names differ only in their numbers go together, shard-2 before shard-10.
func (p *Profile) sortTracks(tracks []track) {
	family, first := map[int]int{}, map[string]int{}
	for i, t := range tracks {
		letters := strings.Join(strings.FieldsFunc(p.poolName(t.pool), unicode.IsDigit), "0")
		if _, ok := first[letters]; !ok {
			first[letters] = i
		}
		family[t.pool] = first[letters]
	}
	slices.SortStableFunc(tracks, func(a, b track) int {
		return cmp.Or(family[a.pool]-family[b.pool], compareNumbered(p.poolName(a.pool), p.poolName(b.pool)))
	})
}

// compareNumbered orders names so that the numbers in them compare by value.
func compareNumbered(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	digits := func(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
	return cmp.Or(digits(a[same:])-digits(b[same:]), strings.Compare(a, b))
}
