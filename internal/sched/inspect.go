package sched

// What a monitor can learn of who waits for whom, across schedulers. Each answer
// is true of one moment, and no call changes anything. See sched.go for the lock order.

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/caller"
)

// A Ref is a job, with the scheduler that guards it.
type Ref struct {
	In  *Scheduler
	Job *Job
}

// A Dependant is the Data of a job that has dependencies.
type Dependant interface {
	// Dependencies lists those that have not ended, or none if one has failed or
	// there are more than most. It takes no lock.
	Dependencies(most int) (pending []Ref, tooMany bool)
}

// Scheduler returns that of r, or nil if r is nil.
func (r *Runner) Scheduler() *Scheduler {
	if r == nil {
		return nil
	}
	return r.s
}

// Owner returns the pool of s. It has no name if s serves a group with no pool.
func (s *Scheduler) Owner() *caller.Owner { return &s.cfg.Owner.Owner }

// Aborted reports whether s starts no more tasks.
func (s *Scheduler) Aborted() bool { return s.cfg.Owner.Node.Err() != nil }

// PerKey returns how many jobs may have one key.
func (s *Scheduler) PerKey() int { return s.cfg.PerKey }

// Places returns how many runners must be parked for none to be left, or to come,
// for a task that is ready.
func (s *Scheduler) Places() int {
	s.lock()
	defer s.unlockUnchanged()
	c := &s.crew
	workers := max(c.limit+min(s.cfg.Spares, Unlimited-c.limit), c.count[occupied])
	return workers + min(c.callers, Unlimited-workers)
}

// String returns the name of r, and then each key that it is for, as in "hosts[a]".
func (r Resource) String() string {
	var name strings.Builder
	name.WriteString(r.Name)
	for keys := r.key; keys != ""; {
		length, rest, _ := strings.Cut(keys, ":")
		n, _ := strconv.Atoi(length)
		name.WriteString("[" + rest[:n] + "]")
		keys = rest[n:]
	}
	return name.String()
}

// A JobView is what a job has, or waits for.
type JobView struct {
	Glimpse
	Queued  bool
	Shares  []Share // only Resource and N are set
	Backlog *Backlog

	// The rest is set if it is queued.
	Ctx   context.Context // it is skipped when this ends; nil for a task of Go
	After Dependant       // if it is Dependent
	Ahead *Job            // if it is InLine, a queued one that must start first
}

// View describes j, which is a job of s.
func (s *Scheduler) View(j *Job) JobView {
	s.lock()
	defer s.unlockUnchanged()
	v := JobView{Glimpse: j.glimpse(), Queued: j.queued(), Backlog: j.backlog()}
	for _, sh := range j.shares() {
		v.Shares = append(v.Shares, Share{Resource: sh.Resource, N: sh.N})
	}
	switch {
	case !v.Queued:
		return v
	case v.Backlog != nil:
		v.Ctx, _ = v.Backlog.Group.(context.Context)
		v.Limited = v.Stage == Ready && v.Backlog.jobs.places() == 0
	case j.Go == nil:
		v.Ctx = j.Ctx
	}
	switch v.Stage {
	case Dependent:
		v.After, _ = j.Plan.Terms.Data.(Dependant)
	case InLine:
		if last := j.Plan.key.last; last != nil && last.queued() && (!last.Plan.started || s.cfg.PerKey == 1) {
			v.Ahead = last
		}
	}
	return v
}

// Helped reports whether a parked waiter may run j, or if that is nil a task of b.
// Then it needs no worker.
func (s *Scheduler) Helped(j *Job, b *Backlog) bool {
	s.lock()
	defer s.unlockUnchanged()
	if b != nil && s.mayHelpBelow(&b.Target) {
		return true
	}
	if j == nil {
		return false
	}
	if p := j.Plan; p != nil && p.stage == InLine && p.key.front != nil && s.mayHelpWith(&p.key.front.Job) {
		return true // that waiter may be behind j
	}
	return s.mayHelpWith(j) || j.Target != nil && j.Target.Awaited() && s.mayHelpBelow(j.Target)
}

// mayHelpWith reports whether a parked waiter may run j for a demand. It requires Scheduler.mu.
func (s *Scheduler) mayHelpWith(j *Job) bool {
	for dj := range j.inDemands.All() {
		if s.mayHelpBelow(dj.demand.on) {
			return true
		}
	}
	return false
}

// mayHelpBelow reports whether a parked waiter may run the tasks of target. It
// requires Scheduler.mu.
func (s *Scheduler) mayHelpBelow(target *caller.Target) bool {
	for _, waits := range [...]iter.Seq[*Wait]{s.helpers.All(), s.offers.All()} {
		for w := range waits {
			if w.mayRun(s, target) {
				return true
			}
		}
	}
	return false
}

// Limit returns how many tasks of b may run at once.
func (b *Backlog) Limit() int { return b.limit }

