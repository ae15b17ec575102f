package parallel_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/parallel"
)

func viaUnorderedPipe(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error {
	var errs []error
	stage := func(ctx context.Context, i int) (int, error) { return i, f(ctx, i) }
	for _, err := range parallel.Pipe(p, counting(n, new(atomic.Int64)), stage, append(opts, parallel.Unordered())...)(ctx) {
		errs = append(errs, err)
	}
	return cancellation.Summarize(errs...)
}

// itemLoops schedule each item.
var itemLoops = map[string]loopFunc{"For": parallel.For, "Map": viaMap, "Stream": viaStream, "Pipe": viaUnorderedPipe}

func eachItemLoopEverywhere(t *testing.T, test func(t *testing.T, s site, loop loopFunc)) {
	for name, loop := range itemLoops {
		t.Run(name, func(t *testing.T) { everywhere(t, func(t *testing.T, s site) { test(t, s, loop) }) })
	}
}

func eachItemLoopInBubble(t *testing.T, test func(t *testing.T, loop loopFunc)) {
	for name, loop := range itemLoops {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, loop) }) })
	}
}

// wholeCalls work on n shuffled numbers, and schedule no items.
var wholeCalls = map[string]func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error{
	"Chunks": func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error {
		return parallel.Chunks(ctx, p, n, func(context.Context, int, int) error { time.Sleep(time.Millisecond / 10); return nil }, opts...)
	},
	"Reduce": func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error {
		_, err := parallel.Reduce(ctx, p, shuffledInts(n), func(i int) int { return i }, 0, func(a, b int) int { return a ^ b }, opts...)
		return err
	},
	"Sort": func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error {
		return parallel.Sort(ctx, p, shuffledInts(n), opts...)
	},
	"SortFunc": func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error {
		return parallel.SortFunc(ctx, p, shuffledInts(n), cmp.Compare, opts...)
	},
}

func shuffledInts(n int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(n) }

// retries allows that many attempts, wait apart.
func retries(attempts int, wait time.Duration) bobbin.GroupOption {
	return bobbin.Retry(func(_ context.Context, attempt int, _ error) (time.Duration, bool) { return wait, attempt < attempts })
}

// A meter is a pool's Rate that lets one start through each second, and counts them.
type meter struct {
	ticks  <-chan time.Time
	passed atomic.Int64
}

func (m *meter) Wait(ctx context.Context) error {
	select {
	case <-m.ticks:
		m.passed.Add(1)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newRatedPool(t *testing.T, workers int) (*bobbin.Pool, *meter) {
	t.Helper()
	m := &meter{ticks: time.Tick(time.Second)}
	p, err := bobbin.NewPool(context.Background(), bobbin.Config{Workers: workers, Rate: m})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p, m
}

func wantTook(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if took := time.Since(start); took != want {
		t.Errorf("took %v, want %v", took, want)
	}
}

func wantUnsupported(t *testing.T, err error, name string) {
	t.Helper()
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), name) {
		t.Errorf("got error %v, want an ErrUnsupported that names %s", err, name)
	}
}

func TestEachItemHasItsOwnTimeout(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		err := loop(t.Context(), s.pool, 30, func(ctx context.Context, i int) error {
			defer wantTook(t, time.Now(), time.Second)
			if <-ctx.Done(); i == 7 {
				return fmt.Errorf("%w: %w", itemError(i), ctx.Err())
			}
			return nil
		}, s.opts(bobbin.TaskTimeout(time.Second), bobbin.KeepGoing())...)
		if !errors.Is(err, itemError(7)) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got error %v, want the timeout of item 7", err)
		}
	})
}

func TestOnlyTheItemThatFailedIsTriedAgain(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, mode := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			attempts := make([]int, 1500) // more than a backlog or a window
			wantErr(t, loop(t.Context(), s.pool, len(attempts), func(_ context.Context, i int) error {
				if attempts[i]++; attempts[i] <= i%3 {
					return itemError(i)
				}
				return nil
			}, s.opts(append(mode, retries(3, time.Second))...)...), nil)
			for i, n := range attempts {
				if n != i%3+1 {
					t.Fatalf("item %d had %d attempts, want %d", i, n, i%3+1)
				}
			}
		}
	})
}

