package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// A randomChain is a pipeline that passes 0 to n-1 through stages drawn from a seed.
type randomChain struct {
	*testing.T
	dice    *rand.Rand
	pools   []*bobbin.Pool // the first is the one whose task may consume the chain
	source  parallel.Source[int]
	n       int
	ordered bool
	failing int // the value on which a stage fails, or -1
}

type steadyRate time.Duration

func (r steadyRate) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Duration(r)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type slots chan struct{}

func (s slots) Acquire(ctx context.Context) (func(), error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *randomChain) oneIn(n int) bool { return c.dice.IntN(n) == 0 }

func (c *randomChain) addPool() {
	cfg := bobbin.Config{Workers: 1 + c.dice.IntN(2)}
	switch c.dice.IntN(8) {
	case 0:
		cfg.QueueSize = bobbin.NoQueue
	case 1:
		cfg.Rate = steadyRate(time.Millisecond)
	case 2:
		cfg.Spares = 1
	case 3:
		cfg.Slots = make(slots, 1)
	case 4:
		cfg.Workers = bobbin.Unlimited
	}
	p, err := bobbin.NewPool(context.Background(), cfg)
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { _ = p.Close() })
	c.Logf("pool %p: %+v", p, cfg)
	c.pools = append(c.pools, p)
}

func (c *randomChain) addBatch() {
	size, maxWait := 1+c.dice.IntN(20), []time.Duration{0, time.Millisecond, time.Second}[c.dice.IntN(3)]
	c.Logf("Batch(%d, %v)", size, maxWait)
	batches := parallel.Batch(c.source, size, maxWait)
	c.source = func(ctx context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for batch, err := range batches(ctx) {
				if err != nil && !yield(0, err) || slices.ContainsFunc(batch, func(x int) bool { return !yield(x, nil) }) {
					return
				}
			}
		}
	}
}

func (c *randomChain) addPipe(shared *bobbin.Resource) {
	p := append(c.pools, nil)[c.dice.IntN(len(c.pools)+1)]
	var opts []bobbin.GroupOption
	for _, o := range []bobbin.GroupOption{
		bobbin.Limit(1 + c.dice.IntN(3)), bobbin.Uses(shared, 1), bobbin.TaskTimeout(time.Hour),
		bobbin.Retry(bobbin.Backoff(2, time.Millisecond, time.Second)), bobbin.KeepGoing(),
	} {
		if c.oneIn(5) {
			opts = append(opts, o)
		}
	}
	if c.oneIn(5) {
		opts, c.ordered = append(opts, parallel.Unordered()), false
	}
	slowEvery, fails := 1+c.dice.IntN(50), -1
	if c.failing < 0 && c.oneIn(6) {
		fails = c.dice.IntN(c.n)
		c.failing = fails
	}
	c.Logf("Pipe(%p, %#v), failing on %d", p, opts, fails)
	c.source = parallel.Pipe(p, c.source, func(_ context.Context, x int) (int, error) {
		if x%slowEvery == 0 {
			time.Sleep(3 * time.Millisecond)
		}
		if x == fails {
			return 0, errBoom
		}
		return x, nil
	}, opts...)
}

// consume ranges over the chain, calls fault on the way, and checks what it gets.
// If cause is not nil, the fault may cut the chain short with that error.
func (c *randomChain) consume(ctx context.Context, fault func(), cause error) {
	var got []int
	var failed error
	at := c.dice.IntN(c.n)
	for x, err := range c.source(ctx) {
		if failed = err; err != nil {
			break
		}
		if got = append(got, x); len(got) == at+1 {
			fault()
		}
	}
	switch {
	case failed == nil && len(got) != c.n:
		c.Errorf("%d of %d values, and no error", len(got), c.n)
	case failed != nil && !errors.Is(failed, cause) && (c.failing < 0 || !errors.Is(failed, errBoom)):
		c.Errorf("it ended with %v", failed)
	}
	if !c.ordered {
		slices.Sort(got)
	}
	for i, x := range got {
		if c.ordered && x != i || i > 0 && x == got[i-1] || x == c.failing {
			c.Fatalf("result %d is %d", i, x)
		}
	}
}

// A hang shows as a deadlock of the bubble.
func TestRandomChainsNeitherHangNorLoseAnItem(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &randomChain{T: t, dice: rand.New(rand.NewPCG(seed, 0)), ordered: true, failing: -1}
				c.n = 1 + c.dice.IntN(300)
				c.addPool()
				c.addPool()
				c.source = func(context.Context) iter.Seq2[int, error] {
					return func(yield func(int, error) bool) {
						upTo(c.n)(func(x int) bool { return yield(x, nil) })
					}
				}
				shared := bobbin.NewResource("shared", 2)
				for range 1 + c.dice.IntN(4) {
					if c.oneIn(4) {
						c.addBatch()
					} else {
						c.addPipe(shared)
					}
				}
				c.run()
			})
		})
	}
}

func (c *randomChain) run() {
	ctx, cancel := context.WithCancelCause(c.Context())
	defer cancel(nil)
	home, inside, cut := c.pools[0], c.oneIn(2), errors.New("cut short")
	fault, cause := func() {}, error(nil)
	kind := c.dice.IntN(6)
	stopFirst := c.oneIn(3)
	c.Logf("fault %d, inside a task: %v, on a stopped pool: %v", kind, inside, inside && stopFirst)
	switch kind {
	case 0:
		fault, cause = func() { cancel(cut) }, cut
	case 1:
		fault, cause = func() { c.pools[1].Abort(cut) }, cut
	case 2:
		fault = home.Stop
	case 3:
		if inside {
			fault = home.Pause // what a running task awaits still runs
		}
	}
	if !inside {
		c.consume(ctx, fault, cause)
		return
	}
	<-bobbin.Submit(ctx, home, func(ctx context.Context) (int, error) {
		if stopFirst {
			home.Stop() // its own tasks may still open groups
		}
		c.consume(ctx, fault, cause)
		return 0, nil
	}).Done()
}
