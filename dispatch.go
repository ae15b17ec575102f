package bobbin

// Matching workers to work.
//
// The race to close is a submit that sees no idle worker against a worker that
// sees no work. Each side writes first and looks second:
//
//	submitter: publish the task; read wantsWork
//	worker:    join the idle list and set wantsWork; look for work (Pool.unlock)
//
// So at least one sees the other. A blocked submitter and a worker that makes
// room meet in the same way through wantsClaims.
//
// One worker at a time, the searcher, is on its way to look for work. When it
// has claimed a task, its own unlock wakes the next if work remains. A burst so
// wakes as many workers as can find something to do, and costs its submitter
// one wake-up. Others may be on their way besides, as after summonSecond or vacate.
//
// Under a brisk load one worker may linger instead of parking. It clears
// Pool.lingering before it looks, so a submitter that finds that set after
// publishing need not wake anyone.
//
// See pool.go for the lock order.

import (
	"github.com/bobbin/bobbin/internal/yield"
)

// The bits of Pool.flags.
const (
	wantsWork       = 1 << iota // a worker could be woken or started: poke after adding work
	wantsClaims                 // somebody waits for the queue to shorten: poke after taking from it
	wantsLaneClaims             // likewise for the tasks of groups
	overstaffed                 // a worker must leave: claim under the lock
	gated                       // the pool is stopping
	oneLane                     // a lane may have work
	manyLanes                   // several may
	cannotGrow                  // a pool of Unlimited workers has none to offer
)

// pokeIf has the pool look at its state again, if flag is set.
func (p *Pool) pokeIf(flag uint32) {
	if p.flags.Load()&flag != 0 {
		p.poke()
	}
}

func (p *Pool) poke() {
	p.mu.Lock()
	p.unlock()
}

// unlock acts on the pool's state, then unlocks p.mu.
func (p *Pool) unlock() {
	flags := p.publish()
	yield.Point()
	var woken *worker
	if flags&(wantsWork|wantsClaims) != 0 {
		woken = p.dispatch()
		p.publish()
	}
	if p.gate != nil {
		p.report()
	}
	p.mu.Unlock()
	yield.Point()
	if woken != nil {
		woken.wake <- struct{}{}
	}
}

// dispatch gives those who wait on the pool what they wait for. It returns a
// worker to wake once p.mu is unlocked, or nil.
func (p *Pool) dispatch() (woken *worker) {
	p.admitBlocked()
	if p.canSummon() && p.hasWork(1) {
		woken = p.summon()
	}
	if p.cancelAcquire != nil && (p.dismissed || !p.hasWork(1)) {
		p.cancelAcquire() // a standard context, so no user code runs
		p.cancelAcquire = nil
	}
	return woken
}

// publish tells the lock-free paths what the pool needs of them. It requires p.mu.
func (p *Pool) publish() (flags uint32) {
	if p.canSummon() {
		flags |= wantsWork
	} else if p.searcher == nil && p.cfg.Workers == Unlimited {
		flags |= cannotGrow
	}
	if !p.blocked.Empty() {
		flags |= wantsClaims
	}
	if p.cancelAcquire != nil {
		flags |= wantsClaims | wantsLaneClaims
	}
	if p.staff() > p.limit {
		flags |= overstaffed
	}
	if p.gate != nil {
		flags |= gated
	}
	if p.lanes > 0 {
		flags |= oneLane
	}
	if p.lanes > 1 {
		flags |= manyLanes
	}
	if p.flags.Load() != flags {
		p.flags.Store(flags)
		if flags&cannotGrow != 0 {
			p.stunted.broadcast()
		}
	}
	p.queue.guardAll = flags&overstaffed != 0
	p.queue.seal(p.gate != nil || p.aborted || !p.blocked.Empty() || p.queue.guardAll)
	return flags
}

func (p *Pool) canSummon() bool {
	return p.searcher == nil && (!p.idle.Empty() || p.canHire())
}

func (p *Pool) canHire() bool { return p.workers < p.limit && !p.retrier.set && !p.dismissed }

