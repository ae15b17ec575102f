package profile

// The hooks that run per task. profiler.go gives the lock order.

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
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
	name        string
	scope       *bobbin.ScopeInfo
	pool        *bobbin.PoolInfo
	worker      int // index in Profile.Workers, None or unfollowed
	start, wait time.Duration
}

// A note is a task on its way to the ledger.
type note struct {
	origin
	run, busy time.Duration
	outcome   bobbin.Outcome
}

// A shard gathers the notes of a few workers.
type shard struct {
	mu      sync.Mutex // guards the rest, and the stacks of its workers
	stopped bool
	loose   map[origin]int // counts the running tasks that are on no worker's stack
	n       int
	batch   [batchSize]note
	_       [cacheLine]byte
}

// A liveWorker follows one worker until it ends.
type liveWorker struct {
	info     *bobbin.WorkerInfo
	shard    *shard
	index    int // in Profile.Workers
	pool     int // in Profile.Pools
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

func (p *Profiler) origin(task *bobbin.TaskInfo) origin {
	return origin{task.Name, task.Scope, task.Pool, None, task.Start.Sub(p.start), task.Wait}
}

func (p *Profiler) taskStart(_ context.Context, task bobbin.TaskInfo) {
	o := p.origin(&task)
	w := p.liveWorker(task.Worker)
	if w == nil && task.Worker != nil {
		w = p.borrow(task.Worker, o.start)
	}
	if w == nil {
		p.looseStart(o, task.Worker)
		return
	}
	o.worker = w.index
	w.shard.mu.Lock()
	w.stack = append(w.stack, frame{origin: o})
	w.shard.mu.Unlock()
}

func (p *Profiler) taskEnd(_ context.Context, task bobbin.TaskInfo) {
	w := p.liveWorker(task.Worker)
	if w == nil {
		p.looseEnd(note{p.origin(&task), task.Run, task.Self, task.Outcome}, task.Worker)
		return
	}
	s := w.shard
	s.mu.Lock()
	if top := len(w.stack) - 1; top >= 0 {
		n := &s.batch[s.n]
		n.origin, n.run, n.busy, n.outcome = w.stack[top].origin, task.Run, task.Self, task.Outcome
		w.stack = w.stack[:top]
		if top > 0 {
			w.stack[top-1].nested += task.Run
		}
		p.commit(s)
	}
	s.mu.Unlock()
}

// looseShard completes the origin of a task with no liveWorker, and picks its
// shard. The start time spreads such tasks, and is the same in both hooks.
func (p *Profiler) looseShard(o *origin, worker *bobbin.WorkerInfo) *shard {
	if worker != nil {
		o.worker = unfollowed
	}
	const golden = 0x9e3779b97f4a7c15
	return &p.shards[(uint64(o.start)*golden>>32)*uint64(len(p.shards))>>32]
}

func (p *Profiler) looseStart(o origin, worker *bobbin.WorkerInfo) {
	s := p.looseShard(&o, worker)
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

func (p *Profiler) looseEnd(n note, worker *bobbin.WorkerInfo) {
	s := p.looseShard(&n.origin, worker)
	s.mu.Lock()
	defer s.mu.Unlock()
	if started(n.outcome) {
		if alike := s.loose[n.origin]; alike > 1 {
			s.loose[n.origin] = alike - 1
		} else {
			delete(s.loose, n.origin)
		}
	}
	s.batch[s.n] = n
	p.commit(s)
}

// commit keeps the note that was written at s.batch[s.n]. The caller holds s.mu.
func (p *Profiler) commit(s *shard) {
	if s.stopped {
		s.batch[s.n] = note{}
		return
	}
	n := &s.batch[s.n]
	s.n++
	if s.n == batchSize || n.start+n.run-s.batch[0].start > batchAge {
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
			notes = append(notes, note{o, now - o.start, now - o.start, running})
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
		notes = append(notes, note{f.origin, now - f.start, max(until-f.start-f.nested, 0), running})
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
