package profile

// The tables and notes that the text report and the page share.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

// A cell is a figure as it is shown, with the value by which it sorts.
type cell struct {
	Text   string
	Value  float64
	Bar    bool   // Value is a fraction worth drawing
	Absent bool   // there is no Value
	Depth  int    // how far the page indents it
	Action string // what a click does on the page: "span" shows that task, "name" those of this name, "step" step Value
}

var absent = cell{Text: display.Absent, Absent: true}

func textCell(s string) cell        { return cell{Text: display.Text(s)} }
func timeCell(d time.Duration) cell { return cell{Text: display.Duration(d), Value: float64(d)} }
func bytesCell(n uint64) cell       { return cell{Text: display.Bytes(n), Value: float64(n)} }

func countCell[T int | int64](n T) cell { return cell{Text: display.Count(n), Value: float64(n)} }

func percentCell(fraction *float64) cell {
	if fraction == nil {
		return absent
	}
	return cell{Text: display.Percent(*fraction), Value: *fraction, Bar: true}
}

// parallelCell is how many tasks were busy at once, on average.
func parallelCell(busy, wall time.Duration) cell {
	if r := ratio(busy, wall); r != nil {
		return cell{Text: fmt.Sprintf("%.1f", *r), Value: *r}
	}
	return absent
}

func ratio(part, whole time.Duration) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

func cpuCells(cpu *CPUTime) (total, user cell) {
	if cpu == nil {
		return absent, absent
	}
	return timeCell(cpu.Total), timeCell(cpu.User)
}

func percentileCells(d *Distribution) (p50, p99, highest cell) {
	if d == nil {
		return absent, absent, absent
	}
	return timeCell(d.P50), timeCell(d.P99), timeCell(d.Max)
}

// A row maps the names of columns to cells. Each report picks its columns.
type row map[string]cell

func (r row) withProcess(p *Process) row {
	r["CPU*"], r["Alloc*"], r["Heap*"], r["GC pause*"] = absent, absent, absent, absent
	if p != nil {
		r["CPU*"], _ = cpuCells(p.CPU)
		r["Alloc*"], r["Heap*"], r["GC pause*"] = bytesCell(p.Allocated), bytesCell(p.Heap), timeCell(p.GCPause)
	}
	return r
}

func (r row) withTotals(t *Totals) row {
	r["Tasks"], r["Busy"] = countCell(t.Tasks), timeCell(t.Busy)
	r["By callers"], r["Failed"], r["Never ran"] = countCell(t.ByCallers), countCell(t.Failed+t.Panicked), countCell(t.Skipped+t.Dropped)
	r["Retried"] = countCell(t.Retried)
	r["Wait p50"], r["Wait p99"], _ = percentileCells(t.Wait)
	r["Run p50"], r["Run p99"], r["Run max"] = percentileCells(t.Run)
	return r
}

// A report is a profile with the sums that more than one table needs.
type report struct {
	*Profile
	total    Totals
	children [][]int         // per phase
	below    []Share         // per phase, its work with that of the phases below it
	uses     [][]use         // per phase, its own work by pool
	workers  [][]int         // per pool
	peaks    []int           // per pool, of its queue
	queued   []time.Duration // per pool
	holds    []bool          // per pool: it held a task
	slowest  []Span
}

// A use is what one phase got from one pool.
type use struct {
	pool    int
	workers int  // how many ran its tasks
	merged  bool // one of them stands for many
	tasks   int64
	busy    time.Duration
}

