// Package live shows what a running program's pools are doing now: which tasks
// run, for how long and waiting for what, what is queued and why, and which tasks
// are deadlocked.
//
//	ctx, monitor := live.Start(ctx, live.Options{SlowAfter: time.Minute})
//	defer monitor.Close()
//	debugMux.Handle("/debug/bobbin", monitor)
//
// A monitor can stay on in production. Tasks read no clock and take no shared lock
// for it. Instead one goroutine looks at them a few times a second, so every age
// is a lower bound, counted from when the monitor first saw the task.
//
// The handler, [Monitor.ServeHTTP], reveals names, keys and stacks. Guard it as you
// would net/http/pprof.
//
// # Deadlocks
//
// A deadlock is a cycle of tasks in which each waits for the next, and none can go
// on unless the program cancels, drops, aborts or resizes something. It may span pools,
// and lead through futures, groups, After, keys, resources, a group's Limit, a full
// queue or backlog, a pool with no free worker, and a pool's Wait or Shutdown.
//
// The monitor names only what it can prove. It does not name a cycle that a deadline
// will break: that of a wait, if it is earlier than the waiting task's own, or that of
// a queued task, if it is not also a waiting task's. It names one through a full queue
// only once all that pool's running tasks are stuck, since what they submit can let a
// blocked submitter in. It cannot see through a mutex, a channel or a stream of package
// parallel. Tasks stuck there show as old ones.
//
// # Profiles
//
// The handler can record a profile of the running program, which then costs what
// package profile does. What happened before its start is left out:
//
//   - A task that was running starts with the profile, in its group's or pool's scope.
//     Its end and busy time are found by sampling, and any end counts as completed.
//     One that starts in the same instant as the profile may be missing.
//   - A task that was waiting counts as queued since the start, even if it was held.
//   - The critical path does not follow waits for older groups and futures.
package live
