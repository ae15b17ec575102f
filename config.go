package bobbin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"time"
)

const (
	// Unlimited lifts the bound of [Config].Workers, [Config].QueueSize or [Limit].
	Unlimited = math.MaxInt
	// NoQueue, as [Config].QueueSize, accepts a task only if a worker is free for it.
	NoQueue = -1
	// Forever, as [Config].IdleTimeout, keeps idle workers until the pool stops.
	Forever time.Duration = math.MaxInt64
)

const (
	defaultQueueSize   = 4096
	defaultIdleTimeout = 5 * time.Second
)

// Config describes a pool. The zero value gives GOMAXPROCS workers and a
// bounded queue that makes submitters wait.
type Config struct {
	// Name is the pool's name in worker names, logs and profiles. Empty means "pool".
	Name string

	// Workers is the most tasks that run at once; 0 means GOMAXPROCS. A task does
	// not count while its worker runs the tasks that it waits for, and only
	// CallerRuns and Spares add to the number. Workers start as they are needed.
	//
	// With Unlimited, every task gets a worker without waiting for another task,
	// so tasks may block on each other. Idle workers are reused. Slots, QueueSize
	// and WhenFull must then be left unset.
	Workers int

	// MinWorkers are started by NewPool and never retire. It may not exceed Workers.
	MinWorkers int

	// IdleTimeout is how long any other worker may be idle before it retires; 0
	// means five seconds. An idle pool uses no CPU, gives back its queue's memory,
	// and keeps nothing of its finished tasks or their contexts.
	IdleTimeout time.Duration

	// QueueSize is exactly how many tasks of Go and Submit may wait for a worker;
	// 0 means 4096. It may be NoQueue or Unlimited. Memory follows the tasks that
	// are waiting, not this bound. Groups keep backlogs of their own.
	// A task with no Uses that a free worker is about to take does not count, so one
	// that loses that worker stays beyond the bound: to a Pause, a Priority, or the
	// return of the worker for which a spare stood in. So that no group starves, up
	// to two starts in 32 can take that worker under Rate or Slots, or from a task
	// with a Priority. A held task that DropOldest puts in its place on a full key
	// stays beyond the bound too.
	QueueSize int

	// WhenFull says what Go and Submit do when the queue is full.
	WhenFull FullPolicy

	// PerKey is the most tasks of one Key that run at once; 0 means 1.
	PerKey int

	// KeyQueueSize is how many tasks of one Key may wait; 0 leaves that to QueueSize.
	// A key that has that many is a full queue for that key alone: WhenFull applies
	// to its tasks, its submitters wait in a line of their own, and no other key's
	// task is blocked or dropped. A task counts until it starts, even if a worker is
	// free or it waits for a Delay or After. So do tasks of groups, which are never refused.
	KeyQueueSize int

	// Rate, if set, is waited for before each start, of a retry or of a task that a
	// waiter runs too. A *Limiter of golang.org/x/time/rate is one. The pool asks only
	// when a task and a worker are ready, and chooses the task afterwards. The
	// context has no deadline, and is cancelled when no work remains. Any other error,
	// and any panic or Goexit, aborts the pool and is logged. Wait must be safe for
	// concurrent use: a submitter under CallerRuns calls it for itself.
	Rate interface{ Wait(context.Context) error }

	// Spares is how many workers at once stop counting toward Workers while they are
	// parked in a bobbin call or are in Blocking. Other workers stand in for them. Each
	// goes on afterwards without waiting for a turn, and the excess ends as tasks end.
	// It may be Unlimited, which with Thread means 2048.
	Spares int

	// Thread, if set, gives each worker an OS thread of its own.
	Thread *ThreadConfig

	// WorkerInit runs on each worker before its first task. Tasks find the state
	// through WorkerOf, and cleanup, if not nil, runs on the worker as it exits.
	// Shutdown returns the errors of cleanups; those of retired workers past the
	// first 256 are logged instead.
	//
	// NewPool starts one worker and returns its failure. A later failure is logged,
	// and tried again with backoff while work waits. Five in a row that leave the
	// pool with no worker, which takes about a second, abort it. The cleanup of a
	// worker that retires may use the pool.
	WorkerInit func(ctx context.Context) (state any, cleanup func() error, err error)

	// Slots, if set, is a budget of running workers shared with other pools or processes.
	Slots Slots

	// OnPanic receives the panic of a task of Go or Submit, with the task's
	// context, and the worker lives on. Without it, a panic in a task of Go ends
	// the program as it would in a goroutine, and one in a task of Submit is logged.
	OnPanic func(ctx context.Context, err *PanicError)

	// OnDrop receives each task of Go that was accepted but will never run, on the
	// goroutine that aborted the pool, overfilled its queue or learnt that a dependency
	// had failed. In the last case its submits to the pool never wait for room, and
	// a draining pool may refuse them. Its context has the submitter's values and never
	// ends, so it can run the task elsewhere. Without OnDrop, drops are logged as a count within a second.
	OnDrop func(ctx context.Context, d Dropped)

	// Logger receives what no caller is left to hear. Nil means slog.Default.
	Logger *slog.Logger
}

