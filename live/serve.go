package live

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	maxSeconds = 300
	writeGrace = time.Minute // for sending a profile
)

// ServeHTTP serves a page that keeps itself current and needs no network. It works
// under any path, and no request changes a pool. The query chooses what else to serve:
//
//	?format=text             the snapshot, as by [Snapshot.WriteText]
//	?format=json             the snapshot, with durations in nanoseconds
//	?format=text&stacks=1    either of those, with each task's stack
//	?seconds=5               a profile of the next 5 seconds, as a page
//	?seconds=5&format=trace  the same, as a file for Perfetto or the bobbin command
//
// Taking stacks stops the program for a moment. A profile may last up to 300 seconds,
// whatever the server's WriteTimeout, and ends early if the monitor is closed. A bad
// query gets status 400 and the reason. A second profile at once, from this monitor or
// one that shares an outer monitor with it, gets 409. After Close the status is 503.
//
// The handler checks no credentials. It reveals the names of pools, tasks and
// resources, keys (which often identify customers) and stacks. Guard it as you would
// net/http/pprof.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are served", http.StatusMethodNotAllowed)
		return
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, "bad query: "+err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case <-m.closing:
		http.Error(w, "the monitor is closed", http.StatusServiceUnavailable)
		return
	default:
	}
	if query.Has("seconds") {
		m.serveProfile(w, r, query)
	} else {
		m.serveSnapshot(w, query)
	}
}

// Errors in writing are dropped, here and below: the client has gone.
func (m *Monitor) serveSnapshot(w http.ResponseWriter, query url.Values) {
	stacks := query.Get("stacks")
	if stacks != "" && stacks != "0" && stacks != "1" {
		http.Error(w, "stacks must be 0 or 1", http.StatusBadRequest)
		return
	}
	switch query.Get("format") {
	case "", "html":
		setPageHeaders(w)
		_ = writePage(w, m.Snapshot(), m.started)
	case "text":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_ = m.snapshot(stacks == "1").WriteText(w)
	case "json":
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(m.snapshot(stacks == "1"))
	default:
		http.Error(w, "format must be html, text or json, or with seconds, html or trace", http.StatusBadRequest)
	}
}

func (m *Monitor) serveProfile(w http.ResponseWriter, r *http.Request, query url.Values) {
	seconds, err := strconv.ParseFloat(query.Get("seconds"), 64)
	if inRange := seconds > 0 && seconds <= maxSeconds; err != nil || !inRange {
		http.Error(w, fmt.Sprintf("seconds must be a number above 0 and at most %d", maxSeconds), http.StatusBadRequest)
		return
	}
	format := query.Get("format")
	if format != "" && format != "html" && format != "trace" {
		http.Error(w, "with seconds, format must be html or trace", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodHead {
		return
	}
	length := time.Duration(seconds * float64(time.Second))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + writeGrace)) // not every writer has one
	switch p := m.record(r.Context(), length); {
	case p == nil:
		http.Error(w, "a profile is already being recorded", http.StatusConflict)
	case format == "trace":
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Disposition", `attachment; filename="profile.json"`)
		_ = p.WriteTrace(w)
	default:
		setPageHeaders(w)
		_ = p.WriteHTML(w)
	}
}

func setPageHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; connect-src 'self'; img-src data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'")
}
