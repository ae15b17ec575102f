package bobbin

// The start and the end of a worker.
//
// Invariants:
//   - A worker counts in Pool.workers from hire until its cleanup has run and
//     its thread, if it has one, has ended. So neither workers' states nor their
//     threads ever outnumber the limit.
//   - However a worker ends, Goexit included, it passes through exit once.
//
// See pool.go for the lock order.

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/osthread"
)

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second

	maxCleanupErrs = 256
)

// startFirstWorkers starts the workers that NewPool owes, and waits for them.
func (p *Pool) startFirstWorkers() error {
	var probe int
	if p.cfg.Thread != nil || p.cfg.WorkerInit != nil {
		probe = 1
	}
	if err := p.startWorkers(probe); err != nil {
		return err
	}
	_ = p.startWorkers(p.cfg.MinWorkers - probe) // they log their own failures
	return nil
}

// startWorkers returns once n new workers have started or failed to.
func (p *Pool) startWorkers(n int) (err error) {
	if n <= 0 {
		return nil
	}
	started := make(chan error, n)
	p.mu.Lock()
	for range n {
		p.hire(started)
	}
	p.unlock()
	for range n {
		if failure := <-started; failure != nil {
			err = failure
		}
	}
	return err
}

// hire starts a worker, which tells started, if not nil, how that went. It
// requires p.mu.
func (p *Pool) hire(started chan<- error) *worker {
	w := &worker{wake: make(chan struct{}, 1), starting: p.cfg.WorkerInit != nil}
	w.runner.init(p, w)
	if w.starting {
		p.starting++
	}
	p.serial++
	p.workers++
	p.peak = max(p.peak, p.workers)
	p.runners.PushBack(&w.runner.link, &w.runner)
	p.exited.Add(1)

	serial := p.serial
	if p.cfg.Thread == nil {
		go w.main(serial, started)
	} else {
		osthread.Go(func(t *osthread.Thread) {
			w.thread = t
			w.main(serial, started)
		})
	}
	return w
}

func (w *worker) main(serial int, started chan<- error) {
	p := w.runner.pool
	w.info = WorkerInfo{Name: p.owner.name + "-" + strconv.Itoa(serial), Pool: &p.info}
	w.labels = pprof.WithLabels(context.Background(), pprof.Labels("pool", p.owner.name, "worker", w.info.Name))
	pprof.SetGoroutineLabels(w.labels)
	defer func() {
		if v := recover(); v != nil {
			panic(v) // from a hook: the program is ending, and must not look as if it had drained
		}
		w.exit()
	}()
	if !w.setUp(serial == 1, started) {
		return
	}
	if p.tracer != nil {
		w.hook(func() { p.tracer.workerStart(&w.info) })
		defer w.hook(func() { p.tracer.workerEnd(&w.info) })
	}
	w.served = true
	w.runner.visit.begin()
	defer w.runner.visit.end()
	w.runner.marked(w.loop)
}

// hook runs user code on w outside any task.
func (w *worker) hook(f func()) {
	v := &visit{owner: &w.runner.pool.owner, worker: w}
	v.begin()
	defer v.end()
	f()
}

// setUp prepares w's thread and state, and reports whether it can work.
func (w *worker) setUp(first bool, started chan<- error) (ok bool) {
	p := w.runner.pool
	done := func(err error) {
		if started != nil {
			defer func() { started <- err }()
		}
		if ok = err == nil; !ok && !first {
			w.failedToStart(err)
		}
	}
	if p.cfg.Thread == nil && p.cfg.WorkerInit == nil {
		done(nil)
	} else {
		w.hook(func() { guard("WorkerInit", w.prepare, done) })
	}
	return ok
}

func (w *worker) prepare() error {
	p := w.runner.pool
	if t := p.cfg.Thread; t != nil {
		w.info.Thread = w.thread.ID()
		if err := w.thread.Configure(w.info.Name, osthread.Priority(t.Priority), t.CPUs); err != nil {
			return fmt.Errorf("bobbin: Thread of %s: %w", w.info.Name, err)
		}
	}
	if p.cfg.WorkerInit != nil {
		state, cleanup, err := p.cfg.WorkerInit(p.context())
		if err != nil {
			return fmt.Errorf("bobbin: WorkerInit of %s: %w", w.info.Name, err)
		}
		w.state, w.cleanup = state, cleanup
	}
	p.mu.Lock()
	p.backoff = 0
	p.mu.Unlock()
	return nil
}

// failedToStart holds off the next attempt, or aborts a pool that has no worker left.
func (w *worker) failedToStart(err error) {
	p := w.runner.pool
	p.mu.Lock()
	w.leave()
	w.stopSearching()
	if !p.retrier.set && !p.dismissed {
		p.backoff = min(max(2*p.backoff, minBackoff), maxBackoff)
		p.retrier.start(p.backoff, p.retry)
	}
	hopeless := p.staff() == 0
	p.unlock()
	p.logError(p.context(), "worker failed to start", "worker", w.info.Name, "error", err)
	if hopeless {
		p.Abort(err)
	}
}

func (p *Pool) retry() {
	p.mu.Lock()
	p.retrier.set = false
	p.unlock()
}

func (w *worker) exit() {
	p := w.runner.pool
	defer func() {
		if w.thread == nil {
			p.bury(w)
			return
		}
		go func() {
			w.thread.Join()
			p.bury(w)
		}()
	}()
	w.releaseSlot()
	p.mu.Lock()
	w.leave()
	w.setOccupied(false)
	w.stopSearching()
	if w.cleanup != nil {
		p.cleaning++
	}
	p.unlock()
	if w.cleanup != nil {
		w.hook(func() { guard("the cleanup of "+w.info.Name, w.cleanup, p.noteCleanup) })
	}
}

// noteCleanup keeps the error of a cleanup for Shutdown. Workers may come and go
// for years, so past a point it logs them instead.
func (p *Pool) noteCleanup(err error) {
	if err == nil {
		return
	}
	p.mu.Lock()
	keep := len(p.cleanupErrs) < maxCleanupErrs || p.dismissed
	if keep {
		p.cleanupErrs = append(p.cleanupErrs, err)
	}
	p.mu.Unlock()
	if !keep {
		p.logError(p.context(), "cleanup failed", "error", err)
	}
}

// bury frees the place of a worker that is gone.
func (p *Pool) bury(w *worker) {
	p.mu.Lock()
	p.workers--
	p.leaving--
	if w.cleanup != nil {
		p.cleaning--
	}
	p.forget(&w.runner)
	if w.served && p.staff() < p.cfg.MinWorkers && p.canHire() {
		p.hire(nil) // Goexit took a worker that was never to retire
	}
	p.unlock()
	p.exited.Done()
}
