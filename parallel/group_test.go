package parallel_test

// These tests hold every function that takes an item at a time to a group's rules.

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/parallel"
)

type (
	itemFunc = func(ctx context.Context, i int) error
	loopFunc = func(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error
)

func viaChunks(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error {
	// These tests are so short that each chunk is one item.
	return parallel.Chunks(ctx, p, n, func(ctx context.Context, lo, _ int) error { return f(ctx, lo) }, opts...)
}

func viaMap(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error {
	_, err := parallel.Map(ctx, p, slices.Collect(upTo(n)), func(ctx context.Context, i int) (int, error) { return i, f(ctx, i) }, opts...)
	return err
}

func viaStream(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error {
	var errs []error
	for _, err := range parallel.Stream(ctx, p, upTo(n), func(ctx context.Context, i int) (int, error) { return i, f(ctx, i) }, opts...) {
		errs = append(errs, err)
	}
	return cancellation.Summarize(errs...)
}

func eachLoop(t *testing.T, test func(t *testing.T, loop loopFunc)) {
	for name, loop := range map[string]loopFunc{"For": parallel.For, "Chunks": viaChunks, "Map": viaMap, "Stream": viaStream} {
		t.Run(name, func(t *testing.T) { test(t, loop) })
	}
}

func eachLoopEverywhere(t *testing.T, test func(t *testing.T, s site, loop loopFunc)) {
	eachLoop(t, func(t *testing.T, loop loopFunc) {
		everywhere(t, func(t *testing.T, s site) { test(t, s, loop) })
	})
}

func eachLoopInBubble(t *testing.T, test func(t *testing.T, loop loopFunc)) {
	eachLoop(t, func(t *testing.T, loop loopFunc) {
		synctest.Test(t, func(t *testing.T) { test(t, loop) })
	})
}

func TestCountBelowOneDoesNothing(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, n := range []int{0, -1} {
			wantErr(t, loop(t.Context(), s.pool, n, func(context.Context, int) error { return errBoom }), nil)
		}
	})
}

func TestItemsUseEveryWorkerAndNoMore(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		start := time.Now()
		wantErr(t, loop(t.Context(), s.pool, 48, func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}, s.opts()...), nil)
		if took, want := time.Since(start), time.Duration(48/s.workers)*time.Second; took != want {
			t.Errorf("took %v, want %v", took, want)
		}
	})
}

func TestNilPoolRunsGOMAXPROCSItemsAtOnce(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		start := time.Now()
		wantErr(t, loop(t.Context(), nil, 3*runtime.GOMAXPROCS(0), func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}), nil)
		if took := time.Since(start); took != 3*time.Second {
			t.Errorf("took %v, want 3s", took)
		}
	})
}

func TestItemsThatWaitForEachOtherFinishWhereverTheyLie(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, c := range []struct{ n, first int }{{s.workers, 0}, {500, 0}, {500, 247}, {500, 500 - s.workers}} {
			b := newBarrier(s.workers)
			wantErr(t, loop(t.Context(), s.pool, c.n, func(_ context.Context, i int) error {
				if c.first <= i && i < c.first+s.workers {
					b.wait()
				}
				return nil
			}, s.opts()...), nil)
		}
	})
}

func TestUnlimitedPoolRunsEveryItemAtOnce(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		b := newBarrier(300)
		wantErr(t, loop(t.Context(), newPool(t, bobbin.Unlimited), 300, func(context.Context, int) error {
			b.wait()
			return nil
		}), nil)
	})
}

func TestWorkersAddedByResizeJoinIn(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p, b := newPool(t, 1), newBarrier(4)
		time.AfterFunc(time.Second, func() { wantErr(t, p.Resize(4), nil) })
		wantErr(t, loop(t.Context(), p, 4, func(context.Context, int) error {
			b.wait()
			return nil
		}), nil)
	})
}

func TestLongLoopLetsOtherTasksRun(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p, start := newPool(t, 1), time.Now()
		var ranAfter time.Duration
		wantErr(t, loop(t.Context(), p, 100, func(ctx context.Context, i int) error {
			time.Sleep(time.Second)
			if i > 0 {
				return nil
			}
			return p.Go(ctx, func(context.Context) { ranAfter = time.Since(start) })
		}), nil)
		wantErr(t, p.Close(), nil)
		if ranAfter > 50*time.Second {
			t.Errorf("the other task ran after %v", ranAfter)
		}
	})
}

func TestFinishedLoopDoesNotWaitForABusyPool(t *testing.T) {
	for _, last := range []error{nil, errBoom} {
		eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
			p, returned := newPool(t, 1), make(chan struct{})
			defer close(returned)
			wantErr(t, loop(t.Context(), p, 2, func(ctx context.Context, i int) error {
				if i == 0 {
					return nil
				}
				// Its priority takes it past the loop's spare task.
				wantErr(t, p.Go(ctx, func(context.Context) { <-returned }, bobbin.Priority(1)), nil)
				return last
			}, bobbin.KeepGoing()), last)
		})
	}
}

