// Package bobbin provides worker pools that stop cleanly, do not deadlock on
// nested work, and show where the time went.
//
// A [Pool] runs tasks in three ways. [Pool.Go] hands over a task and forgets
// it. [Submit] returns a [Future] of its result. [Pool.Group] runs any number
// of tasks, and returns when all have ended. A [Scope] owns pools and stops
// them as one, and a [Trace] watches it all.
//
// Every submit is either refused with an error, and then its task never runs,
// or accepted. An accepted task ends exactly once, in one of four ways: it
// completes, it panics, it is skipped because its context ended before it
// started, or it is dropped by an abort or a full queue. If a dependency fails,
// a task of Go is dropped and any other is skipped.
//
// # Inside a task
//
// Some calls behave differently inside a task: a submit does not wait for room,
// a wait runs the work that it awaits, and a shutdown does not join itself.
// "Inside" means on the goroutine that is running one of that pool's tasks,
// whichever context the call is given. A goroutine that a task starts is outside.
//
// # Nested work
//
// A task may open groups and wait for futures on its own pool, to any depth and
// with any number of workers, and does not deadlock. The waiter runs the queued
// tasks that it awaits, and those that they need in turn. It runs nothing else,
// because another task might need a lock that the waiter holds. It cannot go on
// before a task that it runs has ended, so a small job can wait out a long nested
// one. A wait that would close a cycle gets a [*CycleError].
//
// That promise does not cover a receive from [Future.Done], waits on goroutines
// that a task starts, a task run under [CallerRuns] that waits for its own
// submitter, a wait for a task with a [Key] when PerKey is above 1, or cycles
// between pools, such as two that close each other. A [RunGroup] whose tasks lack
// a share counts as another pool, unless the share is held by a task that it is nested in.
//
// # Scheduling
//
// Options hold a task back, and they combine. A task waits for its [Delay] and
// [After], and then joins the line of its [Key]. At the head of that it starts by
// [Priority], once it has what it [Uses] and [Config].Rate and a worker allow.
// [Retry] holds it again between attempts, and [OnDone] hears how it ended.
//
// A held task costs no worker and no goroutine. It has a place in the queue, or in
// its group's backlog, and a drain waits for it. An option that cannot work where
// it is given fails the submit or the group with [errors.ErrUnsupported].
//
// # Tests
//
// The package has no global pool and starts no goroutine until asked to.
// Whatever is made and closed inside one [testing/synctest] bubble works there.
package bobbin