// A BacklogView is what a group has queued.
type BacklogView struct {
	In   *Scheduler // nil if its tasks need no worker
	Full bool
	Jobs []*Job   // the first of its tasks, if they are jobs
	More bool     // than those
	Next *JobView // or else the first, if it has any
}

// View describes b, with no more than most of its jobs.
func (b *Backlog) View(most int) (v BacklogView) {
	st := b.lane.stateOf(b, 1)
	g := st.jobs
	if v.Full = st.full; len(st.tasks) > 0 {
		v.Next = &JobView{Glimpse: st.tasks[0], Queued: true, Backlog: b}
		v.Next.Ctx, _ = b.Group.(context.Context)
	}
	if g == nil {
		if b.lane.listing != nil {
			v.In = b.lane.s
		}
		return v
	}
	return g.s.viewGroup(g, most, v.Full)
}

func (s *Scheduler) viewGroup(g *groupJobs, most int, wasFull bool) BacklogView {
	s.lock()
	defer s.unlockUnchanged()
	jobs := slices.Collect(first(most, g.roll.All()))
	return BacklogView{In: s, Jobs: jobs, Full: wasFull && g.roll.Len() >= BacklogSize, More: len(jobs) < g.roll.Len()}
}

// A RoomView is what has the places in a queue.
type RoomView struct {
	Worker bool   // a worker that came free would make room
	Jobs   []*Job // so would any of these, by leaving the queue
	More   bool   // so would others
	Paused bool

	// Runners counts those that have a task. What they submit goes beyond the queue's
	// size, and lets blocked submitters in as it leaves. It is 0 for a key with jobs in
	// line, since it would come behind those.
	Runners int
}

// Room describes the queue, or the line of key if that is not the zero value. It
// lists no more than about most jobs.
func (s *Scheduler) Room(key KeyView, most int) (v RoomView) {
	s.lock()
	defer s.unlockUnchanged()
	v.Paused = s.paused()
	k, _ := key.ID.(*keyLine)
	if k == nil {
		v.Jobs, v.Runners = slices.Collect(s.queuedJobs(most)), s.crew.count[occupied]+s.crew.callers
		v.Worker, v.More = s.cfg.QueueSize == 0 || s.queue.listed()+s.queue.ranked > 0, len(v.Jobs) < s.queue.counted
		return v
	}
	if k.last != nil && !k.last.Plan.started {
		v.Jobs = append(v.Jobs, k.last)
	}
	for _, line := range [...]iter.Seq[source]{k.jobs.All(), k.later.All()} {
		for src := range first(most, line) {
			if j := src.(*Job); !j.Plan.started {
				v.Jobs = append(v.Jobs, j)
			}
		}
	}
	if v.More = len(v.Jobs) < k.queued; k.jobs.Len() == 0 {
		v.Runners = s.crew.count[occupied] + s.crew.callers
	}
	return v
}

// A WaitView is what a parked task waits for.
type WaitView struct {
	Kind    caller.Kind
	Owner   *caller.Owner
	Ctx     context.Context // it gives up when this ends; may be nil
	Bounded bool

	In      *Scheduler // of Job, or of the queue that has no room
	Job     *Job
	Backlog *Backlog
	Key     KeyView // if that is what has no room

	// Loose says that it may end, or look again, though no other task has moved.
	Loose bool
}

// ViewWait describes the wait of a task that was seen parked, or reports false if
// the task has moved since.
func ViewWait(task *caller.Sighting) (v WaitView, ok bool) {
	var jobs *groupJobs
	ok = task.Still(func(w *caller.Wait) {
		v = WaitView{Kind: w.Kind, Owner: w.Owner, Ctx: w.Ctx, Bounded: w.Bounded}
		switch in := w.Record.(type) {
		case *Wait:
			v.In, v.Job, v.Backlog, v.Loose, jobs = in.In, in.Job, in.Backlog, in.alerted.Load() || in.Due(), in.jobs
		case *submitter:
			v.In = in.s
		case <-chan struct{}:
			select {
			case <-in:
				v.Loose = true
			default:
			}
		default:
			v.Loose = true
		}
	})
	if b := v.Backlog; b != nil {
		v.Loose = v.Loose || b.lane.stateOf(b, 0).jobs != jobs
	}
	if !ok || v.In == nil {
		return v, ok
	}
	return v.In.completeView(task, v)
}

// completeView adds to v what Scheduler.mu guards.
func (s *Scheduler) completeView(task *caller.Sighting, v WaitView) (WaitView, bool) {
	s.lock()
	defer s.unlockUnchanged()
	ok := task.Still(func(w *caller.Wait) {
		switch in := w.Record.(type) {
		case *Wait:
			v.Loose = v.Loose || in.Runner != nil && in.listedIn == nil
		case *submitter:
			if v.Loose = !in.link.Listed(); in.byKey.Listed() {
				v.Key = in.key.view()
			}
		}
	})
	return v, ok
}
