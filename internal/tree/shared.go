package tree

// Nodes with one foreign parent and one owner are children of one proxy, which
// alone is registered with the parent and linked to the owner.
//
// Invariants:
//   - A proxy ends with its last child, unless it is kept. A Shared keeps at
//     most one, for a parent that has come back after its proxy had ended.
//   - A kept proxy holds its parent weakly, and is let go when its owner ends or
//     is spared. So neither keeps the other reachable once its work is over.
//
// No other lock is taken under Shared.mu.

import (
	"context"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
)

// A Shared lets nodes with the same foreign parent share one registration with
// it. Its zero value is ready to use.
type Shared struct {
	recent atomic.Pointer[proxy] // written under mu: the last one looked up

	mu      sync.Mutex
	proxies map[<-chan struct{}]*proxy // guarded by mu; by the parent's Done
	grown   bool                       // guarded by mu: the map is worth freeing
	kept    *proxy                     // guarded by mu
	left    <-chan struct{}            // guarded by mu: the Done of the last proxy to end
}

// smallMap is the most proxies for which an idle Shared keeps room.
const smallMap = 64

type proxy struct {
	node Node
	rare rare
	done <-chan struct{}
}

// InitShared is [Node.Init] followed by [Base.Arm], at a fraction of the cost
// when many nodes, together or in turn, have the same foreign parent. Its end
// then starts one goroutine for them all.
func (n *Node) InitShared(s *Shared, values context.Context, parent, owner *Node, hook *Hook) {
	n.prepare(values, parent, owner, hook)
	if n.polled != &n.Base {
		n.link()
		n.Arm()
		return
	}
	if owner != nil {
		owner.poll()
	}
	n.traits &^= ownerEdge // the proxy has this edge, and the one past a Timed
	past := n.others()
	if past != nil {
		n.rare.Load().others = nil
	}
	done := values.Done()
	if n.join(s.recent.Load(), done) || n.join(s.lookUp(done), done) {
		return
	}
	if values.Err() != nil {
		n.first.parent = nil
		fireAll(n.markAs(values))
		return
	}
	s.startProxy(n, owner, past, done)
}

// join makes n a child of p, if that is a live proxy for n's parent and owner.
func (n *Node) join(p *proxy, done <-chan struct{}) bool {
	if p == nil || p.done != done || p.node.room.owner.parent != n.room.owner.parent {
		return false
	}
	n.first.parent = &p.node.Base
	return n.tryAttach(&n.first)
}

// startProxy makes a proxy with n as its first child. Others find it only once
// it is linked and armed, so callers that race here may each make one.
func (s *Shared) startProxy(n, owner *Node, past *Extra, done <-chan struct{}) {
	parent := n.values
	std := standardOf(parent)
	if std != nil {
		parent = std // the values of the first child must not outlive it
	}
	keep := std != nil && owner != nil && s.cameBack(done)

	p := &proxy{done: done}
	p.node.prepare(context.Background(), nil, owner, nil)
	p.node.traits |= isProxy
	p.node.transient = !keep
	p.rare.others = past
	p.node.rare.Store(&p.rare)
	n.join(p, done)
	p.node.link()

	stop := p.node.follow(parent, keep)
	if dropped := s.add(p, keep); dropped != nil {
		dropped.node.letGo()
	}
	p.node.setDisarm(func() bool {
		s.remove(p)
		return stop()
	})
	if keep && owner.isSpared() {
		p.node.letGo()
	}
}

// follow makes n end with parent. If weakly is set, the function that undoes
// this does not keep parent reachable.
func (n *Base) follow(parent context.Context, weakly bool) (stop func() bool) {
	if !weakly {
		return context.AfterFunc(parent, func() { fireAll(n.markAs(parent)) })
	}
	strong := new(func() bool)
	*strong = context.AfterFunc(parent, func() {
		fireAll(n.markAs(parent))
		runtime.KeepAlive(strong)
	})
	ref := weak.Make(strong)
	return func() bool {
		stop := ref.Value()
		return stop != nil && (*stop)()
	}
}

// letGo makes a proxy end with its last child, or now if it has none.
func (n *Base) letGo() {
	n.mu.Lock()
	if n.transient = true; n.complete() {
		n.finish()
		return
	}
	n.mu.Unlock()
}

func (s *Shared) lookUp(done <-chan struct{}) *proxy {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.proxies[done]
	if p != nil {
		s.recent.Store(p)
	}
	return p
}

func (s *Shared) cameBack(done <-chan struct{}) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.left == done
}

// add lets others find p. It returns the proxy that is no longer kept, if any.
func (s *Shared) add(p *proxy, keep bool) (dropped *proxy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxies == nil {
		s.proxies = map[<-chan struct{}]*proxy{}
	}
	s.proxies[p.done] = p
	s.grown = s.grown || len(s.proxies) > smallMap
	s.recent.Store(p)
	if keep {
		dropped, s.kept = s.kept, p
	}
	return dropped
}

func (s *Shared) remove(p *proxy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = p.done
	s.recent.CompareAndSwap(p, nil)
	if s.kept == p {
		s.kept = nil
	}
	if s.proxies[p.done] == p {
		delete(s.proxies, p.done)
	}
	if s.grown && len(s.proxies) <= 1 { // one may be kept
		rest := s.proxies
		s.proxies, s.grown = map[<-chan struct{}]*proxy{}, false
		maps.Copy(s.proxies, rest)
	}
}
