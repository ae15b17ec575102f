package profile

// The hooks that run per task. profiler.go gives the lock order.

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/edge"
)

const (
	// batchAge is how far apart a batch's tasks may end. It makes slow tasks
	// visit the ledger often enough for it to catch the collector's pauses.
	batchAge = 50 * time.Millisecond

	cacheLine = 128

	// unfollowed is a note's worker if that has no liveWorker.
	unfollowed = -2
)

// A shard gathers the notes of a few workers.
type shard struct {
	mu      sync.Mutex // guards the rest
	stopped bool
	loose   map[origin]int // counts the running tasks that are on no worker's stack
	batch   batch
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

	// Its running tasks are the first started-ended of stack, outermost first. A task
	// starts with no lock: it fills the frame above those, and then counts itself.
	started    atomic.Int64
	ended      int64   // written under shard.mu
	stack      []frame // written under shard.mu, as are the frames in use
	firstFrame [1]frame
	_          [cacheLine]byte
}

// A frame is a running task.
type frame struct {
	task   *bobbin.TaskInfo
	nested time.Duration // taken by the tasks that it has run to their end
}

func (w *liveWorker) depth() int { return int(w.started.Load() - w.ended) }

func (p *Profiler) taskStart(task *bobbin.TaskInfo) {
	w := p.workers.find(task.Worker)
	if w == nil && task.Worker != nil {
		w = p.borrow(task.Worker, edge.In(task).StartedAfter(p.start))
	}
	if w == nil {
		o, s := p.loose(task)
		s.looseStart(o)
		return
	}
	depth := w.depth()
	if depth == len(w.stack) {
		w.shard.growStack(w)
	}
	w.stack[depth].task = task
	w.started.Add(1)
}

func (s *shard) growStack(w *liveWorker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.stack = append(w.stack, frame{})
}

func (p *Profiler) taskEnd(task *bobbin.TaskInfo) {
	switch w := p.workers.find(task.Worker); {
	case w == nil:
		o, s := p.loose(task)
		s.looseEnd(p, task, o)
	case w.depth() > 0: // else the worker came to be followed while the task ran
		w.gauge.poll(w.info.Pool, w.shard.pop(p, w, task))
	}
}

// pop ends task, which is the innermost of w, and returns when it did.
func (s *shard) pop(p *Profiler, w *liveWorker, task *bobbin.TaskInfo) (end time.Duration) {
	top := w.depth() - 1
	s.mu.Lock()
	w.ended++
	if w.stack[top] = (frame{}); top > 0 {
		w.stack[top-1].nested += task.Run
	}
	end = s.add(p, task, w.index, false)
	s.mu.Unlock()
	return end
}

// loose returns the origin and shard of a task with no liveWorker. The start
// time spreads such tasks, and is the same in both hooks.
func (p *Profiler) loose(task *bobbin.TaskInfo) (o origin, s *shard) {
	worker := None
	if task.Worker != nil {
		worker = unfollowed
	}
	o = originOf(task, worker, p.start)
	return o, &p.shards[spread(uint64(o.start), len(p.shards))]
}

func (s *shard) looseStart(o origin) {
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

func (s *shard) looseEnd(p *Profiler, task *bobbin.TaskInfo, o origin) {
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
	s.add(p, task, o.worker, unstarted)
}

// add notes a task that has ended, and returns when it did. The caller holds s.mu.
func (s *shard) add(p *Profiler, task *bobbin.TaskInfo, worker int, unstarted bool) (end time.Duration) {
	if s.stopped {
		return 0
	}
	b := &s.batch
	n := b.add(task, worker, p.start)
	n.run, n.busy, n.outcome, n.unstarted, end = task.Run, task.Self, task.Outcome, unstarted, n.start+task.Run
	edges := edge.In(task)
	if n.group, n.items = edges.Group, edges.Items; edges.Hold != nil {
		b.addHold(edges.Hold)
		s.addHoldLinks(p, edges, end)
	}
	if b.len == batchSize || end-b.notes[0].start > batchAge {
		p.withLedger(b.flush)
	}
	return end
}

// freeze keeps the hooks from s until thaw.
func (s *shard) freeze() { s.mu.Lock() }

// thaw undoes freeze. After one with stop, s notes nothing more.
func (s *shard) thaw(stop bool) {
	if stop {
		s.stopped, s.loose, s.links, s.batch.holds = true, nil, nil, nil
	}
	s.mu.Unlock()
}

// appendRunning appends a note for each loose task that is running.
func (s *shard) appendRunning(notes []origin, now time.Duration) []origin {
	for o, alike := range s.loose {
		o.run, o.busy = now-o.start, now-o.start
		for range alike {
			notes = append(notes, o)
		}
	}
	return notes
}

// appendRunning appends a note for each task that was on the stack of w at now.
func (p *Profiler) appendRunning(notes []origin, w *liveWorker, now time.Duration) []origin {
	stack := w.stack[:w.depth()]
	for i, f := range stack {
		n, until := originOf(f.task, w.index, p.start), now
		if n.start > now {
			break // no lock kept it from starting since
		}
		if i+1 < len(stack) {
			until = min(edge.In(stack[i+1].task).StartedAfter(p.start), now)
		}
		n.run, n.busy = now-n.start, max(until-n.start-f.nested, 0)
		notes = append(notes, n)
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
