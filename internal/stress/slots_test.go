package stress

import (
	"context"
	"errors"
	"sync/atomic"
)

// slots is the budget that a program's pools share.
type slots struct {
	program *program
	size    int // 0 if the program has none
	odds    int // against a failure of Acquire
	taken   chan struct{}
	pending atomic.Int32 // calls of Acquire
	used    atomic.Int32 // by tasks that are running
	broken  atomic.Bool  // an Acquire has failed, so a task may have resumed with no slot
}

func newSlots(w *program) *slots {
	size := pick(&w.dice, 0, 0, 0, 0, 0, 0, 1, 2, 3)
	return &slots{program: w, size: size, odds: pick(&w.dice, 0, 0, 0, 50), taken: make(chan struct{}, size)}
}

func (s *slots) use(n int32) {
	if used := s.used.Add(n); n > 0 && int(used) > s.size && !s.broken.Load() {
		s.program.failf("%d tasks are running on %d slots", used, s.size)
	}
}

// poolSlots is one pool's door to the budget.
type poolSlots struct {
	*slots
	pool *pool
}

func (s poolSlots) Acquire(ctx context.Context) (func(), error) {
	s.pending.Add(1)
	defer s.pending.Add(-1)
	defer s.pool.checkNotJoined("Acquire")
	if s.odds > 0 && s.program.throw().oneIn(s.odds) {
		s.broken.Store(true)
		s.program.aborting.add(s.pool.self)
		return nil, errors.New("no slot")
	}
	select {
	case s.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var released atomic.Bool
	return func() {
		if released.Swap(true) {
			s.program.failf("a slot was given back twice")
			return
		}
		<-s.taken
		s.pool.checkNotJoined("the release of a slot")
	}, nil
}
