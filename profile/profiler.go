package profile

// A hook that runs per task allocates nothing, and reads a clock only for the
// odd reading of a gauge. It notes the task in a shard, which few workers share.
// A shard hands its notes to the ledger in batches, so the ledger's lock is taken
// rarely.
//
// Lock order: shards by index, then Profiler.mu, then a pool's own lock (in
// PoolInfo.Stats). Pools call hooks with no lock held.

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/edge"
)

// Options configures a [Profiler]. The zero value works.
type Options struct {
	// MaxSpans is how many tasks the timeline keeps; the newest stay. Zero means
	// 100,000, and a negative number none. More than 500,000 counts as 500,000.
	// Counts and totals cover every task regardless. The critical path covers the
	// tasks that are kept.
	MaxSpans int
}

const (
	defaultSpans = 100_000
	maxSpans     = 500_000
	maxShards    = 256
)

func (o Options) spanLimit() int {
	if o.MaxSpans == 0 {
		return defaultSpans
	}
	return min(max(o.MaxSpans, 0), maxSpans)
}

// A Profiler records a [Profile]. It runs no goroutine, and its methods are safe
// for concurrent use, from tasks too.
type Profiler struct {
	start  time.Time
	shards []shard

	workers  roster
	borrowed atomic.Int32 // how many of them belong to pools that are not profiled

	mu        sync.Mutex
	ledger    *ledger  // guarded by mu; nil after Stop
	nextShard int      // guarded by mu
	final     *Profile // guarded by mu; set by Stop
}

// Start begins a profile of the pools, groups and scopes that are made from the
// returned context. Each such scope is a phase. The rest of the program is not
// profiled and pays nothing.
func Start(ctx context.Context, opts Options) (context.Context, *Profiler) {
	shards := make([]shard, min(4*runtime.GOMAXPROCS(0), maxShards))
	l := newLedger(opts.spanLimit(), len(shards)*batchSize)
	p := &Profiler{start: l.process.start, shards: shards, ledger: l}
	trace := &bobbin.Trace{
		ScopeStart:  locked(p, (*ledger).scopeStart),
		ScopeEnd:    locked(p, (*ledger).scopeEnd),
		PoolStart:   locked(p, (*ledger).poolStart),
		PoolEnd:     locked(p, (*ledger).poolEnd),
		WorkerStart: locked(p, p.workerStart),
		WorkerEnd:   locked(p, p.workerEnd),
	}
	hooks := edge.HooksIn[bobbin.TaskInfo](trace)
	hooks.TaskStart, hooks.TaskEnd, hooks.WaitEnd = p.taskStart, p.taskEnd, p.waitEnd
	return bobbin.WithTrace(ctx, trace), p
}

// locked makes a hook that calls f with p.mu held, unless p has stopped.
func locked[Info any](p *Profiler, f func(l *ledger, info Info, now time.Duration)) func(Info) {
	return func(info Info) {
		p.withLedger(func(l *ledger) { f(l, info, time.Since(p.start)) })
	}
}

// withLedger calls f with p.mu held, unless p has stopped.
func (p *Profiler) withLedger(f func(*ledger)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledger != nil {
		f(p.ledger)
	}
}

// Snapshot returns the profile so far, and recording goes on. A task that is
// running counts with its time so far, all of it as busy even if it is parked:
// that is known only when it ends. Tasks that are still queued count only toward
// their queue's peak.
//
// After Stop it returns what Stop did.
func (p *Profiler) Snapshot() *Profile { return p.take(false) }

// Stop ends the recording and returns the profile, as Snapshot would. It stops
// no pool, so close the pools first to see all of their work. Later calls return
// the same Profile.
func (p *Profiler) Stop() *Profile { return p.take(true) }

func (p *Profiler) take(stop bool) *Profile {
	for i := range p.shards {
		p.shards[i].freeze()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var d *draft
	if p.ledger != nil {
		d = p.draft()
	}
	for i := range p.shards {
		p.shards[i].thaw(stop)
	}
	switch {
	case d == nil:
		return p.final
	case stop:
		for w := range p.workers.each {
			p.workers.remove(w)
		}
		p.ledger, p.final = nil, d.finish()
		return p.final
	}
	// Sorting the timeline and finding the path are the slow part, and need not hold up the workers.
	p.mu.Unlock()
	defer p.mu.Lock()
	return d.finish()
}

// draft copies out all that is known now. The caller holds every lock.
func (p *Profiler) draft() *draft {
	now := time.Since(p.start)
	var unfinished []origin
	for i := range p.shards {
		s := &p.shards[i]
		s.batch.flush(p.ledger)
		s.flushLinks(p.ledger)
		unfinished = s.appendRunning(unfinished, now)
	}
	var alive []*liveWorker
	for w := range p.workers.each {
		unfinished = p.appendRunning(unfinished, w, now)
		if !w.borrowed {
			alive = append(alive, w)
		}
	}
	return p.ledger.draft(now, unfinished, alive)
}

func (p *Profiler) workerStart(l *ledger, info *bobbin.WorkerInfo, now time.Duration) {
	w := p.addWorker(l, info, now)
	w.cpu = threadCPU(info.Thread)
	l.pools[w.pool].addWorkers(1)
}

func (p *Profiler) workerEnd(l *ledger, info *bobbin.WorkerInfo, now time.Duration) {
	if w := p.workers.find(info); w != nil {
		p.workers.remove(w)
		w.addLifetime(&l.book.Workers[w.index], now)
		l.pools[w.pool].addWorkers(-1)
	}
}

// addWorker begins to follow a worker. The caller holds p.mu.
func (p *Profiler) addWorker(l *ledger, info *bobbin.WorkerInfo, now time.Duration) *liveWorker {
	w := &liveWorker{info: info, shard: &p.shards[p.nextShard], start: now, pool: l.pool(info.Pool, now)}
	w.index = l.addWorker(info, w.pool, now)
	w.gauge = l.pools[w.pool].gauge
	w.stack = w.firstFrame[:]
	p.nextShard = (p.nextShard + 1) % len(p.shards)
	p.workers.add(w)
	return w
}

// borrow begins to follow a worker of a pool that is not profiled. No hook will
// tell of its end, so only so many are followed; past that it returns nil.
func (p *Profiler) borrow(info *bobbin.WorkerInfo, now time.Duration) *liveWorker {
	if p.borrowed.Load() >= maxWorkers {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledger == nil {
		p.borrowed.Store(maxWorkers) // spares later tasks the lock
		return nil
	}
	p.borrowed.Add(1)
	w := p.addWorker(p.ledger, info, now)
	w.borrowed = true
	pool := &p.ledger.pools[w.pool]
	pool.peak = max(pool.peak, info.Pool.Stats().Workers)
	return w
}
