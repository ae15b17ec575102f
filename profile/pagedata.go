package profile

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/display"
)

// A pageTimeline is what page/data.js reads. Times are in nanoseconds.
type pageTimeline struct {
	Earliest time.Duration `json:"earliest"` // how far back the slowest tasks reach
	From     time.Duration `json:"from"`     // it has every task that ended from here on
	To       time.Duration `json:"to"`

	Names    []string `json:"names"`  // those with the most busy time first
	Totals   []int64  `json:"totals"` // the tasks of the first names, in the whole run
	Capped   bool     `json:"capped"` // some tasks are in no name's total
	Phases   []string `json:"phases"`
	Parents  []int    `json:"parents"` // of the phases
	Workers  []string `json:"workers"`
	Outcomes []string `json:"outcomes"`
	Holders  []string `json:"holders"` // what held tasks

	Rows    []pageRow  `json:"rows"`
	Slowest []pageItem `json:"slowest"` // in the order of their table
	Steps   []pageStep `json:"steps"`   // one for each item of the path's row

	shown     *Profile   // its Spans take in the slowest
	items     []pageItem // of shown.Spans
	nameIDs   map[string]int64
	holderIDs map[string]int64
}

type pageStep struct {
	Index  int           `json:"index"` // in Path.Steps
	Label  string        `json:"label"`
	Via    string        `json:"via,omitempty"`
	Length time.Duration `json:"length"`
	Task   *pageItem     `json:"task,omitempty"` // if it ran in one
}

// A pageItem is the index of a row, and of an item in it.
type pageItem [2]int

// A pageRow is a strip of the timeline. Items holds its items end to end, each
// as a start, a length, and then:
//
//	phase  the phase
//	gc     nothing
//	path   the name of the step's task, or None
//	pool   the depth of the queue; the rows up to the next pool are this one's
//	task   the name, phase, outcome, wait, busy time, worker, time held and holder
type pageRow struct {
	Kind  string  `json:"kind"`
	Label string  `json:"label"`
	Items []int64 `json:"items"`

	Minor  bool            `json:"minor,omitempty"`  // it may be drawn thin
	Nested bool            `json:"nested,omitempty"` // its tasks ran inside those above
	Lives  []time.Duration `json:"lives,omitempty"`  // the start and end of each of its workers
	Peak   *int            `json:"peak,omitempty"`   // of a pool's queue, if it was measured
}

func newPageTimeline(r *report) *pageTimeline {
	t := &pageTimeline{From: r.timelineStart(), To: r.Wall, shown: r.withSpans(r.slowest), nameIDs: map[string]int64{}}
	t.holderIDs = map[string]int64{}
	t.items = make([]pageItem, len(t.shown.Spans))
	t.addNames(r)
	t.addProgram()
	if r.hasPath() {
		t.addPath(r.Path)
	}
	tracks := t.shown.tracks(t.From)
	r.sortTracks(tracks)
	for _, track := range tracks {
		t.addPool(r, &track)
		for _, lane := range t.shown.pageLanes(&track) {
			t.addLane(&lane)
		}
	}
	if len(r.Spans) == 0 && r.OmittedSpans > 0 {
		t.From = t.To
	} else {
		t.Earliest = t.From
	}
	for i := range t.Steps {
		if step := &r.Path.Steps[t.Steps[i].Index]; step.ranInTask() {
			if span, found := t.shown.findSpan(step.Task); found {
				t.Steps[i].Task = &t.items[span]
			}
		}
	}
	for _, span := range r.slowest {
		i, _ := t.shown.findSpan(&span)
		t.Slowest = append(t.Slowest, t.items[i])
		t.Earliest = min(t.Earliest, span.Start)
	}
	return t
}

// withSpans returns a copy of p whose timeline has these spans too.
func (p *Profile) withSpans(spans []Span) *Profile {
	all := slices.Clip(p.Spans)
	for _, span := range spans {
		if _, kept := p.findSpan(&span); !kept {
			all = append(all, span)
		}
	}
	p = clone(p)
	p.Spans = all
	return p.inOrder()
}

