package bobbin_test

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
)

// blockWorker keeps one of p's workers until release is called.
func blockWorker(p *bobbin.Pool, opts ...bobbin.TaskOption) (f *bobbin.Future[int], release func()) {
	gate, started := make(chan struct{}), make(chan struct{})
	f = submit(bg, p, func(context.Context) error { close(started); <-gate; return nil }, opts...)
	<-started
	return f, func() { close(gate) }
}

func BenchmarkGrowthOfDropsFromAFullKey(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{
			Workers: 1, QueueSize: bobbin.Unlimited, KeyQueueSize: n / 2,
			WhenFull: bobbin.DropOldest, OnDrop: func(context.Context, bobbin.Dropped) {},
		})
		_, release := blockWorker(p)
		for i := range n {
			benchCheck(b, p.Go(bg, nop, bobbin.Key(1), bobbin.Priority(i%3)))
		}
		release()
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfDropsAmongHeldTasks(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{QueueSize: n / 2, WhenFull: bobbin.DropOldest, OnDrop: func(context.Context, bobbin.Dropped) {}})
		for i := range n {
			benchCheck(b, p.Go(bg, nop, bobbin.Delay(time.Duration(i%4)*time.Hour), bobbin.Priority(i)))
		}
		p.Abort(errAbort)
		if err := p.Close(); !errors.Is(err, errAbort) {
			b.Error(err)
		}
	})
}

func BenchmarkGrowthOfPausesAmongTasksWithPriorities(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.Unlimited})
		_, release := blockWorker(p)
		for i := range n {
			p.Pause()
			benchCheck(b, p.Go(bg, nop, bobbin.Priority(i%10)))
			p.Resume()
		}
		release()
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfNestedGroupsWithOptions(b *testing.B) {
	for name, parked := range map[string]bool{"alone": false, "beside a parked worker": true} {
		b.Run(name, func(b *testing.B) {
			atTwoSizes(b, func(b *testing.B, n int) {
				p := benchPool(b, bg, bobbin.Config{Workers: 2})
				slow, release := blockWorker(p)
				if parked {
					submit(bg, p, func(ctx context.Context) error { return awaitWith(ctx, slow) })
					benchCheck(b, p.Resize(3))
				}
				var descend func(context.Context) error
				descend = func(ctx context.Context) error {
					if n--; n == 0 {
						return nil
					}
					return p.Group(ctx, running(descend, succeed), bobbin.Priority(1))
				}
				benchCheck(b, await(submit(bg, p, descend)))
				release()
				benchCheck(b, p.Close())
			})
		})
	}
}

// Every worker waits, each for a task that needs a share of one resource.
func BenchmarkGrowthOfWaitersForOneResource(b *testing.B) {
	for name, wait := range map[string]func(context.Context, *bobbin.Pool, bobbin.Option) error{
		"future": func(ctx context.Context, p *bobbin.Pool, o bobbin.Option) error {
			return awaitWith(ctx, submit(ctx, p, succeed, o))
		},
		"group": func(ctx context.Context, p *bobbin.Pool, o bobbin.Option) error {
			return p.Group(ctx, running(succeed), o)
		},
		"RunGroup": func(ctx context.Context, _ *bobbin.Pool, o bobbin.Option) error {
			return bobbin.RunGroup(ctx, running(succeed), o)
		},
	} {
		for size, workers := range map[string]int{"Unlimited": bobbin.Unlimited, "256": 256, "one each": 0} {
			b.Run(name+"/"+size, func(b *testing.B) {
				atTwoSizes(b, func(b *testing.B, n int) {
					workers := cmp.Or(workers, n+1)
					p, r := benchPool(b, bg, bobbin.Config{Workers: workers, QueueSize: queueFor(workers)}), bobbin.NewResource("r", 10)
					_, release := blockWorker(p, bobbin.Uses(r, 10))
					for i := range n {
						uses := bobbin.Uses(r, int64(1+i%8))
						benchCheck(b, p.Go(bg, func(ctx context.Context) { benchCheck(b, wait(ctx, p, uses)) }))
					}
					releaseOnceParked(p, min(n, workers-1), release)
					benchCheck(b, p.Close())
				})
			})
		}
	}
}

func releaseOnceParked(p *bobbin.Pool, n int, release func()) {
	for p.Stats().Parked < n {
		time.Sleep(time.Millisecond)
	}
	release()
}

// queueFor returns a QueueSize with no bound, which Unlimited workers have anyway.
func queueFor(workers int) int {
	if workers == bobbin.Unlimited {
		return 0
	}
	return bobbin.Unlimited
}

