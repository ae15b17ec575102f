package profile

import (
	_ "embed" // for the page's files
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/display"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/tables.js
	tablesJS string
	//go:embed page/timeline.js
	timelineJS string
)

// WriteHTML writes one web page that needs no network. It has the findings, a
// timeline with a lane per worker, and tables that sort.
func (p *Profile) WriteHTML(w io.Writer) error {
	r, err := newReport(p.inOrder())
	if err != nil {
		return err
	}
	// Parsed here, so that importing the package costs nothing.
	t, err := template.New("").Parse(pageHTML)
	if err != nil {
		return err
	}
	return t.Execute(w, struct {
		Style               template.CSS
		Script              template.JS
		Started, Headline   string
		Findings, Omissions []string
		Tables              []pageTable
		Timeline            *pageTimeline
	}{
		template.CSS(pageCSS), template.JS(tablesJS + timelineJS),
		p.Start.UTC().Format("2006-01-02 15:04:05 UTC"), r.headline(),
		r.findings(), r.omissions(), r.pageTables(), r.pageTimeline(),
	})
}

// A pageTable's first TextColumns columns hold names, and the rest figures.
type pageTable struct {
	ID, Title, Note string
	TextColumns     int
	Columns         []string
	Rows            []row
	Footer          row
}

func (r *report) pageTables() []pageTable {
	var phases, uses, pools, workers, names []row
	for _, i := range r.phaseOrder() {
		phases = append(phases, r.phaseRow(i))
		for _, u := range r.uses[i] {
			uses = append(uses, r.useRow(i, u))
		}
	}
	for i := range r.Pools {
		pools = append(pools, r.poolRow(i))
		for _, w := range r.workers[i] {
			workers = append(workers, r.workerRow(&r.Workers[w]))
		}
	}
	for _, name := range r.namesByBusy() {
		names = append(names, r.nameRow(&name))
	}
	totals := []string{"Tasks", "By callers", "Failed", "Never ran", "Busy", "Wait p50", "Wait p99", "Run p50", "Run p99", "Run max"}
	tables := []pageTable{
		{
			"phases", "Phases", "A row includes the phases below it. Parallel is how many tasks were busy at once, on average. " + display.ProcessNote, 1,
			[]string{"Phase", "Start", "Wall", "Tasks", "Busy", "Parallel", "Util", "CPU*", "Alloc*", "Heap*", "GC pause*"}, phases, r.totalRow(),
		},
		{"uses", "Phases by pool", "", 2, []string{"Phase", "Pool", "Workers", "Tasks", "Busy", "Parallel"}, uses, nil},
		{"names", "Tasks", "Busy leaves out the time that a task spent waiting for others.", 2, append([]string{"Task", "Pool"}, totals...), names, nil},
		{"pools", "Pools", "", 1, append([]string{"Pool", "Limit", "Peak"}, totals...), pools, nil},
		{
			"workers", "Workers", "CPU time is measured only for a worker that owns a thread.", 2,
			[]string{"Worker", "Pool", "Thread", "Tasks", "Busy", "Idle", "Util", "CPU", "User"}, workers, nil,
		},
	}
	return slices.DeleteFunc(tables, func(t pageTable) bool { return t.Rows == nil && t.Footer == nil })
}

// A pageTimeline is the data of page/timeline.js. Times are in nanoseconds.
type pageTimeline struct {
	From     time.Duration `json:"from"`
	To       time.Duration `json:"to"`
	Names    []string      `json:"names"` // those with the most busy time first
	Phases   []string      `json:"phases"`
	Outcomes []string      `json:"outcomes"`
	Rows     []pageRow     `json:"rows"`
}

// A pageRow is a strip of the timeline. Items holds its items end to end, each
// as a start, a length, and then:
//
//	phase       the phase
//	gc          nothing
//	queue       the depth
//	task, nest  the name, phase, outcome, wait and busy time
type pageRow struct {
	Kind  string          `json:"kind"`
	Label string          `json:"label"`
	Items []int64         `json:"items"`
	Life  []time.Duration `json:"life,omitempty"` // the start and end of the row's worker
}

func (r *report) pageTimeline() *pageTimeline {
	t := &pageTimeline{From: r.timelineStart(), To: r.Wall}
	for o := running; o <= bobbin.OutcomeDropped; o++ {
		t.Outcomes = append(t.Outcomes, outcomeName(o))
	}
	for _, phase := range r.Phases {
		t.Phases = append(t.Phases, display.Text(phase.Name))
	}
	ids := map[string]int64{}
	nameID := func(name string) int64 {
		id, ok := ids[name]
		if !ok {
			id = int64(len(t.Names))
			ids[name], t.Names = id, append(t.Names, display.Text(name))
		}
		return id
	}
	for _, name := range r.namesByBusy() {
		if name.Name != otherName {
			nameID(name.Name)
		}
	}

	t.Rows = r.programRows()
	for _, track := range r.tracks() {
		t.Rows = append(t.Rows, r.queueRow(&track))
		for _, lane := range track.lanes {
			t.Rows = append(t.Rows, r.laneRows(&lane, nameID)...)
		}
	}
	return t
}

func (r *report) programRows() []pageRow {
	var rows []pageRow
	label := "Phases"
	for _, bands := range r.bandRows() {
		row := pageRow{Kind: "phase", Label: label}
		for _, i := range bands {
			b := r.Bands[i]
			row.Items = append(row.Items, int64(b.Start), int64(b.End-b.Start), int64(b.Phase))
		}
		rows, label = append(rows, row), ""
	}
	gc := pageRow{Kind: "gc", Label: "GC pauses*"}
	for _, pause := range r.Pauses {
		gc.Items = append(gc.Items, int64(pause.Start), int64(pause.End-pause.Start))
	}
	return append(rows, gc)
}

// queueRow heads a pool's lanes.
func (r *report) queueRow(track *track) pageRow {
	row := pageRow{Kind: "queue", Label: display.Text(r.poolName(track.pool))}
	for i, d := range track.queue {
		if d.queued > 0 && i+1 < len(track.queue) {
			row.Items = append(row.Items, int64(d.at), int64(track.queue[i+1].at-d.at), int64(d.queued))
		}
	}
	return row
}

func (r *report) laneRows(lane *lane, nameID func(string) int64) []pageRow {
	rows := []pageRow{{Kind: "task", Label: display.Text(r.laneName(lane))}}
	if lane.worker != None {
		rows[0].Life = []time.Duration{r.Workers[lane.worker].Start, r.Workers[lane.worker].End}
	}
	for depth, spans := range lane.rows {
		if depth > 0 {
			rows = append(rows, pageRow{Kind: "nest"})
		}
		row := &rows[depth]
		for _, i := range spans {
			s := &r.Spans[i]
			row.Items = append(row.Items, int64(s.Start), int64(s.Run), nameID(s.Name), int64(s.Phase), int64(s.Outcome), int64(s.Wait), int64(s.Busy))
		}
	}
	return rows
}
