package profile

import (
	"runtime"
	"time"

	"github.com/bobbin/bobbin"
)

// The caps that bound a profiler's memory.
const (
	maxPhases    = 1000
	maxPools     = 1000
	maxWorkers   = 1000
	maxNames     = 1000
	maxRules     = 100 // more records, for the names past maxNames
	maxShares    = 20_000
	maxBands     = 10_000
	maxPauses    = 10_000
	maxNameBytes = 200
	linksPerSpan = 4
)

const (
	otherName   = "(other)"
	noScopeName = "(no scope)"
)

// A ledger keeps a profiler's accounts. Profiler.mu guards all of it.
type ledger struct {
	// book holds the records as they will be published, less what is derived
	// from them. The three lists after it run parallel to book's.
	book   Profile
	phases []phaseState
	pools  []poolState
	times  []taskTimes // of book.Names

	phaseIndex map[string]int
	poolIndex  map[string]int
	nameIndex  map[nameKey]int
	shareIndex map[place]int
	holdIndex  map[holdKey]int
	limits     map[*bobbin.PoolInfo]int // of the open pools, as last seen

	spanLimit int
	spans     newest[packedSpan]
	slowest   slowest
	bands     newest[Band]
	process   processWatch

	links     newest[link]
	linksLost bool
	linksFrom time.Duration // when the last of those ended
}

type phaseState struct {
	period
	opened reading // when its open scopes last went from none to one
}

type poolState struct {
	period
	limit         int // sum over the open pools of this name
	unlimited     bool
	workers, peak int
	otherWorker   int // index in book.Workers, or None
	queueSize     int // the largest of these pools'
	queued        time.Duration
	gauge         *gauge
}

func (s *poolState) addWorkers(n int) {
	s.workers += n
	s.peak = max(s.peak, s.workers)
}

type taskTimes struct{ wait, run histogram }

func (t *taskTimes) add(n *note) {
	t.wait.add(n.wait)
	t.run.add(n.run)
}

func (t *taskTimes) merge(other *taskTimes) {
	t.wait.merge(&other.wait)
	t.run.merge(&other.run)
}

type nameKey struct {
	pool int
	name string
	rest bool // it stands for the names past the cap; name is their rule, or empty
}

// A place is where a task ran, as indexes in the book.
type place struct{ phase, pool, worker int }

// newLedger returns an empty ledger. Shards can hold back up to pending notes
// and deliver them after newer ones, so it keeps that many spans to spare.
func newLedger(spanLimit, pending int) *ledger {
	l := &ledger{
		book:       Profile{GOMAXPROCS: runtime.GOMAXPROCS(0)},
		phaseIndex: map[string]int{},
		poolIndex:  map[string]int{},
		nameIndex:  map[nameKey]int{},
		shareIndex: map[place]int{},
		holdIndex:  map[holdKey]int{},
		limits:     map[*bobbin.PoolInfo]int{},
		spanLimit:  spanLimit,
		spans:      newest[packedSpan]{limit: spanLimit + pending},
		links:      newest[link]{limit: linksPerSpan*spanLimit + pending},
		bands:      newest[Band]{limit: maxBands},
	}
	l.book.Start = l.process.begin().Round(0).UTC()
	return l
}

func (l *ledger) scopeStart(info *bobbin.ScopeInfo, now time.Duration) {
	if s := &l.phases[l.phase(info.Name, info.Parent, now)]; s.enter(now) {
		s.opened = l.process.read()
	}
}

func (l *ledger) scopeEnd(info *bobbin.ScopeInfo, now time.Duration) {
	i := l.phase(info.Name, info.Parent, now)
	if s := &l.phases[i]; s.leave(now) {
		phase := &l.book.Phases[i]
		phase.Process = phase.Process.plus(s.opened, l.process.read())
		*l.bands.next() = Band{i, s.since, now}
	}
}

func (l *ledger) poolStart(info *bobbin.PoolInfo, now time.Duration) {
	i := l.pool(info, now)
	l.pools[i].enter(now)
	l.pools[i].queueSize = max(l.pools[i].queueSize, info.Stats().QueueSize)
	l.readLimit(i, info)
}

func (l *ledger) poolEnd(info *bobbin.PoolInfo, now time.Duration) {
	i := l.pool(info, now)
	l.readLimit(i, info)
	l.pools[i].leave(now)
	l.pools[i].limit -= l.limits[info]
	delete(l.limits, info)
}

// readLimit takes note of an open pool's limit, which Resize may have changed.
func (l *ledger) readLimit(i int, info *bobbin.PoolInfo) {
	s, limit := &l.pools[i], limitOf(info)
	s.unlimited = s.unlimited || limit == 0
	s.limit += limit - l.limits[info]
	l.limits[info] = limit
	l.book.Pools[i].Limit = max(l.book.Pools[i].Limit, s.limit)
}

func limitOf(info *bobbin.PoolInfo) int {
	if limit := info.Stats().MaxWorkers; limit != bobbin.Unlimited {
		return limit
	}
	return 0
}

// record enters the notes of b in a range, which have one account.
func (l *ledger) record(at *account, b *batch, from, to int) {
	all, times := newTally(), &l.times[at.name]
	for i := from; i < to; i++ {
		n, span := &b.notes[i], l.spans.next()
		if span.set(at, n); n.held {
			l.addHold(&l.book, at.pool, &b.holds[i], span)
		}
		if all.add(n, span.held); !n.unstarted {
			times.add(n)
			l.slowest.add(span, l.spans.added)
		}
	}
	l.cover(at, &all)
	if l.book.credit(at, &all); at.pool != None {
		l.pools[at.pool].queued = sum(l.pools[at.pool].queued, all.queued)
	}
	l.process.poll(all.to)
}

// An account is the set of records that a task counts toward.
type account struct {
	place
	name, share int
	label       string // the task's name, short enough to keep
}

// account finds a task's records, adding those that are missing.
func (l *ledger) account(k *kind, n *note) account {
	submitted := max(n.start-n.wait, 0)
	at := account{place: place{l.phase(k.phase, nil, submitted), l.pool(k.pool, submitted), k.worker}}
	if k.worker == unfollowed {
		at.worker = l.otherWorker(at.pool, n.start)
	}
	l.setName(&at, k.name)
	at.share = l.share(at.place, submitted)
	return at
}

// A packedSpan is a Span in less memory. The caps keep its indexes small.
type packedSpan struct {
	name                         string
	start, wait, run, busy, held time.Duration
	ties
	phase, pool, worker int16
	heldBy              int16 // index in Profile.Holds
	outcome             bobbin.Outcome
}

func (s *packedSpan) set(at *account, n *note) {
	s.name, s.phase, s.pool, s.worker = at.label, int16(at.phase), int16(at.pool), int16(at.worker)
	s.start, s.wait, s.run, s.busy, s.outcome = n.start, n.wait, n.run, n.busy, n.outcome
	s.id, s.submitter, s.group, s.items, s.held, s.delay = n.id, n.submitter, n.group, n.items, 0, 0
}

func (p *Profile) unpack(s *packedSpan) Span {
	span := Span{
		Name: cleanName(s.name), Phase: int(s.phase), Pool: int(s.pool), Worker: int(s.worker),
		Start: s.start, Wait: s.wait, Run: s.run, Busy: s.busy, Outcome: s.outcome,
	}
	if s.held > 0 {
		span.Held, span.HeldBy = min(s.held, s.wait), p.Holds[s.heldBy].Reason
	}
	return span
}
