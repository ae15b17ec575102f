package jobserver_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/jobserver"
)

// A tool shares make's job slots if it can, and otherwise works by itself.
func Example() {
	var cfg bobbin.Config
	switch client, err := jobserver.FromEnv(); {
	case err == nil:
		cfg.Slots = client
		defer func() { // runs after the pool has closed
			if err := client.Close(); err != nil {
				log.Print(err)
			}
		}()
	case !errors.Is(err, jobserver.ErrNoJobserver):
		log.Print(err)
		cfg.Workers = 1 // make set a limit, and one job is surely within it
	}

	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, cfg)
	if err != nil {
		log.Print(err)
		return
	}
	compiled := bobbin.Submit(ctx, pool, func(context.Context) (string, error) {
		return "main.o", nil
	})
	fmt.Println(compiled.Wait(ctx))
	fmt.Println(pool.Close())
	// Output:
	// main.o <nil>
	// <nil>
}
