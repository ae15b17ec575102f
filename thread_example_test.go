//go:build linux || windows

package bobbin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bobbin/bobbin"
)

// Indexing runs on threads that the OS schedules behind the rest of the program.
func ExampleThreadConfig() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		Name:    "index",
		Workers: 1,
		Thread:  &bobbin.ThreadConfig{Priority: bobbin.PriorityBackground},
	})
	if err != nil {
		log.Fatal(err) // the OS refused a setting
	}

	err = pool.Go(ctx, func(ctx context.Context) {
		worker, _ := bobbin.WorkerOf(ctx)
		fmt.Println("indexing on the thread", worker.Name)
	})
	if err != nil {
		log.Fatal(err)
	}

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the thread has ended")
	// Output:
	// indexing on the thread index-1
	// the thread has ended
}
