package live

// Recording a profile of what is already running. A profiler expects to hear of each
// scope, pool, worker and task from its start. So a recorder tells it of those that
// exist, as if they had just started, and then passes on what happens.
//
// Lock order: recorder.mu, then carrier.mu or Monitor.mu, then the profiler's.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/caller"
	taskedge "github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/spare"
	"github.com/bobbin/bobbin/internal/watch"
	"github.com/bobbin/bobbin/profile"
)

type taskHooks = taskedge.Hooks[bobbin.TaskInfo]

type recorder struct {
	to    *bobbin.Trace // the profiler's
	tasks *taskHooks    // of that
	since time.Time

	// The workers that had a task at the start. It is nil until the profiler has been
	// told of them, and no task is passed on before then.
	carriers atomic.Pointer[map[*bobbin.WorkerInfo]*carrier]

	mu   sync.Mutex
	open map[any]bool // guarded by mu: the infos that the profiler knows; nil at the end
}

// record profiles for a time, or until ctx ends or m closes. It returns nil if a
// recording is under way.
func (m *Monitor) record(ctx context.Context, length time.Duration) *profile.Profile {
	recording := m.watch.Record()
	if recording == nil {
		return nil
	}
	defer recording.End()
	traced, profiler := profile.Start(context.Background(), profile.Options{})
	trace := watch.TraceOf(traced).(*bobbin.Trace)
	r := &recorder{to: trace, tasks: taskedge.HooksIn[bobbin.TaskInfo](trace), since: time.Now(), open: map[any]bool{}}
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()

	carriers := r.begin(m, recording)
	defer r.end(m)
	for ctx.Err() == nil {
		var again <-chan time.Time
		began := time.Now()
		if carriers = lookAt(carriers); len(carriers) > 0 {
			again = time.After(max(time.Millisecond, restPerWork*time.Since(began)))
		}
		select {
		case <-again:
		case <-ctx.Done():
		case <-m.closing:
			cancel()
		}
	}
	lookAt(carriers)

	// A long task or a future can keep the profiler, which must not keep the profile.
	kept := profiler.Stop()
	taken := *kept
	*kept = profile.Profile{}
	return &taken
}

// begin listens first and lists second, so it misses no scope, pool or worker. What
// starts or ends meanwhile waits for r.mu.
func (r *recorder) begin(m *Monitor, recording *watch.Recording) []*carrier {
	trace := *r.to
	trace.WorkerStart = func(w *bobbin.WorkerInfo) { r.started(w) }
	trace.WorkerEnd = func(w *bobbin.WorkerInfo) { r.ended(w) }
	tasks := taskedge.HooksIn[bobbin.TaskInfo](&trace)
	tasks.TaskStart, tasks.TaskEnd = r.taskStart, r.taskEnd

	spare.Look()
	defer spare.EndLook()
	running := m.sample() // before any hook can hear of them too
	r.mu.Lock()
	defer r.mu.Unlock()
	m.recorder.Store(r)
	recording.Trace.Store(&trace)
	members := m.roster()
	pools, scopes := members.inOrder()
	for _, member := range append(scopes, pools...) {
		r.introduce(member.Info)
	}
	for c := range caller.All() {
		if host, ok := c.Host.(watch.Host); ok && members[c.Owner].Sched != nil {
			r.introduce(host.Worker())
		}
	}
	return r.carry(running)
}

func (r *recorder) end(m *Monitor) {
	m.recorder.Store(nil)
	r.carriers.Store(nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = nil
}

// started takes the info of a scope, pool or worker. r may be nil.
func (r *recorder) started(info any) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.introduce(info)
	}
}

// introduce requires r.mu.
func (r *recorder) introduce(info any) {
	if r.open == nil || r.open[info] {
		return
	}
	r.open[info] = true
	switch info := info.(type) {
	case *bobbin.ScopeInfo:
		r.to.ScopeStart(info)
	case *bobbin.PoolInfo:
		r.to.PoolStart(info)
	case *bobbin.WorkerInfo:
		r.to.WorkerStart(info)
	}
}

// ended undoes started.
func (r *recorder) ended(info any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.open[info] {
		return
	}
	delete(r.open, info)
	switch info := info.(type) {
	case *bobbin.ScopeInfo:
		r.to.ScopeEnd(info)
	case *bobbin.PoolInfo:
		r.to.PoolEnd(info)
	case *bobbin.WorkerInfo:
		if carriers := r.carriers.Load(); carriers != nil {
			(*carriers)[info].endBy(time.Now())
		}
		r.to.WorkerEnd(info)
	}
}

func (r *recorder) taskStart(task *bobbin.TaskInfo) {
	carriers := r.carriers.Load()
	if carriers == nil {
		r.mu.Lock() // waits for begin
		carriers = r.carriers.Load()
		r.mu.Unlock()
	}
	if carriers != nil {
		(*carriers)[task.Worker].endBy(r.since.Add(taskedge.In(task).StartedAfter(r.since)))
		r.tasks.TaskStart(r.within(task))
	}
}

func (r *recorder) taskEnd(task *bobbin.TaskInfo) { r.tasks.TaskEnd(r.within(task)) }

// within leaves out the part of a task's wait that came before the recording, when no
// clock may have been read. Which part a hold fell in is not known, so those go too.
func (r *recorder) within(task *bobbin.TaskInfo) *bobbin.TaskInfo {
	most := max(taskedge.In(task).StartedAfter(r.since), 0)
	if task.Wait >= 0 && task.Wait <= most {
		return task
	}
	task = new(*task) // other traces share it, and its hold
	task.Wait, task.Held = min(max(task.Wait, 0), most), 0
	if edges := taskedge.In(task); edges.Hold != nil {
		edges.Hold = &taskedge.Hold{After: edges.Hold.After, Ahead: edges.Hold.Ahead}
	}
	return task
}
