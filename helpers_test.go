package bobbin_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

var (
	errBoom  = errors.New("boom")
	errOther = errors.New("other")
	errAbort = errors.New("abort")

	bg          = context.Background()
	allPolicies = []bobbin.FullPolicy{bobbin.Block, bobbin.Reject, bobbin.CallerRuns, bobbin.DropNewest, bobbin.DropOldest}
)

type ctxKey struct{}

func nop(context.Context)           {}
func succeed(context.Context) error { return nil }

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func untilCanceled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func mustNotRun(t *testing.T) func(context.Context) error {
	return func(context.Context) error {
		t.Error("a task ran that must not")
		return nil
	}
}

func detached(task func(context.Context) error) bobbin.Task {
	return func(ctx context.Context) { _ = task(ctx) }
}

// bubble runs a named subtest under synctest, which fails it on a deadlock or a leaked goroutine.
func bubble(t *testing.T, name any, test func(t *testing.T)) {
	t.Run(fmt.Sprint(name), func(t *testing.T) { synctest.Test(t, test) })
}

// newPool makes a pool that is joined when the test ends. It logs nowhere unless told to.
func newPool(t *testing.T, ctx context.Context, cfg bobbin.Config) *bobbin.Pool {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	p, err := bobbin.NewPool(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.Close()
		if s := p.Stats(); s.Accepted != s.Completed+s.Panicked+s.Skipped+s.Dropped || s.Workers+s.Busy+s.Queued+s.Blocked != 0 {
			t.Errorf("the figures of a closed pool do not add up: %+v", s)
		}
	})
	return p
}

func poolOf(t *testing.T, workers int) *bobbin.Pool {
	t.Helper()
	return newPool(t, bg, bobbin.Config{Workers: workers})
}

func mustGo(t *testing.T, p *bobbin.Pool, task bobbin.Task, opts ...bobbin.TaskOption) {
	t.Helper()
	wantErr(t, p.Go(bg, task, opts...), nil)
}

// blockUnseen has a task of p wait for done, in a way that no pool can see.
func blockUnseen(t *testing.T, p *bobbin.Pool, done <-chan struct{}) {
	t.Helper()
	started := make(chan struct{})
	mustGo(t, p, func(context.Context) { close(started); <-done })
	<-started
}

