package parallel

// On a pool, a loop's task hands its worker back after a turn, so that a long
// loop neither starves other tasks nor outlasts a Resize.
//
// Reading the clock costs as much as ten short items, so a task reads it only
// between bursts of them. The items of a long burst may turn slow, and the
// loop's alarm then cuts the burst short. Each side writes first:
//
//	task:  set where its burst stops; set the alarm, unless it is set
//	alarm: unset itself; stop every burst
//
// So no long burst runs with the alarm unset.

import (
	"errors"
	"sync/atomic"
	"time"
)

const (
	turnLength = 2 * time.Millisecond

	shortBurst = 4    // the most items in a burst that needs no alarm
	shortTurn  = 32   // items that run in short bursts, so that a short loop sets no timer
	maxBurst   = 1024 // ends a turn where busy cores keep the alarm from ringing
)

// errGaveWay is returned by an item that has heard the alarm and saved its
// progress. A later task calls it again.
var errGaveWay = errors.New("parallel: the item gave way")

// A turn is the time for which one task of a loop keeps its worker.
type turn struct {
	began time.Time
	items uint64 // at most this many have run
	burst uint64 // the length of the next
}

func (l *loop) beginTurn() turn {
	if !l.takeTurns {
		return turn{burst: maxBurst}
	}
	return turn{began: time.Now(), burst: 1}
}

// goOn follows a burst, and reports whether there is time for another.
func (t *turn) goOn() bool {
	if t.items += t.burst; t.burst < shortBurst || t.items >= shortTurn {
		t.burst = min(2*t.burst, maxBurst)
	}
	return time.Since(t.began) < turnLength
}

// An alarm rings once each time that it is set, so a loop that is stuck in an
// item uses no CPU.
type alarm struct {
	set   atomic.Bool // written under loop.mu
	rings atomic.Uint32
	timer *time.Timer // guarded by loop.mu
}

// setAlarm makes the alarm ring within a turn.
func (l *loop) setAlarm() {
	a := &l.alarm
	if a.set.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a.set.Swap(true):
	case a.timer == nil:
		a.timer = time.AfterFunc(turnLength, l.ring)
	default:
		a.timer.Reset(turnLength)
	}
}

func (l *loop) ring() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.alarm.set.Store(false)
	l.alarm.rings.Add(1)
	for _, s := range l.open {
		s.stop.Store(0)
	}
}

// stop is for a loop whose tasks have all ended.
func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
