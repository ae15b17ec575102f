package bobbinnats

// A message is in the window from its arrival until it is answered. One goroutine
// at a time waits on the window: the fetcher, and then Consume. window.mu is a leaf.

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

const (
	maxAhead = 500
	soon     = 100 * time.Millisecond
)

// A window is the messages that this process has taken. It has room for what the
// pool can start now, and for some more ahead of that, so that quick handlers do not
// wait for the network. Each message that succeeds soon after its arrival adds one
// to those, and any other halves them.
type window struct {
	gauge     *capacity.Gauge
	mostAhead int
	removed   chan struct{} // has a value if a message has left since the last look

	mu       sync.Mutex
	messages map[*delivery]struct{} // guarded by mu
	ahead    int                    // guarded by mu
}

func newWindow(gauge *capacity.Gauge, queueSize int) *window {
	return &window{
		gauge:     gauge,
		mostAhead: min(max(queueSize, 0), maxAhead), // NoQueue is negative
		removed:   make(chan struct{}, 1),
		messages:  map[*delivery]struct{}{},
	}
}

func (w *window) add(d *delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages[d] = struct{}{}
}

func (w *window) remove(d *delivery, succeeded bool) {
	quick := succeeded && time.Since(d.arrived) < soon
	w.mu.Lock()
	delete(w.messages, d)
	if quick {
		w.ahead = min(w.ahead+1, w.mostAhead)
	} else {
		w.ahead /= 2
	}
	w.mu.Unlock()
	select {
	case w.removed <- struct{}{}:
	default:
	}
}

// forgetSpeed is for when the stream has run dry: the next messages may be slow ones.
func (w *window) forgetSpeed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ahead = 0
}

func (w *window) all() []*delivery {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.messages))
}

func (w *window) size() (taken, ahead int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.messages), w.ahead
}

func (w *window) stopping() bool {
	select {
	case <-w.gauge.Stopping():
		return true
	default:
		return false
	}
}

// waitForRoom returns how many messages to fetch, which is 0 if its patience runs out,
// or false once ctx has ended or the pool is stopping. It lets half of those ahead go
// first, so that batches are large.
func (w *window) waitForRoom(ctx context.Context, patience time.Duration) (room int, ok bool) {
	var pause time.Duration
	for began := time.Now(); ; {
		taken, ahead := w.size()
		limit := w.gauge.Limit(taken)
		if ctx.Err() != nil || w.stopping() { // last, or the room that this has made might count
			return 0, false
		}
		if limit > 0 && taken < limit+ahead/2 {
			return limit + ahead - taken, true
		}
		if time.Since(began) >= patience {
			return 0, true
		}
		pause = capacity.Recheck(pause)
		select {
		case <-w.removed:
			pause = 0
		case <-time.After(pause):
		case <-w.gauge.Stopping():
		case <-ctx.Done():
		}
	}
}

func (w *window) waitUntilEmpty() {
	for taken, _ := w.size(); taken > 0; taken, _ = w.size() {
		<-w.removed
	}
}
