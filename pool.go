package bobbin

// Invariants:
//   - Whoever changes what Pool.mu guards leaves through Pool.unlock, which
//     admits blocked submitters, wakes a worker if work waits, and publishes the
//     flags that the lock-free paths read.
//   - The queue is sealed while the pool is stopping or overstaffed, or a
//     submitter is blocked, so that every submit then takes the lock.
//   - occupied <= workers, and no worker starts while workers >= limit.
//
// Lock order: Pool.mu, then any one of lane.mu, runner.mu and owner.family.
// No lock is held across user code, nor while a context is cancelled.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/list"
)

// A Task is a unit of work for [Pool.Go].
type Task = func(ctx context.Context)

// A Pool runs tasks on a set of workers. Make one with [NewPool], and end it
// with [Pool.Close]. Its methods are safe for concurrent use.
//
// No task that could run waits while a worker could take it. The tasks that one
// goroutine submits leave the queue in order, as do those of one group, except
// that a waiter may take the task that it awaits out of turn.
type Pool struct {
	owner owner

	// Set by NewPool.
	cfg       Config
	queueSize int // 0 for NoQueue
	epoch     time.Time
	tracer    *tracer // nil unless traced
	info      PoolInfo
	exited    sync.WaitGroup // counts the goroutines that may call user code

	queue     queue
	flags     atomic.Uint32             // written under mu
	cores     atomic.Int32              // written under mu: how many workers can run at one instant
	lingering atomic.Bool               // a worker has yielded, and will look at the queue when it is back
	helpers   atomic.Int32              // waiters parked inside tasks, who want to hear of nested work
	stunted   signal                    // broadcast when cannotGrow is set
	cut       atomic.Bool               // an abort found a task running or a group open
	spare     atomic.Pointer[submitter] // saves the next blocked submitter an allocation
	_         [64]byte                  // keeps the rest away from what every task reads

	stalled atomic.Int32 // submitters that gave up their core to a full queue, and are not yet back

	mu sync.Mutex // guards the rest

	limit    int // the most workers
	workers  int // started, and not yet gone
	leaving  int // of those: told to exit
	cleaning int // of those: exiting, with a cleanup
	starting int // of those: hired with a WorkerInit, and yet to look for work
	parked   int // of those: in idle
	occupied int // of those: running tasks
	serial   int // of the newest worker
	peak     int
	searcher *worker           // on its way to look for work; while there is one, unlock wakes no other
	idle     list.List[worker] // parked, longest idle first
	runners  list.List[runner] // workers, and submitters that are running a task
	callers  int               // such submitters
	paused   int               // runners parked in a bobbin call

	blocked     list.List[submitter]
	blockedSize int

	groups list.List[lane]    // one for each open group that was opened outside
	ready  [2]list.List[lane] // lanes that may have work, by laneKind
	lanes  int                // in ready

	holds     int    // hooks and settlements under way outside any worker
	gate      *owner // the innermost stopped owner, the pool's own included
	reported  load   // as the owners know it
	aborted   bool   // the queue has been dropped
	dismissed bool   // workers are to exit

	cancelAcquire context.CancelFunc // of the searcher's pending Slots.Acquire
	sweeper       alarm              // retires idle workers and shrinks the queue
	retrier       alarm              // ends the pause after WorkerInit has failed
	backoff       time.Duration      // the length of the last such pause
	dropLogger    alarm              // logs unlogged
	unlogged      int                // drops that no OnDrop heard of
	shed          uint64             // drops by a full queue, as against an abort
	rejected      uint64
	tally         tally // of what no live runner or lane counts
	cleanupErrs   []error
}

// NewPool makes a pool. If ctx comes from a [Scope], the pool belongs to that
// scope. The end of ctx aborts the pool, so a context that ends on a signal will
// not drain it: call [Pool.Shutdown] for that.
//
// NewPool returns an error that names the field if cfg is bad or contradicts
// itself, or if the first worker cannot set up its thread or its state. It
// returns [ErrStopped] if ctx has ended, or if the scope is stopping and the
// caller is not one of its tasks.
func NewPool(ctx context.Context, cfg Config) (*Pool, error) {
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	p := &Pool{cfg: cfg, queueSize: max(cfg.QueueSize, 0), limit: cfg.workerLimit(), epoch: time.Now()}
	p.cores.Store(coresFor(p.limit))
	if p.elastic() {
		p.queue.init(Unlimited)
	} else {
		p.queue.init(p.queueSize)
	}
	p.tracer = newTracer(tracesOf(ctx))
	p.owner.pool = p
	if err := p.owner.init(ctx, cfg.Name); err != nil {
		return nil, err
	}
	p.info = PoolInfo{Name: p.owner.name, Scope: p.owner.parent.scopeInfo(), Stats: p.Stats}
	p.owner.born(func() {
		p.tracer.poolStart(p)
		p.closeGate() // its scope may be stopping already
		err = p.startFirstWorkers()
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Resize sets the most tasks that run at once. Growing takes effect at once,
// and shrinking as running tasks end. It returns an error if workers is below 1
// or MinWorkers, or if the old or the new size is [Unlimited].
func (p *Pool) Resize(workers int) error {
	switch {
	case workers == Unlimited || p.cfg.Workers == Unlimited:
		return errors.New("bobbin: cannot resize Workers to or from Unlimited")
	case workers < 1:
		return fmt.Errorf("bobbin: cannot resize Workers to %d, which is below 1", workers)
	case workers < p.cfg.MinWorkers:
		return fmt.Errorf("bobbin: cannot resize Workers to %d, which is below MinWorkers (%d)", workers, p.cfg.MinWorkers)
	}
	p.mu.Lock()
	p.limit = workers
	p.cores.Store(coresFor(workers))
	for p.staff() > p.limit && !p.idle.Empty() {
		p.retire(p.idle.Front().Value)
	}
	p.unlock()
	return nil
}

// staff is the number of workers that are staying. It requires p.mu.
func (p *Pool) staff() int { return p.workers - p.leaving }

// logError logs on the pool's behalf. The pool may be nil.
func (p *Pool) logError(ctx context.Context, msg string, args ...any) {
	var log *slog.Logger
	if p != nil {
		log, args = p.cfg.Logger, append([]any{"pool", p.owner.name}, args...)
	}
	cmp.Or(log, slog.Default()).ErrorContext(ctx, "bobbin: "+msg, args...)
}

// hook runs user code on the pool's behalf, such that it cannot join the pool.
func (p *Pool) hook(f func()) { p.owner.hook(f) }

// release gives back one of p.holds.
func (p *Pool) release() {
	p.mu.Lock()
	p.holds--
	p.unlock()
}