// A FullPolicy says what [Pool.Go] and [Submit] do when the queue is full.
type FullPolicy int

const (
	// Block waits for room, first come first served.
	//
	// Inside a task it neither waits nor runs the new task inline, but queues it
	// beyond QueueSize. A task that needs backpressure uses a group. Such tasks
	// starve nobody: a blocked submitter is let in, at the latest, when as many tasks
	// have left the queue as were ahead of it. Nor does a hook or callback wait while a
	// future skips its dependants, or during a cancellation that may free room in the pool:
	// one that skips its futures or held tasks, or reaches a future or group of the pool
	// which has callbacks or contexts below it.
	Block FullPolicy = iota
	// Reject returns ErrFull.
	Reject
	// CallerRuns runs the task on the submitter, which is then inside a task and
	// delays Shutdown. Such tasks nest 64 deep on one goroutine, and past that go
	// beyond QueueSize. It cannot be used with Thread, WorkerInit or Slots.
	CallerRuns
	// DropNewest accepts the task and drops it. With OnDrop, that makes a custom
	// rejection handler.
	DropNewest
	// DropOldest accepts the task and drops the one that has waited longest, of the
	// lowest priority. It cannot be used with NoQueue.
	DropOldest
)

// resolved checks c, and returns it with the defaults filled in.
func (c Config) resolved() (Config, error) {
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	if problem := c.problem(); problem != "" {
		return c, fmt.Errorf("bobbin: invalid Config: %s", problem)
	}
	c.Name = cmp.Or(c.Name, "pool")
	c.IdleTimeout = cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	c.QueueSize = cmp.Or(c.QueueSize, defaultQueueSize)
	if c.Workers == Unlimited {
		c.QueueSize = NoQueue
	}
	if c.Thread != nil {
		c.Thread = &ThreadConfig{Priority: c.Thread.Priority, CPUs: slices.Clone(c.Thread.CPUs)}
	}
	return c, nil
}

func (c Config) problem() string {
	elastic, inline := c.Workers == Unlimited, c.WhenFull == CallerRuns
	switch {
	case c.Workers < 0:
		return fmt.Sprintf("Workers is negative (%d)", c.Workers)
	case c.MinWorkers < 0:
		return fmt.Sprintf("MinWorkers is negative (%d)", c.MinWorkers)
	case c.MinWorkers == Unlimited:
		return "MinWorkers cannot be Unlimited"
	case c.MinWorkers > c.workerLimit():
		return fmt.Sprintf("MinWorkers (%d) is above Workers (%d)", c.MinWorkers, c.workerLimit())
	case c.IdleTimeout < 0:
		return fmt.Sprintf("IdleTimeout is negative (%v)", c.IdleTimeout)
	case c.QueueSize < NoQueue:
		return fmt.Sprintf("QueueSize is negative (%d) and is not NoQueue", c.QueueSize)
	case c.PerKey < 0:
		return fmt.Sprintf("PerKey is negative (%d)", c.PerKey)
	case c.KeyQueueSize < 0:
		return fmt.Sprintf("KeyQueueSize is negative (%d)", c.KeyQueueSize)
	case c.Spares < 0:
		return fmt.Sprintf("Spares is negative (%d)", c.Spares)
	case c.WhenFull < Block || c.WhenFull > DropOldest:
		return fmt.Sprintf("WhenFull is not a policy (%d)", c.WhenFull)
	case c.WhenFull == DropOldest && c.QueueSize == NoQueue:
		return "WhenFull is DropOldest, but with a QueueSize of NoQueue there is nothing to drop"
	case elastic && c.Slots != nil:
		return "Slots would make tasks wait, which Unlimited Workers rules out"
	case elastic && c.QueueSize != 0:
		return "QueueSize is set, but Unlimited Workers have no queue"
	case elastic && c.WhenFull != Block:
		return "WhenFull is set, but Unlimited Workers have no queue"
	case inline && c.Thread != nil:
		return "WhenFull is CallerRuns, which would run tasks off their Thread"
	case inline && c.WorkerInit != nil:
		return "WhenFull is CallerRuns, which would run tasks without WorkerInit"
	case inline && c.Slots != nil:
		return "WhenFull is CallerRuns, which would run tasks beyond Slots"
	case c.Thread != nil:
		return c.Thread.problem()
	}
	return ""
}

// workerLimit is the most workers that a pool so configured may start.
func (c Config) workerLimit() int { return c.capThreads(c.Workers) }

// capThreads returns n, a number of workers, unless those are Unlimited threads.
func (c Config) capThreads(n int) int {
	if n == Unlimited && c.Thread != nil {
		return maxElasticThreads
	}
	return n
}
