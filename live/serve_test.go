package live_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

func serve(ctx context.Context, h http.Handler, method, query string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, "/any/path?"+query, nil))
	return w
}

func (s *scene) get(query string) *httptest.ResponseRecorder {
	return serve(s.Context(), s.monitor, http.MethodGet, query)
}

func TestStacksAreServedOnlyWhenAskedFor(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{})
		s.start(p, "sleeper", sleepInAKnownPlace)
		before := p.Stats()
		for query, kind := range map[string]string{
			"": "text/html", "format=text": "text/plain", "format=json&stacks=0": "application/json",
			"format=text&stacks=1": "text/plain", "format=json&stacks=1": "application/json",
		} {
			w := s.get(query)
			wantText(s, w.Header().Get("Content-Type"), kind)
			wantText(s, w.Body.String(), "sleeper")
			if got := strings.Contains(w.Body.String(), "sleepInAKnownPlace"); got != strings.HasSuffix(query, "stacks=1") {
				s.Errorf("?%s has a stack: %v", query, got)
			}
		}
		var served live.Snapshot
		if err := json.Unmarshal(s.get("format=json").Body.Bytes(), &served); err != nil {
			s.Fatal(err)
		}
		want(s, "the JSON", textOf(s, &served), textOf(s, s.look()))
		want(s, "the pool is unchanged", p.Stats() == before, "true")
	})
}

func TestThePageHasEveryPartInOrderAndNamesStayText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	play(t, live.Options{}, func(s *scene) {
		s.ctx, _ = bobbin.NewScope(s.ctx, markup)
		a, b := s.pool("a", config{Workers: 1, QueueSize: 3}), s.pool("b", config{Workers: 20})
		r := bobbin.NewResource(markup, 1)
		s.start(a, markup, call(b, markup, call(a, markup, nop)), bobbin.Key(markup), bobbin.Uses(r, 1))
		s.start(a, markup, nop, bobbin.Key(markup))
		s.start(a, markup, nop, bobbin.Uses(r, 1))
		s.start(b, "\u202e", flood(a, markup, nop))
		s.start(b, "opener", inGroup(nil, 20, markup, hang, bobbin.Limit(10)))
		page := s.get("").Body.String()
		if strings.Contains(page, "<script>alert") || strings.Contains(page, "\u202e") {
			s.Errorf("a name was not escaped:\n%s", page)
		}
		for _, part := range []string{
			"Deadlocks</h2>", "Oldest tasks", `<a href="#task-2">`, "Pools</h2>", "Held</h4>", "Blocked submitters", "Longest lines",
			"Queued</h4>", "no watched pool", "Scopes</h2>", "Other tasks", "</html>",
		} {
			var found bool
			if _, page, found = strings.Cut(page, part); !found {
				s.Fatalf("%q is missing or out of order", part)
			}
		}
	})
}

func TestABadRequestIsRefusedAtOnceWithTheReason(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		began := time.Now()
		refused := func(w *httptest.ResponseRecorder, status int, reason string) {
			s.Helper()
			if w.Code != status || !strings.Contains(w.Body.String(), reason) {
				s.Errorf("got %d %.100q, want %d and %q", w.Code, w.Body, status, reason)
			}
		}
		for _, seconds := range []string{"", "0", "-1", "301", "5s", "NaN", "Inf", "1e999", "99999999999999999999"} {
			refused(s.get("seconds="+seconds), 400, "above 0 and at most 300")
		}
		refused(s.get("seconds=1&format=json"), 400, "html or trace")
		refused(s.get("format=trace"), 400, "with seconds")
		refused(s.get("format=text&stacks=yes"), 400, "0 or 1")
		refused(s.get("seconds=%zz"), 400, "bad query")
		refused(serve(s.Context(), s.monitor, http.MethodPost, ""), 405, "GET")
		want(s, "HEAD", serve(s.Context(), s.monitor, http.MethodHead, "seconds=9").Code, "200")

		_, inner := live.Start(s.ctx, live.Options{})
		defer inner.Close()
		finish := s.record(300)
		refused(s.get("seconds=1"), 409, "already being recorded")
		refused(serve(s.Context(), inner, http.MethodGet, "seconds=1"), 409, "already being recorded")
		s.monitor.Close()
		finish()
		refused(s.get(""), 503, "closed")
		want(s, "time taken", time.Since(began), "0s")
	})
}

func TestARecordingEndsWhenItsClientGoes(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		serve(ctx, s.monitor, http.MethodGet, "seconds=300")
		wantText(s, s.get("seconds=0.5").Body.String(), "<canvas")
		want(s, "time taken", time.Since(began), "1.5s")
	})
}

func TestAProfileOutlastsTheWriteTimeout(t *testing.T) {
	_, m := live.Start(t.Context(), live.Options{})
	defer m.Close()
	server := httptest.NewUnstartedServer(m)
	server.Config.WriteTimeout = 50 * time.Millisecond
	server.Start()
	defer server.Close()
	answer, err := server.Client().Get(server.URL + "?seconds=0.2")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	page, _ := io.ReadAll(answer.Body)
	wantText(t, string(page), "</html>")
}