// occupy keeps n workers busy until release is called or the test ends.
func occupy(t *testing.T, p *bobbin.Pool, n int) (release func()) {
	t.Helper()
	gate := make(chan struct{})
	for range n {
		blockUnseen(t, p, gate)
	}
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

// submit is Submit for a task with no result.
func submit(ctx context.Context, p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) *bobbin.Future[int] {
	return bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
}

func await(f *bobbin.Future[int]) error {
	_, err := f.Wait(bg)
	return err
}

// inTask runs f as a detached task of p, and waits for it.
func inTask(t *testing.T, p *bobbin.Pool, f bobbin.Task) {
	t.Helper()
	done := make(chan struct{})
	mustGo(t, p, func(ctx context.Context) { defer close(done); f(ctx) })
	<-done
}

type (
	groupBody = func(context.Context, *bobbin.Group) error
	groupFunc = func(context.Context, groupBody, ...bobbin.GroupOption) error
)

// running is a group body that adds the given tasks.
func running(tasks ...func(context.Context) error) groupBody {
	return func(_ context.Context, g *bobbin.Group) error {
		for _, task := range tasks {
			g.Go(task)
		}
		return nil
	}
}

// spawn calls f on a new goroutine, and delivers its result.
func spawn(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// wantErr checks that err is each of targets.
func wantErr(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want %v", err, target)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}

// wantPanicError checks that got is a PanicError of value, and returns the name of its task.
func wantPanicError(t *testing.T, got, value any) (task string) {
	t.Helper()
	err, _ := got.(error)
	panicked, ok := errors.AsType[*bobbin.PanicError](err)
	if !ok || panicked.Value != value {
		t.Errorf("got %v, want a PanicError of %v", got, value)
		return ""
	}
	return panicked.Task
}

// A journal records events in order. It also serves as a log's output.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, fmt.Sprint(entry))
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.entries, " ")
}

func (j *journal) Write(p []byte) (int, error) { j.add(string(p)); return len(p), nil }
func (j *journal) logger() *slog.Logger        { return slog.New(slog.NewTextHandler(j, nil)) }
func (j *journal) task(entry any) bobbin.Task  { return func(context.Context) { j.add(entry) } }

func (j *journal) step(entry any) func(context.Context) error {
	return func(context.Context) error { j.add(entry); return nil }
}

func (j *journal) cleanup(entry any) func() error {
	return func() error { j.add(entry); return nil }
}

func (j *journal) want(t *testing.T, want string) {
	t.Helper()
	wantEqual(t, "events", j.String(), want)
}

// A gauge finds how many tasks were at work at once.
type gauge struct {
	mu               sync.Mutex
	now, peak, total int
}

func (g *gauge) move(by int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += by
	g.peak = max(g.peak, g.now)
	g.total += max(by, 0)
}

// work takes one second.
func (g *gauge) work(context.Context) error {
	g.move(1)
	defer g.move(-1)
	time.Sleep(time.Second)
	return nil
}

// pass lets d go by on the bubble's clock, and the bubble settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// scaled shrinks a large case for slow builds.
func scaled(n int) int {
	if testenv.Race || testing.Short() {
		return n / 10
	}
	return n
}

// raceRounds is how often a race is run. A bubble turns a lost wake-up into a failure.
func raceRounds() int { return scaled(500) }

// stagger lets other goroutines get ahead by an amount that varies with the round.
func stagger(round int) {
	for range round % 8 {
		runtime.Gosched()
	}
}

// A tripwire is a context that calls trip at the end of one chosen call of Err or
// Done. That puts an event between two steps of whoever was given the context.
type tripwire struct {
	context.Context
	calls atomic.Int32
	at    int32
	trip  func()
}

func (c *tripwire) Err() error {
	defer c.step()
	return c.Context.Err()
}

func (c *tripwire) Done() <-chan struct{} {
	defer c.step()
	return c.Context.Done()
}

func (c *tripwire) step() {
	if c.calls.Add(1) == c.at {
		c.trip()
	}
}

// A stopper is a pool or a scope.
type stopper interface {
	Stop()
	Abort(cause error)
	Shutdown(ctx context.Context) error
	Close() error
	Done() <-chan struct{}
}

// An ownedPool is a pool, with that pool or a scope above it as the thing to stop.
type ownedPool struct {
	*bobbin.Pool
	owner stopper
}

type poolMaker = func(context.Context, bobbin.Config) ownedPool

// eachOwner runs test once for a pool that is stopped itself, and once for a pool two scopes below.
func eachOwner(t *testing.T, test func(t *testing.T, open poolMaker)) {
	bubble(t, "pool", func(t *testing.T) {
		test(t, func(ctx context.Context, cfg bobbin.Config) ownedPool {
			p := newPool(t, ctx, cfg)
			return ownedPool{p, p}
		})
	})
	bubble(t, "scope", func(t *testing.T) {
		test(t, func(ctx context.Context, cfg bobbin.Config) ownedPool {
			ctx, outer := newScope(t, ctx, "outer")
			ctx, _ = newScope(t, ctx, "inner")
			return ownedPool{newPool(t, ctx, cfg), outer}
		})
	})
}

func onWorkerExit(cleanup func() error) func(context.Context) (any, func() error, error) {
	return func(context.Context) (any, func() error, error) { return nil, cleanup, nil }
}

func wantRefused(t *testing.T, ctx context.Context, p *bobbin.Pool) {
	t.Helper()
	wantErr(t, p.Go(ctx, detached(mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, p.TryGo(ctx, detached(mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, await(submit(ctx, p, mustNotRun(t))), bobbin.ErrStopped)
	wantErr(t, p.Group(ctx, func(ctx context.Context, _ *bobbin.Group) error { return mustNotRun(t)(ctx) }), bobbin.ErrStopped)
}

func failAfter(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return err }
}

// sleepFor is a task that takes d, whatever becomes of its context.
func sleepFor(d time.Duration) func(context.Context) error { return failAfter(d, nil) }

// within returns a context that ends after d, or with the test.
func within(t *testing.T, ctx context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return ctx
}

func awaitWith(ctx context.Context, f *bobbin.Future[int]) error {
	_, err := f.Wait(ctx)
	return err
}

func wantBetween[T cmp.Ordered](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

// repeating is a group body that adds task n times.
func repeating(n int, task func(context.Context) error, opts ...bobbin.TaskOption) groupBody {
	return func(_ context.Context, g *bobbin.Group) error {
		for range n {
			g.Go(task, opts...)
		}
		return nil
	}
}

// parkings are the bobbin calls in which a task can park. Each needs other, a
// pool of one busy worker and no queue, to become free, or else takes an hour.
var parkings = map[string]func(ctx context.Context, other *bobbin.Pool) error{
	"Go":    func(ctx context.Context, other *bobbin.Pool) error { return other.Go(ctx, nop) },
	"Group": func(ctx context.Context, other *bobbin.Pool) error { return other.Group(ctx, running(succeed)) },
	"full backlog": func(ctx context.Context, other *bobbin.Pool) error {
		return other.Group(ctx, repeating(2*groupBacklog, succeed))
	},
	"Close": func(_ context.Context, other *bobbin.Pool) error { return other.Close() },
	"RunGroup": func(ctx context.Context, _ *bobbin.Pool) error {
		return bobbin.RunGroup(ctx, running(sleepFor(time.Hour)))
	},
	"Wait": func(ctx context.Context, _ *bobbin.Pool) error {
		p, err := bobbin.NewPool(bg, bobbin.Config{})
		if err != nil {
			return err
		}
		return errors.Join(awaitWith(ctx, submit(ctx, p, sleepFor(time.Hour))), p.Close())
	},
}

// busyForAnHour returns the pool that parkings need.
func busyForAnHour(t *testing.T) *bobbin.Pool {
	p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
	mustGo(t, p, hangOnPurpose)
	return p
}

// An exitingLog calls Goexit on any line, as t.Fatal does.
type exitingLog struct{ slog.Handler }

func newExitingLog() *slog.Logger { return slog.New(exitingLog{slog.NewTextHandler(nil, nil)}) }

func (exitingLog) Handle(context.Context, slog.Record) error { runtime.Goexit(); return nil }
