package watch

import (
	"context"
	"sync/atomic"
	"time"
)

// A family is the monitors that share an outermost one. They record one at a time,
// so a task has at most one trace beside its own.
type family struct {
	epoch     time.Time
	recording atomic.Pointer[Recording]
}

// A Recording adds a trace, for a while, to all that a monitor watches.
type Recording struct {
	monitor Monitor
	family  *family

	Trace  atomic.Value // a *bobbin.Trace, once the monitor is ready for it
	Tracer atomic.Value // package bobbin's, for what has no trace of its own
}

// TraceOf returns the last *bobbin.Trace that was added to ctx. Package bobbin sets it.
var TraceOf func(ctx context.Context) any

var recordings atomic.Int32

// AnyRecording reports whether the process has a recording.
func AnyRecording() bool { return recordings.Load() > 0 }

// Record begins a recording for the innermost monitor of w. It returns nil if one of
// that monitor's family has one.
func (w *Watch) Record() *Recording {
	r := &Recording{monitor: w.monitor, family: w.family}
	if !w.family.recording.CompareAndSwap(nil, r) {
		return nil
	}
	recordings.Add(1)
	return r
}

// End must be called once.
func (r *Recording) End() {
	recordings.Add(-1)
	r.family.recording.Store(nil)
}

// Epoch returns a time that is the same for all the recordings of a monitor, since a
// task may be queued in one and start in the next.
func (r *Recording) Epoch() time.Time { return r.family.epoch }

// Recording returns that of one of the monitors in w if it has its Trace, or else nil.
func (w *Watch) Recording() *Recording {
	if w != nil {
		if r := w.family.recording.Load(); r != nil && r.Trace.Load() != nil && w.Has(r.monitor) {
			return r
		}
	}
	return nil
}
