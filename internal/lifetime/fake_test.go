package lifetime_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/lifetime"
)

// A pool is the least that keeps the contract of [lifetime.Pool].
type pool struct {
	lifetime.Owner
	join func() lifetime.Report // may be nil

	mu              sync.Mutex
	gate            *caller.Owner
	tasks, parked   int
	reported        lifetime.Load
	gates, drops    int
	joined, overran bool // overran: it had a task at or after its Join
}

func (p *pool) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.overran = p.overran || p.joined && p.tasks > 0
	if was := p.reported; p.gate != nil {
		p.reported = lifetime.Load{Busy: min(p.tasks, 1), Active: min(p.tasks-p.parked, 1)}
		p.AddLoad(lifetime.Load{Busy: p.reported.Busy - was.Busy, Active: p.reported.Active - was.Active})
	}
}

func (p *pool) Gate(o *caller.Owner) {
	p.change(func() {
		if p.gates++; p.gate == nil || o.Within(p.gate) {
			p.gate = o
		}
	})
}

func (p *pool) Drop() {
	p.change(func() { p.drops++ })
	p.Stop()
}

func (p *pool) Join() lifetime.Report {
	if p.change(func() { p.joined = true }); p.join != nil {
		return p.join()
	}
	return lifetime.Report{}
}

func (p *pool) Park()   { p.change(func() { p.parked++ }) }
func (p *pool) Resume() { p.change(func() { p.parked-- }) }

// submit runs task on a goroutine of its own, if p admits the caller.
func (p *pool) submit(task func()) (ok bool) {
	p.change(func() {
		if ok = p.gate == nil || caller.Current().WorksBelow(p.gate); ok {
			p.tasks++
		}
	})
	if ok {
		c := &caller.Caller{Owner: &p.Owner.Owner, Host: p}
		go c.Do(func() {
			defer p.change(func() { p.tasks-- })
			c.Push(context.Background(), caller.Label{}, nil)
			defer c.Pop()
			task()
		})
	}
	return ok
}

// occupy gives p a task, which runs then and ends once the result is called.
func (p *pool) occupy(then ...func()) (release func()) {
	released := make(chan struct{})
	p.submit(func() {
		<-released
		for _, f := range then {
			f()
		}
	})
	return func() { close(released) }
}

// newPool returns nil if scope, which may be nil, refuses the caller.
func newPool(scope *lifetime.Owner, name string) *pool {
	p := new(pool)
	if !p.Init(context.Background(), scope, name, p, func() {}) {
		return nil
	}
	p.Start(func() {})
	return p
}

// newScope returns nil if scope, which may be nil, refuses the caller.
func newScope(scope *lifetime.Owner, name string) *lifetime.Owner {
	o := new(lifetime.Owner)
	if !o.Init(context.Background(), scope, name, nil, func() {}) {
		return nil
	}
	o.Start(func() {})
	return o
}

func join(o *lifetime.Owner) {
	o.Stop()
	<-o.Done()
}

// closed reports whether ch is closed once all other goroutines are blocked.
func closed(ch <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// A journal records events from any goroutine.
type journal struct {
	mu     sync.Mutex
	events []string
}

func (j *journal) cleanup(event string) func() error {
	return func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, event)
		return nil
	}
}

func (j *journal) check(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.events, want) {
		t.Errorf("events are %q, want %q", j.events, want)
	}
}
