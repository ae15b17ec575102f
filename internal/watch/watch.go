// Package watch tells monitors of the pools and scopes that are made from their
// contexts. Package bobbin reports those here, and package live reads them.
package watch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/sched"
)

// A Member is a pool or a scope.
type Member struct {
	Owner *lifetime.Owner
	Sched *sched.Scheduler // nil for a scope
	Info  any              // its *bobbin.PoolInfo or *bobbin.ScopeInfo
}

// A Monitor hears of members as they start and end, with no lock held.
type Monitor interface {
	Add(Member)
	Remove(*lifetime.Owner)
}

// A Watch is a list of monitors, which never changes. A nil one is empty.
type Watch struct {
	monitor Monitor
	outer   *Watch
	family  *family
}

type key struct{}

var open atomic.Int32

// Any reports whether the process has a monitor. If not, no task need be shown.
func Any() bool { return open.Load() > 0 }

// Start returns a context that m watches too. The caller must call End once.
func Start(ctx context.Context, m Monitor) context.Context {
	open.Add(1)
	w := &Watch{monitor: m, outer: Of(ctx)}
	if w.outer != nil {
		w.family = w.outer.family
	} else {
		w.family = &family{epoch: time.Now()}
	}
	return context.WithValue(ctx, key{}, w)
}

// End undoes Start.
func End() { open.Add(-1) }

// Of returns the monitors of ctx.
func Of(ctx context.Context) *Watch {
	w, _ := ctx.Value(key{}).(*Watch)
	return w
}

// Has reports whether m is in w.
func (w *Watch) Has(m Monitor) bool {
	for w != nil && w.monitor != m {
		w = w.outer
	}
	return w != nil
}

// Add tells each monitor of a new member.
func (w *Watch) Add(member Member) {
	for ; w != nil; w = w.outer {
		w.monitor.Add(member)
	}
}

// Remove tells each monitor that a member has ended.
func (w *Watch) Remove(owner *lifetime.Owner) {
	for ; w != nil; w = w.outer {
		w.monitor.Remove(owner)
	}
}

// A Group is the Group of a [sched.Backlog].
type Group interface {
	context.Context
	// Watches reports whether m watches the group or its pool.
	Watches(m Monitor) bool
	// Phase returns the *bobbin.ScopeInfo of its tasks, which may be nil.
	Phase() any
}

// A Host is the Host of a caller that runs tasks.
type Host interface {
	// Runner returns nil on a goroutine of RunGroup that has no scheduler.
	Runner() *sched.Runner
	// Worker returns its *bobbin.WorkerInfo, if it is a worker that is between its
	// WorkerStart and its WorkerEnd. Otherwise it returns nil.
	Worker() any
}
