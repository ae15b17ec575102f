package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// withHandler runs test on a fake clock, with a way to GET from the service.
func withHandler(t *testing.T, test func(t *testing.T, get func(path string) *httptest.ResponseRecorder)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, scope := bobbin.NewScope(t.Context(), "server")
		handler, err := newHandler(ctx)
		if err != nil {
			t.Fatal(err)
		}
		test(t, func(path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			return w
		})
		if err := scope.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestQuoteFansOutUnderItsDeadline(t *testing.T) {
	withHandler(t, func(t *testing.T, get func(string) *httptest.ResponseRecorder) {
		for _, c := range []struct {
			work   string
			status int
			took   time.Duration
		}{
			{"400ms", http.StatusOK, 400 * time.Millisecond},
			{"1h", http.StatusGatewayTimeout, quoteDeadline},
			{"soon", http.StatusBadRequest, 0},
		} {
			start := time.Now()
			w := get("/quote?work=" + c.work)
			if took := time.Since(start); w.Code != c.status || took != c.took {
				t.Errorf("work=%s: status %d after %v, want %d after %v", c.work, w.Code, took, c.status, c.took)
			}
			if w.Code == http.StatusOK && w.Body.String() != "95\n" {
				t.Errorf("the best price is %q, want 95", w.Body)
			}
		}
	})
}

func TestFullPoolAnswers503AtOnce(t *testing.T) {
	withHandler(t, func(t *testing.T, get func(string) *httptest.ResponseRecorder) {
		statuses := make(chan int)
		for range quoteWorkers + quoteQueue {
			go func() { statuses <- get("/quote?work=100ms").Code }()
			synctest.Wait()
		}
		start := time.Now()
		w := get("/quote?work=100ms")
		if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || time.Since(start) != 0 {
			t.Errorf("status %d, %v after %v, want 503 with Retry-After at once", w.Code, w.Header(), time.Since(start))
		}
		for range quoteWorkers + quoteQueue {
			if status := <-statuses; status != http.StatusOK {
				t.Errorf("an admitted request got %d", status)
			}
		}
	})
}
