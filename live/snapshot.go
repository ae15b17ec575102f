package live

import (
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/spare"
)

// A Snapshot is what a monitor's pools, groups and scopes were doing. Its parts
// are read a moment apart from each other.
//
// Its size is bounded: each list has a limit, and a count of what was left out. Names
// and keys are cut to 200 bytes. A key is written as by [fmt.Sprint], but a pointer as
// its address, and "" stands for no key.
type Snapshot struct {
	Time time.Time

	Deadlocks []Deadlock // up to 20
	Tasks     []Task     // up to 1000: those in a deadlock's cycle, and then the oldest
	Pools     []Pool     // up to 500, oldest first
	Scopes    []Scope    // likewise

	// Backlog has the tasks that wait in groups with no watched pool. It covers the
	// groups that have a task running, or that a task waits for.
	Backlog Tally

	OmittedDeadlocks, OmittedTasks, OmittedPools, OmittedScopes int

	// Partial says that tasks waited for more queued tasks than the search for
	// deadlocks looks at, so it may have missed one.
	Partial bool
}

// A Deadlock is a cycle of tasks. Each waits for the next, and the last for the first.
type Deadlock struct {
	Steps   []Step // up to 100
	Omitted int
}

// A Step is a task in a deadlock.
type Step struct {
	Task            uint64 // its ID, or 0 if it is queued
	Name, Key, Pool string
	WaitsFor        string // in words
}

// A Task is a task that is running, or parked in a bobbin call.
type Task struct {
	ID           uint64 // the same in each snapshot of a monitor; each attempt has its own
	Name, Key    string
	Pool, Worker string        // empty for a task of RunGroup
	Age          time.Duration // a lower bound
	Uses         []Share
	Wait         *Wait // nil unless it waits in a bobbin call
	Stuck        bool  // it is in a deadlock, or waits for a task that is

	// Stack is that of its goroutine. Only the handler sets it, when asked.
	Stack string `json:",omitempty"`
}

// A Share is an amount of a resource.
type Share struct {
	Resource string // its name, with any key in brackets
	N        int64
}

// A Wait is what a task waits for.
type Wait struct {
	// Kind is "future", "group", "backlog" or "queue" (for room there), "result" (of a
	// stream), "shutdown" (or a pool's Wait), or "task" (that runs on top of it, as when
	// a waiter helps).
	Kind  string
	For   string        // in words
	Age   time.Duration // since it last parked; a lower bound
	Tasks []uint64      // the IDs of up to 8 running tasks that are in its way
}

// A Scope is a scope that has not ended.
type Scope struct {
	Name, Parent string // in full
	Stopping     bool
}

// A Pool is a pool that has not ended.
type Pool struct {
	bobbin.Stats
	Scope    string
	Stopping bool

	HeldBy     []Hold // Held, by reason
	Waiting    Tally  // the tasks that are queued, the held included
	Submitters Tally  // those whose submitters are blocked

	// Keys has up to 10 of those with the longest lines. Among very many keys, it
	// looks at those of the tasks that run or are listed, and at a sample of the rest.
	Keys []Key
}

// A Hold is how many of a pool's tasks are held for one reason.
type Hold struct {
	Reason Reason
	Tasks  int
}

// A Tally counts tasks by name, key and reason. It covers the first thousand or so.
type Tally struct {
	Counts  []Count // up to 50, largest first
	Omitted int     // tasks
}

// A Count is a number of like tasks that have not started.
type Count struct {
	Name, Key string
	Reason    Reason
	Resource  string // the one that they lack, if that is the reason
	Tasks     int
}

// A Key is the line of one key.
type Key struct {
	Key              string
	Running, Waiting int
}

// A Reason says what a task that has not started waits for: "worker", "delay",
// "backoff", "after", "key", "resource", "limit", "rate" or "pause". That of a blocked
// submitter is "room".
type Reason string

const (
	forWorker   Reason = "worker"
	forDelay    Reason = "delay"
	forBackoff  Reason = "backoff"
	forAfter    Reason = "after"
	forKey      Reason = "key"
	forResource Reason = "resource"
	forLimit    Reason = "limit"
	forRate     Reason = "rate"
	forPause    Reason = "pause"
	forRoom     Reason = "room"
)

const (
	maxDeadlocks = 20
	maxSteps     = 100
	maxTasks     = 1000
	maxOwners    = 500
	maxLeads     = 8
	maxCounts    = 50
	maxKeys      = 10
	maxTextBytes = 200
)

// Snapshot returns what is happening now. It takes time in proportion to the running
// tasks and the pools. However long a queue is, it looks at some thousands of its
// tasks at most, so it stalls no pool.
func (m *Monitor) Snapshot() *Snapshot { return m.snapshot(false) }

func (m *Monitor) snapshot(withStacks bool) *Snapshot {
	spare.Look()
	defer spare.EndLook()
	g := newGraph(m.sample(), func(*task) bool { return true })
	s := &Snapshot{Time: g.time, Partial: g.partial}
	found := g.deadlocks()
	found, s.OmittedDeadlocks = cut(found, maxDeadlocks)
	for _, cycle := range found {
		s.Deadlocks = append(s.Deadlocks, g.describeDeadlock(cycle))
	}
	tasks := g.tasksToShow(found)
	tasks, s.OmittedTasks = cut(tasks, maxTasks)
	for _, t := range tasks {
		s.Tasks = append(s.Tasks, g.describeTask(t))
	}
	if withStacks {
		for i, stack := range stacksOf(tasks) {
			s.Tasks[i].Stack = stack
		}
	}
	g.describeOwners(s)
	return s
}

// cut returns no more than most of list, and how many that leaves out.
func cut[T any](list []T, most int) ([]T, int) {
	n := min(len(list), most)
	return list[:n], len(list) - n
}