func newReport(p *Profile) (*report, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	r := &report{
		Profile:  p,
		children: make([][]int, len(p.Phases)),
		below:    make([]Share, len(p.Phases)),
		uses:     make([][]use, len(p.Phases)),
		workers:  make([][]int, len(p.Pools)),
		peaks:    p.queuePeaks(),
		queued:   make([]time.Duration, len(p.Pools)),
		holds:    make([]bool, len(p.Pools)),
		slowest:  p.slowestSpans(),
	}
	for _, h := range p.Holds {
		if h.Pool != None {
			r.holds[h.Pool] = true
		}
	}
	for _, q := range p.Queues {
		r.queued[q.Pool] = q.Time
	}
	for i := range p.Names {
		r.total.add(&p.Names[i].Totals)
	}
	for i, phase := range p.Phases {
		r.below[i] = Share{Tasks: phase.Tasks, Busy: phase.Busy}
		if phase.Parent != None {
			r.children[phase.Parent] = append(r.children[phase.Parent], i)
		}
	}
	for i, phase := range slices.Backward(p.Phases) {
		if phase.Parent != None {
			above := &r.below[phase.Parent]
			above.Tasks, above.Busy = above.Tasks+r.below[i].Tasks, sum(above.Busy, r.below[i].Busy)
		}
	}
	for i, w := range p.Workers {
		r.workers[w.Pool] = append(r.workers[w.Pool], i)
	}
	for _, workers := range r.workers {
		slices.SortStableFunc(workers, p.compareWorkers)
	}
	for _, s := range slices.SortedFunc(slices.Values(p.Shares), func(a, b Share) int { return a.Pool - b.Pool }) {
		uses := r.uses[s.Phase]
		if len(uses) == 0 || uses[len(uses)-1].pool != s.Pool {
			uses = append(uses, use{pool: s.Pool})
		}
		u := &uses[len(uses)-1]
		u.tasks, u.busy = u.tasks+s.Tasks, sum(u.busy, s.Busy)
		if s.Worker != None {
			u.workers++
			u.merged = u.merged || p.Workers[s.Worker].Merged
		}
		r.uses[s.Phase] = uses
	}
	return r, nil
}

// compareWorkers orders the workers of one pool by the number in their names,
// which is not always the order in which they got going.
func (p *Profile) compareWorkers(i, j int) int {
	a, b := &p.Workers[i], &p.Workers[j]
	switch {
	case a.Merged == b.Merged:
		return compareNumbered(a.Name, b.Name)
	case a.Merged:
		return 1
	}
	return -1
}

// phaseOrder returns the phases with each followed by those below it.
func (r *report) phaseOrder() []int {
	var order []int
	var visit func(int)
	visit = func(i int) {
		order = append(order, i)
		for _, child := range r.children[i] {
			visit(child)
		}
	}
	for i, phase := range r.Phases {
		if phase.Parent == None {
			visit(i)
		}
	}
	return order
}

// namesByBusy returns the task names, those that took the most time first.
func (r *report) namesByBusy() []TaskName {
	return slices.SortedStableFunc(slices.Values(r.Names), func(a, b TaskName) int {
		return cmp.Or(cmp.Compare(b.Busy, a.Busy), strings.Compare(a.Name, b.Name))
	})
}

func (r *report) phaseRow(i int) row {
	phase, work := &r.Phases[i], r.below[i]
	name := textCell(phase.Name)
	if phase.Scopes > 1 {
		name.Text += " ×" + display.Count(phase.Scopes)
	}
	within := absent
	if phase.Parent != None {
		within = textCell(r.Phases[phase.Parent].Name)
	}
	return row{
		"Phase": name, "Within": within, "Start": timeCell(phase.Start), "Wall": timeCell(phase.Wall),
		"Tasks": countCell(work.Tasks), "Busy": timeCell(work.Busy),
		"Parallel": parallelCell(work.Busy, phase.Wall), "Util": percentCell(phase.Utilization),
	}.withProcess(phase.Process)
}

func (r *report) totalRow() row {
	return row{
		"Phase": textCell("total"), "Wall": timeCell(r.Wall), "Tasks": countCell(r.total.Tasks),
		"Busy": timeCell(r.total.Busy), "Parallel": parallelCell(r.total.Busy, r.Wall),
	}.withProcess(&r.Process)
}

