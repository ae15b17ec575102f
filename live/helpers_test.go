package live_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

// A scene is a monitored program in a synctest bubble. At its end the pools are
// aborted and joined.
type scene struct {
	*testing.T
	ctx     context.Context
	monitor *live.Monitor
	log     *logBook
	gate    chan struct{} // closed by open
	open    func()
}

func play(t *testing.T, opts live.Options, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, log: new(logBook), gate: make(chan struct{})}
		s.open = sync.OnceFunc(func() { close(s.gate) })
		opts.Logger = slog.New(slog.NewTextHandler(s.log, nil))
		ctx, cancel := context.WithCancel(context.Background())
		s.ctx, s.monitor = live.Start(ctx, opts)
		t.Cleanup(s.monitor.Close)
		defer cancel()
		defer s.open()
		test(s)
	})
}

func (s *scene) pool(name string, cfg bobbin.Config) *bobbin.Pool {
	s.Helper()
	cfg.Name, cfg.Logger = name, slog.New(slog.DiscardHandler)
	p, err := bobbin.NewPool(s.ctx, cfg)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = p.Close() })
	return p
}

func named(name string, opts []bobbin.TaskOption) []bobbin.TaskOption {
	return append([]bobbin.TaskOption{bobbin.Name(name)}, opts...)
}

// start hands p a task, and lets it get as far as it can.
func (s *scene) start(p *bobbin.Pool, name string, task bobbin.Task, opts ...bobbin.TaskOption) {
	s.Helper()
	if err := p.Go(s.ctx, task, named(name, opts)...); err != nil {
		s.Fatal(err)
	}
	synctest.Wait()
}

// afterGate returns a task that waits for the gate first.
func (s *scene) afterGate(task bobbin.Task) bobbin.Task {
	return func(ctx context.Context) {
		<-s.gate
		task(ctx)
	}
}

// look returns a snapshot of the program at rest.
func (s *scene) look() *live.Snapshot {
	synctest.Wait()
	return s.monitor.Snapshot()
}

func (s *scene) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func nop(context.Context) {}

func hang(ctx context.Context) { <-ctx.Done() }

func member(task bobbin.Task) func(context.Context) error {
	return func(ctx context.Context) error {
		task(ctx)
		return nil
	}
}

func submit(ctx context.Context, p *bobbin.Pool, name string, task bobbin.Task, opts ...bobbin.TaskOption) *bobbin.Future[int] {
	return bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) { return 0, member(task)(ctx) }, named(name, opts)...)
}

// call returns a task that submits another to p and waits for it.
func call(p *bobbin.Pool, name string, task bobbin.Task, opts ...bobbin.TaskOption) bobbin.Task {
	return func(ctx context.Context) { _, _ = submit(ctx, p, name, task, opts...).Wait(ctx) }
}

// flood returns a task that submits to p until that refuses.
func flood(p *bobbin.Pool, name string, task bobbin.Task, opts ...bobbin.TaskOption) bobbin.Task {
	return func(ctx context.Context) {
		for p.Go(ctx, task, named(name, opts)...) == nil {
		}
	}
}

// inGroup returns a task that runs n tasks in a group on p, which may be nil.
func inGroup(p *bobbin.Pool, n int, name string, task bobbin.Task, opts ...bobbin.GroupOption) bobbin.Task {
	open := bobbin.RunGroup
	if p != nil {
		open = p.Group
	}
	return func(ctx context.Context) {
		_ = open(ctx, func(_ context.Context, g *bobbin.Group) error {
			for range n {
				g.Go(member(task), bobbin.Name(name))
			}
			return nil
		}, opts...)
	}
}

func textOf(t testing.TB, s *live.Snapshot) string {
	t.Helper()
	var b strings.Builder
	if err := s.WriteText(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func taskNamed(t testing.TB, s *live.Snapshot, name string) live.Task {
	t.Helper()
	for _, task := range s.Tasks {
		if task.Name == name {
			return task
		}
	}
	t.Fatalf("no task %q in:\n%s", name, textOf(t, s))
	panic("unreachable")
}

// want compares what got prints as.
func want(t testing.TB, what string, got any, printed string) {
	t.Helper()
	if fmt.Sprint(got) != printed {
		t.Errorf("%s:\n got %v\nwant %s", what, got, printed)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
