// This example counts primes on several worker processes, through Temporal. It
// starts a development server, so the temporal program must be installed.
//
//	go run ./example
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/parallel"
)

const (
	taskQueue = "primes"
	processes = 3
	spans     = 50
)

func main() {
	fleet.Serve(serve) // in a worker process, this does not return

	below := flag.Int64("below", 1_000_000_000, "count the primes below `n`")
	flag.Parse()
	if err := run(os.Stdout, *below); err != nil {
		log.Fatal(err)
	}
}

// serve is a worker process. It could run on any machine that can reach the server.
func serve(stop context.Context, address string) (err error) {
	c, err := client.Dial(devserver.ClientOptions(address))
	if err != nil {
		return err
	}
	defer c.Close()
	pool, err := bobbin.NewPool(context.Background(), bobbin.Config{Name: "sieve", Workers: 2})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	opts, err := bobbintemporal.WorkerOptions(pool, worker.Options{})
	if err != nil {
		return err
	}
	w := worker.New(c, taskQueue, opts)
	w.RegisterActivity(CountPrimes)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	fleet.Ready()
	<-stop.Done()
	return nil
}

// run starts the server and the worker processes, and hands out the work.
func run(out io.Writer, below int64) (err error) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	defer cancel()
	server, err := devserver.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	for range processes {
		process, startErr := fleet.Start(server.FrontendHostPort(), func(string) {})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, process.Stop()) }()
	}

	var work []Span
	for i := range int64(spans) {
		work = append(work, Span{From: below * i / spans, To: below * (i + 1) / spans})
	}
	count := bobbintemporal.Remote[Span, Count](server.Client(), taskQueue, "CountPrimes", bobbintemporal.RemoteOptions{})
	counts, err := parallel.Map(ctx, nil, work, count, bobbin.Limit(16))
	if err != nil {
		return err
	}

	total, shares := 0, map[int]int{}
	for _, c := range counts {
		total += c.Primes
		shares[c.Process]++
	}
	for _, process := range slices.Sorted(maps.Keys(shares)) {
		fmt.Fprintf(out, "process %d sieved %d spans\n", process, shares[process])
	}
	fmt.Fprintf(out, "%d primes below %d\n", total, below)
	return nil
}
