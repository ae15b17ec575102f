// Package ledger turns pools, which come and go and may share a name, into a
// bounded set of series whose counters never fall. The metrics adapters are
// built on it.
//
// An adapter may be linked with a newer version of this package than the one
// that it was released with, so change the API only by adding to it.
//
// Lock order: Ledger.mu, then a pool's own lock. Stats are read under Ledger.mu
// because a closed pool goes on counting refusals: a reading later than the one
// kept at its end would make that counter fall. No user code runs under it.
package ledger

import (
	"context"
	"strings"
	"sync"

	"github.com/bobbin/bobbin"
)

const (
	// DefaultMaxLabels is used when Config.MaxLabels is not positive.
	DefaultMaxLabels = 100
	// Overflow labels the pools that came after the labels ran out.
	Overflow = "(other)"
)

// Buckets returns histogram bounds in seconds, from 10 µs to 100 s.
func Buckets() []float64 {
	return []float64{1e-5, 1e-4, 5e-4, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100}
}

// A Recorder is told of each attempt of a task that ran.
type Recorder = func(context.Context, bobbin.TaskInfo)

// Config says how a Ledger labels pools and where their tasks go.
type Config struct {
	Label       func(*bobbin.PoolInfo) string // nil: the pool's full name
	MaxLabels   int
	NewRecorder func(label string) Recorder // called for each pool that starts
}

// A Ledger keeps the accounts of the pools that its trace sees start.
type Ledger struct {
	cfg   Config
	trace *bobbin.Trace
	pools sync.Map // *bobbin.PoolInfo to openPool; read for each task, so not under mu

	mu       sync.Mutex
	accounts map[string]*account // guarded by mu; never shrinks
}

// An account is all the pools that have had one label.
type account struct {
	open   map[*bobbin.PoolInfo]bool // guarded by Ledger.mu
	closed Series                    // guarded by Ledger.mu
}

type openPool struct {
	account *account
	record  Recorder
}

// New returns an empty ledger.
func New(cfg Config) *Ledger {
	if cfg.Label == nil {
		cfg.Label = func(p *bobbin.PoolInfo) string { return p.Name }
	}
	if cfg.MaxLabels <= 0 {
		cfg.MaxLabels = DefaultMaxLabels
	}
	l := &Ledger{cfg: cfg, accounts: map[string]*account{}}
	l.trace = &bobbin.Trace{PoolStart: l.poolStart, PoolEnd: l.poolEnd, TaskEnd: l.taskEnd}
	return l
}

// Trace returns the hooks that feed l, the same ones each time.
func (l *Ledger) Trace() *bobbin.Trace { return l.trace }

func (l *Ledger) poolStart(p *bobbin.PoolInfo) {
	// Both wire formats insist on UTF-8.
	label := strings.ToValidUTF8(l.cfg.Label(p), "\uFFFD")
	l.mu.Lock()
	if l.accounts[label] == nil && len(l.accounts) >= l.cfg.MaxLabels {
		label = Overflow
	}
	a := l.accounts[label]
	if a == nil {
		a = &account{open: map[*bobbin.PoolInfo]bool{}, closed: Series{Stats: bobbin.Stats{Name: label}}}
		l.accounts[label] = a
	}
	a.open[p] = true
	l.mu.Unlock()
	l.pools.Store(p, openPool{a, l.cfg.NewRecorder(label)})
}

func (l *Ledger) poolEnd(p *bobbin.PoolInfo) {
	value, ok := l.pools.LoadAndDelete(p)
	if !ok {
		return
	}
	a := value.(openPool).account
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(a.open, p)
	a.closed.addHistory(p.Stats())
}

func (l *Ledger) taskEnd(ctx context.Context, task bobbin.TaskInfo) {
	if !ran(task) {
		return
	}
	value, ok := l.pools.Load(task.Pool)
	if !ok {
		return // a task of RunGroup, or of a pool made without this trace
	}
	value.(openPool).record(ctx, task)
}

// ran reports whether task is the end of an attempt.
func ran(task bobbin.TaskInfo) bool {
	return !CutShort(task) && task.Outcome != bobbin.OutcomeSkipped && task.Outcome != bobbin.OutcomeDropped
}

// CutShort reports whether task failed while it was held between two attempts.
func CutShort(task bobbin.TaskInfo) bool {
	return task.Outcome == bobbin.OutcomeFailed && task.Worker == nil && task.Run == 0
}

// Snapshot returns a series for each label, in no order.
func (l *Ledger) Snapshot() []Series {
	l.mu.Lock()
	defer l.mu.Unlock()
	var series []Series
	for _, a := range l.accounts {
		s := a.closed
		for p := range a.open {
			s.addOpen(p.Stats())
		}
		series = append(series, s)
	}
	return series
}
