package sched

// Very short tasks go faster through one goroutine at a time: two would move each
// cache line between their cores for each task.

import (
	"sync"
	"time"
)

// shortTask is the most that a task and its claim take, if a second core is no gain.
const shortTask = time.Microsecond

var processStart = time.Now()

// A Stride tells how long one goroutine's tasks take. It reads the clock only when
// that goroutine collides with another.
type Stride struct {
	since time.Duration // the last collision
	tasks int           // claimed since then
}

// collided lets the other goroutine get ahead, if the tasks are short.
func (s *Stride) collided() {
	if time.Since(processStart)-s.since < time.Duration(max(s.tasks, 1))*shortTask {
		fallBehind()
	}
	s.restart()
}

func (s *Stride) restart() { s.since, s.tasks = time.Since(processStart), 0 }

// lock locks mu in order to claim a task.
func (s *Stride) lock(mu *sync.Mutex) {
	if !mu.TryLock() {
		if s.collided(); !mu.TryLock() {
			mu.Lock()
			s.restart() // that wait was no task's
		}
	}
	s.tasks++
}

// fallBehind spins for about as long as it takes to park and be woken.
func fallBehind() {
	for range 8000 {
	}
}
