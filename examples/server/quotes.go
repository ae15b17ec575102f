package main

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	quoteWorkers  = 8
	quoteQueue    = 8
	quoteDeadline = 500 * time.Millisecond
)

// supplierPrices stands for the services that a quote has to ask.
var supplierPrices = []int64{120, 95, 110}

// quotes does work that a client waits for.
type quotes struct{ pool *bobbin.Pool }

func newQuotes(ctx context.Context) (quotes, error) {
	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		Name:    "quotes",
		Workers: quoteWorkers,
		// The default queue holds thousands, so requests would time out in it
		// long before one was refused.
		QueueSize: quoteQueue,
		WhenFull:  bobbin.Reject,
	})
	return quotes{pool}, err
}

// best returns the lowest price. Submit ties the task to ctx, so it is skipped
// or cancelled when the deadline passes or the client hangs up.
func (q quotes) best(ctx context.Context, work time.Duration) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, quoteDeadline)
	defer cancel()
	return bobbin.Submit(ctx, q.pool, func(ctx context.Context) (int64, error) {
		prices, err := askSuppliers(ctx, work)
		return slices.Min(prices), err
	}, bobbin.Name("quote")).Wait(ctx)
}

// askSuppliers asks them all at once. The calls only wait, so each gets a
// goroutine instead of a worker.
func askSuppliers(ctx context.Context, work time.Duration) ([]int64, error) {
	prices := make([]int64, len(supplierPrices))
	err := bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
		for i, price := range supplierPrices {
			g.Go(func(ctx context.Context) error {
				prices[i] = price
				return simulate(ctx, work)
			})
		}
		return nil
	})
	return prices, err
}
