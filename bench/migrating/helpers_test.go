package migrating

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
)

var (
	errFirst  = errors.New("first")
	errSecond = errors.New("second")

	background = context.Background()
)

// bubble runs one library's side of a test on a fake clock. pond's Stop cannot
// be called there, since it uses a global pool.
func bubble(t *testing.T, library string, f func(t *testing.T)) {
	t.Run(library, func(t *testing.T) { synctest.Test(t, f) })
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// is checks that err is target, which may be nil.
func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v, want %v", err, target)
	}
}

func panicOf(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// endsTheProgram runs f in a child process, and checks that it dies of a panic
// which f's caller cannot recover.
func endsTheProgram(t *testing.T, f func()) {
	const variable = "MIGRATING_CHILD"
	if os.Getenv(variable) != "" {
		panicOf(f)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	if out, err := child.CombinedOutput(); err == nil || !strings.Contains(string(out), "panic: ") {
		t.Errorf("the child ended with %v and printed:\n%s", err, out)
	}
}

// A gate holds tasks until it is opened, and counts them.
type gate struct {
	opened  chan struct{}
	entered atomic.Int64
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

func (g *gate) open() { close(g.opened) }

func (g *gate) pass() {
	g.entered.Add(1)
	<-g.opened
}

func (g *gate) task(context.Context) { g.pass() }

func (g *gate) fallible(context.Context) error {
	g.pass()
	return nil
}

// started returns how many tasks have reached the gate once the bubble is quiet.
func (g *gate) started() int {
	synctest.Wait()
	return int(g.entered.Load())
}

// progress calls submit n times on another goroutine, and returns how many of
// the calls came back without blocking. done closes after the last.
func progress(n int, submit func()) (returned int, done <-chan struct{}) {
	var count atomic.Int64
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		for range n {
			submit()
			count.Add(1)
		}
	}()
	synctest.Wait()
	return int(count.Load()), finished
}

func blocks(f func()) bool {
	returned, _ := progress(1, f)
	return returned == 0
}

func newPool(t *testing.T, cfg bobbin.Config) *bobbin.Pool {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	p, err := bobbin.NewPool(background, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() }) // the tests that care have asked already
	return p
}