func TestLoopThatEndsOnABusyPoolWaitsForTheCallbacksOfItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, returned := newPool(t, 1), make(chan struct{})
		defer close(returned)
		var called atomic.Bool
		wantErr(t, parallel.For(t.Context(), p, 2, func(ctx context.Context, i int) error {
			if i > 0 {
				return p.Go(ctx, func(context.Context) { <-returned }, bobbin.Priority(1))
			}
			_, err := cancellation.Register(cancellation.New(ctx), func(error) { time.Sleep(time.Minute); called.Store(true) })
			return err
		}), nil)
		if !called.Load() {
			t.Error("a callback outlived the loop")
		}
	})
}

func TestSlowItemIsNotCancelledAlongWithTheSpareTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		both := newBarrier(2)
		wantErr(t, parallel.For(t.Context(), p, 10, func(ctx context.Context, i int) error {
			switch i {
			case 0:
				both.wait()
				time.Sleep(time.Second)
			case 9:
				both.wait()
				// The worker that runs out of items takes one of these, and leaves the spare queued.
				for range 4 {
					wantErr(t, p.Go(ctx, func(context.Context) { time.Sleep(time.Minute) }), nil)
				}
			}
			return ctx.Err()
		}), nil)
	})
}

func TestLoopThatHasThePoolToItselfSkipsNothing(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p := newPool(t, 1)
		wantErr(t, loop(t.Context(), p, 10, func(context.Context, int) error { return nil }), nil)
		if s := p.Stats(); s.Skipped != 0 {
			t.Errorf("%d tasks were skipped", s.Skipped)
		}
	})
}

func TestCallsNest(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		var leaves atomic.Int64
		var descend func(ctx context.Context, depth int) error
		descend = func(ctx context.Context, depth int) error {
			if depth == 0 {
				leaves.Add(1)
				return nil
			}
			return loop(ctx, s.pool, 4, func(ctx context.Context, _ int) error { return descend(ctx, depth-1) }, s.opts()...)
		}
		wantErr(t, descend(t.Context(), 3), nil)
		if leaves.Load() != 64 {
			t.Errorf("%d leaves, want 64", leaves.Load())
		}
	})
}

func TestFirstErrorCancelsTheRestAndEchoesAreDropped(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		var started, ended atomic.Int64
		err := loop(t.Context(), s.pool, 100, func(ctx context.Context, i int) error {
			defer ended.Add(1)
			if int(started.Add(1)) == s.workers {
				return errBoom
			}
			<-ctx.Done()
			wantErr(t, context.Cause(ctx), errBoom)
			time.Sleep(time.Second)
			return fmt.Errorf("echo: %w", []error{ctx.Err(), errBoom}[i%2])
		}, s.opts()...)
		wantErr(t, err, errBoom)
		if n := int64(s.workers); started.Load() != n || ended.Load() != n {
			t.Errorf("%d started and %d ended, want %d", started.Load(), ended.Load(), n)
		}
	})
}

func TestErrorsComeInInputOrder(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		err := loop(t.Context(), s.pool, s.workers, func(_ context.Context, i int) error {
			time.Sleep(time.Duration(100-i) * time.Second)
			return itemError(i)
		}, s.opts()...)
		var want []error
		for i := range s.workers {
			want = append(want, itemError(i))
		}
		if !slices.Equal(parts(err), want) {
			t.Errorf("got %v, want %v", parts(err), want)
		}
	})
}

func TestKeepGoingRunsEverythingAndReturnsEveryError(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		var ran atomic.Int64
		err := loop(t.Context(), s.pool, 200, func(ctx context.Context, i int) error {
			ran.Add(1)
			switch i {
			case 0, 150:
				return itemError(i)
			case 20:
				return context.Canceled // not an echo: nothing was cancelled
			case 100:
				runtime.Goexit()
			}
			return ctx.Err()
		}, s.opts(bobbin.KeepGoing())...)
		want := []error{itemError(0), context.Canceled, bobbin.ErrGoexit, itemError(150)}
		if !slices.Equal(parts(err), want) || ran.Load() != 200 {
			t.Errorf("%d ran and gave %v, want 200 and %v", ran.Load(), parts(err), want)
		}
	})
}

func TestNoItemStartsAfterCancellation(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, opts := range [][]bobbin.GroupOption{s.opts(), s.opts(bobbin.KeepGoing())} {
			ctx, cancel := context.WithCancelCause(t.Context())
			var started atomic.Int64
			b := newBarrier(s.workers)
			item := func(context.Context, int) error {
				if int(started.Add(1)) == s.workers {
					cancel(errBoom)
				}
				b.wait()
				return nil
			}
			wantErr(t, loop(ctx, s.pool, 1000, item, opts...), errBoom)
			wantErr(t, loop(ctx, s.pool, 1000, item, opts...), errBoom)
			if int(started.Load()) != s.workers {
				t.Errorf("%d items started, want %d", started.Load(), s.workers)
			}
		}
	})
}

