package bobbin

// What an idle pool gives back. One timer serves the whole pool, and is set
// only while there is a worker to retire or a queue to shrink. Everything here
// but sweep requires Pool.mu.

import "time"

// shrinkDelay is the longest that an idle pool keeps an oversized queue.
const shrinkDelay = time.Second

// An alarm is a timer that knows whether it is set. Pool.mu guards it, and its
// function clears set.
type alarm struct {
	timer *time.Timer
	set   bool
	due   time.Duration // since Pool.epoch; kept by the sweeper only
}

func (a *alarm) start(after time.Duration, f func()) {
	a.set = true
	if a.timer == nil {
		a.timer = time.AfterFunc(after, f)
	} else {
		a.timer.Reset(after)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// scheduleSweep makes sure that sweep runs when it next has something to do.
func (p *Pool) scheduleSweep(now time.Duration) {
	wait := Forever
	if w := p.nextToRetire(); w != nil {
		wait = p.cfg.IdleTimeout - (now - w.idleSince)
	}
	if wait > shrinkDelay && !p.idle.Empty() && p.queue.oversized() {
		wait = shrinkDelay
	}
	if due := now + wait; wait < Forever-now && (!p.sweeper.set || due < p.sweeper.due) {
		p.sweeper.due = due
		p.sweeper.start(wait, p.sweep)
	}
}

func (p *Pool) nextToRetire() *worker {
	if p.idle.Empty() || p.staff() <= p.cfg.MinWorkers || p.cfg.IdleTimeout == Forever {
		return nil
	}
	return p.idle.Front().Value
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.unlock()
	p.sweeper.set = false
	now := time.Since(p.epoch)
	for w := p.nextToRetire(); w != nil && now-w.idleSince >= p.cfg.IdleTimeout; w = p.nextToRetire() {
		p.retire(w)
	}
	if p.queue.oversized() {
		p.queue.refit()
	}
	p.scheduleSweep(now)
}

// retire tells the idle worker w to exit.
func (p *Pool) retire(w *worker) {
	p.idle.Remove(&w.idleLink)
	p.parked--
	w.leave()
	w.wake <- struct{}{}
}
