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
	"data.js", "text.js", "view.js", "strips.js", "draw.js", "details.js", "search.js", "pointer.js", "keys.js", "tables.js", "start.js",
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
// timeline with the workers' lanes, the slowest tasks, and tables that sort.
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
			if name.Name != otherName {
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
	tables := []pageTable{
		{
			"slowest", "Slowest tasks", "Those that ran longest, and those that were busy longest. A click shows one on the timeline.",
			[]string{"Task", "Run", "Busy", "Wait", "Start", "Worker", "Phase", "Outcome"}, slowest, nil,
		},
		{
			"phases", "Phases", "A row includes the phases below it. Parallel is how many tasks were busy at once, on average. " + display.ProcessNote,
			append(phaseNames, "Start", "Wall", "Tasks", "Busy", "Parallel", "Util", "CPU*", "Alloc*", "Heap*", "GC pause*"), phases, r.totalRow(),
		},
		{"uses", "Phases by pool", "", []string{"Phase", "Pool", "Workers", "Tasks", "Busy", "Parallel"}, uses, nil},
		{"names", "Tasks", "Busy leaves out the time that a task spent waiting for others. A click on a name picks out its tasks on the timeline.", append([]string{"Task", "Pool"}, totals...), names, nil},
		{"pools", "Pools", "", append([]string{"Pool", "Limit", "Peak workers", "Peak queued"}, totals...), pools, nil},
		{
			"workers", "Workers", "CPU time is measured only for a worker that owns a thread.",
			[]string{"Worker", "Pool", "Thread", "Tasks", "Busy", "Idle", "Util", "CPU", "User"}, workers, nil,
		},
	}
	return slices.DeleteFunc(tables, func(t pageTable) bool { return t.Rows == nil && t.Footer == nil })
}

// HoldsNames reports whether a column has names in it, and not figures.
func (pageTable) HoldsNames(column string) bool {
	return slices.Contains([]string{"Task", "Phase", "Within", "Pool", "Worker", "Outcome"}, column)
}

func (r row) edited(column string, edit func(*cell)) row {
	c := r[column]
	edit(&c)
	r[column] = c
	return r
}
