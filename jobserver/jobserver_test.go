//go:build linux || windows

package jobserver_test

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/jobserver"
)

// A fakeMake is make's side of a jobserver.
type fakeMake struct {
	address string
	put     func(tokens string)
	drain   func() (tokens string) // takes the free tokens, sorted
}

// eachStyle runs test against each kind of jobserver, starting with no tokens.
func eachStyle(t *testing.T, test func(t *testing.T, m fakeMake, c *jobserver.Client)) {
	for name, newMake := range styles {
		t.Run(name, func(t *testing.T) {
			m := newMake(t)
			test(t, m, connect(t, "-j4 --jobserver-auth="+m.address))
		})
	}
}

func connect(t *testing.T, makeflags string) *jobserver.Client {
	t.Helper()
	t.Setenv("MAKEFLAGS", makeflags)
	c, err := jobserver.FromEnv()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func acquire(t *testing.T, c *jobserver.Client) (release func()) {
	t.Helper()
	release, err := c.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return release
}

// waiter starts an Acquire, and gives it a chance to block.
func waiter(ctx context.Context, c *jobserver.Client) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.Acquire(ctx)
		result <- err
	}()
	for range 100 {
		runtime.Gosched()
	}
	return result
}

func wantFree(t *testing.T, m fakeMake, want int) {
	t.Helper()
	tokens := m.drain()
	if len(tokens) != want {
		t.Errorf("make has %d tokens, want %d", len(tokens), want)
	}
	m.put(tokens)
}

func TestOwnSlotIsTakenFirstAndFreedLast(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		m.put("++")
		first := acquire(t, c)
		wantFree(t, m, 2)
		second := acquire(t, c)
		wantFree(t, m, 1)
		first()
		wantFree(t, m, 2)
		second()
		wantFree(t, m, 2)
	})
}

func TestReleaseIsIdempotent(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		m.put("++")
		acquire(t, c)
		acquire(t, c)
		release := acquire(t, c)
		release()
		release()
		wantFree(t, m, 1)
	})
}

func TestWaiterGetsWhicheverSlotComesFree(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		for _, free := range []func(){acquire(t, c), func() { m.put("+") }} {
			result := waiter(t.Context(), c)
			if len(result) > 0 {
				t.Fatalf("Acquire returned %v with no slot free", <-result)
			}
			free()
			if err := <-result; err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAcquireEndsWithItsContext(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		release := acquire(t, c)
		ctx, cancel := context.WithCancelCause(t.Context())
		first, behind := waiter(ctx, c), waiter(ctx, c)
		cause := errors.New("no work left")
		cancel(cause)
		release()
		for _, result := range []<-chan error{first, behind, waiter(ctx, c)} {
			if err := <-result; err != cause {
				t.Errorf("got %v, want the context's cause", err)
			}
		}
	})
}

// A hookedContext calls a function each time that Err has its answer.
type hookedContext struct {
	context.Context
	hook func()
}

func (c hookedContext) Err() error {
	defer c.hook()
	return c.Context.Err()
}

func TestSlotThatComesFreeAfterACancelIsNotTaken(t *testing.T) {
	eachStyle(t, func(t *testing.T, _ fakeMake, c *jobserver.Client) {
		release := acquire(t, c)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := c.Acquire(hookedContext{ctx, func() { cancel(); release() }}); err != context.Canceled {
			t.Fatalf("got %v, want the context's cause", err)
		}
		acquire(t, c)
	})
}

func TestCancelRacingATokenLosesNothing(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		acquire(t, c)
		for range 300 {
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			wg.Go(func() {
				if release, err := c.Acquire(ctx); err == nil {
					release()
				}
			})
			runtime.Gosched()
			wg.Go(cancel)
			m.put("+")
			wg.Wait()
			if got := m.drain(); got != "+" {
				t.Fatalf("make has %q, want its one token", got)
			}
		}
	})
}

