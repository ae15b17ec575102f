package bobbin

// The start and the end of a worker. However a worker ends, Goexit included, it
// passes through exit once.

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/osthread"
	"github.com/bobbin/bobbin/internal/proflabel"
	"github.com/bobbin/bobbin/internal/sched"
)

// cleanupGrace is how long a worker's cleanup keeps another worker from taking
// its place. The cleanup may be waiting for a task, in a way that bobbin cannot see.
const cleanupGrace = time.Second

// startFirstWorkers starts the workers that NewPool owes, and waits for them.
// Only the first one's failure is NewPool's: the others log theirs.
func (p *Pool) startFirstWorkers() error {
	n := p.cfg.MinWorkers
	if p.cfg.Thread != nil || p.cfg.WorkerInit != nil {
		n = cmp.Or(n, 1)
	}
	if n == 0 {
		return nil
	}
	p.started = make(chan error, n)
	p.sched.Hire(1)
	if err := <-p.started; err != nil {
		return err
	}
	p.sched.Hire(n - 1)
	for range n - 1 {
		<-p.started //nolint:errcheck // the worker has logged it
	}
	return nil
}

func (p *Pool) spawn(sw *sched.Worker) {
	w := &worker{sched: sw}
	w.Owner, w.Host, sw.Caller = &p.owner.Owner.Owner, &w.runner, &w.Caller
	w.pool, w.runner.sched, w.worker = p, &sw.Runner, w
	p.exited.Add(1)
	if p.cfg.Thread == nil {
		go w.main(nil)
	} else {
		osthread.Go(w.main)
	}
}

// main keeps its frames small. They lie below every task, and among thousands of
// workers it is costly if each must grow its stack.
func (w *worker) main(thread *osthread.Thread) {
	w.introduce(thread)
	w.Do(func() {
		started := false
		defer func() {
			if v := recover(); v != nil {
				panic(v) // from a hook: the program is ending, and must not look as if it had drained
			}
			w.exit(started)
		}()
		if started = w.tryPrepare() && w.tellStart(); started {
			defer w.tellEnd()
			pprof.SetGoroutineLabels(w.labels) // WorkerInit or a hook may have changed them
			w.loop()
		}
	})
}

// introduce gives w its name and labels.
func (w *worker) introduce(thread *osthread.Thread) {
	p := w.pool
	w.Name = p.owner.Name + "-" + strconv.Itoa(w.sched.Serial)
	w.thread, w.info = thread, WorkerInfo{Name: w.Name, Pool: &p.info}
	w.labels = proflabel.Only(w.label(context.Background()))
	pprof.SetGoroutineLabels(w.labels)
}

// tryPrepare reports whether prepare succeeded, and tells whoever must know.
func (w *worker) tryPrepare() (prepared bool) {
	guard("WorkerInit", w.prepare, func(err error) {
		if err == ErrGoexit { //nolint:errorlint // prepare wraps what it returns
			err = w.initError(err)
		}
		if prepared = err == nil; w.sched.Serial <= cap(w.pool.started) {
			defer func() { w.pool.started <- err }()
		}
		if !prepared && w.sched.Serial > 1 {
			w.failedToStart(err)
		}
	})
	return prepared
}

// prepare sets up w's thread and state.
func (w *worker) prepare() error {
	p := w.pool
	if t := p.cfg.Thread; t != nil {
		w.info.Thread = w.thread.ID()
		if err := w.thread.Configure(w.Name, osthread.Priority(t.Priority), t.CPUs); err != nil {
			return fmt.Errorf("bobbin: Thread of %s: %w", w.Name, err)
		}
	}
	if p.cfg.WorkerInit != nil {
		state, cleanup, err := p.cfg.WorkerInit(p.context())
		if err != nil {
			return w.initError(err)
		}
		w.state, w.cleanup = state, cleanup
	}
	if (p.cfg.Thread != nil || p.cfg.WorkerInit != nil) && !p.startHookExits.Load() {
		p.sched.Started()
	}
	return nil
}

func (w *worker) initError(err error) error {
	return fmt.Errorf("bobbin: WorkerInit of %s: %w", w.Name, err)
}

// tellStart calls WorkerStart. Goexit there counts as a failure to start, or else
// the pool would replace one worker after another without a pause. From then on
// only a WorkerStart that returns ends the row of failures.
func (w *worker) tellStart() (returned bool) {
	p := w.pool
	defer func() {
		if v := recover(); v != nil {
			panic(v)
		} else if !returned {
			defer w.tellEnd()
			p.startHookExits.Store(true)
			w.failedToStart(fmt.Errorf("bobbin: WorkerStart of %s: %w", w.Name, ErrGoexit))
		}
	}()
	w.working.Store(true)
	notify(p.owner.tracing(), &w.info, func(t *Trace) func(*WorkerInfo) { return t.WorkerStart })
	if p.startHookExits.CompareAndSwap(true, false) {
		p.sched.Started()
	}
	return true
}

func (w *worker) tellEnd() {
	w.working.Store(false)
	notify(w.pool.owner.tracing(), &w.info, func(t *Trace) func(*WorkerInfo) { return t.WorkerEnd })
}

func (w *worker) failedToStart(err error) {
	if hopeless := w.pool.sched.FailedToStart(w.sched); hopeless {
		defer w.pool.Abort(err)
	}
	w.pool.logError(w.pool.context(), "worker failed to start", "worker", w.Name, "error", err)
}

func (w *worker) exit(started bool) {
	p := w.pool
	end := func() {
		p.sched.End(w.sched, started)
		p.exited.Done()
	}
	defer func() {
		w.state, w.cleanup = nil, nil // a trace may keep w.info, and so w
		w.contexts = contextCache{}
		if w.Rest(); w.thread == nil {
			end()
			return
		}
		go func() {
			w.thread.Join()
			end()
		}()
	}()
	w.releaseSlot()
	p.sched.Leave(w.sched, w.cleanup != nil)
	if w.cleanup != nil {
		defer time.AfterFunc(cleanupGrace, func() { p.sched.StandAside(w.sched) }).Stop()
		guard("the cleanup of "+w.Name, w.cleanup, p.noteCleanup)
	}
}
