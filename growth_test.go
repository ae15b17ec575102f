package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func goroutinesCreated() int {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func TestCancellingTheParentOfManyFuturesStartsFewGoroutines(t *testing.T) {
	for name, derive := range map[string]func(context.Context, int) context.Context{
		"directly":       func(ctx context.Context, _ int) context.Context { return ctx },
		"through values": func(ctx context.Context, i int) context.Context { return context.WithValue(ctx, ctxKey{}, i) },
	} {
		bubble(t, name, func(t *testing.T) {
			n := scaled(100_000)
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.Unlimited})
			occupy(t, p, 1)
			runtime.GC() // the first starts a goroutine for each processor
			before := goroutinesCreated()
			ctx, cancel := context.WithCancel(bg)
			for i := range n {
				submit(derive(ctx, i), p, mustNotRun(t))
			}
			cancel()
			synctest.Wait()
			wantEqual(t, "Skipped", int(p.Stats().Skipped), n)
			wantBetween(t, "goroutines started", goroutinesCreated()-before, 0, 50)
		})
	}
}

// atTwoSizes reports the cost of an item at two sizes, which should be about the same.
func atTwoSizes(b *testing.B, run func(b *testing.B, n int)) {
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				run(b, n)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/item")
		})
	}
}

func benchCheck(b *testing.B, err error) {
	if err != nil {
		b.Error(err)
	}
}

func benchPool(b *testing.B, ctx context.Context, cfg bobbin.Config) *bobbin.Pool {
	p, err := bobbin.NewPool(ctx, cfg)
	if err != nil {
		b.Fatal(err)
	}
	return p
}

// crowd calls f on n goroutines, and lets the pool's only worker go on once all have started.
func crowd(b *testing.B, p *bobbin.Pool, n int, f func()) {
	var started, returned sync.WaitGroup
	started.Add(n)
	benchCheck(b, p.Go(bg, func(context.Context) { started.Wait() }))
	for range n {
		returned.Go(func() { started.Done(); f() })
	}
	returned.Wait()
}

func BenchmarkGrowthOfBlockedSubmitters(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 1, QueueSize: 1})
		crowd(b, p, n, func() { benchCheck(b, p.Go(bg, nop)) })
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfCallersOfAFullGroup(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 1})
		benchCheck(b, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			crowd(b, p, n, func() {
				for range 4 {
					g.Go(succeed)
				}
			})
			return nil
		}))
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfOpenGroups(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 1})
		crowd(b, p, n, func() { benchCheck(b, p.Group(bg, running(succeed))) })
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfGroupsThatAnotherPoolsTasksOpen(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		front, p := benchPool(b, bg, bobbin.Config{Workers: bobbin.Unlimited}), benchPool(b, bg, bobbin.Config{Workers: 1})
		var opened sync.WaitGroup
		opened.Add(n)
		benchCheck(b, p.Go(bg, func(context.Context) { opened.Wait() }))
		for range n {
			benchCheck(b, front.Go(bg, func(ctx context.Context) {
				benchCheck(b, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(succeed)) })
					opened.Done()
					return nil
				}))
			}))
		}
		benchCheck(b, errors.Join(front.Close(), p.Close()))
	})
}

func BenchmarkGrowthOfGroupsWhoseWorkersAreStarting(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		var starting, returned sync.WaitGroup
		var workers atomic.Int64
		starting.Add(n - 1)
		p := benchPool(b, bg, bobbin.Config{Workers: n, WorkerInit: func(context.Context) (any, func() error, error) {
			if workers.Add(1) > 1 {
				starting.Done()
				starting.Wait()
			}
			return nil, nil, nil
		}})
		for range n {
			returned.Go(func() {
				benchCheck(b, p.Group(bg, running(func(context.Context) error { starting.Wait(); return nil })))
			})
		}
		returned.Wait()
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfNestedFuturesWithContextsOfTheirOwn(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 2})
		var descend func(context.Context) error
		descend = func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if n--; n == 0 {
				return nil
			}
			return awaitWith(ctx, submit(ctx, p, descend))
		}
		benchCheck(b, descend(bg))
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfTasksThatWaitForOneKey(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		front, p := benchPool(b, bg, bobbin.Config{Workers: bobbin.Unlimited}), benchPool(b, bg, bobbin.Config{QueueSize: bobbin.Unlimited})
		var submitted sync.WaitGroup
		submitted.Add(n)
		benchCheck(b, p.Go(bg, func(context.Context) { submitted.Wait() }, bobbin.Key(1)))
		for range n {
			benchCheck(b, front.Go(bg, func(ctx context.Context) {
				f := submit(ctx, p, succeed, bobbin.Key(1))
				submitted.Done()
				benchCheck(b, awaitWith(ctx, f))
			}))
		}
		benchCheck(b, errors.Join(front.Close(), p.Close()))
	})
}

