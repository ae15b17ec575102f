package profile

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

// csvColumns may grow at its end, and must not otherwise change.
var csvColumns = []string{
	"kind", "start_ns", "end_ns", "phase", "pool", "tasks", "thread_id", "thread_name",
	"wall_ns", "busy_ns", "idle_ns", "utilization", "thread_cpu_ns", "thread_user_ns",
	"process_cpu_ns", "process_user_ns", "process_allocated_bytes", "process_heap_bytes",
	"process_gcs", "process_gc_pause_ns",
}

// A csvRow maps columns to cells.
type csvRow map[string]string

// WriteCSV writes one table, with a header and a row for each phase, worker and
// GC pause. A cell is empty where its figure was not measured or does not apply.
// A name that a spreadsheet would take for a formula gets an apostrophe first.
func (p *Profile) WriteCSV(w io.Writer) error {
	if err := p.check(); err != nil {
		return err
	}
	records := [][]string{csvColumns}
	add := func(row csvRow) {
		record := make([]string, len(csvColumns))
		for i, column := range csvColumns {
			record[i] = row[column]
		}
		records = append(records, record)
	}
	for i := range p.Phases {
		add(phaseCSV(&p.Phases[i]))
	}
	for i := range p.Workers {
		add(p.workerCSV(&p.Workers[i]))
	}
	for _, pause := range p.Pauses {
		add(newCSVRow("gc", pause.Start, pause.End, pause.End-pause.Start))
	}
	return csv.NewWriter(w).WriteAll(records)
}

func newCSVRow(kind string, start, end, wall time.Duration) csvRow {
	return csvRow{"kind": kind, "start_ns": integer(start), "end_ns": integer(end), "wall_ns": integer(wall)}
}

func phaseCSV(phase *Phase) csvRow {
	row := newCSVRow("phase", phase.Start, phase.End, phase.Wall)
	row["phase"] = csvText(phase.Name)
	row["tasks"], row["busy_ns"] = integer(phase.Tasks), integer(phase.Busy)
	row.setUtilization(phase.Utilization)
	if process := phase.Process; process != nil {
		row.setCPU("process", process.CPU)
		row["process_allocated_bytes"] = strconv.FormatUint(process.Allocated, 10)
		row["process_heap_bytes"] = strconv.FormatUint(process.Heap, 10)
		row["process_gcs"], row["process_gc_pause_ns"] = integer(process.GCs), integer(process.GCPause)
	}
	return row
}

func (p *Profile) workerCSV(w *Worker) csvRow {
	row := newCSVRow("worker", w.Start, w.End, sum(w.Busy, w.Idle))
	pool := &p.Pools[w.Pool]
	if pool.Phase != None {
		row["phase"] = csvText(p.Phases[pool.Phase].Name)
	}
	row["pool"], row["thread_name"] = csvText(pool.Name), csvText(w.Name)
	if w.Thread != 0 {
		row["thread_id"] = strconv.Itoa(w.Thread)
	}
	row["tasks"], row["busy_ns"], row["idle_ns"] = integer(w.Tasks), integer(w.Busy), integer(w.Idle)
	row.setUtilization(ratio(w.Busy, sum(w.Busy, w.Idle)))
	row.setCPU("thread", w.CPU)
	return row
}

func (r csvRow) setCPU(of string, cpu *CPUTime) {
	if cpu != nil {
		r[of+"_cpu_ns"], r[of+"_user_ns"] = integer(cpu.Total), integer(cpu.User)
	}
}

func (r csvRow) setUtilization(u *float64) {
	if u != nil {
		r["utilization"] = strconv.FormatFloat(*u, 'f', 4, 64)
	}
}

func integer[T ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func csvText(name string) string {
	name = display.Text(name)
	if strings.IndexAny(strings.TrimSpace(name), "=+-@") == 0 {
		return "'" + name
	}
	return name
}
