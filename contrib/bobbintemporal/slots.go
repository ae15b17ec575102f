package bobbintemporal

// The SDK reserves a slot before each poll, and releases it once the poll has come
// back empty or the activity's result is sent. So the slots that are out bound what
// this process takes from the server. slots.mu is a leaf.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

// slots is a [worker.SlotSupplier] that follows a pool.
type slots struct {
	pool  *bobbin.Pool
	gauge *capacity.Gauge
	tasks atomic.Int64 // activities that are in the pool

	mu       sync.Mutex
	out      int           // guarded by mu
	released chan struct{} // guarded by mu; closed and replaced at each release
}

func newSlots(p *bobbin.Pool, gauge *capacity.Gauge) *slots {
	return &slots{pool: p, gauge: gauge, released: make(chan struct{})}
}

// take returns a permit, or else a channel that a release closes.
func (s *slots) take() (*worker.SlotPermit, <-chan struct{}) {
	released := s.nextRelease()
	limit := s.gauge.Limit(int(s.tasks.Load()))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out >= limit || s.released != released { // what freed a slot may have lowered the limit too
		return nil, released
	}
	s.out++
	return &worker.SlotPermit{}, nil
}

func (s *slots) nextRelease() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released
}

func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for pause := capacity.Recheck(0); ; pause = capacity.Recheck(pause) {
		permit, released := s.take()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-released:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.take()
	return permit
}

func (s *slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}

func (s *slots) ReleaseSlot(worker.SlotReleaseInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out--
	close(s.released)
	s.released = make(chan struct{})
}

func (s *slots) MaxSlots() int {
	if workers := s.pool.Stats().MaxWorkers; workers != bobbin.Unlimited {
		return workers
	}
	return 0 // the SDK's word for no bound
}
