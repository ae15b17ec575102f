package sched

import (
	"context"
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestRoomInABacklogIsNotOfferedToAWaitThatHasEnded(t *testing.T) {
	var s Scheduler
	s.outside.init(&s, false, true)
	s.outside.listed = true // so that adding needs nothing of s
	b := new(Backlog)
	b.Open(&s.outside, Unlimited)
	for range BacklogSize {
		b.Add(func(context.Context) error { return nil }, new(Origin), UnlessFull)
	}
	var ended, waiting Wait
	for _, w := range []*Wait{&ended, &waiting} {
		w.Kind, w.Backlog, w.wake = caller.ForBacklog, b, make(chan struct{}, 1)
		b.lane.enroll(b, w)
	}
	ended.End()
	b.Join(new(Task), true)
	if len(ended.wake) != 0 || len(waiting.wake) != 1 {
		t.Errorf("the wait that has ended got %d wake-ups and the other %d, want 0 and 1", len(ended.wake), len(waiting.wake))
	}
}