func TestItemThatRunsOutOfAttemptsEndsTheLoop(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		var attempts atomic.Int64
		err := loop(t.Context(), s.pool, 100_000, func(_ context.Context, i int) error {
			if time.Sleep(time.Second); i == 2 {
				attempts.Add(1)
				return errBoom
			}
			return nil
		}, s.opts(retries(3, time.Second))...)
		if wantErr(t, err, errBoom); attempts.Load() != 3 {
			t.Errorf("%d attempts, want 3", attempts.Load())
		}
	})
}

func TestLastErrorsComeInInputOrder(t *testing.T) {
	for _, name := range []string{"For", "Map", "Stream"} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, s site) {
				tried := make([]bool, 4)
				err := itemLoops[name](t.Context(), s.pool, len(tried), func(_ context.Context, i int) error {
					if time.Sleep(time.Duration(4-i) * time.Second); !tried[i] {
						tried[i] = true
						return errBoom
					}
					return itemError(i)
				}, s.opts(retries(2, time.Second), bobbin.KeepGoing())...)
				if want := []error{itemError(0), itemError(1), itemError(2), itemError(3)}; !slices.Equal(parts(err), want) {
					t.Errorf("got %v, want %v", err, want)
				}
			})
		})
	}
}

func TestRetriedItemKeepsItsPlaceInAStream(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		attempts := make([]int, 5)
		var got []string
		for square, err := range parallel.Stream(t.Context(), s.pool, upTo(5), func(_ context.Context, i int) (int, error) {
			switch attempts[i]++; {
			case i == 1 && attempts[i] == 1, i == 2:
				return -1, errBoom
			case i == 3:
				runtime.Goexit()
			}
			return i * i, nil
		}, s.opts(retries(2, time.Minute), bobbin.KeepGoing())...) {
			got = append(got, fmt.Sprint(square, err))
		}
		if want := []string{"0 <nil>", "1 <nil>", "0 boom", fmt.Sprint(0, bobbin.ErrGoexit), "16 <nil>"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestItemBetweenAttemptsTakesUpNoWorker(t *testing.T) {
	eachItemLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		defer wantTook(t, time.Now(), time.Minute)
		tried := make([]bool, 50)
		wantErr(t, loop(t.Context(), newPool(t, 1), len(tried), func(_ context.Context, i int) error {
			if tried[i] = !tried[i]; tried[i] {
				return errBoom
			}
			return nil
		}, retries(2, time.Minute)), nil)
	})
}

func TestCancellationCutsABackoffShort(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, mode := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			start := time.Now()
			err := loop(ctx, s.pool, math.MaxInt16, func(context.Context, int) error { return errBoom }, s.opts(append(mode, retries(2, time.Hour))...)...)
			if wantTook(t, start, time.Second); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errBoom) {
				t.Errorf("got error %v, want the deadline and the last error", err)
			}
			cancel()
		}
	})
}

func TestAbortDuringABackoffIsNotSuccess(t *testing.T) {
	eachItemLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		for _, mode := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			p := newPool(t, 2)
			time.AfterFunc(time.Second, func() { p.Abort(errBoom) })
			err := loop(t.Context(), p, 10, func(_ context.Context, i int) error { return itemError(i) }, append(mode, retries(2, time.Hour))...)
			if !errors.Is(err, errBoom) || !errors.Is(err, itemError(0)) {
				t.Errorf("got error %v, want the abort's cause and the last error", err)
			}
		}
	})
}

func TestScheduledItemThatPanicsIsNotTriedAgain(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		attempts := 0
		wantPanicError(t, func() {
			_ = loop(t.Context(), s.pool, 1, func(context.Context, int) error {
				attempts++
				panic(errBoom)
			}, s.opts(retries(3, time.Second), bobbin.KeepGoing())...)
		})
		if attempts != 1 {
			t.Errorf("%d attempts, want 1", attempts)
		}
	})
}

func TestStreamDoesNotYieldAScheduledItemsPanic(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wantPanicError(t, func() {
			for _, err := range parallel.Stream(t.Context(), s.pool, upTo(1), func(context.Context, int) (int, error) {
				panic(errBoom)
			}, s.opts(bobbin.TaskTimeout(time.Hour), bobbin.KeepGoing())...) {
				t.Errorf("yielded %v", err)
			}
		})
	})
}

func TestStreamDoesNotYieldThePanicOfARetryPolicy(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		policy := bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) { panic(errBoom) })
		wantPanicError(t, func() {
			for _, err := range parallel.Stream(t.Context(), s.pool, upTo(1), func(context.Context, int) (int, error) {
				return 0, errors.ErrUnsupported
			}, s.opts(policy, bobbin.KeepGoing())...) {
				t.Errorf("yielded %v", err)
			}
		})
	})
}

