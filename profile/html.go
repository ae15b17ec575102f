package profile

import (
	"embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/display"
)

//go:embed page
var pageFiles embed.FS

// pageScripts are joined in this order, and share one scope.
var pageScripts = []string{
	"data.js", "series.js", "text.js", "view.js", "strips.js", "draw.js", "details.js", "path.js",
	"search.js", "pointer.js", "keys.js", "tables.js", "start.js",
}

// pageText joins some of the page's files.
func pageText(names ...string) string {
	var b strings.Builder
	for _, name := range names {
		text, err := pageFiles.ReadFile("page/" + name)
		if err != nil {
			panic(err)
		}
		b.Write(text)
	}
	return b.String()
}

// WriteHTML writes one web page that needs no network. It has the findings, a
// timeline with the workers' lanes, the critical path, the slowest tasks, and
// tables that sort.
func (p *Profile) WriteHTML(w io.Writer) error {
	r, err := newReport(p.inOrder())
	if err != nil {
		return err
	}
	// Parsed here, so that importing the package costs nothing.
	t, err := template.New("").Parse(pageText("page.html"))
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
		template.CSS(pageText("page.css")), template.JS(pageText(pageScripts...)),
		p.Start.UTC().Format("2006-01-02 15:04:05 UTC"), r.headline(),
		r.findings(), r.omissions(), r.pageTables(), newPageTimeline(r),
	})
}

type pageTable struct {
	ID, Title, Note string
	Columns         []string
	Rows            []row
	Footer          row
	Lead            string // goes above it
}

func (r *report) pageTables() []pageTable {
	var phases, uses, pools, workers, names, slowest []row
	depths := r.phaseDepths()
	for _, i := range r.phaseOrder() {
		phases = append(phases, r.phaseRow(i).edited("Phase", func(c *cell) { c.Depth = min(depths[i], textIndent) }))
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
		names = append(names, r.nameRow(&name).edited("Task", func(c *cell) {
			if !name.sumsTheRest() {
				c.Action = "name"
			}
		}))
	}
	for i := range r.slowest {
		slowest = append(slowest, r.spanRow(&r.slowest[i]).edited("Task", func(c *cell) { c.Action = "span" }))
	}
	phaseNames := []string{"Phase"}
	if slices.Contains(depths, 1) {
		phaseNames = append(phaseNames, "Within")
	}
	totals := []string{"Tasks", "By callers", "Failed", "Never ran", "Busy", "Wait p50", "Wait p99", "Run p50", "Run p99", "Run max"}
	if r.total.Retried > 0 {
		totals = slices.Insert(totals, 3, "Retried")
	}
	waits := []string{"Wait"}
	if r.Holds != nil {
		waits = append(waits, "Held")
	}
	tables := append(r.pathTables(), []pageTable{
		{
			ID: "slowest", Title: "Slowest tasks", Rows: slowest,
			Columns: slices.Concat([]string{"Task", "Run", "Busy"}, waits, []string{"Start", "Worker", "Phase", "Outcome"}),
			Note:    "Those that ran longest, and those that were busy longest. A click shows one on the timeline.",
		},
		{
			ID: "waits", Title: "Held and queued", Rows: r.waitRows(),
			Columns: []string{"Waited", "Pool", "Tasks", "In all", "Longest"},
			Note:    "A task that is held could not start even on a free worker. Tasks wait side by side, so a sum can be longer than the run.",
		},
		{
			ID: "phases", Title: "Phases", Rows: phases, Footer: r.totalRow(),
			Columns: append(phaseNames, "Start", "Wall", "Tasks", "Busy", "Parallel", "Util", "CPU*", "Alloc*", "Heap*", "GC pause*"),
			Note:    "A row includes the phases below it. Parallel is how many tasks were busy at once, on average. " + display.ProcessNote,
		},
		{ID: "uses", Title: "Phases by pool", Rows: uses, Columns: []string{"Phase", "Pool", "Workers", "Tasks", "Busy", "Parallel"}},
		{
			ID: "names", Title: "Tasks", Rows: names, Columns: append([]string{"Task", "Pool"}, totals...),
			Note: "Busy leaves out the time that a task spent waiting for others. A click on a name picks out its tasks on the timeline.",
		},
		{ID: "pools", Title: "Pools", Rows: pools, Columns: append([]string{"Pool", "Limit", "Peak workers", "Peak queued"}, totals...)},
		{
			ID: "workers", Title: "Workers", Rows: workers,
			Columns: []string{"Worker", "Pool", "Thread", "Tasks", "Busy", "Idle", "Util", "CPU", "User"},
			Note:    "CPU time is measured only for a worker that owns a thread.",
		},
	}...)
	return slices.DeleteFunc(tables, func(t pageTable) bool { return t.Rows == nil && t.Footer == nil })
}

func (r *report) pathTables() []pageTable {
	const pageSteps = 500
	if !r.hasPath() {
		return nil
	}
	steps := r.Path.longestSteps(pageSteps)
	rows := r.stepRows(steps)
	drawn := r.Path.timely()
	for n, i := range steps {
		if item, ok := slices.BinarySearch(drawn, i); ok {
			rows[n].edited("Step", func(c *cell) { c.Action, c.Value = "step", float64(item) })
		}
	}
	note := "Each step had to follow the one before, however many workers there were. A click shows one on the timeline."
	if len(drawn) < len(r.Path.Steps) {
		note += " Those with no link are not drawn: they lead to a key that another task asked for first in this run."
	}
	if all := int64(len(r.Path.Steps)) + r.Path.OmittedSteps; all > int64(len(steps)) {
		note += " These are the longest " + display.Count(len(steps)) + " of " + display.Count(all) + "."
	}
	return []pageTable{
		{
			ID: "path", Title: "Critical path", Lead: strings.Join(r.pathSummary(), " "), Rows: rows, Note: note,
			Columns: []string{"Step", "Time", "Share", "No.", "Start", "Via", "Worker"},
		},
		{ID: "parts", Title: "Critical path by name", Rows: r.partRows(len(steps)), Columns: []string{"On the path", "Time", "Share", "Tasks"}},
	}
}

// HoldsNames reports whether a column has names in it, and not figures.
func (pageTable) HoldsNames(column string) bool {
	return slices.Contains([]string{"Task", "Phase", "Within", "Pool", "Worker", "Outcome", "Step", "Via", "On the path", "Waited"}, column)
}

func (r row) edited(column string, edit func(*cell)) row {
	c := r[column]
	edit(&c)
	r[column] = c
	return r
}
