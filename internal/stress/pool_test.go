package stress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

const unlimited = math.MaxInt32

// A pool is a real one, with what the program knows of it.
type pool struct {
	*bobbin.Pool
	*owner
	counts
	cfg         bobbin.Config
	description string
	flaky       bool  // its WorkerInit may fail
	rate        *rate // nil if it has none
	keys        [keyCount]key

	ready      atomic.Bool  // its hooks may use it, and take their time
	active     atomic.Int32 // tasks that count against Workers
	ceiling    atomic.Int64 // the most workers that it may have until the next inspection
	resized    atomic.Bool
	everPaused atomic.Bool
	overfilled atomic.Bool  // a task has submitted since the queue was last within its size
	cut        atomic.Bool  // a task ended after an abort
	shed       atomic.Int64 // dropped for a full queue or a failed dependency
	states     atomic.Int32 // made by WorkerInit and not yet cleaned up
	stalled    atomic.Int32 // workers napping in WorkerInit or its cleanup
	retryBy    atomic.Int64 // when the pause after a failed WorkerInit is sure to be over

	published   atomic.Pointer[future]          // for strangers to wait on
	detachedCtx atomic.Pointer[context.Context] // of its first task of Go
}

func (w *program) newPool(d *dice, o *owner) *pool {
	p := &pool{owner: o}
	cfg := bobbin.Config{
		Name:        w.name,
		Workers:     pick(d, 1, 1, 2, 2, 3, 4, 8, bobbin.Unlimited),
		IdleTimeout: pick(d, 0, tick, tick, 3*tick, bobbin.Forever),
		OnPanic:     p.onPanic,
		Logger:      slog.New(dropLog{slog.DiscardHandler, p}),
	}
	if cfg.Workers != bobbin.Unlimited {
		cfg.QueueSize = pick(d, bobbin.NoQueue, bobbin.NoQueue, 1, 2, 5, 40, 0, 0, bobbin.Unlimited)
		cfg.WhenFull = pick(d, bobbin.Block, bobbin.Block, bobbin.Block, bobbin.Reject, bobbin.CallerRuns, bobbin.DropNewest, bobbin.DropOldest)
		if cfg.WhenFull == bobbin.DropOldest {
			cfg.QueueSize = max(cfg.QueueSize, 1)
		}
	}
	if d.oneIn(4) {
		cfg.MinWorkers = 1 + d.below(min(cfg.Workers, 3))
	}
	if !d.oneIn(6) {
		cfg.OnDrop = p.onDrop
	}
	if cfg.WhenFull != bobbin.CallerRuns {
		if d.oneIn(4) {
			cfg.WorkerInit, p.flaky = p.initWorker, d.oneIn(3)
		}
		if cfg.Workers != bobbin.Unlimited && w.slots.size > 0 && !d.oneIn(4) {
			cfg.Slots = poolSlots{w.slots, p}
		}
		if cfg.Workers != bobbin.Unlimited && d.oneIn(60) && runtime.GOARCH != "wasm" {
			cfg.Thread = new(bobbin.ThreadConfig)
		}
	}
	if p.cfg = cfg; w.schedules {
		p.drawScheduling(d)
	}
	p.ceiling.Store(p.mostWorkers(cfg.Workers))
	p.description = fmt.Sprintf("%s below %b: Workers %d, MinWorkers %d, IdleTimeout %v, QueueSize %d, WhenFull %d, Thread %v, WorkerInit %v, flaky %v, Slots %v of %d",
		o.name, o.chain, cfg.Workers, cfg.MinWorkers, cfg.IdleTimeout, cfg.QueueSize, cfg.WhenFull,
		cfg.Thread != nil, cfg.WorkerInit != nil, p.flaky, cfg.Slots != nil, w.slots.size)
	p.description += fmt.Sprintf(", PerKey %d, KeyQueueSize %d, Spares %d, Rate %v", p.cfg.PerKey, p.cfg.KeyQueueSize, p.cfg.Spares, p.rate != nil)
	return p
}

