package tree

// How package context sees a node. See node.go for the invariants.

import (
	"context"
	"reflect"
	"time"

	"github.com/bobbin/bobbin/internal/sameerr"
)

// stdKey is the private key under which package context looks for the nearest
// of its own cancellable contexts, to link a child to it or to read its cause.
var stdKey = func() any {
	spy := &keySpy{Context: context.Background()}
	_ = context.Cause(spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (*keySpy) Err() error { return context.Canceled }

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}

// stdType is the type of what package context finds under stdKey.
var stdType = func() reflect.Type {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return reflect.TypeOf(ctx.Value(stdKey))
}()

// standardOf returns the context of package context that ctx ends with, without
// the wrappers around it, or nil. Its Done and Err run none of the user's code.
func standardOf(ctx context.Context) context.Context {
	if reflect.TypeOf(ctx) == stdType {
		return ctx
	}
	if v := ctx.Value(stdKey); reflect.TypeOf(v) == stdType {
		if std := v.(context.Context); std.Done() == ctx.Done() {
			return std
		}
	}
	return nil
}

// A mirror is a standard context that ends with a node, so that standard
// children link to it with no goroutine. It is written once, under Base.mu.
//
// A direct mirror is a child of the standard context above the node. It ends
// inside that context's cancel, so the node need not be armed. The node may
// then find its mirror ended, and takes the mirror's error and cause.
type mirror struct {
	parent context.Context // a standard context if direct, otherwise an *expiry or nil
	ctx    context.Context
	done   <-chan struct{}
	cancel context.CancelCauseFunc
}

func (m *mirror) direct() bool {
	_, private := m.parent.(*expiry)
	return m.parent != nil && !private
}

func (n *Base) mirrorIfMade() *mirror {
	if r := n.rare.Load(); r != nil && r.mirrored.Load() {
		return &r.mirror
	}
	return nil
}

func (n *Base) needMirror() *mirror {
	if m := n.mirrorIfMade(); m != nil {
		return m
	}
	return n.makeMirror()
}

func (n *Base) makeMirror() *mirror {
	var std context.Context
	if n.polled != nil && n.Err() == nil {
		// A node with further parents must leave them even if nobody polls it.
		if std = n.directParent(); std == nil || n.others() != nil {
			n.Arm()
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.needRare()
	m := &r.mirror
	if m.ctx != nil {
		return m
	}
	parent := context.Background()
	if std != nil && !n.Ended() {
		parent, m.parent = std, std
	} else if n.is(mayExpire) {
		parent = new(expiry)
		m.parent = parent
	}
	m.ctx, m.cancel = context.WithCancelCause(parent)
	if state := n.state.Load(); state&phaseMask > closing {
		_, _, _ = m.end(state&expired, n.cause)
	}
	m.done = m.ctx.Done()
	r.mirrored.Store(true)
	return m
}

// directParent returns the parent for a direct mirror of n, or nil. Only its
// parent can make such a mirror expire, so no other deadline may come first.
func (n *Base) directParent() context.Context {
	if n.is(indirect) {
		return nil
	}
	foreign := n.polled.values
	if limit := n.readAnnex().limit; limit != nil {
		if deadline, ok := foreign.Deadline(); !ok || !deadline.Before(*limit) {
			return nil
		}
	}
	return standardOf(foreign)
}

// end ends the mirror, and with it the node's standard children. It returns how
// the mirror ended, and whether that was by this cause: its parent may be quicker.
func (m *mirror) end(kind uint32, cause error) (_ uint32, _ error, first bool) {
	if e, ok := m.parent.(*expiry); ok && kind == expired {
		e.expire(cause)
		return kind, cause, true
	}
	direct := m.direct()
	if direct && kind == expired {
		_ = context.Cause(m.parent) // waits for a parent that is ending its children
	}
	m.cancel(cause)
	if direct && m.parent.Err() != nil {
		got := context.Cause(m.ctx)
		return kindOf(m.ctx.Err()), got, sameerr.Key(cause) == sameerr.Key(got)
	}
	return 0, cause, true
}

// An expiry is the parent through which a standard context can be made to
// report DeadlineExceeded, which its own cancel function cannot do. Base.mu
// guards its fields.
type expiry struct {
	fire    func()
	carrier context.Context // holds the cause, once expired
}

func (e *expiry) expire(cause error) {
	carrier, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	e.carrier = carrier
	e.fire()
}

// neverClosed tells package context that an expiry can end. Nothing waits on it.
var neverClosed = make(chan struct{})

func (*expiry) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*expiry) Done() <-chan struct{}       { return neverClosed }
func (*expiry) Err() error                  { return context.DeadlineExceeded }

func (e *expiry) Value(key any) any {
	if e.carrier == nil {
		return nil
	}
	return e.carrier.Value(key)
}

func (e *expiry) AfterFunc(f func()) (stop func() bool) {
	e.fire = f
	return func() bool { return true }
}
