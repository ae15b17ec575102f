package profile

// The saved format. docs/profile-format.md is its specification.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	formatVersion = 1
	maxFileBytes  = 256 << 20
	taskCategory  = "task"
)

// A summary is the part of a saved profile that is not drawn by trace viewers.
// Its own fields hide those of Profile that have the same key.
type summary struct {
	Version int `json:"version"`
	Profile
	Phases  list[Phase]    `json:"phases,omitempty"`
	Pools   list[Pool]     `json:"pools,omitempty"`
	Workers list[Worker]   `json:"workers,omitempty"`
	Names   list[TaskName] `json:"names,omitempty"`
	Shares  list[Share]    `json:"shares,omitempty"`
	Queues  list[Queue]    `json:"queues,omitempty"`
	Holds   list[Hold]     `json:"holds,omitempty"`
	Path    *savedPath     `json:"path,omitempty"`
	Slowest list[Span]     `json:"slowest,omitempty"`
	Bands   list[Band]     `json:"bands,omitempty"`
	Pauses  list[Pause]    `json:"pauses,omitempty"`
	Spans   int            `json:"spans"` // how many task events the file has
}

// A savedPath is to a Path as a summary is to a Profile.
type savedPath struct {
	Path
	Parts list[Part] `json:"parts,omitempty"`
	Steps list[Step] `json:"steps,omitempty"`
}

func summarize(p *Profile) *summary {
	s := &summary{
		Version: formatVersion, Profile: *p, Phases: p.Phases, Pools: p.Pools, Workers: p.Workers, Names: p.Names, Shares: p.Shares,
		Queues: p.Queues, Holds: p.Holds, Slowest: p.Slowest, Bands: p.Bands, Pauses: p.Pauses, Spans: len(p.Spans),
	}
	if p.Path != nil {
		s.Path = &savedPath{*p.Path, p.Path.Parts, p.Path.Steps}
	}
	return s
}

// profile returns all of the profile but its spans.
func (s *summary) profile() *Profile {
	p := &s.Profile
	p.Phases, p.Pools, p.Workers, p.Names, p.Shares = s.Phases, s.Pools, s.Workers, s.Names, s.Shares
	p.Queues, p.Holds, p.Slowest, p.Bands, p.Pauses = s.Queues, s.Holds, s.Slowest, s.Bands, s.Pauses
	if s.Path != nil {
		p.Path = &s.Path.Path
		p.Path.Parts, p.Path.Steps = s.Path.Parts, s.Path.Steps
	}
	return p
}

