package bobbintemporal_test

import (
	"context"
	"crypto/rand"
	"log"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/internal/testenv"
)

// All tests share one server, which the first to need it starts.
var (
	server      *testsuite.DevServer
	startServer = sync.OnceValue(func() (err error) {
		server, err = devserver.Start(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	fleet.Serve(serve)
	m.Run()
	if server != nil {
		if err := server.Stop(); err != nil {
			log.Fatal(err)
		}
	}
}

// A rig is a task queue of one test's own.
type rig struct {
	*testing.T
	ctx    context.Context // ends if the test hangs
	client client.Client
	queue  string
}

func newRig(t *testing.T) *rig {
	testenv.Program(t, devserver.Program)
	t.Parallel()
	if err := startServer(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &rig{t, ctx, server.Client(), rand.Text()}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) pool(cfg bobbin.Config) *bobbin.Pool {
	p, err := bobbin.NewPool(r.ctx, cfg)
	r.check(err)
	r.Cleanup(func() { <-p.Done() }) // the end of the test aborts it
	return p
}

// work starts a worker on p, which has f as the activity "work".
func (r *rig) work(p *bobbin.Pool, base worker.Options, f any, workflows ...any) worker.Worker {
	opts, err := bobbintemporal.WorkerOptions(p, base)
	r.check(err)
	w := worker.New(r.client, r.queue, opts)
	w.RegisterActivityWithOptions(f, activity.RegisterOptions{Name: "work"})
	for _, workflow := range workflows {
		w.RegisterWorkflow(workflow)
	}
	r.check(w.Start())
	r.Cleanup(w.Stop)
	return w
}

func (r *rig) remote(opts bobbintemporal.RemoteOptions) func(context.Context, int) (int, error) {
	return bobbintemporal.Remote[int, int](r.client, r.queue, "work", opts)
}

// call starts a remote call, and does not wait for it.
func (r *rig) call(ctx context.Context, n int) *bobbin.Future[int] {
	return bobbin.Submit(ctx, r.pool(bobbin.Config{}), func(ctx context.Context) (int, error) {
		return r.remote(bobbintemporal.RemoteOptions{})(ctx, n)
	})
}

func (r *rig) want(f *bobbin.Future[int], want int) {
	r.Helper()
	if got, err := f.Wait(r.ctx); got != want || err != nil {
		r.Fatalf("the call returned %d, %v; want %d", got, err, want)
	}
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

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

// hang returns an activity that says when it starts, and runs until it is cancelled.
func hang(started chan<- int) func(context.Context, int) (int, error) {
	return func(ctx context.Context, n int) (int, error) {
		started <- n
		<-ctx.Done()
		return 0, ctx.Err()
	}
}
