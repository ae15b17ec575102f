package profile

// The hooks by which the profiler hears what tasks waited for. profiler.go gives
// the lock order.

import (
	"time"

	"github.com/bobbin/bobbin/internal/edge"
)

// waitEnd picks the shard by the waiter, which keeps its waits in order.
func (p *Profiler) waitEnd(w edge.Wait) {
	if w.Waiter.IsGoroutine() && w.Target == 0 && w.Owner == "" {
		return // it ties nothing, and the idleClock leaves out its time
	}
	start := w.Start.Sub(p.start)
	l := link{waiter: w.Waiter, target: w.Target, start: start, end: start + w.Length, via: viaWait}
	if w.Owner != "" {
		l.owner = cleanName(w.Owner)
	}
	p.shards[spread(uint64(w.Waiter), len(p.shards))].addWait(p, &l, w.Asked)
}

// addWait notes l, or else a link like it to each of the tasks that were asked for.
func (s *shard) addWait(p *Profiler, l *link, asked []edge.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(asked) == 0 {
		s.addLink(p, l)
	}
	for i, id := range asked {
		l.target, l.asked, l.sameWait = id, true, i > 0
		s.addLink(p, l)
	}
}

// addHoldLinks notes the tasks that held one which ended at the given time. The
// caller holds s.mu.
func (s *shard) addHoldLinks(p *Profiler, task *edge.Task, end time.Duration) {
	for _, id := range task.Hold.After {
		s.addLink(p, &link{waiter: task.ID, target: id, end: end, via: viaAfter})
	}
	if task.Hold.Ahead != 0 {
		s.addLink(p, &link{waiter: task.ID, target: task.Hold.Ahead, end: end, via: viaKey})
	}
}

// addLink requires s.mu.
func (s *shard) addLink(p *Profiler, l *link) {
	if s.stopped {
		return
	}
	if s.links = append(s.links, *l); len(s.links) == batchSize {
		p.withLedger(s.flushLinks)
	}
}

// flushLinks requires the locks of both.
func (s *shard) flushLinks(l *ledger) {
	for i := range s.links {
		place := l.links.next()
		if place.waiter != 0 {
			l.linksLost, l.linksFrom = true, max(l.linksFrom, place.end)
		}
		*place = s.links[i]
	}
	s.links = s.links[:0]
}
