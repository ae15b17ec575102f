package sched

// How long a worker may take over a slow start before it seems stuck. A share can lie
// idle for it that long without credit (see keeplimit.go).
//
// Everything here requires Scheduler.mu.

import "time"

const maxStartTime = time.Minute

type startTimes struct {
	last    time.Duration // how long the last start took
	wasLate bool          // that was at least twice as long as the one before
	due     time.Duration // for the first of the workers that are starting
}

func (t *startTimes) allowed() time.Duration { return min(2*t.last, maxStartTime) }

// timeStart notes that w has begun or ended a slow start.
func (s *Scheduler) timeStart(w *Worker) {
	switch t, now := &s.crew.starts, time.Since(s.epoch); {
	case w.state == starting:
		if w.hiredAt = now; s.crew.count[starting] == 1 {
			t.due = now + t.allowed()
		}
	case w.state != leaving:
		t.learn(now - w.hiredAt)
	}
}

// learn forgets after two late starts in a row. Those may have waited for the
// very share that lay idle, and each would allow the next twice as long.
func (t *startTimes) learn(took time.Duration) {
	if late := took >= 2*t.last; late && t.wasLate {
		t.last, t.wasLate = 0, false
	} else {
		t.last, t.wasLate = took, late
	}
}

// timeToStart returns the time that a start is allowed, or 0 if none is under way or it seems stuck.
func (s *Scheduler) timeToStart() time.Duration {
	if t := &s.crew.starts; s.crew.count[starting] > 0 && time.Since(s.epoch) < t.due {
		return t.allowed()
	}
	return 0
}
