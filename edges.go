package bobbin

// Telling package profile which task waited for which: see internal/edge. None of
// this runs unless a trace has asked for it. A wait is reported to the traces of
// what was waited for.
//
// promise.mu is a leaf lock.

import (
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/sched"
)

func init() {
	edge.TaskOffset = unsafe.Offsetof(TaskInfo{}.edges)
	edge.HooksOf = func(t *Trace) *edge.Hooks[TaskInfo] { return &t.profiler }
	edge.Running = func() edge.ID {
		if s := currentSpan(); s != nil {
			return s.info.edges.ID
		}
		return 0
	}
	edge.Ask = ask
	caller.OwnerOf = func(p any) *caller.Owner { return &p.(*Pool).owner.Owner.Owner }
}

// hasEdges reports whether t, which may be nil, reports edges.
func (t *tracer) hasEdges() bool { return t != nil && len(t.profilers) > 0 }

// currentSpan returns the innermost span with edges on the calling goroutine, or nil.
func currentSpan() *span {
	for c := caller.Current(); c != nil; c = c.Outer() {
		if r := runnerOf(c); r != nil && r.clock != nil {
			for i := r.clock.open - 1; i >= 0; i-- {
				if s := r.clock.spans[i]; s.tracer.hasEdges() {
					return s
				}
			}
		}
	}
	return nil
}

// id returns the ID of the task of s or, if s is nil, of the calling goroutine.
func (s *span) id() edge.ID {
	if s == nil {
		return edge.Goroutine()
	}
	return s.info.edges.ID
}

// stamp returns the Queued and the Parent of a task that the caller is submitting.
func (t *tracer) stamp() (queued time.Duration, parent uint64) {
	if t == nil {
		return 0, 0
	}
	return t.readStamp()
}

func (t *tracer) readStamp() (queued time.Duration, parent uint64) {
	if t.hasEdges() {
		parent = uint64(currentSpan().id())
	}
	return t.now(), parent
}

// waited reports a wait by the caller that began at start and has just ended.
// t is nil if a recording has ended meanwhile.
func (t *tracer) waited(start time.Time, w edge.Wait) {
	if t == nil {
		return
	}
	s := currentSpan()
	if s != nil && s.asking {
		return
	}
	w.Waiter, w.Start, w.Length = s.id(), start, time.Since(start)
	for _, hooks := range t.profilers {
		hooks.WaitEnd(w)
	}
}

// waited reports a wait for the work of o, which has ended if *over is set.
func (o *owner) waited(start time.Time, over *bool) {
	var w edge.Wait
	if *over {
		w.Owner = o.Name
	}
	o.tracing().waited(start, w)
}

func ask(get func() []edge.ID) {
	s := currentSpan()
	if s == nil || s.asking {
		get()
		return
	}
	start := time.Now()
	var w edge.Wait
	s.asking = true
	defer func() {
		s.asking = false
		s.tracer.waited(start, w)
	}()
	w.Asked = get()
}

// futureEdges is what a future keeps of its task, for those who wait after its end.
type futureEdges struct {
	id     edge.ID
	tracer *tracer
}

func newFutureEdges(t *tracer, j *job) *futureEdges {
	j.sched.ID = uint64(edge.New())
	return &futureEdges{edge.ID(j.sched.ID), t}
}

func (p *promise) waited(start time.Time) {
	var w edge.Wait
	if p.hasSettled() {
		w.Target = p.edges.id
	}
	p.edges.tracer.waited(start, w)
}

// groupEdges is what the tasks of a group tell of it.
type groupEdges struct {
	id    edge.ID
	items int
}

// beginEdges sets the edges of s, whose task t is starting. A Limit held it for limited.
func (s *span) beginEdges(t *sched.Task, limited time.Duration, ids *edge.Source) {
	e := &s.info.edges
	if setEdges(e, t, s.tracer, s.started); e.ID == 0 {
		e.ID = ids.Next()
	}
	if s.info.Held == 0 && termsOf(t) == nil {
		return
	}
	if s.hold == nil {
		s.hold = new(edge.Hold)
	}
	e.Hold = s.hold
	setHold(e.Hold, t, s.info.Held, limited)
}

// lostEdges sets the edges of a task that will not run.
func lostEdges(info *TaskInfo, t *sched.Task, limited time.Duration, tr *tracer, now time.Duration) {
	e := &info.edges
	if setEdges(e, t, tr, now); e.ID == 0 {
		e.ID = edge.New()
	}
	if info.Held > 0 || termsOf(t) != nil {
		e.Hold = new(edge.Hold)
		setHold(e.Hold, t, info.Held, limited)
	}
}

// setEdges sets all but the hold, and the ID only if t has one yet.
func setEdges(e *edge.Task, t *sched.Task, tr *tracer, started time.Duration) {
	e.Epoch, e.Started, e.Submitter = &tr.epoch, started, edge.ID(t.Parent)
	e.ID, e.Group, e.Items, e.Hold = 0, 0, 0, nil
	if t.Job != nil {
		e.ID = edge.ID(t.Job.ID)
	}
	if g := groupOf(t); g != nil && g.edges != nil { // it has none if it is older than a recording
		e.Group, e.Items = g.edges.id, g.edges.items
	}
}

// setHold says what held t, given for how long in all and for how long a Limit did.
func setHold(h *edge.Hold, t *sched.Task, total, limited time.Duration) {
	*h = edge.Hold{After: h.After[:0]}
	terms := termsOf(t)
	if terms == nil || terms.Held == nil {
		h.For[edge.Pause], h.For[edge.Limit] = total-limited, limited
		return
	}
	held := terms.Held
	h.Ahead, h.Resource = edge.ID(held.Ahead), held.Resource
	h.For = [edge.Reasons]time.Duration{
		edge.Delay: held.In[sched.Delayed], edge.Backoff: held.In[sched.BackingOff], edge.After: held.In[sched.Dependent],
		edge.Key: held.In[sched.InLine], edge.Resource: held.In[sched.Short], edge.Pause: held.Pause, edge.Rate: held.Rate,
		edge.Limit: limited,
	}
	for i := 0; terms.attempts == 0 && i < len(terms.after); i++ {
		if of := terms.after[i].of.edges; of != nil {
			h.After = append(h.After, of.id)
		}
	}
}