func (r *report) useRow(phase int, u use) row {
	workers := absent
	if u.pool != None {
		workers = countCell(u.workers)
		if u.merged {
			workers.Text += "+"
		}
		// Workers come and go, so more than the limit may have had a turn.
		if limit := r.Pools[u.pool].Limit; limit > 0 && u.workers <= limit {
			workers.Text += " of " + display.Count(limit)
		}
	}
	return row{
		"Phase": textCell(r.Phases[phase].Name), "Pool": textCell(r.poolName(u.pool)), "Workers": workers,
		"Tasks": countCell(u.tasks), "Busy": timeCell(u.busy), "Parallel": parallelCell(u.busy, r.Phases[phase].Wall),
	}
}

func (r *report) poolRow(i int) row {
	pool := &r.Pools[i]
	limit := countCell(pool.Limit)
	if pool.Limit == 0 {
		limit = cell{Text: "none", Value: 1 << 62}
	}
	queued := absent
	if r.peaks[i] != None {
		queued = countCell(r.peaks[i])
	}
	return row{
		"Pool": textCell(pool.Name), "Limit": limit, "Peak workers": countCell(pool.PeakWorkers), "Peak queued": queued, "Wall": timeCell(pool.Wall),
	}.withTotals(&pool.Totals)
}

func (r *report) workerRow(w *Worker) row {
	cells := row{
		"Worker": textCell(w.Name), "Pool": textCell(r.poolName(w.Pool)), "Thread": absent, "Tasks": countCell(w.Tasks),
		"Busy": timeCell(w.Busy), "Idle": timeCell(w.Idle), "Util": percentCell(ratio(w.Busy, sum(w.Busy, w.Idle))),
	}
	if w.Thread != 0 {
		cells["Thread"] = cell{Text: fmt.Sprint(w.Thread), Value: float64(w.Thread)}
	}
	cells["CPU"], cells["User"] = cpuCells(w.CPU)
	return cells
}

func (r *report) nameRow(name *TaskName) row {
	return row{"Task": textCell(name.Name), "Pool": textCell(r.poolName(name.Pool))}.withTotals(&name.Totals)
}

func (r *report) spanRow(s *Span) row {
	return row{
		"Task": textCell(s.Name), "Worker": textCell(r.laneName(&lane{pool: s.Pool, worker: s.Worker})), "Phase": textCell(r.Phases[s.Phase].Name),
		"Outcome": textCell(s.Outcome.String()),
		"Held":    timeCell(s.Held), "Start": timeCell(s.Start), "Wait": timeCell(s.Wait), "Run": timeCell(s.Run), "Busy": timeCell(s.Busy),
	}
}

// headline sums up the run in a line.
func (r *report) headline() string {
	line := display.Plural(r.total.Tasks, "task") + " in " + display.Duration(r.Wall)
	var notable []string
	note := func(n int64, what string) {
		if n > 0 {
			notable = append(notable, display.Count(n)+" "+what)
		}
	}
	note(r.total.Running, "still running")
	note(r.total.ByCallers, "run by callers")
	note(r.total.Failed, "failed")
	note(r.total.Panicked, "panicked")
	if len(notable) > 0 {
		line += " (" + strings.Join(notable, ", ") + ")"
	}
	notable = []string{line}
	note(r.total.Skipped, "skipped")
	note(r.total.Dropped, "dropped")
	note(r.total.Retried, "retried")
	return fmt.Sprintf("%s, GOMAXPROCS %d", strings.Join(notable, ", "), r.GOMAXPROCS)
}

// omissions says what the timeline lacks.
func (r *report) omissions() []string {
	var notes []string
	note := func(format string, kept int, omitted int64) {
		if omitted > 0 {
			notes = append(notes, fmt.Sprintf(format+"; the totals count them all.", display.Count(kept), display.Count(int64(kept)+omitted)))
		}
	}
	note("The timeline keeps the newest %s of %s tasks", len(r.Spans), r.OmittedSpans)
	note("The timeline keeps the newest %s of %s phase bands", len(r.Bands), r.OmittedBands)
	note("The timeline has %s of %s GC pauses", len(r.Pauses), r.OmittedPauses)
	return notes
}
