// Package capacity tells an engine's adapter how much work a pool can take.
//
// An adapter may be linked with a newer version of this package than the one
// that it was released with, so change the API only by adding to it.
package capacity

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	// HeldPerWorker is how many of an adapter's own tasks may be held, for each
	// worker, while it looks for some that can start.
	HeldPerWorker = 8

	// refusalPause is how long a refusal keeps an adapter from a queue that stays full.
	refusalPause = time.Second

	// manyWorkers stands in for Unlimited, so that sums cannot overflow.
	manyWorkers = 1 << 24
)

// A Gauge follows one pool. It is safe for concurrent use.
type Gauge struct {
	pool    *bobbin.Pool
	ctx     context.Context           // has ended, but still leads to the pool
	refused atomic.Pointer[time.Time] // when Refused was last called
}

// New returns a gauge for p, or p's reason for refusing work.
func New(p *bobbin.Pool) (*Gauge, error) {
	g := &Gauge{pool: p}
	// An empty group yields a context of the pool, and needs no worker for it.
	err := p.Group(context.Background(), func(ctx context.Context, _ *bobbin.Group) error {
		g.ctx = ctx
		return nil
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Stopping is closed when the pool starts to stop. It asks anew each time, since
// only that shows an abort as soon as it has cut a task short.
func (g *Gauge) Stopping() <-chan struct{} { return bobbin.Stopping(g.ctx) }

// Refused notes that a task of the adapter ended without having started. A full pool
// that refuses work does so at once, so an adapter that asked for more would take the
// engine's whole backlog, only to send each piece back with one attempt fewer.
func (g *Gauge) Refused() { g.refused.Store(new(time.Now())) }

// Limit returns how many tasks an adapter should have in the pool, given that it
// has own there now. That is none if the pool is paused or stopping, or is still
// full just after a refusal. Otherwise it is at least one, or a pool that is always
// busy would starve the adapter.
func (g *Gauge) Limit(own int) int {
	stats := g.pool.Stats() // first, or the room that an abort has made might count
	select {
	case <-g.Stopping():
		return 0
	default:
	}
	if stats.Paused || full(stats) && g.justRefused() {
		return 0
	}
	workers := min(stats.MaxWorkers, manyWorkers)
	others := max(0, stats.Busy+stats.Queued-own)
	held := min(stats.Held, others+HeldPerWorker*workers) // these keep no worker busy
	return max(1, workers-others+held)
}

func (g *Gauge) justRefused() bool {
	at := g.refused.Load()
	return at != nil && time.Since(*at) < refusalPause
}

func full(stats bobbin.Stats) bool {
	if stats.QueueSize == bobbin.NoQueue {
		// Busy leaves out a task that has its worker, and waits for a slot or the rate.
		unfinished := stats.Accepted - stats.Completed - stats.Panicked - stats.Skipped - stats.Dropped
		return unfinished >= uint64(stats.MaxWorkers)
	}
	return stats.Queued >= stats.QueueSize
}

// Recheck returns how long to wait before asking for the limit again, after a wait
// of last, which may be zero. A pool does not announce a resize, a resume or the
// end of other work. The first waits are short because a task that has just ended
// may still be in its Stats.
func Recheck(last time.Duration) time.Duration {
	return min(max(2*last, time.Millisecond), 100*time.Millisecond)
}