// summon picks a searcher, and returns it if it must be woken. The newest idle
// worker goes first, so that a surplus grows old and retires.
func (p *Pool) summon() *worker {
	if newest := p.idle.Back(); newest != nil {
		p.idle.Remove(newest)
		p.parked--
		p.searcher = newest.Value
		return p.searcher
	}
	if p.cfg.WorkerInit == nil {
		p.searcher = p.hire(nil)
		return nil
	}
	// WorkerInit may be slow, so no worker waits for the one before it.
	for p.canHire() && p.hasWork(p.starting+1) {
		if p.hire(nil); p.backoff > 0 {
			break // after a failure, one tries for all
		}
	}
	return nil
}

// summonSecond is for a goroutine that has added work and is about to park. If
// there is enough, it wakes a second worker without waiting for the searcher to.
// Go keeps the goroutine woken last for the waker's core, and an idle core naps
// before it takes that one. Woken from here, each worker has a core at once.
func (p *Pool) summonSecond() {
	p.mu.Lock()
	// With a core for each worker, one woken too many costs little.
	plain := p.cfg.Slots == nil && p.cfg.WorkerInit == nil && p.limit == int(p.cores.Load())
	if plain && p.hasWork(2) {
		p.searcher = nil // it is on its way all the same, and unlock summons another
	}
	p.unlock()
}

// hasWork reports whether at least n tasks could start. It requires p.mu.
func (p *Pool) hasWork(n int) bool {
	if !p.owner.node.Ended() {
		n -= p.queue.len()
	}
	for kind := 0; kind < len(p.ready) && p.lanes > 0; kind++ {
		for l := range p.ready[kind].All() {
			if n <= 0 {
				return true
			}
			l.mu.Lock()
			n -= l.claimable(n)
			p.delistIfEmpty(l)
			l.mu.Unlock()
		}
	}
	return n <= 0
}

// An assignment is a task that a runner has claimed.
type assignment struct {
	entry  entry
	group  *group // if not nil, the task is member and not entry
	member member
}

// claim finds w a task. The queue, outside groups and nested groups take turns,
// so that none starves the others. It requires p.mu.
func (p *Pool) claim(w *worker, wasFree bool, a *assignment) bool {
	if p.lanes == 0 {
		return p.claimFromQueue(a)
	}
	const queueTurn = len(p.ready)
	if p.queue.len() > p.queueSize && wasFree {
		w.turn = queueTurn // that task was accepted on the strength of a free worker
	}
	for range queueTurn + 1 {
		turn := w.turn
		w.turn = (turn + 1) % (queueTurn + 1)
		if turn == queueTurn && p.claimFromQueue(a) || turn != queueTurn && p.claimFromLanes(laneKind(turn), a) {
			return true
		}
	}
	return false
}

func (p *Pool) claimFromQueue(a *assignment) bool {
	if p.owner.node.Ended() {
		return false // the queue is the aborter's to drop
	}
	if !p.blocked.Empty() {
		p.admitBlocked() // with no queue, this is their only way in
	}
	return !p.queue.looksEmpty() && p.queue.pop(&a.entry)
}

func (p *Pool) claimFromLanes(kind laneKind, a *assignment) bool {
	for ready := &p.ready[kind]; !ready.Empty(); {
		l := ready.Front().Value
		ready.Rotate()
		l.mu.Lock()
		if oldest := l.ready.Front(); oldest != nil {
			oldest.Value.assign(a)
		}
		p.delistIfEmpty(l)
		l.mu.Unlock()
		if a.group != nil {
			return true
		}
	}
	return false
}

// enlist shows the workers that l has work.
func (p *Pool) enlist(l *lane) {
	p.mu.Lock()
	l.mu.Lock()
	if !l.listed.Load() && !l.ready.Empty() {
		l.listed.Store(true)
		p.ready[l.kind].PushBack(&l.readyLink, l)
		p.lanes++
	}
	l.mu.Unlock()
	p.unlock()
}

// delistIfEmpty requires p.mu and l.mu.
func (p *Pool) delistIfEmpty(l *lane) {
	if l.listed.Load() && l.ready.Empty() {
		l.listed.Store(false)
		p.ready[l.kind].Remove(&l.readyLink)
		p.lanes--
	}
}
