package bobbinnats_test

import (
	"context"
	"log"
	"log/slog"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
	"github.com/bobbin/bobbin/contrib/bobbinnats/internal/localserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
)

func TestMain(m *testing.M) {
	fleet.Serve(serve)
	m.Run()
	var stacks strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil || strings.Contains(stacks.String(), "/bobbinnats.") {
		log.Fatalf("a goroutine outlived Consume (%v):\n%s", err, &stacks)
	}
}

const (
	streamName   = "jobs" // also its subject
	consumerName = "workers"
)

type handler = func(context.Context, jetstream.Msg) error

// A rig is a server of one test's own, with a stream and a consumer. The server
// keeps real time, so tests of its timeouts have to sleep.
type rig struct {
	testing.TB
	ctx       context.Context // ends if the test hangs
	server    *localserver.Server
	js        jetstream.JetStream
	consumer  jetstream.Consumer
	published int
}

func newRig(t testing.TB, cfg jetstream.ConsumerConfig) *rig {
	ctx := t.Context()
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*time.Minute)
		t.Cleanup(cancel)
	}
	r := &rig{TB: t, ctx: ctx}
	var err error
	r.server, err = localserver.Start(t.TempDir())
	r.check(err)
	t.Cleanup(r.server.Stop)
	r.js, err = localserver.Connect(r.server.URL())
	r.check(err)
	t.Cleanup(r.js.Conn().Close)
	_, err = r.js.CreateStream(ctx, jetstream.StreamConfig{Name: streamName, Storage: jetstream.FileStorage})
	r.check(err)
	r.createConsumer(cfg)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) createConsumer(cfg jetstream.ConsumerConfig) {
	r.Helper()
	cfg.Durable = consumerName
	var err error
	r.consumer, err = r.js.CreateConsumer(r.ctx, streamName, cfg)
	r.check(err)
}

// publish adds n messages. Each holds its number, counting from 0.
func (r *rig) publish(n int) {
	for range n {
		if r.published%1000 == 0 {
			receive(r, r.js.PublishAsyncComplete())
		}
		_, err := r.js.PublishAsync(streamName, []byte(strconv.Itoa(r.published)))
		r.check(err)
		r.published++
	}
	receive(r, r.js.PublishAsyncComplete())
}

func number(msg jetstream.Msg) int {
	n, err := strconv.Atoi(string(msg.Data()))
	if err != nil {
		panic(err)
	}
	return n
}

func (r *rig) pool(cfg bobbin.Config) *bobbin.Pool {
	p, err := bobbin.NewPool(r.ctx, cfg)
	r.check(err)
	r.Cleanup(func() { <-p.Done() }) // the end of the test aborts it
	return p
}

// consume starts Consume, and returns a channel for its result.
func (r *rig) consume(ctx context.Context, p *bobbin.Pool, handle handler, opts bobbinnats.Options) <-chan error {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	c, result := r.consumer, make(chan error, 1)
	var call sync.WaitGroup
	call.Go(func() { result <- bobbinnats.Consume(ctx, p, c, handle, opts) })
	r.Cleanup(call.Wait)
	return result
}

// start is consume with a new pool and no options.
func (r *rig) start(cfg bobbin.Config, handle handler) (*bobbin.Pool, <-chan error) {
	p := r.pool(cfg)
	return p, r.consume(r.ctx, p, handle, bobbinnats.Options{})
}

// until polls, for what neither a server nor a pool announces.
func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for !done() {
		if r.ctx.Err() != nil {
			r.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *rig) info() *jetstream.ConsumerInfo {
	r.Helper()
	info, err := r.consumer.Info(r.ctx)
	r.check(err)
	return info
}

// settle waits until every message is acknowledged, and returns the number of deliveries.
func (r *rig) settle() (deliveries int) {
	r.Helper()
	r.until("every message is acknowledged", func() bool {
		info := r.info()
		deliveries = int(info.Delivered.Consumer)
		return int(info.Delivered.Stream) == r.published && info.NumAckPending == 0
	})
	return deliveries
}

func receive[T any](r *rig, ch <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-ch:
	case <-r.ctx.Done():
		r.Fatal("nothing was sent")
	}
	return value
}

func succeed(context.Context, jetstream.Msg) error { return nil }

// A gate is a handler that says when it starts, and then waits until it is opened or cancelled.
type gate struct {
	started chan int
	open    chan struct{}
}

func newGate() gate { return gate{make(chan int, 1000), make(chan struct{})} }

func (g gate) handle(ctx context.Context, msg jetstream.Msg) error {
	g.started <- number(msg)
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A lineWriter sends each line of a log to a test.
type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}

func logged() (bobbinnats.Options, <-chan string) {
	lines := make(lineWriter, 1000)
	return bobbinnats.Options{Logger: slog.New(slog.NewTextHandler(lines, nil))}, lines
}
