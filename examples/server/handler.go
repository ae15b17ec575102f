package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bobbin/bobbin"
)

// newHandler returns the service. Its pools belong to the scope of ctx.
func newHandler(ctx context.Context) (http.Handler, error) {
	quotes, err := newQuotes(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := newJobs(ctx)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /quote", endpoint(http.StatusOK, quotes.best))
	mux.Handle("POST /jobs", endpoint(http.StatusAccepted, jobs.add))
	return mux, nil
}

// endpoint answers with f's number, or with the status that fits its error.
func endpoint(success int, f func(ctx context.Context, work time.Duration) (int64, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		work, err := time.ParseDuration(r.FormValue("work"))
		if err != nil {
			http.Error(w, "work must be a duration, as in ?work=50ms", http.StatusBadRequest)
			return
		}
		switch n, err := f(r.Context(), work); {
		case err == nil:
			w.WriteHeader(success)
			fmt.Fprintln(w, n)
		case errors.Is(err, bobbin.ErrFull), errors.Is(err, bobbin.ErrStopped), errors.Is(err, errOutOfTime):
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case errors.Is(err, context.DeadlineExceeded):
			http.Error(w, err.Error(), http.StatusGatewayTimeout)
		default:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// simulate stands for real work that takes d and heeds its context.
func simulate(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
