package profile

import (
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/display"
)

// The text report lists so many of each, and sums up or counts the rest.
const (
	textPhases  = 40
	textPools   = 20
	textWorkers = 16 // per pool
	textNames   = 10
	textSlowest = 5
	textSteps   = 10
	textParts   = 5
	textWaits   = 10
	textIndent  = 8 // levels
)

// WriteText writes a report for a terminal: the phases with their pools, the
// workers, the task names that took the most time, the slowest tasks, what held
// tasks, the critical path, and a few findings. Control characters in names are
// written as escapes.
func (p *Profile) WriteText(w io.Writer) error {
	r, err := newReport(p)
	if err != nil {
		return err
	}
	sections := []string{
		"Profile: " + r.headline() + "\n",
		r.phaseText(),
		r.poolText(),
		r.nameText(),
		r.slowestText(),
		r.waitText(),
		lines("", r.pathSummary()),
		r.stepText(),
		r.partText(),
		lines("", r.omissions()),
		"Findings\n" + lines("- ", r.findings()),
	}
	sections = slices.DeleteFunc(sections, func(s string) bool { return s == "" })
	_, err = io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

func lines(prefix string, texts []string) string {
	var b strings.Builder
	for _, text := range texts {
		b.WriteString(prefix + text + "\n")
	}
	return b.String()
}

func textTable(rows []row, textColumns int, columns ...string) string {
	if len(rows) == 0 {
		return ""
	}
	table := [][]string{columns}
	for _, r := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = r[column].Text
		}
		table = append(table, cells)
	}
	return display.Table(table, textColumns)
}

// labelled puts an indented label in a column of r.
func (r row) labelled(column string, depth int, label string) row {
	r[column] = cell{Text: strings.Repeat("  ", min(depth, textIndent)) + label}
	return r
}

// firstOf returns up to limit items, and a row that counts the rest, if any.
func firstOf[T any](items []T, limit int, column string, depth int) (first []T, rest []row) {
	if len(items) <= limit {
		return items, nil
	}
	return items[:limit], []row{row{}.labelled(column, depth, "and "+display.Count(len(items)-limit)+" more")}
}

func (r *report) phaseText() string {
	var rows []row
	depths := r.phaseDepths()
	phases, morePhases := firstOf(r.phaseOrder(), textPhases, "Phase", 0)
	for _, i := range phases {
		phase := r.phaseRow(i)
		rows = append(rows, phase.labelled("Phase", depths[i], phase["Phase"].Text))
		uses, moreUses := firstOf(r.uses[i], textPools, "Phase", depths[i]+1)
		for _, u := range uses {
			pool := r.useRow(i, u)
			label := pool["Pool"].Text
			if u.pool != None {
				label = "on " + label
			}
			rows = append(rows, pool.labelled("Phase", depths[i]+1, label))
		}
		rows = append(rows, moreUses...)
	}
	rows = append(append(rows, morePhases...), r.totalRow())
	return textTable(rows, 1, "Phase", "Wall", "Tasks", "Busy", "Workers", "Parallel", "Util", "CPU*", "Alloc*", "Heap*", "GC pause*") +
		display.ProcessNote + "\n"
}

func (r *report) poolText() string {
	const label = "Pool and worker"
	var rows []row
	pools, morePools := firstOf(r.Pools, textPools, label, 0)
	for i := range pools {
		pool := r.poolRow(i)
		rows = append(rows, pool.labelled(label, 0, pool["Pool"].Text))
		for _, w := range r.listedWorkers(i) {
			worker := r.workerRow(&w)
			rows = append(rows, worker.labelled(label, 1, worker["Worker"].Text))
		}
	}
	columns := []string{label, "Tasks", "Busy", "Idle", "Util"}
	if slices.ContainsFunc(r.Workers, func(w Worker) bool { return w.CPU != nil }) {
		columns = append(columns, "CPU", "User")
	}
	if r.total.ByCallers > 0 {
		columns = append(columns, "By callers")
	}
	return textTable(append(rows, morePools...), 1, append(columns, "Wait p50", "Wait p99", "Run p50", "Run p99")...)
}

// listedWorkers returns a pool's workers, the last of them summed up if there
// are many.
func (r *report) listedWorkers(pool int) []Worker {
	var listed []Worker
	for n, i := range r.workers[pool] {
		w := r.Workers[i]
		if n < textWorkers {
			listed = append(listed, w)
			continue
		}
		rest := &listed[textWorkers-1]
		*rest = Worker{
			Name: "the rest", Pool: pool, Tasks: rest.Tasks + w.Tasks, Busy: sum(rest.Busy, w.Busy), Idle: sum(rest.Idle, w.Idle),
			CPU: rest.CPU.plus(&CPUTime{}, w.CPU),
		}
	}
	return listed
}

func (r *report) nameText() string {
	var rows []row
	names, more := firstOf(r.namesByBusy(), textNames, "Task", 0)
	for i := range names {
		rows = append(rows, r.nameRow(&names[i]))
	}
	return textTable(append(rows, more...), 2, "Task", "Pool", "Tasks", "Busy", "Wait p50", "Wait p99", "Run p50", "Run p99", "Run max")
}

func (r *report) slowestText() string {
	const label = "Slowest task"
	var rows []row
	for i := range min(len(r.slowest), textSlowest) {
		task := r.spanRow(&r.slowest[i])
		rows = append(rows, task.labelled(label, 0, task["Task"].Text))
	}
	return textTable(rows, 3, label, "Worker", "Outcome", "Start", "Wait", "Run", "Busy")
}

func (r *report) waitText() string {
	rows, more := firstOf(r.waitRows(), textWaits, "Waited", 0)
	return textTable(append(rows, more...), 2, "Waited", "Pool", "Tasks", "In all", "Longest")
}

func (r *report) stepText() string {
	if !r.hasPath() {
		return ""
	}
	steps := r.Path.longestSteps(textSteps)
	rows := r.stepRows(steps)
	if rest := int64(len(r.Path.Steps)-len(steps)) + r.Path.OmittedSteps; rest > 0 {
		rows = append(rows, row{}.labelled("Step", 0, "and "+display.Count(rest)+" no longer than these"))
	}
	return textTable(rows, 3, "Step", "Via", "Worker", "No.", "Start", "Time", "Share")
}

func (r *report) partText() string {
	if !r.hasPath() {
		return ""
	}
	rows := r.partRows(min(len(r.Path.Steps), textSteps))
	return textTable(rows[:min(len(rows), textParts)], 1, "On the path", "Tasks", "Time", "Share")
}
