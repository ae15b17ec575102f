package bobbinprom_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinprom"
	"github.com/bobbin/bobbin/contrib/internal/workload"
)

// wantScrape checks that a scrape of c has each of the lines.
func wantScrape(t *testing.T, c prometheus.Collector, lines string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		if line = strings.TrimSpace(line); !strings.Contains(w.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	if t.Failed() {
		t.Log(w.Body)
	}
}

func TestScrapeShowsKnownWork(t *testing.T) {
	c := bobbinprom.New(bobbinprom.Options{})
	workload.Run(t, c.Trace(), func() {
		wantScrape(t, c, `
			bobbin_pools{pool="app-io"} 1
			bobbin_workers{pool="app-io"} 2
			bobbin_busy_workers{pool="app-io"} 2
			bobbin_max_workers{pool="app-io"} 2
			bobbin_queued_tasks{pool="app-io"} 3
			bobbin_max_queued_tasks{pool="app-io"} 3
			bobbin_blocked_submitters{pool="app-io"} 1
			bobbin_tasks_accepted_total{pool="app-io"} 7
			bobbin_max_workers{pool="app-elastic"} +Inf`)
	})
	wantScrape(t, c, `
		bobbin_pools{pool="app-io"} 0
		bobbin_workers{pool="app-io"} 0
		bobbin_peak_workers{pool="app-io"} 2
		bobbin_tasks_accepted_total{pool="app-io"} 8
		bobbin_tasks_rejected_total{pool="app-io"} 4
		bobbin_tasks_failed_total{pool="app-io"} 1
		bobbin_tasks_ended_total{outcome="completed",pool="app-io"} 7
		bobbin_tasks_ended_total{outcome="panicked",pool="app-io"} 1
		bobbin_tasks_ended_total{outcome="skipped",pool="app-io"} 0
		bobbin_tasks_ended_total{outcome="dropped",pool="app-io"} 0
		bobbin_task_run_seconds_bucket{pool="app-io",le="0.5"} 2
		bobbin_task_run_seconds_bucket{pool="app-io",le="1"} 8
		bobbin_task_run_seconds_sum{pool="app-io"} 6
		bobbin_task_wait_seconds_count{pool="app-io"} 8
		bobbin_task_wait_seconds_bucket{pool="app-io",le="0.5"} 4`)

	if problems, err := testutil.CollectAndLint(c); err != nil || len(problems) > 0 {
		t.Errorf("the naming rules are broken: %v, %v", problems, err)
	}
}

func TestScrapeShowsWaits(t *testing.T) {
	c := bobbinprom.New(bobbinprom.Options{})
	workload.Waits(t, c.Trace(), func() {
		wantScrape(t, c, `
			bobbin_busy_workers{pool="waits"} 2
			bobbin_parked_workers{pool="waits"} 1
			bobbin_paused_pools{pool="waits"} 1
			bobbin_held_tasks{pool="waits"} 1`)
	})
	wantScrape(t, c, `
		bobbin_parked_workers{pool="waits"} 0
		bobbin_paused_pools{pool="waits"} 0
		bobbin_task_retries_total{pool="waits"} 1
		bobbin_tasks_failed_total{pool="waits"} 1
		bobbin_task_wait_seconds_sum{pool="waits"} 1
		bobbin_task_held_seconds_sum{pool="waits"} 5
		bobbin_task_held_seconds_count{pool="waits"} 2`)
}

func TestOptionsSetLabelsAndBuckets(t *testing.T) {
	c := bobbinprom.New(bobbinprom.Options{
		Label:     func(p *bobbin.PoolInfo) string { return p.Name + "\"\n\xff" },
		MaxLabels: 1,
		Buckets:   []float64{0.75},
	})
	workload.Run(t, c.Trace(), func() {})
	wantScrape(t, c, `
		bobbin_pools{pool="app-elastic\"\n�"} 0
		bobbin_task_run_seconds_bucket{pool="(other)",le="0.75"} 2`)
}

func TestBucketsOutOfOrderAreRefusedAtOnce(t *testing.T) {
	defer func() {
		if text, _ := recover().(string); !strings.Contains(text, "Buckets") {
			t.Errorf("New panicked with %q, want it to name Buckets", text)
		}
	}()
	bobbinprom.New(bobbinprom.Options{Buckets: []float64{1, 1}})
}
