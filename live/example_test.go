package live_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

func ExampleMonitor_Snapshot() {
	ctx, monitor := live.Start(context.Background(), live.Options{})
	defer monitor.Close()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "mail"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = pool.Close() }()

	started, release := make(chan struct{}, 3), make(chan struct{})
	defer close(release)
	for range 3 {
		_ = pool.Go(ctx, func(context.Context) {
			started <- struct{}{}
			<-release
		}, bobbin.Name("send"), bobbin.Key("acme"))
	}
	<-started

	now := monitor.Snapshot()
	for _, task := range now.Tasks {
		fmt.Println("running:", task.Name, task.Key)
	}
	for _, hold := range now.Pools[0].HeldBy {
		fmt.Println("held:", hold.Tasks, "by", hold.Reason)
	}
	// Output:
	// running: send acme
	// held: 2 by key
}
