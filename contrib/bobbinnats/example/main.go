// This example draws the Mandelbrot set on several worker processes, through
// JetStream. It starts a NATS server of its own, so it needs nothing installed.
//
//	go run ./example
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
	"github.com/bobbin/bobbin/contrib/bobbinnats/internal/localserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
)

const (
	stream    = "rows" // also its subject
	consumer  = "painters"
	bucket    = "picture"
	processes = 3
)

func main() {
	fleet.Serve(serve) // in a worker process, this does not return

	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// serve is a worker process. It could run on any machine that can reach the server.
func serve(stop context.Context, url string) (err error) {
	ctx := context.Background()
	js, err := localserver.Connect(url)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	rows, err := js.Consumer(ctx, stream, consumer)
	if err != nil {
		return err
	}
	picture, err := js.KeyValue(ctx, bucket)
	if err != nil {
		return err
	}
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "paint", Workers: 2})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()
	context.AfterFunc(stop, pool.Stop) // finish what has been taken, and take no more

	fleet.Ready()
	return bobbinnats.Consume(ctx, pool, rows, func(ctx context.Context, msg jetstream.Msg) error {
		row, err := strconv.Atoi(string(msg.Data()))
		if err != nil {
			return errors.Join(err, msg.Term()) // no other process would do better
		}
		// The result is stored under the row's number, so a second delivery does no harm.
		_, err = picture.PutString(ctx, strconv.Itoa(row), fmt.Sprintf("%s  process %d", drawRow(row), os.Getpid()))
		return err
	}, bobbinnats.Options{})
}

// run starts the server and the worker processes, and hands out the work.
func run(out io.Writer) (err error) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	defer cancel()
	dir, err := os.MkdirTemp("", "bobbinnats")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err := localserver.Start(dir)
	if err != nil {
		return err
	}
	defer server.Stop()
	js, err := localserver.Connect(server.URL())
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	picture, err := setUp(ctx, js)
	if err != nil {
		return err
	}
	for range processes {
		process, startErr := fleet.Start(server.URL(), func(string) {})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, process.Stop()) }()
	}

	for row := range height {
		if _, err := js.Publish(ctx, stream, []byte(strconv.Itoa(row))); err != nil {
			return err
		}
	}
	return show(ctx, out, picture)
}

func setUp(ctx context.Context, js jetstream.JetStream) (jetstream.KeyValue, error) {
	rows, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: stream, Retention: jetstream.WorkQueuePolicy})
	if err != nil {
		return nil, err
	}
	if _, err := rows.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: consumer}); err != nil {
		return nil, err
	}
	return js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket})
}

// show prints each row as soon as those above it are there.
func show(ctx context.Context, out io.Writer, picture jetstream.KeyValue) error {
	ctx, cancel := context.WithCancel(ctx) // ends the watch
	defer cancel()
	watcher, err := picture.WatchAll(ctx)
	if err != nil {
		return err
	}
	rows, next := map[string][]byte{}, 0
	for entry := range watcher.Updates() {
		if entry != nil { // nil follows the rows that were there already
			rows[entry.Key()] = entry.Value()
		}
		for ; rows[strconv.Itoa(next)] != nil; next++ {
			fmt.Fprintf(out, "%s\n", rows[strconv.Itoa(next)])
		}
		if next == height {
			return nil
		}
	}
	return errors.New("interrupted before the picture was whole")
}