// One task waits for many, nearly all of which lack a share or a place at any moment.
func BenchmarkGrowthOfHeldTasksThatOneTaskAwaits(b *testing.B) {
	type options = []bobbin.TaskOption
	inGroup := func(opts ...bobbin.GroupOption) func(context.Context, *bobbin.Pool, []options, func()) error {
		return func(ctx context.Context, p *bobbin.Pool, tasks []options, release func()) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				started := make(chan struct{})
				g.Go(func(context.Context) error {
					close(started)
					for i, opts := range tasks {
						g.Go(succeed, append(opts, bobbin.Key(i/2))...)
					}
					releaseOnceParked(p, 1, release)
					return nil
				})
				<-started
				return nil
			}, opts...)
		}
	}
	for name, wait := range map[string]func(context.Context, *bobbin.Pool, []options, func()) error{
		"After": func(ctx context.Context, p *bobbin.Pool, tasks []options, release func()) error {
			var all []*bobbin.Future[int]
			for _, opts := range tasks {
				all = append(all, submit(ctx, p, succeed, opts...))
			}
			go releaseOnceParked(p, 1, release)
			return awaitWith(ctx, submit(ctx, p, succeed, bobbin.After(all...)))
		},
		"group": inGroup(),
		"Limit": inGroup(bobbin.Limit(1)),
	} {
		for shares, share := range map[string]func(i int) int64{
			"no share":     func(int) int64 { return 0 },
			"equal shares": func(int) int64 { return 1 << 20 },
			"many sizes":   func(i int) int64 { return 1<<20 - int64(i) },
		} {
			if name == "After" && share(0) == 0 {
				continue // nothing would hold them
			}
			b.Run(name+"/"+shares, func(b *testing.B) {
				atTwoSizes(b, func(b *testing.B, n int) {
					p, r := benchPool(b, bg, bobbin.Config{Workers: 4, QueueSize: bobbin.Unlimited}), bobbin.NewResource("r", 1<<20)
					_, release := blockWorker(p, bobbin.Uses(r, 1<<20))
					tasks := make([]options, n)
					for i := range tasks {
						tasks[i] = options{bobbin.Uses(r, share(i))}
					}
					waiter := func(ctx context.Context) error { return wait(ctx, p, tasks, release) }
					benchCheck(b, await(submit(bg, p, waiter, bobbin.Uses(r.For("waiter"), 1))))
					benchCheck(b, p.Close())
				})
			})
		}
	}
}

func BenchmarkGrowthOfSharesOfOneTask(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p, r := benchPool(b, bg, bobbin.Config{}), bobbin.NewResource("r", 1)
		opts := make([]bobbin.TaskOption, n)
		for i := range opts {
			opts[i] = bobbin.Uses(r.For(strconv.Itoa(i)), 1)
		}
		benchCheck(b, await(submit(bg, p, succeed, opts...)))
		benchCheck(b, p.Close())
	})
}

// A pool's tasks take most of a resource in turn, and each time it comes free is enough for all of the group's.
func BenchmarkGrowthOfSmallRequestsThatLoseAFreedShare(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p, r := benchPool(b, bg, bobbin.Config{Workers: 4, QueueSize: bobbin.Unlimited}), bobbin.NewResource("r", int64(n+1))
		most, other := bobbin.Uses(r, int64(n)), benchPool(b, bg, bobbin.Config{})
		_, releaseRest := blockWorker(other, bobbin.Uses(r, 1))
		_, release := blockWorker(p, most)
		submit(bg, other, succeed, bobbin.Uses(r, int64(n+1))) // so that all the others must pass
		large := submit(bg, p, func(ctx context.Context) error { return p.Group(ctx, addedByATask(n, most)) })
		releaseOnceParked(p, 1, func() {})
		submit(bg, p, func(ctx context.Context) error { return bobbin.RunGroup(ctx, addedByATask(n, bobbin.Uses(r, 1))) })
		releaseOnceParked(p, 2, release)
		benchCheck(b, await(large))
		releaseRest()
		benchCheck(b, errors.Join(p.Close(), other.Close()))
	})
}

// addedByATask is a body with n tasks, which may be more than its backlog would let it add itself.
func addedByATask(n int, opts ...bobbin.TaskOption) groupBody {
	return func(ctx context.Context, g *bobbin.Group) error {
		added := make(chan error, 1)
		g.Go(func(context.Context) error { added <- repeating(n, succeed, opts...)(ctx, g); return nil })
		return <-added
	}
}

func BenchmarkGrowthOfPoolsThatWaitForOneResource(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		memory := bobbin.NewResource("memory", int64(n/2))
		owner := benchPool(b, bg, bobbin.Config{Workers: 1})
		_, release := blockWorker(owner, bobbin.Uses(memory, int64(n/2)))
		pools := []*bobbin.Pool{owner}
		for range n {
			p := benchPool(b, bg, bobbin.Config{Workers: 1})
			benchCheck(b, p.Go(bg, nop, bobbin.Uses(memory, 1)))
			pools = append(pools, p)
		}
		release()
		for _, p := range pools {
			benchCheck(b, p.Close())
		}
	})
}
