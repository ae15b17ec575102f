package sched

// Very short tasks go faster through one goroutine at a time: two would move each
// cache line between their cores for each task. So a goroutine that meets another over
// such tasks spins for a moment, and the two go on in bursts.

import "time"

// shortTask is the most that a task and its claim take, if a second core is no gain.
const shortTask = time.Microsecond

// slowTask is the least that a task takes if a park and a wake-up add little to it. A worker
// does not linger after such tasks: if they block, many workers need its processor.
const slowTask = 100 * time.Microsecond

var processStart = time.Now()

// A Stride tells how long one goroutine's tasks take. It reads the clock only when
// that goroutine collides with another, or catches up with a producer.
type Stride struct {
	since time.Duration // the last collision
	tasks int           // claimed since then

	caughtUp time.Duration // the last call of linger
	backoff  int           // grows with each linger in a row that found nothing
	skips    int           // lingers still to leave out
}

// collided lets the other goroutine get ahead, if the tasks are short.
func (s *Stride) collided() {
	if time.Since(processStart)-s.since < time.Duration(max(s.tasks, 1))*shortTask {
		fallBehind()
	}
	s.restart()
}

func (s *Stride) restart() { s.since, s.tasks = time.Since(processStart), 0 }

// linger spins after a streak of tasks that were not slow, and then reports what found
// does. That is in vain while the producer is waiting for this very processor, so each
// miss makes it try less often.
func (s *Stride) linger(streak int, found func() bool) bool {
	const maxSkips = 63
	last := s.caughtUp
	if s.caughtUp = time.Since(processStart); s.caughtUp-last >= time.Duration(streak)*slowTask {
		return false
	}
	if s.skips > 0 {
		s.skips--
		return false
	}
	if fallBehind(); found() {
		s.backoff = 0
		return true
	}
	s.backoff = min(2*s.backoff+1, maxSkips)
	s.skips = s.backoff
	return false
}

// An outflow is how many tasks had left the queue at some time. Scheduler.mu guards it.
type outflow struct {
	departures uint64
	at         time.Duration
}

// crowded reports whether a submitter should let the workers get ahead: the queue is all
// but full, and tasks have been leaving it fast. Otherwise each place that comes free
// costs a turn at the lock, and a line of blocked submitters never clears, since each
// is back in it as soon as it is let in. It requires Scheduler.mu.
func (s *Scheduler) crowded() bool {
	const burst = 16
	if size := s.cfg.QueueSize; size < 4*burst || s.queue.len() < size-burst {
		return false
	}
	fast := shortTask / 4 // any slower, and the processor is of more use to a worker
	if time.Duration(s.crew.count[occupied])*fast > slowTask {
		return false // among so many workers, slow tasks leave as fast
	}
	if s.blocked.len > 0 {
		fast = 2 * shortTask // the line itself slows them
	}
	last, now := s.outflow, outflow{s.departures(), time.Since(s.epoch)}
	s.outflow = now
	return now.at-last.at < time.Duration(now.departures-last.departures)*fast
}

// fallBehind spins for about as long as it takes to park and be woken.
func fallBehind() {
	for range 8000 {
	}
}
