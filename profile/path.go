package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/edge"
)

// A Path is the critical path: the chain of tasks that no number of workers would
// shorten. Each step had to follow the one before, because it was submitted by
// it, waited for it, ran After it or shared its key. A key of a graph counts as
// submitted by whichever task could have asked for it first. In the run itself that
// one may have asked later, so the steps need not be in order of time.
//
// An order that bobbin cannot see, such as a channel's, is left out, and so are
// limits such as a resource's size. Either would make the true path longer.
type Path struct {
	// It covers the profile from Start to its end. Cut says that a cap lost the
	// tasks or waits before Start, and with them the path's beginning.
	Start time.Duration `json:"start"`
	Cut   bool          `json:"cut,omitempty"`

	Length time.Duration `json:"length"` // the least that this stretch could have taken
	Work   time.Duration `json:"work"`   // the busy time of all the tasks in it
	Tasks  int64         `json:"tasks"`  // how many are on the path

	// Gain is the stretch over Length: with any number of workers, it would have
	// run at most this many times as fast.
	Gain float64 `json:"gain"`

	Parts        []Part `json:"parts,omitempty"` // the 100 longest, longest first
	Steps        []Step `json:"steps,omitempty"` // the 10,000 longest, in order
	OmittedSteps int64  `json:"omittedSteps"`
}

// A Step is a stretch of the critical path. A task that waited for another on the
// path has a step before that one and a step after.
type Step struct {
	// Kind is "task"; "item", for the mean item of a loop of package parallel;
	// "delay" or "backoff", for a task held by the clock; or "outside", for time in
	// which no task was queued or running. Task is nil for that last kind.
	Kind string `json:"kind"`
	Task *Span  `json:"task,omitempty"`

	// Via is why it had to follow what came before: "submit", "wait", "after",
	// "key" or "retry". It is empty if it only goes on from there.
	Via string `json:"via,omitempty"`

	Start  time.Duration `json:"start"`
	End    time.Duration `json:"end"`
	Length time.Duration `json:"length"` // how much of that counts
}

// A Part sums up the steps of one kind and task name.
type Part struct {
	Kind   string        `json:"kind"`
	Name   string        `json:"name,omitempty"`
	Tasks  int64         `json:"tasks"`
	Length time.Duration `json:"length"`
}

// A Hold sums up the time for which one reason kept a pool's tasks from starting,
// as it would have on a free worker too. It is part of their wait.
type Hold struct {
	Pool int `json:"pool"`

	// Reason is "delay", "after", "key", "backoff", "rate", "limit", "pause", or
	// "resource", a space and the resource's name.
	Reason string `json:"reason"`

	Tasks   int64         `json:"tasks"` // each attempt counts
	Time    time.Duration `json:"time"`
	Longest time.Duration `json:"longest"`
}

type stepKind uint8

const (
	outsideNode stepKind = iota
	taskNode
	itemNode
	delayNode
	backoffNode
)

var kindNames = [...]string{"outside", "task", "item", "delay", "backoff"}

type via uint8

const (
	viaNothing via = iota
	viaSubmit
	viaWait
	viaAfter
	viaKey
	viaRetry
)

var viaNames = [...]string{"", "submit", "wait", "after", "key", "retry"}

var reasonNames = [edge.Reasons]string{
	edge.Delay: "delay", edge.After: "after", edge.Key: "key", edge.Backoff: "backoff",
	edge.Resource: "resource", edge.Rate: "rate", edge.Limit: "limit", edge.Pause: "pause",
}

const (
	maxSteps = 10_000
	maxParts = 100
)

// newPath finds the path through p.Spans, which lack nothing that ended from a
// time on. It returns nil if there are none.
func newPath(p *Profile, ties []ties, links []link, from time.Duration, cut bool) *Path {
	if len(p.Spans) == 0 {
		return nil
	}
	path := &Path{Start: from, Cut: cut, Gain: 1}
	for i := range p.Spans {
		s := &p.Spans[i]
		if end := s.Start + s.Run; end >= from {
			path.Work = sum(path.Work, scaled(s.Busy, end-from, s.Run))
		}
	}
	legs := weavePath(p, ties, links, from)
	path.sumUp(p, ties, legs)
	if stretch := p.Wall - from; stretch > path.Length {
		path.Gain = float64(stretch) / float64(max(path.Length, 1))
	}
	kept := longestInOrder(legs, maxSteps, func(l *leg) time.Duration { return l.length })
	for _, i := range kept {
		path.Steps = append(path.Steps, p.step(&legs[i]))
	}
	path.OmittedSteps = int64(len(legs) - len(kept))
	return path
}

func (p *Profile) step(l *leg) Step {
	s := Step{Kind: kindNames[l.kind], Via: viaNames[l.via], Start: l.start, End: l.end, Length: l.length}
	if l.task != None {
		s.Task = new(p.Spans[l.task])
	}
	return s
}

// sumUp sets the length, the count of tasks and the parts.
func (path *Path) sumUp(p *Profile, ties []ties, legs []leg) {
	index, counted := map[Part]int{}, map[edge.ID]uint8{} // a bit for each kind of step
	for _, l := range legs {
		key := Part{Kind: kindNames[l.kind]}
		if l.task != None {
			key.Name = p.Spans[l.task].Name
		}
		i, ok := index[key]
		if !ok {
			i, index[key] = len(path.Parts), len(path.Parts)
			path.Parts = append(path.Parts, key)
		}
		path.Parts[i].Length += l.length
		path.Length += l.length
		if l.task == None {
			continue
		}
		id := ties[l.task].id
		if counted[id] == 0 {
			path.Tasks++
		}
		if counted[id]&(1<<l.kind) == 0 {
			path.Parts[i].Tasks++
		}
		counted[id] |= 1 << l.kind
	}
	slices.SortStableFunc(path.Parts, func(a, b Part) int { return cmp.Compare(b.Length, a.Length) })
	path.Parts = orNil(slices.Clone(path.Parts[:min(len(path.Parts), maxParts)]))
}

// timely returns the indexes of the steps that a timeline can draw in one row. It
// leaves out those that ran after a step which they lead to had begun.
func (path *Path) timely() (steps []int) {
	for i, s := range slices.Backward(path.Steps) {
		if len(steps) == 0 || s.End <= path.Steps[steps[len(steps)-1]].Start {
			steps = append(steps, i)
		}
	}
	slices.Reverse(steps)
	return steps
}

// longestInOrder returns the indexes of the n longest items.
func longestInOrder[T any](items []T, n int, length func(*T) time.Duration) []int {
	indexes := upTo(len(items))
	if len(items) > n {
		slices.SortFunc(indexes, func(a, b int) int { return cmp.Or(cmp.Compare(length(&items[b]), length(&items[a])), a-b) })
		indexes = indexes[:n]
		slices.Sort(indexes)
	}
	return indexes
}

func upTo(n int) []int {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