// An event is an element of traceEvents.
type event[Args any] struct {
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Type     string  `json:"ph"`
	Time     *micros `json:"ts,omitempty"`
	Duration *micros `json:"dur,omitempty"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Args     Args    `json:"args,omitzero"`
}

// taskArgs holds what a task's event needs to become a Span again.
type taskArgs struct {
	Phase   *int           `json:"phase"`
	Pool    *int           `json:"pool"`
	Worker  *int           `json:"worker"`
	Wait    *time.Duration `json:"waitNs"`
	Busy    *time.Duration `json:"busyNs"`
	Outcome string         `json:"outcome"`

	// A retried attempt is saved as one that failed, which every release can read.
	Retried bool          `json:"retried,omitempty"`
	Held    time.Duration `json:"heldNs,omitempty"`
	HeldBy  string        `json:"heldBy,omitempty"`
}

// micros is a time in the unit of trace events: microseconds, with a fraction.
type micros time.Duration

func (m micros) MarshalJSON() ([]byte, error) {
	text := strconv.AppendInt(make([]byte, 0, 24), int64(m/1000), 10)
	if ns := m % 1000; ns != 0 {
		text = append(text, '.', '0'+byte(ns/100), '0'+byte(ns/10%10), '0'+byte(ns%10))
	}
	return text, nil
}

func (m *micros) UnmarshalJSON(text []byte) error {
	us, err := strconv.ParseFloat(string(text), 64)
	if err != nil || us < 0 || us > float64(maxOffset/1000) {
		return fmt.Errorf("%.40q is not a time in microseconds", text)
	}
	whole, fraction := math.Modf(us)
	*m = micros(whole)*1000 + micros(math.Round(fraction*1000))
	return nil
}

// WriteTrace saves the profile as Chrome trace JSON, which Perfetto draws and
// [Read] turns back into the same Profile. Later releases will read it too.
// Flow arrows join the steps of the critical path.
func (p *Profile) WriteTrace(w io.Writer) error {
	if err := p.check(); err != nil {
		return err
	}
	p = p.inOrder()
	t := &traceWriter{out: bufio.NewWriterSize(w, 64<<10)}
	t.encoder = json.NewEncoder(&t.scratch)
	t.encoder.SetEscapeHTML(false)

	// The summary comes last: some versions of Perfetto stop at a key they do not know.
	t.prefix = `{"displayTimeUnit":"ns","traceEvents":[` + "\n"
	t.writeProgram(p)
	for _, track := range p.tracks(p.timelineStart()) {
		t.writeTrack(p, &track)
	}
	t.prefix = "\n],\n\"bobbin\":"
	t.write(summarize(p))
	t.emit([]byte("}\n"))
	if t.err == nil {
		t.err = t.out.Flush()
	}
	if t.err == nil && t.size > maxFileBytes {
		return fmt.Errorf("profile: the trace was written, but Read takes at most %d MiB: lower Options.MaxSpans", maxFileBytes>>20)
	}
	return t.err
}

// A traceWriter writes events, one to a line. To a viewer each pool is a
// process and each lane a thread.
type traceWriter struct {
	out     *bufio.Writer
	encoder *json.Encoder // writes to scratch
	scratch bytes.Buffer
	prefix  string // goes before the next value
	size    int64
	err     error

	lastID, process, thread int

	steps   []int         // those of the path that are drawn
	stepsOf map[int][]int // from indexes in Spans to those in Path.Steps
}

func (t *traceWriter) write(value any) {
	if t.err != nil {
		return
	}
	t.scratch.Reset()
	t.scratch.WriteString(t.prefix)
	t.prefix = ",\n"
	t.err = t.encoder.Encode(value)
	t.emit(bytes.TrimSuffix(t.scratch.Bytes(), []byte("\n")))
}

func (t *traceWriter) emit(text []byte) {
	if t.err == nil {
		t.size += int64(len(text))
		_, t.err = t.out.Write(text)
	}
}

func (t *traceWriter) beginProcess(name string) {
	t.process = t.lastID + 1
	t.begin("process_name", name)
}

func (t *traceWriter) beginThread(name string) { t.begin("thread_name", name) }

func (t *traceWriter) begin(kind, name string) {
	t.lastID++
	t.thread = t.lastID
	t.write(event[map[string]string]{Name: kind, Type: "M", Process: t.process, Thread: t.thread, Args: map[string]string{"name": name}})
}

func (t *traceWriter) writeSlice(category, name string, start, end time.Duration) {
	t.write(event[struct{}]{name, category, "X", new(micros(start)), new(micros(end - start)), t.process, t.thread, struct{}{}})
}

// writeProgram writes what belongs to no pool: phases, the collector's pauses and
// the critical path.
func (t *traceWriter) writeProgram(p *Profile) {
	name := "program"
	if p.OmittedSpans > 0 {
		name = fmt.Sprintf("program (only the newest %d tasks were kept)", len(p.Spans))
	}
	t.beginProcess(name)
	for _, row := range p.bandRows() {
		t.beginThread("phases")
		for _, i := range row {
			band := p.Bands[i]
			t.writeSlice("phase", p.Phases[band.Phase].Name, band.Start, band.End)
		}
	}
	t.beginThread("GC pauses (whole process)")
	for _, pause := range p.Pauses {
		t.writeSlice("gc", "GC pause", pause.Start, pause.End)
	}
	t.writePath(p)
}

func (t *traceWriter) writeTrack(p *Profile, track *track) {
	t.beginProcess(p.poolName(track.pool))
	type queueArgs struct {
		Tasks *int `json:"tasks"`
	}
	for _, d := range track.queue {
		t.write(event[queueArgs]{"queue depth", "queue", "C", new(micros(d.at)), nil, t.process, t.process, queueArgs{&d.queued}})
	}
	for _, lane := range track.lanes {
		t.beginThread(p.laneName(&lane))
		for depth, row := range lane.rows {
			// The events of a thread must nest, so tasks that merely overlap get one each.
			if depth > 0 && !p.nests(&lane) {
				t.beginThread(p.laneName(&lane))
			}
			var below []int
			if depth+1 < len(lane.rows) && p.nests(&lane) {
				below = lane.rows[depth+1]
			}
			for _, i := range row {
				t.writeTask(&p.Spans[i])
				t.writeSteps(p, i, below)
			}
		}
	}
}

func (t *traceWriter) writeTask(s *Span) {
	e := event[taskArgs]{
		s.Name, taskCategory, "X", (*micros)(&s.Start), (*micros)(&s.Run), t.process, t.thread,
		taskArgs{&s.Phase, &s.Pool, &s.Worker, &s.Wait, &s.Busy, s.Outcome.String(), false, s.Held, s.HeldBy},
	}
	if s.Outcome == bobbin.OutcomeRetried {
		e.Args.Outcome, e.Args.Retried = bobbin.OutcomeFailed.String(), true
	}
	if !started(s.Outcome) {
		e.Type, e.Duration = "i", nil
	}
	t.write(&e)
}
