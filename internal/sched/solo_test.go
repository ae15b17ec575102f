package sched_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/internal/sched"
)

// servedByHand counts the calls of Serve, and leaves it to the test to claim the tasks.
type servedByHand struct{ calls atomic.Int32 }

func (s *servedByHand) Serve() { s.calls.Add(1) }

func openSolo() (*sched.Backlog, *servedByHand) {
	server := new(servedByHand)
	b := &sched.Backlog{Group: server}
	b.Open(new(sched.Solo).Lane(b), sched.Unlimited)
	return b, server
}

func TestEachTaskOfASoloGetsAGoroutineWhileItsOpenerIsParked(t *testing.T) {
	for before := 1; before <= 4; before++ { // the others are added once the opener has parked
		synctest.Test(t, func(t *testing.T) {
			var (
				b, server = openSolo()
				tasks     [4]sched.Task
				closed    atomic.Bool
			)
			add := func() { b.Add(func(context.Context) error { return nil }, new(sched.Origin), sched.Always) }
			for range before {
				add()
			}
			go func() { closed.Store(b.Await(nil)) }()
			for i := range tasks {
				if synctest.Wait(); i >= before {
					add()
				}
				if synctest.Wait(); int(server.calls.Load()) != i+1 || !b.Next(&tasks[i], new(sched.Stride)) {
					t.Fatalf("%d added before: task %d has %d calls of Serve, or cannot be claimed", before, i, server.calls.Load())
				}
			}
			for i := range tasks {
				if synctest.Wait(); closed.Load() || b.Next(&tasks[i], new(sched.Stride)) {
					t.Fatalf("%d added before: it has closed, or has another task, while task %d runs", before, i)
				}
			}
			if synctest.Wait(); !closed.Load() || int(server.calls.Load()) != len(tasks) {
				t.Errorf("%d added before: closed is %v after %d calls of Serve", before, closed.Load(), server.calls.Load())
			}
		})
	}
}