func TestCloseReturnsWhatIsHeld(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		m.put("++")
		acquire(t, c)
		acquire(t, c)
		late := acquire(t, c)
		first, behind := waiter(t.Context(), c), waiter(t.Context(), c)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		for _, result := range []<-chan error{first, behind, waiter(t.Context(), c)} {
			if err := <-result; !errors.Is(err, fs.ErrClosed) {
				t.Errorf("got %v, want fs.ErrClosed", err)
			}
		}
		late()
		wantFree(t, m, 2)
	})
}

func TestContendersStayWithinTheSlots(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		m.put("++")
		var running atomic.Int32
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 100 {
					release, err := c.Acquire(t.Context())
					if err != nil {
						t.Error(err)
						return
					}
					if n := running.Add(1); n > 3 {
						t.Errorf("%d run on 3 slots", n)
					}
					runtime.Gosched()
					running.Add(-1)
					release()
				}
			})
		}
		wg.Wait()
		wantFree(t, m, 2)
	})
}

func TestLastOptionCounts(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, _ *jobserver.Client) {
		for _, makeflags := range []string{
			"--jobserver-fds=" + m.address + " -j",
			"ks -j4\t--jobserver-auth=-2,-2  --jobserver-auth=" + m.address,
			"-j4\t--jobserver-auth=" + m.address,
			" -j4 --jobserver-auth=" + m.address + " -- --jobserver-auth=nonsense",
		} {
			m.put("+")
			c := connect(t, makeflags)
			acquire(t, c)
			acquire(t, c)
			wantFree(t, m, 0)
		}
	})
}

func TestCargosServerComesFirst(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, _ *jobserver.Client) {
		good := "-j --jobserver-fds=" + m.address + " --jobserver-auth=" + m.address
		for _, env := range []struct{ cargo, make string }{
			{good, ""},
			{good, "-j4 --jobserver-auth=-2,-2"},
			{good, "-j4 --jobserver-auth=900,901"},
			{"-j --jobserver-auth=900,901", good}, // something between closed Cargo's pipe
			{"-j", good},
		} {
			m.put("+")
			t.Setenv("CARGO_MAKEFLAGS", env.cargo)
			c := connect(t, env.make)
			acquire(t, c)
			acquire(t, c)
			wantFree(t, m, 0)
		}
	})
}

func TestErrorNamesTheVariable(t *testing.T) {
	t.Setenv("MAKEFLAGS", "")
	t.Setenv("CARGO_MAKEFLAGS", "-j --jobserver-auth=900,901")
	if _, err := jobserver.FromEnv(); err == nil || !strings.Contains(err.Error(), `CARGO_MAKEFLAGS names "900,901"`) {
		t.Errorf("got %v", err)
	}
}

func TestNoJobserver(t *testing.T) {
	for _, makeflags := range []string{
		"", "k", " -j", "-j1", `\`,
		"-j4 --jobserver-auth=3,4 --jobserver-auth=-2,-2",
		"-j4 --jobserver-auth=-1,4", "-j4 --jobserver-auth=3,-1",
		"-- X=1 --jobserver-auth=3,4",
		`-Idir\ --jobserver-auth=3,4`,
		"--jobserver-style=pipe",
	} {
		t.Setenv("MAKEFLAGS", makeflags)
		if c, err := jobserver.FromEnv(); c != nil || err != jobserver.ErrNoJobserver {
			t.Errorf("%q: got %v, want ErrNoJobserver", makeflags, err)
		}
	}
}

func TestMalformedFlagsAreAnError(t *testing.T) {
	for _, value := range []string{"", "=", "=3", "=3,", "=,4", "=a,b", "=3,4,5", "=-2,b", "=4294967299,4", "=fifo:", "=tcp:1"} {
		t.Setenv("MAKEFLAGS", "-j4 --jobserver-auth"+value)
		if c, err := jobserver.FromEnv(); c != nil || err == nil || errors.Is(err, jobserver.ErrNoJobserver) {
			t.Errorf("%q: got %v, want an error about the value", value, err)
		}
	}
}