func (t *pageTimeline) addNames(r *report) {
	for o := running; o <= bobbin.OutcomeRetried; o++ {
		t.Outcomes = append(t.Outcomes, o.String())
	}
	for _, phase := range r.Phases {
		t.Phases, t.Parents = append(t.Phases, display.Text(phase.Name)), append(t.Parents, phase.Parent)
	}
	for _, w := range r.Workers {
		t.Workers = append(t.Workers, display.Text(w.Name))
	}
	for _, name := range r.namesByBusy() {
		if name.sumsTheRest() {
			t.Capped = true
			continue
		}
		id := t.nameID(name.Name)
		if id == int64(len(t.Totals)) {
			t.Totals = append(t.Totals, 0)
		}
		t.Totals[id] += name.Tasks + name.Retried + name.Skipped + name.Dropped
	}
}

func (t *pageTimeline) nameID(name string) int64 {
	id, ok := t.nameIDs[name]
	if !ok {
		id = int64(len(t.Names))
		t.nameIDs[name], t.Names = id, append(t.Names, display.Text(name))
	}
	return id
}

func (t *pageTimeline) holderID(s *Span) int64 {
	if s.Held == 0 {
		return 0
	}
	id, ok := t.holderIDs[s.HeldBy]
	if !ok {
		id = int64(len(t.Holders))
		t.holderIDs[s.HeldBy], t.Holders = id, append(t.Holders, display.Holder(s.HeldBy))
	}
	return id
}

func (t *pageTimeline) addPath(path *Path) {
	row := pageRow{Kind: "path", Label: "Critical path"}
	for _, i := range path.timely() {
		s := &path.Steps[i]
		name := int64(None)
		if s.ranInTask() {
			name = t.nameID(s.Task.Name)
		}
		row.Items = append(row.Items, int64(s.Start), int64(s.End-s.Start), name)
		t.Steps = append(t.Steps, pageStep{Index: i, Label: s.label(), Via: s.via(), Length: s.Length})
	}
	t.Rows = append(t.Rows, row)
}

// addProgram adds the rows that belong to no pool.
func (t *pageTimeline) addProgram() {
	const tallPhaseRows = 8
	p := t.shown
	for n, bands := range p.bandRows() {
		row := pageRow{Kind: "phase", Label: t.bandsLabel(bands), Minor: n >= tallPhaseRows}
		for _, i := range bands {
			b := p.Bands[i]
			row.Items = append(row.Items, int64(b.Start), int64(b.End-b.Start), int64(b.Phase))
		}
		t.Rows = append(t.Rows, row)
	}
	gc := pageRow{Kind: "gc", Label: "GC pauses*"}
	for _, pause := range p.Pauses {
		gc.Items = append(gc.Items, int64(pause.Start), int64(pause.End-pause.Start))
	}
	t.Rows = append(t.Rows, gc)
}

// bandsLabel says which phase a row's bands are in.
func (t *pageTimeline) bandsLabel(bands []int) string {
	parentOf := func(band int) int { return t.Parents[t.shown.Bands[band].Phase] }
	switch parent := parentOf(bands[0]); {
	case slices.ContainsFunc(bands, func(band int) bool { return parentOf(band) != parent }):
		return "in those above"
	case parent != None:
		return "in " + t.Phases[parent]
	}
	return "Phases"
}

func (t *pageTimeline) addPool(r *report, track *track) {
	row := pageRow{Kind: "pool", Label: display.Text(r.poolName(track.pool))}
	if track.pool != None && r.peaks[track.pool] != None {
		row.Peak = &r.peaks[track.pool]
	}
	for i, d := range track.queue {
		if d.queued > 0 && i+1 < len(track.queue) {
			row.Items = append(row.Items, int64(d.at), int64(track.queue[i+1].at-d.at), int64(d.queued))
		}
	}
	t.Rows = append(t.Rows, row)
}

func (t *pageTimeline) addLane(lane *pageLane) {
	first := pageRow{Kind: "task", Label: display.Text(lane.label)}
	for _, life := range lane.lives {
		first.Lives = append(first.Lives, life.start, life.end)
	}
	t.Rows = append(t.Rows, first)
	for depth, spans := range lane.rows {
		if depth > 0 {
			t.Rows = append(t.Rows, pageRow{Kind: "task", Minor: true, Nested: lane.nested})
		}
		row := &t.Rows[len(t.Rows)-1]
		for n, i := range spans {
			s := &t.shown.Spans[i]
			row.Items = append(row.Items,
				int64(s.Start), int64(s.Run), t.nameID(s.Name), int64(s.Phase), int64(s.Outcome), int64(s.Wait), int64(s.Busy), int64(s.Worker),
				int64(s.Held), t.holderID(s))
			t.items[i] = pageItem{len(t.Rows) - 1, n}
		}
	}
}