func BenchmarkGrowthOfRepeatedStopsAndAborts(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		ctx, s := bobbin.NewScope(bg, "app")
		gate := make(chan struct{})
		var started sync.WaitGroup
		started.Add(n)
		for i := range n {
			p := benchPool(b, ctx, bobbin.Config{Name: fmt.Sprint(i), Workers: 1})
			benchCheck(b, p.Go(bg, func(context.Context) { started.Done(); <-gate }))
		}
		started.Wait()
		for range n {
			s.Stop()
		}
		for range n {
			s.Abort(errAbort)
		}
		close(gate)
		if err := s.Close(); !errors.Is(err, errAbort) {
			b.Error(err)
		}
	})
}

// A fieldsError cannot be compared with ==.
type fieldsError []int

func (e fieldsError) Error() string { return fmt.Sprint("bad fields ", []int(e)) }

func BenchmarkGrowthOfUncomparableErrors(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		err := bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
			for i := range n {
				g.Go(failWith(fieldsError{i}))
			}
			return nil
		}, bobbin.KeepGoing(), bobbin.Limit(2))
		if _, ok := errors.AsType[fieldsError](err); !ok {
			b.Error(err)
		}
	})
}

func BenchmarkGrowthOfPoolsOfOneName(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		ctx, s := bobbin.NewScope(bg, "app")
		pools := make([]*bobbin.Pool, n)
		for i := range pools {
			pools[i] = benchPool(b, ctx, bobbin.Config{})
		}
		for i := range n { // the oldest and the newest name come free in turn
			at := i % 2 * (n - 1)
			benchCheck(b, pools[at].Close())
			pools[at] = benchPool(b, ctx, bobbin.Config{})
			benchPool(b, ctx, bobbin.Config{})
		}
		benchCheck(b, s.Close())
	})
}

func BenchmarkGrowthOfNestingBesideAParkedWorker(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 3})
		gate, started := make(chan struct{}), make(chan struct{})
		slow := submit(bg, p, func(context.Context) error { close(started); <-gate; return nil })
		<-started
		submit(bg, p, func(ctx context.Context) error { return awaitWith(ctx, slow) })
		var descend func(context.Context) error
		descend = func(ctx context.Context) error {
			if n--; n == 0 {
				return nil
			}
			return p.Group(ctx, running(descend))
		}
		benchCheck(b, descend(bg))
		close(gate)
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfFuturesUnderOneCancel(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p, gate := benchPool(b, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.Unlimited}), make(chan struct{})
		benchCheck(b, p.Go(bg, func(context.Context) { <-gate }))
		ctx, cancel := context.WithCancel(bg)
		futures := make([]*bobbin.Future[int], n)
		for i := range futures {
			futures[i] = submit(ctx, p, succeed)
		}
		cancel()
		for _, f := range futures {
			<-f.Done()
		}
		close(gate)
		benchCheck(b, p.Close())
	})
}

func BenchmarkGrowthOfResubmitsFromAToken(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		p := benchPool(b, bg, bobbin.Config{Workers: 1})
		var again bobbin.Task
		again = func(ctx context.Context) {
			if n--; n > 0 && ctx.Value(ctxKey{}) == nil { // a missing key searches the whole chain
				token := cancellation.New(ctx)
				defer token.Cancel(nil)
				benchCheck(b, p.Go(token, again))
			}
		}
		benchCheck(b, errors.Join(p.Go(bg, again), p.Close()))
	})
}

func BenchmarkGrowthOfTasksThatPassOnALargeCause(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, n int) {
		errs := make([]error, n)
		for i := range errs {
			errs[i] = fmt.Errorf("bad record %d", i)
		}
		cause := errors.Join(errs...)
		var started sync.WaitGroup
		started.Add(n)
		err := bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
			for range n {
				g.Go(func(ctx context.Context) error { started.Done(); <-ctx.Done(); return context.Cause(ctx) })
			}
			started.Wait()
			return cause
		})
		if !errors.Is(err, cause) {
			b.Error("the group lost its cause")
		}
	})
}
