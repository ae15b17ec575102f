package tree

// This file joins the tree to package context, in both directions. See node.go
// for the invariants.

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/yield"
)

// nodeKey is the key under which a node answers with itself.
type nodeKey struct{}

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

// Owns reports whether key asks about cancellation. A context that takes its
// cancellation from a node must pass such keys to that node.
func Owns(key any) bool { return key == nodeKey{} || key == stdKey }

// Of returns the node of a context that is known to be backed by one.
func Of(ctx context.Context) *Node { return ctx.Value(nodeKey{}).(*Node) }

// find returns the node that ctx ends with. If there is none, it reports
// whether ctx can end at all.
func find(ctx context.Context) (n *Node, foreign bool) {
	done := ctx.Done()
	if done == nil {
		return nil, false
	}
	// Contexts that have ended may share one closed channel, which proves nothing.
	if n, ok := ctx.Value(nodeKey{}).(*Node); ok && n.doneIfMade() == done && ctx.Err() == nil {
		return n, false
	}
	return nil, true
}

// newProxy returns a node that ends with the foreign context ctx.
func newProxy(ctx context.Context) *Node {
	n := &Node{values: ctx, mayExpire: true}
	n.watch = n
	return n
}

// A mirror is a standard context that ends with a node, so that standard
// children link to it with no goroutine. It is written under Node.mu, before
// ready is set.
type mirror struct {
	ready  atomic.Bool
	ctx    context.Context
	done   <-chan struct{}
	cancel context.CancelCauseFunc
	expiry *expiry
}

// unlockFinished unlocks n, which has just become canceled, and lets go of
// whatever waited for that.
func (n *Node) unlockFinished() {
	r := n.rare.Load()
	if r == nil {
		n.mu.Unlock()
		return
	}
	if r.finished != nil {
		close(r.finished)
	}
	disarm := r.disarm
	n.mu.Unlock()
	if disarm != nil {
		disarm()
	}
}

// Foreign returns the foreign context above n, or nil. [Node.Err] learns of its
// end at once, and [Node.Ended] may not.
func (n *Node) Foreign() context.Context {
	if n.watch == nil {
		return nil
	}
	return n.watch.values
}

// poll ends n if the foreign context above it has ended. The caller may hold
// locks of its own, so callbacks run elsewhere.
func (n *Node) poll() {
	if w := n.watch; w != nil && !n.Ended() && w.values.Err() != nil {
		if marked := w.markFromParent(); marked != nil {
			go fireAll(marked)
		}
	}
}

func (n *Node) markFromParent() []*Node {
	var kind uint32
	if errors.Is(n.values.Err(), context.DeadlineExceeded) {
		kind = expired
	}
	return n.mark(kind, context.Cause(n.values))
}

// Arm makes the foreign context above n, if any, end n without being polled.
func (n *Node) Arm() {
	if w := n.watch; w != nil {
		if r := w.rare.Load(); r == nil || !r.armed.Load() {
			w.arm()
		}
	}
}

func (n *Node) arm() {
	n.mu.Lock()
	r := n.needRare()
	n.mu.Unlock()
	if n.Ended() || r.armed.Swap(true) {
		return
	}
	disarm := context.AfterFunc(n.values, func() { fireAll(n.markFromParent()) })
	yield.Point()
	n.mu.Lock()
	r.disarm = disarm
	n.mu.Unlock()
	if n.Finished() {
		disarm()
	}
}

// Done implements [context.Context].
func (n *Node) Done() <-chan struct{} { return n.standard().done }

func (n *Node) doneIfMade() <-chan struct{} {
	if r := n.rare.Load(); r != nil && r.ready.Load() {
		return r.done
	}
	return nil
}

// standard returns n's rare part with its standard context made.
func (n *Node) standard() *rare {
	if r := n.rare.Load(); r != nil && r.ready.Load() {
		return r
	}
	if n.Err() == nil {
		n.Arm()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.needRare()
	if r.ctx != nil {
		return r
	}
	parent := context.Background()
	if n.mayExpire {
		r.expiry = new(expiry)
		parent = r.expiry
	}
	r.ctx, r.cancel = context.WithCancelCause(parent)
	if state := n.state.Load(); state&phaseMask > closing {
		r.end(state&expired, n.cause)
	}
	r.done = r.ctx.Done()
	r.ready.Store(true)
	return r
}

// end ends the standard context, and with it the node's standard children.
func (r *mirror) end(kind uint32, cause error) {
	if kind != expired {
		r.cancel(cause)
		return
	}
	carrier, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	r.expiry.carrier = carrier
	r.expiry.fire()
}

// An expiry is the parent through which a standard context can be made to
// report DeadlineExceeded, which its own cancel function cannot do. Node.mu
// guards its fields.
type expiry struct {
	fire    func()
	carrier context.Context // holds the cause, once expired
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