func TestItemsSeeTheCallersValuesAndDeadline(t *testing.T) {
	type key struct{}
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), key{}, 1), time.Minute)
		defer cancel()
		wantErr(t, loop(ctx, s.pool, 20, func(ctx context.Context, _ int) error {
			if _, ok := ctx.Deadline(); !ok || ctx.Value(key{}) != 1 {
				return errBoom
			}
			<-ctx.Done()
			return ctx.Err()
		}, s.opts()...), context.DeadlineExceeded)
	})
}

func explode() { panic(errBoom) }

func TestPanicJoinsTheOthersAndReachesTheCaller(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, opts := range [][]bobbin.GroupOption{s.opts(), s.opts(bobbin.KeepGoing())} {
			var started, ended atomic.Int64
			_, stack := wantPanicError(t, func() {
				_ = loop(t.Context(), s.pool, 100, func(ctx context.Context, _ int) error {
					defer ended.Add(1)
					if int(started.Add(1)) == s.workers {
						explode()
					}
					<-ctx.Done()
					time.Sleep(time.Second)
					return nil
				}, opts...)
			})
			if n := int64(s.workers); started.Load() != n || ended.Load() != n {
				t.Errorf("%d started and %d ended, want %d", started.Load(), ended.Load(), n)
			}
			if !strings.Contains(stack, "explode") {
				t.Errorf("the stack does not show where the panic began:\n%s", stack)
			}
		}
	})
}

func TestGoexitFailsTheCall(t *testing.T) {
	eachLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		wantErr(t, loop(t.Context(), s.pool, 100, func(_ context.Context, i int) error {
			if i == 40 {
				runtime.Goexit()
			}
			return nil
		}, s.opts()...), bobbin.ErrGoexit)
	})
}

func TestStopLetsACallFinishAndRefusesTheNext(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p := newPool(t, 2)
		var ran atomic.Int64
		item := func(context.Context, int) error {
			p.Stop()
			ran.Add(1)
			time.Sleep(time.Second)
			return nil
		}
		wantErr(t, loop(t.Context(), p, 300, item), nil)
		if err := loop(t.Context(), p, 300, item); !errors.Is(err, bobbin.ErrStopped) || ran.Load() != 300 {
			t.Errorf("got %v after %d items, want ErrStopped after 300", err, ran.Load())
		}
	})
}

func TestAbortFailsACallWithItsCause(t *testing.T) {
	eachLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p := newPool(t, 2)
		time.AfterFunc(time.Second, func() { p.Abort(errBoom) })
		err := loop(t.Context(), p, 100, func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return itemError(0)
		})
		if !errors.Is(err, errBoom) || !errors.Is(err, bobbin.ErrDropped) || strings.Count(err.Error(), "item 0") != 1 {
			t.Errorf("got %v, want the item's error, ErrDropped and the cause", err)
		}
	})
}

func explodeItem(context.Context, int) (int, error) { panic(errBoom) }

func TestTasksAreNamedAfterTheCallersFunction(t *testing.T) {
	for want, opts := range map[string][]bobbin.GroupOption{"parallel_test.explodeItem": nil, "thumbnail": {bobbin.Name("thumbnail")}} {
		for _, call := range []func(){
			func() { _, _ = parallel.Map(t.Context(), nil, []int{1}, explodeItem, opts...) },
			func() {
				parallel.Stream(t.Context(), nil, upTo(1), explodeItem, opts...)(func(int, error) bool { return true })
			},
		} {
			if got, _ := wantPanicError(t, call); got != want {
				t.Errorf("the task is named %q, want %q", got, want)
			}
		}
	}
}

func TestNilFunctionPanicsInTheCaller(t *testing.T) {
	ctx, in := t.Context(), []int{1}
	for i, call := range []func(){
		func() { _ = parallel.For(ctx, nil, 1, nil) },
		func() { _ = parallel.Chunks(ctx, nil, 1, nil) },
		func() { _, _ = parallel.Map[int, int](ctx, nil, in, nil) },
		func() { parallel.Stream[int, int](ctx, nil, upTo(1), nil) },
		func() { parallel.Stream(ctx, nil, nil, explodeItem) },
		func() { _, _ = parallel.Reduce(ctx, nil, in, func(x int) int { return x }, 0, nil) },
		func() { _ = parallel.SortFunc(ctx, nil, in, nil) },
	} {
		if v := panicOf(call); v != "parallel: nil function" {
			t.Errorf("call %d panicked with %v", i, v)
		}
	}
}
