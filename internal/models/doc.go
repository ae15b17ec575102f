// Package models checks bobbin's protocols under every schedule, with the model
// checker Spin. It has only tests, which need spin and gcc.
//
// The models are in Promela, and each names the code that it mirrors. Change
// them together.
//
//	park.pml    a worker that parks or retires, against submits that may block or hand off
//	resize.pml  shrinking and growing, against claims without the lock
//	stop.pml    a submit or a new group, against Stop and Abort
//	group.pml   a backlog that fills, is joined, and may be cancelled
//	help.pml    waiters that run what they await, or offer it to a worker
//	future.pml  the claim on a future: worker, waiter, cancel or drop
//	drain.pml   a scope's drain, while work moves between its pools
//	hold.pml    delays, dependencies, keys, retries and pauses, against stopping
//	share.pml   two pools that take turns at a resource
//
// The first five share one model of the scheduler: sched.pml and what it includes.
//
// A model has a few goroutines and tasks, and assumes that atomic operations are
// sequentially consistent, as Go's are. It shows that the protocol is right at
// that size, and not that the code follows it: package stress tests the code.
//
// Each model has switches that plant the bugs it exists to exclude, and the test
// requires that Spin finds them. To see the schedule that exposes one:
//
//	spin -DNO_SECOND_LOOK -run -DNOREDUCE park.pml
//	spin -DNO_SECOND_LOOK -t -p park.pml
package models
