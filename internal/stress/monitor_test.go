package stress

// No program can deadlock, so a monitor must name none.

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/live"
	"github.com/bobbin/bobbin/profile"
)

// startMonitor must come before anything is made from w.ctx.
func (w *program) startMonitor() {
	w.ctx, w.monitor = live.Start(w.ctx, live.Options{Logger: slog.New(slog.NewTextHandler((*monitorLog)(w), nil))})
}

type monitorLog program

func (l *monitorLog) Write(line []byte) (int, error) {
	(*program)(l).failf("the monitor logged %s", line)
	return len(line), nil
}

// watch takes snapshots, and now and then a profile, beside a round's clients.
func (w *program) watch(d *dice) {
	looks, record := d.size(30), d.oneIn(4) // drawn regardless, so that -monitored changes no program
	if w.monitor == nil {
		return
	}
	w.spawn(func() {
		for range looks {
			w.inspectSnapshot()
			runtime.Gosched()
		}
		if record {
			w.record()
		}
	})
}

func (w *program) inspectSnapshot() {
	if w.monitor == nil {
		return
	}
	w.snapshots.Add(1)
	s := w.monitor.Snapshot()
	stuck := len(s.Deadlocks) > 0
	for _, t := range s.Tasks {
		stuck = stuck || t.Stuck
	}
	if stuck {
		var text strings.Builder
		_ = s.WriteText(&text)
		w.failf("a false deadlock:\n%s", &text)
	}
}

func (w *program) record() {
	w.naps.Add(1)
	defer w.naps.Add(-1)
	answer := httptest.NewRecorder()
	w.monitor.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/?format=trace&seconds="+strconv.FormatFloat(tick.Seconds(), 'f', -1, 64), nil))
	if _, err := profile.Read(answer.Body); err != nil {
		w.failf("a recording with status %d: %v", answer.Code, err)
	}
}
