package live

// The tasks that were running when a recording began. No hook will tell of their end,
// so it is looked for. record.go gives the lock order.

import (
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/caller"
	taskedge "github.com/bobbin/bobbin/internal/edge"
	"github.com/bobbin/bobbin/internal/watch"
)

// A carrier is a goroutine that carried tasks into a recording.
type carrier struct {
	caller *caller.Caller
	to     *taskHooks

	mu    sync.Mutex
	tasks []carried // guarded by mu; outermost first
	seen  time.Time // guarded by mu: when they last were in progress
}

type carried struct {
	caller.Start
	info bobbin.TaskInfo
}

// carry starts the tasks of s in the profile, as of the start of the recording.
func (r *recorder) carry(s *sample) (all []*carrier) {
	ofWorker, ofCaller := map[*bobbin.WorkerInfo]*carrier{}, map[*caller.Caller]*carrier{}
	for _, t := range s.tasks { // oldest first, so a waiter comes before what it runs
		worker, _ := t.caller.Host.(watch.Host).Worker().(*bobbin.WorkerInfo)
		if t.Over() || worker != nil && !r.open[worker] {
			continue
		}
		c := ofCaller[t.caller]
		if c == nil {
			c = &carrier{caller: t.caller, to: r.tasks, seen: r.since}
			if ofCaller[t.caller], all = c, append(all, c); worker != nil {
				ofWorker[worker] = c
			}
		}
		info := bobbin.TaskInfo{Name: t.Label.String(), Worker: worker, Start: r.since}
		if pool, ok := s.members[t.caller.Owner].Info.(*bobbin.PoolInfo); ok {
			info.Pool, info.Scope = pool, pool.Scope
		}
		if b := t.backlog(); b != nil {
			info.Scope = b.Group.(watch.Group).Phase().(*bobbin.ScopeInfo)
		}
		*taskedge.In(&info) = taskedge.Task{Epoch: new(r.since), ID: taskedge.New()}
		c.tasks = append(c.tasks, carried{t.Start, info})
		r.tasks.TaskStart(&info)
	}
	r.carriers.Store(&ofWorker)
	return all
}

// lookAt ends the tasks that are over, and returns the carriers that still have some.
func lookAt(carriers []*carrier) []*carrier {
	now := time.Now()
	return slices.DeleteFunc(carriers, func(c *carrier) bool { return !c.look(now) })
}

func (c *carrier) look(now time.Time) (more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endAt(c.seen); len(c.tasks) == 0 {
		return false
	}
	var innermost caller.Sighting
	for innermost = range c.caller.Sightings() { //nolint:revive // only the last is wanted
	}
	if t := &c.tasks[len(c.tasks)-1]; t.Start == innermost.Start && innermost.Park == 0 {
		t.info.Self += now.Sub(c.seen)
	}
	c.seen = now
	return true
}

// endBy ends the tasks that are over, before the worker goes on to something else.
// c may be nil.
func (c *carrier) endBy(now time.Time) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.endAt(now)
	}
}

// endAt requires c.mu.
func (c *carrier) endAt(end time.Time) {
	for top := len(c.tasks) - 1; top >= 0 && c.tasks[top].Over(); top-- {
		info := c.tasks[top].info
		info.Run, info.Outcome = max(end.Sub(info.Start), info.Self), bobbin.OutcomeCompleted
		c.to.TaskEnd(&info)
		c.tasks = c.tasks[:top]
	}
}
