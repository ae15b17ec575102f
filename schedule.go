package bobbin

// The options that say when a task runs.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/sched"
)

// Priority starts a task before those of a lower n. The default is 0, and the
// tasks that a task submits do not inherit its own. Priorities rank the queue and
// all groups together. Equal ones keep their order within one submitter or group.
//
// Nothing starves: while tasks that could run are being passed over, every 32nd
// start goes to one of them, each priority in turn. A group, or the line for a
// [Resource], takes its turns at the priority of its best task, and shares them out
// by the same rule. [DropOldest] drops from the lowest priority, the newcomer
// included. Priority needs a pool.
func Priority(n int) Option { return option.Priority(n) }

// Delay holds a task until d after it was accepted. A drain waits for it.
func Delay(d time.Duration) TaskOption { return delay{d: d} }

type delay struct {
	option.TaskOnly
	d time.Duration
}

// Key runs a pool's tasks of one key in order, [Config].PerKey at a time, on any
// worker. A task joins the key's line once its [Delay] and [After] are over. With
// a PerKey of 1, each task ends before the next starts, however it ends.
//
// Keys take turns, so the backlog of one delays another's task by one start. A key
// with no task costs no memory. Keys are equal as in a map[any]. Key needs a pool,
// and panics if key is unhashable or holds a NaN.
func Key[K comparable](key K) TaskOption {
	checkKey(key)
	return keyed{key: key}
}

type keyed struct {
	option.TaskOnly
	key any
}

// checkKey is apart from Key so that the option can stay on its caller's stack.
func checkKey[K comparable](key K) {
	equal := false
	defer func() {
		if !equal {
			_ = recover() // comparing is the only way to find out
			panic("bobbin: Key is unhashable or holds a NaN")
		}
	}()
	same := key
	equal = key == same
}

// TaskTimeout ends the context of each attempt at a task, with
// [context.DeadlineExceeded], d after that attempt starts. It applies to tasks of
// [Pool.Go] too. The context also ends when the attempt returns. TaskTimeout panics
// if d is not positive.
func TaskTimeout(d time.Duration) Option {
	if d <= 0 {
		panic(fmt.Sprintf("bobbin: TaskTimeout(%v) is not positive", d))
	}
	return option.Timeout(d)
}

// A RetryPolicy is told that an attempt, counted from 1, has failed. It says
// whether to try again, and how long to wait first. It gets the task's context,
// so it can watch [Stopping].
type RetryPolicy = func(ctx context.Context, attempt int, err error) (wait time.Duration, again bool)

// Retry tries a task that fails again, for as long as policy says. It never does
// after a panic, an error marked by [cancellation.Derived], or the end of the task's
// own context. A task of [Pool.Go] returns no error, so Go refuses the option.
// Retry panics if policy is nil.
//
// Between attempts the task is held, and needs no worker. It keeps its key and its
// priority, gives back its resources and its place under a [Limit], and is never refused
// for lack of room. It counts as one task, and a drain waits for it. Once started it is
// neither dropped nor skipped: cut short, it fails with both its last error and the cause.
// A group leaves that out of its result, as an echo, if its own failure was the cause.
//
// Under [NoQueue] and [CallerRuns], nothing bounds how many tasks are between attempts.
func Retry(policy RetryPolicy) Option {
	if policy == nil {
		panic("bobbin: Retry with a nil policy")
	}
	return option.Retry{Policy: policy}
}

// Backoff allows so many attempts in all, which may be [Unlimited]. The bound on
// the wait starts at first and doubles up to longest. Each wait is drawn from the
// upper half of its bound, so that tasks which failed together come back apart.
// Backoff panics if attempts is below 1, first is negative or longest is below first.
func Backoff(attempts int, first, longest time.Duration) RetryPolicy {
	if attempts < 1 || first < 0 || longest < first {
		panic(fmt.Sprintf("bobbin: Backoff(%d, %v, %v) needs an attempt, and 0 <= first <= longest", attempts, first, longest))
	}
	return func(_ context.Context, attempt int, _ error) (time.Duration, bool) {
		if attempt >= attempts && attempts != Unlimited {
			return 0, false
		}
		bound := longest
		if doublings := max(attempt-1, 0); first <= longest>>doublings {
			bound = first << doublings
		}
		return bound - rand.N(bound/2+1), true
	}
}

// OnDone has f called exactly once for the submit, even one that is refused: with
// nil if the task succeeded, and otherwise with the reason. That is after the last
// attempt, and before the future settles, the group ends, the key moves on or
// Shutdown joins; a key does not wait for a task that was lost from behind another in
// its line. A drop that f has heard of is not logged.
//
// f runs on whichever goroutine ends the task, with no lock held. Unless the task was
// refused, f's submits to its pool or to a group never wait for room, as inside a task.
// If the task never ran, f must not wait for a pool's work: it may be on one of its
// workers, and does not help. If it was skipped because another task of its group returned
// an error, a panic or Goexit in f counts as that task's. Several run in the order given.
// OnDone panics if f is nil.
func OnDone(f func(err error)) TaskOption {
	if f == nil {
		panic("bobbin: OnDone with a nil function")
	}
	return onDone{f: f}
}

type onDone struct {
	option.TaskOnly
	f func(error)
	_ bool // see package option
}

// A Resource is something of which running tasks use shares, such as memory or
// connections. Pools and groups may share one.
type Resource struct{ r sched.Resource }

// NewResource makes a resource. Reports use its name. It panics if size is below 1.
func NewResource(name string, size int64) *Resource {
	if size < 1 {
		panic(fmt.Sprintf("bobbin: NewResource(%q, %d) has a size below 1", name, size))
	}
	return &Resource{sched.NewResource(name, size)}
}

// For returns a further resource of r's size, the same one whenever key is the
// same: one for each host, say. It costs no memory while no task uses it.
func (r *Resource) For(key string) *Resource { return &Resource{r.r.For(key)} }

// Uses holds a task until it can have n of r, and gives that back when the attempt
// ends. It may be given for several resources; for one resource, the later wins.
// A task gets all its shares at once, as it starts, and keeps them while it waits.
//
// Small requests do not starve a large one, but a task that a running task awaits
// goes ahead of it, as do that task's dependencies. So that a task does not starve for lack of
// a worker or another share, its share may lie idle for a while. None does for lack
// of a place under a [Limit], so there other tasks can pass it again and again. A task that asks
// for more than r's size is refused. Uses panics if r is nil or n is negative.
func Uses(r *Resource, n int64) Option { return r.share(n) }

func (r *Resource) share(n int64) option.Uses {
	if r == nil || r.r == (sched.Resource{}) {
		panic("bobbin: Uses needs a Resource from NewResource")
	}
	if n < 0 {
		panic(fmt.Sprintf("bobbin: Uses(%q, %d) is negative", r.r.Name, n))
	}
	return option.Uses{Resource: r.r, N: n}
}
