package profile

// The hooks that run per task. profiler.go gives the lock order.

import (
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/edge"
)

const (
	batchSize = 128
	// batchAge is how far apart a batch's tasks may end. It makes slow tasks
	// visit the ledger often enough for it to catch the collector's pauses.
	batchAge = 50 * time.Millisecond

	cacheLine = 128

	// unfollowed is a note's worker if that has no liveWorker.
	unfollowed = -2
)

// An origin is what is known of a task when it starts.
type origin struct {
	name          string
	phase         string // a ScopeInfo would keep the scope and its context alive
	pool          *bobbin.PoolInfo
	worker        int // index in Profile.Workers, None or unfollowed
	start, wait   time.Duration
	id, submitter edge.ID
}

// A note is a task on its way to the ledger.
type note struct {
	origin
	run, busy time.Duration
	outcome   bobbin.Outcome
	unstarted bool // it was skipped, dropped, or cut short between attempts
	group     edge.ID
	items     int
	hold      *edge.Hold // in its shard's holds, or nil
}

// A shard gathers the notes of a few workers.
type shard struct {
	mu      sync.Mutex // guards the rest, and the stacks of its workers
	stopped bool
	loose   map[origin]int // counts the running tasks that are on no worker's stack
	n       int
	batch   [batchSize]note
	holds   *[batchSize]edge.Hold // made for the first task that needs it
	links   []link
	_       [cacheLine]byte
}

// A liveWorker follows one worker until it ends.
type liveWorker struct {
	info     *bobbin.WorkerInfo
	shard    *shard
	gauge    *gauge // of its pool
	index    int    // in Profile.Workers
	pool     int    // in Profile.Pools
	start    time.Duration
	cpu      *CPUTime // its thread's clock at start; guarded by Profiler.mu
	borrowed bool     // guarded by Profiler.mu

	stack      []frame // its running tasks, outermost first; guarded by shard.mu
	firstFrame [1]frame
	_          [cacheLine]byte
}

// A frame is a running task.
type frame struct {
	origin
	nested time.Duration // taken by the tasks that it has run to their end
}

// set fills in o field by field, which is much quicker here than copying a value.
func (o *origin) set(task *bobbin.TaskInfo, worker int, start time.Duration) {
	o.name, o.phase, o.pool, o.worker, o.start, o.wait = task.Name, noScopeName, task.Pool, worker, start, task.Wait
	if task.Scope != nil {
		o.phase = task.Scope.Name
	}
	edges := edge.In(task)
	o.id, o.submitter = edges.ID, edges.Submitter
}

func (p *Profiler) taskStart(task *bobbin.TaskInfo) {
	start := edge.In(task).StartedAfter(p.start)
	w := p.workers.find(task.Worker)
	if w == nil && task.Worker != nil {
		w = p.borrow(task.Worker, start)
	}
	if w == nil {
		p.looseStart(task)
		return
	}
	w.shard.mu.Lock()
	w.stack = append(w.stack, frame{})
	w.stack[len(w.stack)-1].set(task, w.index, start)
	w.shard.mu.Unlock()
}

func (p *Profiler) taskEnd(task *bobbin.TaskInfo) {
	w := p.workers.find(task.Worker)
	if w == nil {
		p.looseEnd(task)
		return
	}
	s := w.shard
	var end time.Duration
	s.mu.Lock()
	// The stack is empty only if the worker came to be followed while the task ran.
	if top := len(w.stack) - 1; top >= 0 {
		end = w.stack[top].start + task.Run
		p.add(s, &w.stack[top].origin, task, false)
		w.stack = w.stack[:top]
		if top > 0 {
			w.stack[top-1].nested += task.Run
		}
	}
	s.mu.Unlock()
	w.gauge.poll(w.info.Pool, end)
}

// loose returns the origin and shard of a task with no liveWorker. The start
// time spreads such tasks, and is the same in both hooks.
func (p *Profiler) loose(task *bobbin.TaskInfo) (o origin, s *shard) {
	worker := None
	if task.Worker != nil {
		worker = unfollowed
	}
	o.set(task, worker, edge.In(task).StartedAfter(p.start))
	return o, &p.shards[spread(uint64(o.start), len(p.shards))]
}

func (p *Profiler) looseStart(task *bobbin.TaskInfo) {
	o, s := p.loose(task)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	if s.loose == nil {
		s.loose = map[origin]int{}
	}
	s.loose[o]++
}

func (p *Profiler) looseEnd(task *bobbin.TaskInfo) {
	o, s := p.loose(task)
	s.mu.Lock()
	defer s.mu.Unlock()
	alike := s.loose[o]
	unstarted := alike == 0 || !started(task.Outcome)
	switch {
	case unstarted:
	case alike > 1:
		s.loose[o] = alike - 1
	default:
		delete(s.loose, o)
	}
	p.add(s, &o, task, unstarted)
}

// add notes a task that has ended. The caller holds s.mu.
func (p *Profiler) add(s *shard, o *origin, task *bobbin.TaskInfo, unstarted bool) {
	if s.stopped {
		return
	}
	n := &s.batch[s.n]
	n.origin = *o
	n.run, n.busy, n.outcome, n.unstarted = task.Run, task.Self, task.Outcome, unstarted
	edges := edge.In(task)
	n.group, n.items = edges.Group, edges.Items
	if edges.Hold != nil {
		n.hold = p.addHold(s, edges, o.start+task.Run)
	}
	s.n++
	if s.n == batchSize || o.start+task.Run-s.batch[0].start > batchAge {
		p.mu.Lock()
		s.flush(p.ledger)
		p.mu.Unlock()
	}
}

// flush empties the batch into l. The caller holds the locks of both.
func (s *shard) flush(l *ledger) {
	l.record(s.batch[:s.n])
	clear(s.batch[:s.n]) // or it would keep closed pools alive
	s.n = 0
}

// appendRunning appends a note for each loose task that is running.
func (s *shard) appendRunning(notes []note, now time.Duration) []note {
	for o, alike := range s.loose {
		for range alike {
			notes = append(notes, note{origin: o, run: now - o.start, busy: now - o.start})
		}
	}
	return notes
}

// appendRunning appends a note for each task on the worker's stack.
func (w *liveWorker) appendRunning(notes []note, now time.Duration) []note {
	for i, f := range w.stack {
		until := now
		if i+1 < len(w.stack) {
			until = w.stack[i+1].start
		}
		notes = append(notes, note{origin: f.origin, run: now - f.start, busy: max(until-f.start-f.nested, 0)})
	}
	return notes
}

// addLifetime adds the worker's life up to now to its record. Until the profile
// is finished, the record's Idle holds the whole lifetime.
func (w *liveWorker) addLifetime(record *Worker, now time.Duration) {
	record.End = now
	record.Idle = sum(record.Idle, now-w.start)
	record.CPU = record.CPU.plus(w.cpu, threadCPU(w.info.Thread))
}