// mostWorkers is how many workers the pool may have at a given size.
func (p *pool) mostWorkers(size int) int64 { return int64(min(size, unlimited) + p.cfg.Spares) }

func (p *pool) open(ctx context.Context) (err error) {
	if p.Pool, err = bobbin.NewPool(ctx, p.cfg); err != nil {
		return err
	}
	p.stopper = p.Pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pools = append(p.pools, p)
	return nil
}

// serial reports whether the pool has only ever run tasks on one goroutine at a time.
func (p *pool) serial() bool {
	return p.cfg.Workers == 1 && p.cfg.Spares == 0 && p.cfg.WhenFull != bobbin.CallerRuns && !p.resized.Load()
}

func (p *pool) sheds() bool {
	return p.cfg.WhenFull == bobbin.DropNewest || p.cfg.WhenFull == bobbin.DropOldest
}

func (p *pool) backingOff() bool { return time.Now().UnixNano() < p.retryBy.Load() }

// inHook is called by each of the pool's hooks.
func (p *pool) inHook(name string) {
	defer p.checkNotJoined(name)
	if d := p.throw(); p.ready.Load() && d.oneIn(p.odds.hook) {
		a := p.bystander()
		if a.meddle(); p.stopping.has(p.chain) {
			a.joinSelf(context.Background(), p.owner)
		}
	}
}

func (p *pool) onPanic(_ context.Context, err *bobbin.PanicError) {
	p.checkPanic(err)
	p.inHook("OnPanic")
}

func (p *pool) onDrop(ctx context.Context, d bobbin.Dropped) {
	if ctx.Err() != nil {
		p.failf("%s dropped a task because of %v; its context's Err is %v", p.name, d.Cause, ctx.Err())
	}
	d.Task(dropNotice{ctx, d.Cause})
	p.inHook("OnDrop")
}

// A dropLog counts the drops that a pool with no OnDrop logs.
type dropLog struct {
	slog.Handler
	pool *pool
}

func (dropLog) Enabled(context.Context, slog.Level) bool { return true }

func (l dropLog) Handle(_ context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "count" {
			l.pool.lost.Add(attr.Value.Int64())
		}
	}
	l.pool.checkNotJoined("the logger")
	return nil
}

type workerState struct {
	pool *pool
	top  atomic.Pointer[task]
	gone bool // plain, as only its own worker may touch it
}

var (
	errInit    = errors.New("WorkerInit failed")
	errCleanup = errors.New("a cleanup failed")
)

func (p *pool) initWorker(context.Context) (any, func() error, error) {
	d := p.throw()
	p.stall(d)
	p.inHook("WorkerInit")
	if p.flaky && p.ready.Load() && d.oneIn(3) {
		p.aborting.add(p.self) // if it leaves no worker
		p.retryBy.Store(time.Now().Add(time.Second + tick).UnixNano())
		return nil, nil, crashOr(d, errInit)
	}
	if n := p.states.Add(1); int64(n) > p.ceiling.Load() {
		p.failf("%s has %d workers' states, beyond its Workers", p.name, n)
	}
	state := &workerState{pool: p}
	return state, func() error {
		if state.gone {
			p.failf("a worker's cleanup ran twice")
		}
		state.gone = true
		p.stall(d)
		p.inHook("a worker's cleanup")
		p.states.Add(-1)
		return p.cleanupResult(d)
	}, nil
}

func (p *pool) stall(d *dice) {
	if p.ready.Load() && p.odds.nap > 0 && d.oneIn(4) {
		p.stalled.Add(1)
		p.nap(nil)
		p.stalled.Add(-1)
	}
}

// crashOr returns err, panics with it or exits.
func crashOr(d *dice, err error) error {
	switch d.below(8) {
	case 0:
		panic(err)
	case 1:
		runtime.Goexit()
	}
	return err
}
