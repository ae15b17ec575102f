package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
)

var errBoom = errors.New("boom")

// A site is a place to run a call: a pool, or none, and the options that go with it.
type site struct {
	pool    *bobbin.Pool
	workers int
	limit   []bobbin.GroupOption
}

func (s site) opts(more ...bobbin.GroupOption) []bobbin.GroupOption { return append(more, s.limit...) }

func newPool(t *testing.T, workers int) *bobbin.Pool {
	t.Helper()
	p, err := bobbin.NewPool(context.Background(), bobbin.Config{Workers: workers})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// everywhere runs test in a bubble on pools of several sizes, and with none.
func everywhere(t *testing.T, test func(t *testing.T, s site)) {
	for _, c := range []struct{ pool, limit int }{{1, 0}, {2, 0}, {8, 0}, {bobbin.Unlimited, 4}, {0, 3}} {
		t.Run(fmt.Sprintf("pool=%d,limit=%d", min(c.pool, 999), c.limit), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := site{workers: c.pool}
				if c.pool > 0 {
					s.pool = newPool(t, c.pool)
				}
				if c.limit > 0 {
					s.workers, s.limit = c.limit, []bobbin.GroupOption{bobbin.Limit(c.limit)}
				}
				test(t, s)
			})
		})
	}
}

// upTo yields 0 to n-1.
func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

// A barrier holds its callers until n have arrived.
type barrier struct {
	missing atomic.Int64
	open    chan struct{}
}

func newBarrier(n int) *barrier {
	b := &barrier{open: make(chan struct{})}
	b.missing.Store(int64(n))
	return b
}

func (b *barrier) wait() {
	if b.missing.Add(-1) == 0 {
		close(b.open)
	}
	<-b.open
}

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

// wantPanicError checks that f panics with errBoom, wrapped once. It returns
// the task's name and stack.
func wantPanicError(t *testing.T, f func()) (task, stack string) {
	t.Helper()
	v := panicOf(f)
	pe, ok := v.(*bobbin.PanicError)
	if !ok || pe.Value != any(errBoom) {
		t.Fatalf("panicked with %#v, want a *PanicError of errBoom", v)
	}
	return pe.Task, string(pe.Stack)
}

// wantErr checks that err is want itself, not a wrapper or a summary.
func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if err != want { //nolint:errorlint // identity is the point
		t.Errorf("got error %v, want %v", err, want)
	}
}

// An itemError is the failure of the item with that index.
type itemError int

func (e itemError) Error() string { return fmt.Sprint("item ", int(e)) }

// parts lists the errors that err summarizes.
func parts(err error) []error {
	if many, ok := err.(interface{ Unwrap() []error }); ok {
		return many.Unwrap()
	}
	return []error{err}
}
