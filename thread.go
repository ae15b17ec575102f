package bobbin

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/osthread"
)

// maxElasticThreads leaves room for several such pools below the 10,000 threads
// at which the Go runtime ends the program.
const maxElasticThreads = 2048

// ThreadConfig gives each worker an OS thread of its own, never the main one,
// on which all its tasks run. The thread has the worker's name, or the end of it
// where the OS allows less. It ends with the worker, and on Linux and Windows
// Shutdown waits until the OS has ended it, thread-local destructors included.
// Elsewhere Shutdown waits only until the thread has left bobbin's code, and
// less holds: docs/threads.md has the table.
//
// On Linux, the end of a thread signals the child processes that it started with
// Pdeathsig, so a worker that retires can kill them.
//
// A setting that the OS refuses or lacks is an error from [NewPool]. A pool of
// [Unlimited] workers stops at 2048 threads, and then refuses tasks with [ErrFull].
type ThreadConfig struct {
	Priority ThreadPriority
	CPUs     []int // the CPUs that the threads may run on; empty means any
}

// A ThreadPriority is how the OS ranks a thread against others.
type ThreadPriority int

const (
	// PriorityNormal leaves the priority as it is.
	PriorityNormal = ThreadPriority(osthread.Normal)
	// PriorityLow gives way to normal threads.
	PriorityLow = ThreadPriority(osthread.Low)
	// PriorityBackground runs when little else wants to.
	PriorityBackground = ThreadPriority(osthread.Background)
	// PriorityHigh goes before normal threads. On Linux it needs privilege.
	PriorityHigh = ThreadPriority(osthread.High)
)

func (t *ThreadConfig) problem() string {
	switch {
	case t.Priority < PriorityNormal || t.Priority > PriorityHigh:
		return fmt.Sprintf("Thread.Priority is not a priority (%d)", t.Priority)
	case len(t.CPUs) > 0 && slices.Min(t.CPUs) < 0:
		return fmt.Sprintf("Thread.CPUs has a negative number (%d)", slices.Min(t.CPUs))
	}
	return ""
}
