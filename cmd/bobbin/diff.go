package main

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/display"
	"github.com/bobbin/bobbin/profile"
)

func (c command) diff(args []string) error {
	operands, err := parse(flag.NewFlagSet("diff", flag.ContinueOnError), args, "OLD", "NEW")
	if err != nil {
		return err
	}
	if operands[0] == "-" && operands[1] == "-" {
		return misuse("only one profile can come from standard input")
	}
	before, err := c.load(operands[0])
	if err != nil {
		return err
	}
	after, err := c.load(operands[1])
	if err != nil {
		return err
	}
	_, err = io.WriteString(c.stdout, compare(before, after))
	return err
}

// A measure is a figure that diff compares. It reports false where the figure
// was not measured.
type measure struct {
	name   string
	of     func(*profile.Phase) (float64, bool)
	format func(float64) string
}

var measures = []measure{
	{"wall", func(p *profile.Phase) (float64, bool) { return float64(p.Wall), true }, duration},
	{"tasks", func(p *profile.Phase) (float64, bool) { return float64(p.Tasks), true }, count},
	{"busy", func(p *profile.Phase) (float64, bool) { return float64(p.Busy), true }, duration},
	{"util", utilization, display.Percent},
	{"CPU*", processCPU, duration},
	{"alloc*", ofProcess(func(p *profile.Process) float64 { return float64(p.Allocated) }), size},
	{"GC pause*", ofProcess(func(p *profile.Process) float64 { return float64(p.GCPause) }), duration},
}

func duration(v float64) string { return display.Duration(time.Duration(v)) }
func count(v float64) string    { return display.Count(int64(v)) }
func size(v float64) string     { return display.Bytes(uint64(v)) }

func utilization(p *profile.Phase) (float64, bool) {
	if p.Utilization == nil {
		return 0, false
	}
	return *p.Utilization, true
}

func processCPU(p *profile.Phase) (float64, bool) {
	if p.Process == nil || p.Process.CPU == nil {
		return 0, false
	}
	return float64(p.Process.CPU.Total), true
}

func ofProcess(figure func(*profile.Process) float64) func(*profile.Phase) (float64, bool) {
	return func(p *profile.Phase) (float64, bool) {
		if p.Process == nil {
			return 0, false
		}
		return figure(p.Process), true
	}
}

// compare matches phases by name, and lists those of the old profile first.
func compare(before, after *profile.Profile) string {
	oldPhases, oldTotal := rollUp(before)
	newPhases, newTotal := rollUp(after)
	unmatched := map[string]*profile.Phase{}
	for i := range newPhases {
		unmatched[newPhases[i].Name] = &newPhases[i]
	}
	rows := [][]string{{"Phase", "", "Old", "New", "Change"}}
	for i, phase := range oldPhases {
		rows = append(rows, comparePhase(phase.Name, &oldPhases[i], unmatched[phase.Name])...)
		delete(unmatched, phase.Name)
	}
	for i, phase := range newPhases {
		if unmatched[phase.Name] != nil {
			rows = append(rows, comparePhase(phase.Name, nil, &newPhases[i])...)
		}
	}
	rows = append(rows, comparePhase("total", oldTotal, newTotal)...)

	text := display.Table(rows, 2) + display.ProcessNote + "\n"
	if before.GOMAXPROCS != after.GOMAXPROCS {
		text += fmt.Sprintf("GOMAXPROCS was %d and is now %d.\n", before.GOMAXPROCS, after.GOMAXPROCS)
	}
	return text + comparePaths(before, after) + compareWaits(before, after)
}

// rollUp returns the phases as a report shows them, each with the tasks of those
// below it, and the whole run as one more.
func rollUp(p *profile.Profile) (phases []profile.Phase, total *profile.Phase) {
	phases = slices.Clone(p.Phases)
	total = &profile.Phase{Wall: p.Wall, Process: &p.Process}
	for i := len(phases) - 1; i >= 0; i-- {
		above := total
		if phases[i].Parent != profile.None {
			above = &phases[phases[i].Parent]
		}
		above.Tasks += phases[i].Tasks
		above.Busy += phases[i].Busy
	}
	return phases, total
}

// comparePhase returns a row per measure. One of the phases may be nil.
func comparePhase(name string, before, after *profile.Phase) [][]string {
	var rows [][]string
	for _, m := range measures {
		if was, is := m.read(before), m.read(after); was != nil || is != nil {
			rows = append(rows, append([]string{"", m.name}, oldAndNew(was, is, m.format)...))
		}
	}
	rows[0][0] = display.Text(name)
	if before == nil {
		rows[0][4] = "added"
	} else if after == nil {
		rows[0][4] = "removed"
	}
	return rows
}

func (m measure) read(p *profile.Phase) *float64 {
	if p != nil {
		if value, ok := m.of(p); ok {
			return &value
		}
	}
	return nil
}

// oldAndNew returns the cells for a figure, which may be absent on either side.
func oldAndNew(was, is *float64, format func(float64) string) []string {
	cells := []string{display.Absent, display.Absent, ""}
	if was != nil {
		cells[0] = format(*was)
	}
	if is != nil {
		cells[1] = format(*is)
	}
	if was != nil && is != nil {
		cells[2] = change(*was, *is)
	}
	return cells
}

func change(was, is float64) string {
	switch was {
	case is:
		return "same"
	case 0:
		return "from 0"
	}
	return fmt.Sprintf("%+.1f%%", 100*(is-was)/was)
}