func TestStreamDoesNotYieldAPanicThatItsRetryPolicyPassesOn(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		policy := bobbin.Retry(func(_ context.Context, _ int, err error) (time.Duration, bool) { panic(err) })
		wantPanicError(t, func() {
			for _, err := range parallel.Stream(t.Context(), s.pool, upTo(1), func(context.Context, int) (int, error) {
				return 0, &bobbin.PanicError{Value: errBoom} // as the wait for a future gives it
			}, s.opts(policy, bobbin.KeepGoing())...) {
				t.Errorf("yielded %v", err)
			}
		})
	})
}

func TestEachItemTakesItsOwnShare(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		defer wantTook(t, time.Now(), time.Duration(12/min(s.workers, 2))*time.Second)
		wantErr(t, loop(t.Context(), s.pool, 12, func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}, s.opts(bobbin.Uses(bobbin.NewResource("memory", 5), 2))...), nil)
	})
}

func TestShareThatCannotFitFailsTheLoop(t *testing.T) {
	eachItemLoopEverywhere(t, func(t *testing.T, s site, loop loopFunc) {
		for _, mode := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			err := loop(t.Context(), s.pool, 3, func(context.Context, int) error {
				t.Error("an item ran")
				return nil
			}, s.opts(append(mode, bobbin.Uses(bobbin.NewResource("memory", 1), 2))...)...)
			if err == nil || !strings.Contains(err.Error(), "memory") {
				t.Errorf("got error %v, want one that names the resource", err)
			}
		}
	})
}

func TestScheduledItemsNestOnOneWorker(t *testing.T) {
	eachItemLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p := newPool(t, 1)
		var attempts atomic.Int64
		wantErr(t, loop(t.Context(), p, 3, func(ctx context.Context, _ int) error {
			tried := make([]bool, 1500)
			return loop(ctx, p, len(tried), func(_ context.Context, i int) error {
				attempts.Add(1)
				if tried[i] = !tried[i]; tried[i] {
					return errBoom
				}
				return nil
			}, retries(2, time.Second), bobbin.Uses(bobbin.NewResource("inner", 1), 1))
		}, bobbin.TaskTimeout(time.Hour)), nil)
		if attempts.Load() != 3*1500*2 {
			t.Errorf("%d attempts, want two for each inner item", attempts.Load())
		}
	})
}

func TestEachItemWaitsForTheRate(t *testing.T) {
	eachItemLoopInBubble(t, func(t *testing.T, loop loopFunc) {
		p, _ := newRatedPool(t, 4)
		defer wantTook(t, time.Now(), 20*time.Second)
		wantErr(t, loop(t.Context(), p, 20, func(context.Context, int) error { return nil }), nil)
	})
}

func TestWholeCallWaitsForTheRateOnce(t *testing.T) {
	for name, call := range wholeCalls {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, m := newRatedPool(t, 4)
				start := time.Now()
				wantErr(t, call(t.Context(), p, 100_000), nil)
				if n, took := m.passed.Load(), time.Since(start); n != 1 || took.Truncate(time.Second) != time.Second {
					t.Errorf("passed the rate %d times in %v, want once", n, took)
				}
			})
		})
	}
}

func TestWholeCallRefusesOptionsForItems(t *testing.T) {
	for name, call := range wholeCalls {
		for optionName, option := range map[string]bobbin.GroupOption{
			"TaskTimeout": bobbin.TaskTimeout(time.Hour),
			"Retry":       retries(2, 0),
			"Uses":        bobbin.Uses(bobbin.NewResource("memory", 1), 1),
		} {
			for _, n := range []int{0, 10} {
				wantUnsupported(t, call(t.Context(), nil, n, option), name+" cannot take "+optionName)
			}
		}
	}
}

