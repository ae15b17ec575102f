package bobbinotel_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinotel"
)

func Example() {
	reader := sdk.NewManualReader() // a service has a periodic reader and an exporter
	metrics, err := bobbinotel.New(sdk.NewMeterProvider(sdk.WithReader(reader)), bobbinotel.Options{})
	if err != nil {
		log.Fatal(err)
	}

	ctx := bobbin.WithTrace(context.Background(), metrics.Trace())
	err = bobbin.RunScope(ctx, "app", func(ctx context.Context, _ *bobbin.Scope) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "mail"})
		if err != nil {
			return err
		}
		return pool.Go(ctx, func(context.Context) { fmt.Println("sent") })
	})
	if err != nil {
		log.Fatal(err)
	}

	var data metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name == "bobbin.task.accepted" {
			point := m.Data.(metricdata.Sum[int64]).DataPoints[0]
			pool, _ := point.Attributes.Value("bobbin.pool.name")
			fmt.Println(m.Name, pool.AsString(), point.Value)
		}
	}
	// Output:
	// sent
	// bobbin.task.accepted app-mail 1
}
