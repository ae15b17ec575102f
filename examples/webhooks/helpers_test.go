package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/examples/internal/maintest"
)

func TestMain(m *testing.M) { maintest.Run(m, main) }

// A request is an attempt as its receiver saw it.
type request struct {
	Customer string
	N        int
	attempt  int           // for this event, from 1
	at       time.Duration // since the receiver was made
}

// A receiver records the requests to any number of hosts.
type receiver struct {
	answer func(http.ResponseWriter, *http.Request, request) // nil answers 200
	start  time.Time

	mu       sync.Mutex // guards the rest
	requests []request
	open     map[string]int // requests in flight, by host and by customer
	peak     map[string]int
}

func newReceiver(answer func(http.ResponseWriter, *http.Request, request)) *receiver {
	return &receiver{answer: answer, start: time.Now(), open: map[string]int{}, peak: map[string]int{}}
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := request{attempt: 1, at: time.Since(rc.start)}
	if json.NewDecoder(r.Body).Decode(&req) != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	rc.mu.Lock()
	for _, earlier := range rc.requests {
		if earlier.Customer == req.Customer && earlier.N == req.N {
			req.attempt++
		}
	}
	rc.requests = append(rc.requests, req)
	rc.mu.Unlock()

	rc.count(+1, r.Host, req.Customer)
	defer rc.count(-1, r.Host, req.Customer)
	if rc.answer != nil {
		rc.answer(w, r, req)
	}
}

func (rc *receiver) count(change int, keys ...string) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, key := range keys {
		rc.open[key] += change
		rc.peak[key] = max(rc.peak[key], rc.open[key])
	}
}

// RoundTrip answers with no network, so that a test can run on a fake clock.
func (rc *receiver) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	rc.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// listen serves rc as one more host on loopback, and returns its URL.
func (rc *receiver) listen(t *testing.T) string {
	server := httptest.NewServer(rc)
	t.Cleanup(server.Close)
	return server.URL
}

func (rc *receiver) mostAtOnce(hostOrCustomer string) int {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return rc.peak[strings.TrimPrefix(hostOrCustomer, "http://")]
}

// seen returns a field of each request for customer, or for all if that is "".
func seen[T any](rc *receiver, customer string, field func(request) T) (values []T) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, req := range rc.requests {
		if customer == "" || req.Customer == customer {
			values = append(values, field(req))
		}
	}
	return values
}

func number(r request) int            { return r.N }
func arrival(r request) time.Duration { return r.at }

func line(customer, url string, n int) string {
	return fmt.Sprintf(`{"customer":%q,"url":%q,"n":%d}`+"\n", customer, url, n)
}

// lines returns events 1 to n of one customer.
func lines(customer, url string, n int) (text string) {
	for i := range n {
		text += line(customer, url, i+1)
	}
	return text
}

// A setup is a run's settings.
type setup struct {
	limits
	transport http.RoundTripper
	signals   chan os.Signal
	drain     time.Duration
}

func newSetup(transport http.RoundTripper) setup {
	return setup{
		limits:    limits{inFlight: 100, backlog: 1000, timeout: time.Minute, attempts: 3, firstWait: time.Millisecond},
		transport: transport, signals: make(chan os.Signal, 2), drain: 5 * time.Second,
	}
}

// run returns what the program would print.
func (s setup) run(t *testing.T, in input) (undelivered, logged string) {
	t.Helper()
	d, err := newDispatcher(t.Context(), s.transport, s.limits)
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	logger := log.New(&stderr, "", 0)
	if err := deliver(d, in, s.signals, s.drain, logger).print(&stdout, logger); err != nil {
		t.Fatal(err)
	}
	return stdout.String(), stderr.String()
}

func file(text string) input { return input{Reader: strings.NewReader(text)} }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