func TestEveryCallTakesPriorityOnAPool(t *testing.T) {
	calls := maps.Clone(wholeCalls)
	for name, loop := range itemLoops {
		calls[name] = func(ctx context.Context, p *bobbin.Pool, n int, opts ...bobbin.GroupOption) error {
			return loop(ctx, p, n, func(context.Context, int) error { return nil }, opts...)
		}
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wantUnsupported(t, call(t.Context(), nil, 3, bobbin.Priority(1)), "Priority")

				p := newPool(t, 1)
				p.Pause()
				wantErr(t, p.Go(t.Context(), func(context.Context) { time.Sleep(time.Hour) }), nil)
				start := time.Now()
				time.AfterFunc(time.Second, p.Resume)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				wantErr(t, call(ctx, p, 3, bobbin.Priority(1)), nil)
				if took := time.Since(start); took > 2*time.Second {
					t.Errorf("waited %v behind a task of lower priority", took)
				}
			})
		})
	}
}

// A heavyError is large enough to show in the heap if it is kept.
type heavyError struct{ _ [1024]byte }

func (*heavyError) Error() string { return "heavy" }

func TestEndlessStreamKeepsNoErrorsOfItsRetries(t *testing.T) {
	const n = 10_000
	seen, before := 0, testenv.LiveHeap()
	for _, err := range parallel.Stream(t.Context(), newPool(t, 2), upTo(2*n), func(context.Context, int) (int, error) {
		return 0, new(heavyError)
	}, retries(2, 0), bobbin.KeepGoing()) {
		if seen++; err == nil || seen == n {
			break
		}
		if seen == n-1 {
			if grown := testenv.LiveHeap() - before; grown > n*1024/4 {
				t.Errorf("the heap grew by %d bytes over %d errors", grown, n)
			}
		}
	}
	if seen != n {
		t.Errorf("the stream ended after %d errors", seen)
	}
}

func TestLoopThatItsLimitHoldsBackIsNotQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queued, held atomic.Int64
		ctx := bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			queued.Add(int64(task.Wait - task.Held))
			held.Add(int64(task.Held))
		}})
		wantErr(t, parallel.For(ctx, newPool(t, 8), 16, func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}, bobbin.Limit(1)), nil)
		if queued.Load() != 0 || held.Load() == 0 {
			t.Errorf("queued for %v and held for %v", time.Duration(queued.Load()), time.Duration(held.Load()))
		}
	})
}

func TestLoopWithNoPoolAndNoLimitIsNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held atomic.Int64
		ctx := bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			held.Add(int64(task.Held))
		}})
		wantErr(t, parallel.For(ctx, nil, 8*runtime.GOMAXPROCS(0), func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}), nil)
		if held.Load() != 0 {
			t.Errorf("held for %v", time.Duration(held.Load()))
		}
	})
}

func TestCallThatWaitsForTheRateOnceGivesWayToTasksThatEachDo(t *testing.T) {
	for _, workers := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := newRatedPool(t, workers)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var ran atomic.Int64
			err := viaReduce(ctx, p, 1000, func(context.Context, int) error {
				if ran.Add(1) == 10 {
					wantErr(t, p.Go(ctx, func(context.Context) { cancel() }), nil)
				}
				time.Sleep(time.Second)
				return nil
			})
			if wantErr(t, err, context.Canceled); ran.Load() > int64(10+6*workers) {
				t.Errorf("%d items ran before the other task", ran.Load())
			}
		})
	}
}

func TestWholeCallWaitsForTheRateByPriorityAndIsHeldMeanwhile(t *testing.T) {
	for name, call := range wholeCalls {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, _ := newRatedPool(t, 4)
				var calls sync.WaitGroup
				defer calls.Wait()
				for range 10 {
					calls.Go(func() { wantErr(t, call(t.Context(), p, 10, bobbin.Priority(-1)), nil) })
				}
				if synctest.Wait(); p.Stats().Held != 10 {
					t.Errorf("got %+v, want each call held", p.Stats())
				}
				defer wantTook(t, time.Now(), time.Second)
				<-bobbin.Submit(t.Context(), p, func(context.Context) (int, error) { return 0, nil }).Done()
			})
		})
	}
}

func TestUrgentWholeCallLeavesEvery32ndStartToTasksThatWaitForTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := newRatedPool(t, 1)
		for range 100 {
			wantErr(t, p.Go(t.Context(), func(context.Context) {}), nil)
		}
		wantErr(t, parallel.Chunks(t.Context(), p, 100, func(context.Context, int, int) error {
			time.Sleep(time.Second)
			return nil
		}, bobbin.Priority(1)), nil)
		if started := 100 - p.Stats().Queued; started < 1 || started > 4 {
			t.Errorf("%d tasks started among 100 chunks, want about 3", started)
		}
	})
}
