package live

// Monitor.mu is a leaf lock. It is never held while a pool is asked anything.

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/spare"
	"github.com/bobbin/bobbin/internal/watch"
)

// Options configures a [Monitor]. The zero value works.
type Options struct {
	// SlowAfter has a task logged, once and with its stack, when it has run this
	// long. Zero means never. Taking stacks stops the program for a moment, so choose
	// a time that healthy tasks do not reach.
	SlowAfter time.Duration

	// Logger hears of slow tasks and deadlocks. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Monitor watches pools, groups and scopes, and stops none of them. Its methods
// are safe for concurrent use, from tasks too.
type Monitor struct {
	opts      Options
	started   time.Time
	watch     *watch.Watch
	closing   chan struct{}
	sampled   chan struct{} // closed when the goroutine that samples has ended
	closeOnce sync.Once
	recorder  atomic.Pointer[recorder] // nil unless a profile is being recorded

	mu      sync.Mutex
	members map[*caller.Owner]member  // guarded by mu; nil once closed
	added   uint64                    // guarded by mu: how many members there have been
	history map[caller.Start]*history // guarded by mu
	lastID  uint64                    // guarded by mu
}

type member struct {
	watch.Member
	serial uint64
}

// Start begins to watch the pools, groups and scopes that are made from the returned
// context, or from the context of one of their tasks. The monitor outlives ctx, so that
// it can show a shutdown that hangs: call [Monitor.Close].
func Start(ctx context.Context, opts Options) (context.Context, *Monitor) {
	m := &Monitor{
		opts: opts, started: time.Now(), closing: make(chan struct{}), sampled: make(chan struct{}),
		members: map[*caller.Owner]member{}, history: map[caller.Start]*history{},
	}
	ctx = watch.Start(ctx, (*registry)(m))
	m.watch = watch.Of(ctx)
	go m.sampleUntilClosed()
	return ctx, m
}

// Close ends the monitor's goroutine and waits for it, so its Logger must not call
// Close. The pools go on. Afterwards snapshots are empty.
func (m *Monitor) Close() {
	m.closeOnce.Do(func() {
		m.mu.Lock()
		m.members, m.history = nil, nil
		m.mu.Unlock()
		close(m.closing)
	})
	<-m.sampled
}

// restPerWork keeps sampling to 2% of a core when there are very many tasks.
const restPerWork = 50

func (m *Monitor) sampleUntilClosed() {
	const usual, shortest, longest = 250 * time.Millisecond, 5 * time.Millisecond, 5 * time.Second
	defer close(m.sampled)
	defer watch.End()
	interval := usual
	if m.opts.SlowAfter > 0 {
		interval = min(max(m.opts.SlowAfter/4, shortest), usual)
	}
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for {
		select {
		case <-m.closing:
			return
		case <-timer.C:
		}
		start := time.Now()
		m.check()
		timer.Reset(min(max(restPerWork*time.Since(start), interval), longest))
	}
}

// check logs the deadlocks and slow tasks that are new.
func (m *Monitor) check() {
	spare.Look()
	defer spare.EndLook()
	s := m.sample()
	m.logDeadlocks(s)
	m.logSlow(s)
}

func (m *Monitor) logger() *slog.Logger { return cmp.Or(m.opts.Logger, slog.Default()) }

// A registry is a monitor, seen as a [watch.Monitor].
type registry Monitor

func (r *registry) Add(added watch.Member) {
	r.mu.Lock()
	if r.members != nil {
		r.added++
		r.members[&added.Owner.Owner] = member{added, r.added}
	}
	r.mu.Unlock()
	r.recorder.Load().started(added.Info)
}

func (r *registry) Remove(owner *lifetime.Owner) {
	r.mu.Lock()
	removed := r.members[&owner.Owner]
	delete(r.members, &owner.Owner)
	r.mu.Unlock()
	r.recorder.Load().ended(removed.Info)
}

// roster returns a copy of the members, or nil if m is closed.
func (m *Monitor) roster() roster {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.members)
}

type roster map[*caller.Owner]member

// inOrder returns the pools and the scopes, oldest first.
func (r roster) inOrder() (pools, scopes []member) {
	for _, m := range slices.SortedFunc(maps.Values(r), func(a, b member) int { return cmp.Compare(a.serial, b.serial) }) {
		if m.Sched != nil {
			pools = append(pools, m)
		} else {
			scopes = append(scopes, m)
		}
	}
	return pools, scopes
}
