package profile

// What the reports say of the critical path, and of what tasks waited for.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

// hasPath reports whether there is a path worth showing.
func (p *Profile) hasPath() bool { return p.Path != nil && p.Path.Length > 0 }

// pathSummary gives the path's length, the work and the gain, or is empty.
func (r *report) pathSummary() []string {
	if !r.hasPath() {
		if len(r.Spans) == 0 && r.OmittedSpans > 0 {
			return []string{"There is no critical path, since the timeline kept no task."}
		}
		return nil
	}
	path := r.Path
	summary := []string{
		fmt.Sprintf("The critical path is %s of %s, and runs through %s.",
			display.Duration(path.Length), r.pathStretch(), display.Plural(path.Tasks, "task")),
		fmt.Sprintf("The work is %s in all. More workers can gain at most %s.", display.Duration(path.Work), display.Factor(path.Gain)),
	}
	if path.Cut {
		summary = append(summary, fmt.Sprintf("The path is cut: Options.MaxSpans was too low to keep what came before %s.", display.Duration(path.Start)))
	}
	return summary
}

// pathStretch names the time that the path covers.
func (r *report) pathStretch() string {
	if r.Path.Start > 0 {
		return "the last " + display.Duration(r.Wall-r.Path.Start)
	}
	return "the run's " + display.Duration(r.Wall)
}

func (s *Step) label() string {
	if s.Task == nil {
		return display.Step(s.Kind, "")
	}
	return display.Step(s.Kind, s.Task.Name)
}

// via says what made a step follow the one before it.
func (s *Step) via() string {
	switch s.Via {
	case "submit":
		return "a submit"
	case "wait":
		return "a wait"
	case "after":
		return "After"
	case "key":
		return "its key"
	case "retry":
		return "a retry"
	}
	return ""
}

// longestSteps returns the indexes of up to n steps, in order.
func (p *Path) longestSteps(n int) []int {
	return longestInOrder(p.Steps, n, func(s *Step) time.Duration { return s.Length })
}

// stepRows describes some of the path's steps, and numbers them among all that are kept.
func (r *report) stepRows(steps []int) []row {
	var rows []row
	for _, i := range steps {
		s := &r.Path.Steps[i]
		cells := row{
			"Step": {Text: s.label()}, "No.": countCell(i + 1), "Worker": absent, "Via": absent,
			"Start": timeCell(s.Start), "Time": timeCell(s.Length), "Share": percentCell(ratio(s.Length, r.Path.Length)),
		}
		if s.ranInTask() {
			cells["Worker"] = r.spanRow(s.Task)["Worker"]
		}
		if via := s.via(); via != "" {
			cells["Via"] = textCell(via)
		}
		rows = append(rows, cells)
	}
	return rows
}

// ranInTask reports whether the step lies within its task's span.
func (s *Step) ranInTask() bool {
	return s.Task != nil && (s.Kind == kindNames[taskNode] || s.Kind == kindNames[itemNode])
}

// partRows sums up the path by name. It returns nil if the steps that are shown
// tell as much.
func (r *report) partRows(shown int) []row {
	if len(r.Path.Steps) == shown && !slices.ContainsFunc(r.Path.Parts, func(p Part) bool { return p.Tasks > 1 }) {
		return nil
	}
	var rows []row
	for _, part := range r.Path.Parts {
		cells := row{
			"On the path": {Text: display.Step(part.Kind, part.Name)}, "Tasks": absent,
			"Time": timeCell(part.Length), "Share": percentCell(ratio(part.Length, r.Path.Length)),
		}
		if part.Tasks > 0 {
			cells["Tasks"] = countCell(part.Tasks)
		}
		rows = append(rows, cells)
	}
	return rows
}

// waitRows tells time held from time queued, the longest first. It returns nil
// if no task was held.
func (r *report) waitRows() []row {
	var rows []row
	for _, h := range r.Holds {
		rows = append(rows, row{
			"Waited": {Text: "held by " + display.Holder(h.Reason)}, "Pool": textCell(r.poolName(h.Pool)),
			"Tasks": countCell(h.Tasks), "In all": timeCell(h.Time), "Longest": timeCell(h.Longest),
		})
	}
	if rows == nil {
		return nil
	}
	for _, q := range r.Queues {
		if q.Time > 0 {
			rows = append(rows, row{
				"Waited": {Text: display.Queued}, "Pool": textCell(r.poolName(q.Pool)),
				"Tasks": absent, "In all": timeCell(q.Time), "Longest": absent,
			})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b["In all"].Value, a["In all"].Value) })
	return rows
}
