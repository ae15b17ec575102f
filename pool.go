package bobbin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/tree"
	"github.com/bobbin/bobbin/internal/watch"
)

// A Task is a unit of work for [Pool.Go].
type Task = func(ctx context.Context)

// A Pool runs tasks on a set of workers. Make one with [NewPool], and end it
// with [Pool.Close]. Its methods are safe for concurrent use.
//
// No task that could run waits while a worker could take it. The tasks that one
// goroutine submits leave the queue in order, as do those of one group, unless they
// are held or differ in [Priority]. A waiter may take the task that it awaits out of turn.
type Pool struct {
	// Set by NewPool.
	cfg     Config
	info    PoolInfo
	started chan error // hears from each of the first workers

	// These guard themselves.
	owner    owner
	sched    sched.Scheduler
	parents  tree.Shared    // of futures
	exited   sync.WaitGroup // counts the goroutines that may call user code
	drops    dropLog
	cleanups cleanupLog
	spare    spareJobs

	ended         [outcomes]atomic.Uint64 // tasks, but for those that simply completed
	rejected      atomic.Uint64
	retried       atomic.Uint64
	callersAtRate atomic.Int32  // goroutines that wait for Rate themselves, as under CallerRuns
	cutShort      atomic.Uint64 // tasks that failed between attempts
	shed          atomic.Uint64 // drops that are not an abort's
	cut           atomic.Bool   // an abort found a task running or a group open

	startHookExits atomic.Bool // a WorkerStart has called Goexit since one last returned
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
	p := &Pool{cfg: cfg}
	p.owner.tracer = newTracer(tracesOf(ctx))
	p.sched.Init(p.schedConfig())
	if !p.owner.init(ctx, cfg.Name, (*poolLife)(p), p.last) {
		return nil, stoppedIn(ctx)
	}
	p.info = PoolInfo{Name: p.owner.Name, Scope: p.owner.info, Stats: p.readStats}
	p.owner.watch.Add(watch.Member{Owner: &p.owner.Owner, Sched: &p.sched, Info: &p.info})
	p.owner.Start(func() {
		p.hook(func() { notify(p.owner.tracer, &p.info, func(t *Trace) func(*PoolInfo) { return t.PoolStart }) })
		err = p.startFirstWorkers()
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Pool) schedConfig() sched.Config {
	c := &p.cfg
	queueSize := max(c.QueueSize, 0)
	if c.workerLimit() == Unlimited {
		queueSize = Unlimited
	}
	cfg := sched.Config{
		Owner: &p.owner.Owner, Spawn: p.spawn,
		Workers: c.workerLimit(), MinWorkers: c.MinWorkers, IdleTimeout: c.IdleTimeout, QueueSize: queueSize,
		Elastic: c.Workers == Unlimited, SlowStart: c.WorkerInit != nil, Slots: c.Slots != nil,
		DropOldest: c.WhenFull == DropOldest, PerKey: cmp.Or(c.PerKey, 1), KeyQueueSize: cmp.Or(c.KeyQueueSize, Unlimited),
	}
	if !cfg.Elastic {
		cfg.Spares = c.capThreads(c.Spares)
	}
	if c.Rate != nil {
		cfg.Ask = p.askRate
	}
	return cfg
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
	p.sched.Resize(workers)
	return nil
}

// logError logs on the pool's behalf. The pool may be nil.
func (p *Pool) logError(ctx context.Context, msg string, args ...any) {
	var log *slog.Logger
	if p != nil {
		log, args = p.cfg.Logger, append([]any{"pool", p.owner.Name}, args...)
	}
	cmp.Or(log, slog.Default()).ErrorContext(ctx, "bobbin: "+msg, args...)
}

// hook runs user code on the pool's behalf, such that it cannot join the pool.
// The pool may be nil.
func (p *Pool) hook(f func()) {
	if p == nil {
		f()
	} else {
		p.owner.Hook(f)
	}
}

// callLimiter calls f, which is the pool's Rate or Slots as field says, and reports whether
// it succeeded. A failure aborts the pool, unless it is an error after wanted has ended.
// It is logged too, since an abort that finds no work is reported nowhere else.
func (p *Pool) callLimiter(wanted context.Context, field string, f func(context.Context) error) (ok bool) {
	p.hook(func() {
		guard(field, func() error {
			err := f(wanted)
			if ok = err == nil; ok || wanted.Err() != nil {
				return nil
			}
			return err
		}, func(err error) {
			if err != nil {
				defer p.logError(p.context(), field+" failed", "error", err) // last: the log may submit to this pool
				p.Abort(fmt.Errorf("bobbin: %s of %s: %w", field, p.owner.Name, err))
			}
		})
	})
	return ok
}
