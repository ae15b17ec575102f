package profile

// The critical path in the saved trace. Perfetto draws an arrow from one slice to
// another that starts later, so it cannot point back at a waiter's own slice.
// Each step gets a slice inside its task's instead, and the arrows join those.

import (
	"sort"
	"time"
)

const pathTitle = "critical path"

type stepArgs struct {
	Step   int           `json:"step"`
	Via    string        `json:"via,omitempty"`
	Length time.Duration `json:"lengthNs"`
}

// A stepEvent is a slice that may be part of the one flow.
type stepEvent struct {
	event[stepArgs]
	Flow string `json:"bind_id,omitempty"`
	In   bool   `json:"flow_in,omitempty"`
	Out  bool   `json:"flow_out,omitempty"`
}

// writePath writes a track with the steps, and notes which of them lie in tasks.
// A single step has nothing to point at.
func (t *traceWriter) writePath(p *Profile) {
	if p.Path == nil {
		return
	}
	if t.steps = p.Path.timely(); len(t.steps) < 2 {
		return
	}
	t.beginThread(pathTitle)
	t.stepsOf = map[int][]int{}
	for _, i := range t.steps {
		s := &p.Path.Steps[i]
		span, inTask := None, s.ranInTask()
		if inTask {
			span, inTask = p.findSpan(s.Task)
		}
		if inTask {
			t.stepsOf[span] = append(t.stepsOf[span], i)
		}
		t.writeStep(p.Path, i, s.label(), s.Start, s.End, !inTask)
	}
}

// writeSteps writes the steps of a task. Slices must nest, so a step gives way to
// a task of the row below that lies across one of its ends.
func (t *traceWriter) writeSteps(p *Profile, span int, below []int) {
	across := func(at time.Duration) (start, end time.Duration) {
		if i := sort.Search(len(below), func(i int) bool { return p.Spans[below[i]].Start >= at }); i > 0 {
			if start, end := p.spanExtent(below[i-1]); end > at {
				return start, end
			}
		}
		return at, at
	}
	for _, i := range t.stepsOf[span] {
		_, start := across(p.Path.Steps[i].Start)
		end, _ := across(p.Path.Steps[i].End)
		t.writeStep(p.Path, i, pathTitle, start, max(end, start), true)
	}
}

func (t *traceWriter) writeStep(path *Path, i int, name string, start, end time.Duration, flows bool) {
	s := &path.Steps[i]
	e := stepEvent{event: event[stepArgs]{
		name, "path", "X", new(micros(start)), new(micros(end - start)), t.process, t.thread, stepArgs{i + 1, s.Via, s.Length},
	}}
	if flows {
		e.Flow, e.In, e.Out = "0x1", i > t.steps[0], i < len(path.Steps)-1
	}
	t.write(&e)
}
