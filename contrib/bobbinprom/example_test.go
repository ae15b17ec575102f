package bobbinprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinprom"
)

func Example() {
	collector := bobbinprom.New(bobbinprom.Options{})
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve this at /metrics

	ctx := bobbin.WithTrace(context.Background(), collector.Trace())
	err := bobbin.RunScope(ctx, "app", func(ctx context.Context, _ *bobbin.Scope) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "mail"})
		if err != nil {
			return err
		}
		return pool.Go(ctx, func(context.Context) { fmt.Println("sent") })
	})
	if err != nil {
		log.Fatal(err)
	}

	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "bobbin_tasks_ended_total") {
			fmt.Print(line)
		}
	}
	// Output:
	// sent
	// bobbin_tasks_ended_total{outcome="completed",pool="app-mail"} 1
	// bobbin_tasks_ended_total{outcome="dropped",pool="app-mail"} 0
	// bobbin_tasks_ended_total{outcome="panicked",pool="app-mail"} 0
	// bobbin_tasks_ended_total{outcome="skipped",pool="app-mail"} 0
}
