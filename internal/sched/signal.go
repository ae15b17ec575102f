package sched

import "time"

// signals holds wake-ups until a lock has been released, since waking a goroutine
// can take a system call. Each channel has room for one value.
type signals struct{ first, second chan struct{} }

func (s *signals) add(ch chan struct{}) {
	if ch == s.first {
		return
	}
	if s.second != nil {
		signal(s.second)
	}
	s.first, s.second = ch, s.first
}

func (s *signals) adopt(from *signals) {
	taken := from.take()
	for _, ch := range [...]chan struct{}{taken.second, taken.first} {
		if ch != nil {
			s.add(ch)
		}
	}
}

func (s *signals) take() (taken signals) {
	if s.first != nil {
		taken, *s = *s, signals{}
	}
	return taken
}

func (s signals) send() {
	if s.first != nil {
		if s.second != nil {
			signal(s.second)
		}
		signal(s.first)
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// An alarm is a timer that knows whether it is set. Its function must stop it or
// start it anew, since it may have been started while that call waited for a lock.
type alarm struct {
	timer *time.Timer
	set   bool
	due   time.Duration // since the scheduler's epoch, where its user needs that
}

func (a *alarm) start(after time.Duration, f func()) {
	switch {
	case after <= 0: // under synctest, a timer that is due at once can crash the race detector
		a.stop()
		go f()
	case a.timer == nil:
		a.timer = time.AfterFunc(after, f)
	default:
		a.timer.Reset(after)
	}
	a.set = true
}

func (a *alarm) stop() {
	if a.set = false; a.timer != nil {
		a.timer.Stop()
	}
}
