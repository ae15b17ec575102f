package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

const demoEventsEach = 4

// A habit chooses the status for a customer's nth request, counted from 1.
type habit func(w http.ResponseWriter, n int64) (status int)

// demoCustomers all take their events in the end, with the default flags.
var demoCustomers = []struct {
	name  string
	habit habit
}{
	{"steady", func(http.ResponseWriter, int64) int { return http.StatusOK }},
	{"slow", func(http.ResponseWriter, int64) int {
		time.Sleep(400 * time.Millisecond)
		return http.StatusOK
	}},
	{"flaky", func(_ http.ResponseWriter, n int64) int {
		if n%2 == 1 {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	}},
	{"throttled", func(w http.ResponseWriter, n int64) int {
		if n == 2 {
			w.Header().Set("Retry-After", "1")
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	}},
	{"restarting", func(_ http.ResponseWriter, n int64) int {
		if n <= 3 {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	}},
}

// startDemo starts a receiver on loopback for each customer, and returns events for them.
func startDemo() (events io.Reader, stop func()) {
	start := time.Now()
	var servers []*httptest.Server
	for _, c := range demoCustomers {
		var requests atomic.Int64
		servers = append(servers, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var e struct{ Order int }
			status := http.StatusBadRequest
			if json.NewDecoder(r.Body).Decode(&e) == nil {
				status = c.habit(w, requests.Add(1))
			}
			log.Printf("%5.2fs  %-10s  order %d  %d %s", time.Since(start).Seconds(), c.name, e.Order, status, http.StatusText(status))
			w.WriteHeader(status)
		})))
	}
	var lines bytes.Buffer
	for order := 1; order <= demoEventsEach; order++ {
		for i, c := range demoCustomers {
			fmt.Fprintf(&lines, `{"customer": %q, "url": %q, "urgent": %t, "order": %d}`+"\n", c.name, servers[i].URL, order == 3, order)
		}
	}
	return &lines, func() {
		for _, s := range servers {
			s.Close()
		}
	}
}
