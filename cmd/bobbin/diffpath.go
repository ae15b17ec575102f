package main

// The parts of diff that compare critical paths, and what tasks waited for.

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/bobbin/bobbin/internal/display"
	"github.com/bobbin/bobbin/profile"
)

// maxChanges is how many names a table lists.
const maxChanges = 10

// A tally holds times by name. It is nil if they were not measured.
type tally map[string]float64

func (t tally) get(name string) *float64 {
	if value, ok := t[name]; ok {
		return &value
	}
	return nil
}

// comparePaths returns nothing if neither profile has a path.
func comparePaths(before, after *profile.Profile) string {
	if before.Path == nil && after.Path == nil {
		return ""
	}
	rows := [][]string{{"Critical path", "Old", "New", "Change"}}
	add := func(name string, format func(float64) string, of func(*profile.Path) float64) {
		read := func(p *profile.Path) *float64 {
			if p == nil {
				return nil
			}
			return new(of(p))
		}
		rows = append(rows, append([]string{name}, oldAndNew(read(before.Path), read(after.Path), format)...))
	}
	add("length", duration, func(p *profile.Path) float64 { return float64(p.Length) })
	add("work", duration, func(p *profile.Path) float64 { return float64(p.Work) })
	add("tasks", count, func(p *profile.Path) float64 { return float64(p.Tasks) })
	add("most that workers can gain", display.Factor, func(p *profile.Path) float64 { return p.Gain })
	return "\n" + display.Table(rows, 1) + pathNote("old", before) + pathNote("new", after) +
		compareTallies("On the path", parts(before.Path), parts(after.Path))
}

func pathNote(which string, p *profile.Profile) string {
	switch {
	case p.Path == nil:
		return fmt.Sprintf("The %s profile has no critical path.\n", which)
	case p.Path.Cut:
		return fmt.Sprintf("The %s path is cut: it covers only the last %s of its run.\n", which, display.Duration(p.Wall-p.Path.Start))
	}
	return ""
}

func parts(path *profile.Path) tally {
	if path == nil {
		return nil
	}
	t := tally{}
	for _, part := range path.Parts {
		t[display.Step(part.Kind, part.Name)] += float64(part.Length)
	}
	return t
}

// compareWaits returns nothing if no task of either profile was held.
func compareWaits(before, after *profile.Profile) string {
	if before.Holds == nil && after.Holds == nil {
		return ""
	}
	return compareTallies("Waited, in all", waits(before), waits(after))
}

func waits(p *profile.Profile) tally {
	if p.Queues == nil && p.Holds == nil {
		return nil
	}
	t := tally{}
	for _, q := range p.Queues {
		t[display.Queued] += float64(q.Time)
	}
	for _, h := range p.Holds {
		t["held by "+display.Holder(h.Reason)] += float64(h.Time)
	}
	return t
}

// compareTallies lists the names whose time changed most, that one first.
func compareTallies(title string, before, after tally) string {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)))))
	if len(names) == 0 {
		return ""
	}
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(math.Abs(after[b]-before[b]), math.Abs(after[a]-before[a])), cmp.Compare(after[b], after[a]))
	})
	rows := [][]string{{title, "Old", "New", "Change"}}
	for _, name := range names[:min(len(names), maxChanges)] {
		was, is := before.get(name), after.get(name)
		row := append([]string{name}, oldAndNew(was, is, duration)...)
		if was == nil && before != nil {
			row[3] = "added"
		} else if is == nil && after != nil {
			row[3] = "removed"
		}
		rows = append(rows, row)
	}
	if len(names) > maxChanges {
		rows = append(rows, []string{"and " + display.Count(len(names)-maxChanges) + " more"})
	}
	return "\n" + display.Table(rows, 1)
}
