package bobbin_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

func wantDerived(t *testing.T, err error, targets ...error) {
	t.Helper()
	wantErr(t, err, targets...)
	if !cancellation.IsDerived(err) {
		t.Errorf("%v is not marked as derived", err)
	}
}

func TestTaskRunsOnceAllItsDependenciesHaveSucceeded(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, other := poolOf(t, 2), poolOf(t, 2)
		for slowest := range 3 {
			wantElapsed, lengths := stopwatch(t), []time.Duration{time.Second, time.Second, time.Second}
			lengths[slowest] = time.Minute
			own, foreign := submit(bg, p, sleepFor(lengths[0])), submit(bg, other, sleepFor(lengths[1]))
			text := bobbin.Submit(bg, other, func(context.Context) (string, error) { time.Sleep(lengths[2]); return "", nil })
			wantErr(t, send(bg, p, func(context.Context) error {
				wantEqual(t, "all have settled", isClosed(own.Done()) && isClosed(foreign.Done()) && isClosed(text.Done()), true)
				return nil
			}, bobbin.After(own, own), bobbin.After[bobbin.Dependency](foreign, text)), nil)
			wantElapsed(time.Minute)
		}
	})
}

func TestAfterTakesSettledFuturesAndNone(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, closed := poolOf(t, 1), poolOf(t, 1)
		good, bad := submit(bg, closed, succeed), submit(bg, closed, failWith(errBoom))
		wantErr(t, closed.Close(), nil)
		wantErr(t, send(bg, p, failWith(errOther), bobbin.After[bobbin.Dependency]()), errOther)
		wantErr(t, send(bg, p, failWith(errOther), bobbin.After(good)), errOther)
		wantErr(t, send(bg, p, mustNotRun(t), bobbin.After(good, bad)), errBoom)
	})
}

func TestOneAfterServesManyTasksAndKeepsItsOwnList(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 2)
		good, bad := submit(bg, p, succeed), submit(bg, p, failWith(errBoom))
		futures := []bobbin.Dependency{good, good}
		option := bobbin.After(futures...)
		futures[0], futures[1] = bad, bad
		wantErr(t, send(bg, p, mustNotRun(t), option, bobbin.After(bad)), errBoom)
		wantErr(t, send(bg, p, failWith(errOther), option), errOther)
	})
}

func TestAllocationsThatOneDependencyAdds(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	p := poolOf(t, 1)
	task := func(context.Context) (int, error) { return 0, nil }
	first := bobbin.Submit(bg, p, task)
	plain := testing.AllocsPerRun(1000, func() { <-bobbin.Submit(bg, p, task).Done() })
	dependent := testing.AllocsPerRun(1000, func() { <-bobbin.Submit(bg, p, task, bobbin.After(first)).Done() })
	wantBetween(t, "further allocations", dependent-plain, 0, 4) // one is the option, if After is not inlined
}

func TestTaskIsSkippedAsSoonAsADependencyFails(t *testing.T) {
	for name, tc := range map[string]struct {
		doomed func(other *bobbin.Pool) *bobbin.Future[int] // it fails after a second
		want   error
	}{
		"error": {func(other *bobbin.Pool) *bobbin.Future[int] {
			return submit(bg, other, failAfter(time.Second, errBoom))
		}, errBoom},
		"panic": {func(other *bobbin.Pool) *bobbin.Future[int] {
			return submit(bg, other, explode, bobbin.Delay(time.Second))
		}, errBoom},
		"skip": {func(other *bobbin.Pool) *bobbin.Future[int] {
			f := submit(bg, other, succeed, bobbin.Delay(time.Hour))
			time.AfterFunc(time.Second, func() { f.Cancel(errBoom) })
			return f
		}, errBoom},
		"drop": {func(other *bobbin.Pool) *bobbin.Future[int] {
			time.AfterFunc(time.Second, func() { other.Abort(errAbort) })
			return submit(bg, other, succeed, bobbin.Delay(time.Hour))
		}, errAbort},
	} {
		bubble(t, name, func(t *testing.T) {
			p, wantElapsed := poolOf(t, 1), stopwatch(t)
			after := bobbin.After(launch(p, sleepFor(time.Hour)), tc.doomed(poolOf(t, 1)))
			f := submit(bg, p, mustNotRun(t), after, bobbin.Delay(time.Hour))
			wantErr(t, sendInGroup(bg, p, mustNotRun(t), after), tc.want)
			wantDerived(t, await(f), tc.want)
			wantElapsed(time.Second)
			wantQueuedAndHeld(t, p, 0, 0)
			wantEqual(t, "Skipped", p.Stats().Skipped, 2)
			wantErr(t, p.Close(), nil)
		})
	}
}

func TestTaskOfGoIsDroppedWhenADependencyFails(t *testing.T) {
	for _, failsAfter := range []time.Duration{0, time.Second} {
		bubble(t, failsAfter, func(t *testing.T) {
			var j, log journal
			heard := newPool(t, bg, bobbin.Config{OnDrop: func(ctx context.Context, d bobbin.Dropped) {
				wantDerived(t, d.Cause, errBoom)
				j.add(d.Name)
				d.Task(ctx)
			}})
			logged := newPool(t, bg, bobbin.Config{Logger: log.logger()})
			after := bobbin.After(launch(heard, failAfter(failsAfter, errBoom)))
			for _, p := range []*bobbin.Pool{heard, logged} {
				mustGo(t, p, j.task("elsewhere"), after, bobbin.Name("mail"))
			}
			for _, p := range []*bobbin.Pool{heard, logged} {
				wantErr(t, p.Close(), nil)
				wantEqual(t, "Dropped", p.Stats().Dropped, 1)
			}
			j.want(t, "mail elsewhere")
			wantText(t, log.String(), "count=1")
		})
	}
}

func TestWorkerIsNotFreeWhileItSkipsTheDependantsOfItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
		failing := launch(p, failAfter(time.Second, errBoom))
		launch(poolOf(t, 1), mustNotRun(t), bobbin.After(failing), bobbin.OnDone(func(error) { time.Sleep(time.Hour) }))
		pass(time.Second)
		wantErr(t, p.TryGo(bg, nop), bobbin.ErrFull)
		pass(time.Hour)
		wantErr(t, p.TryGo(bg, nop), nil)
	})
}

func TestOneFailureBelowManyDependantsIsSummarizedAsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		futures := []*bobbin.Future[int]{submit(bg, p, failAfter(time.Second, errBoom))}
		for i := range 100 {
			futures = append(futures, submit(bg, p, mustNotRun(t), bobbin.After(futures[i], futures[i/2])))
		}
		var errs []error
		for _, f := range futures {
			errs = append(errs, await(f))
		}
		wantEqual(t, "summary", cancellation.Summarize(errs...), errBoom)
	})
}

func TestCancellingADependantLeavesItsDependencyAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		first := submit(bg, p, func(ctx context.Context) error { return ctx.Err() }, bobbin.Delay(time.Second))
		cancelled, kept := submit(bg, p, mustNotRun(t), bobbin.After(first)), submit(bg, p, succeed, bobbin.After(first))
		cancelled.Cancel(nil)
		wantErr(t, errors.Join(await(first), await(kept)), nil)
	})
}

func TestDependencyThatEndsDuringTheSubmitIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 2), poolOf(t, 2)
		for round := range 4 * raceRounds() {
			want := []error{nil, errBoom}[round/8%2]
			after := bobbin.After(submit(bg, p, succeed), submit(bg, other, failWith(want)))
			stagger(round)
			wantErr(t, sendFuture(bg, p, succeed, after), want)
		}
	})
}

func TestChainOfAMillionDependencies(t *testing.T) {
	for name, want := range map[string]error{"succeeds": nil, "fails": errBoom} {
		bubble(t, name, func(t *testing.T) {
			p, n, before := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: bobbin.Unlimited}), million(), testenv.LiveHeap()
			ran := 0
			count := func(context.Context) (int, error) { ran++; return 0, nil }
			last := submit(bg, p, failAfter(time.Second, want))
			for range n {
				last = bobbin.Submit(bg, p, count, bobbin.After(last))
			}
			last = bobbin.Submit(bg, p, count, bobbin.After(last), bobbin.OnDone(func(error) {
				wantEqual(t, "the stack has grown with the chain", runtime.Callers(1000, make([]uintptr, 1)) > 0, false)
			}))
			wantErr(t, await(last), want)
			wantEqual(t, "tasks run", ran, map[error]int{nil: n + 1}[want])
			pass(time.Minute)
			wantHeapWithin(t, before, heapSlack) // neither the last future nor its error keeps the rest
			runtime.KeepAlive(last)
		})
	}
}

func TestManyDependenciesAndManyDependants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 4, QueueSize: bobbin.Unlimited})
		root, middle := submit(bg, p, sleepFor(time.Second)), make([]*bobbin.Future[int], million()/10)
		for i := range middle {
			middle[i] = submit(bg, p, succeed, bobbin.After(root))
		}
		wantErr(t, sendFuture(bg, p, func(context.Context) error {
			for _, f := range middle {
				wantEqual(t, "settled", isClosed(f.Done()), true)
			}
			return nil
		}, bobbin.After(middle...)), nil)
	})
}

func TestAbortThatReachesADependencyFirstStillDropsItsDependants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, scope := newScope(t, bg, "app")
		first, second := newPool(t, ctx, bobbin.Config{}), newPool(t, ctx, bobbin.Config{})
		dependency := submit(bg, first, mustNotRun(t), bobbin.Delay(time.Hour))
		mustGo(t, second, detached(mustNotRun(t)), bobbin.After(dependency))
		submit(bg, second, mustNotRun(t), bobbin.After(dependency))
		scope.Abort(errAbort)
		wantErr(t, second.Close(), bobbin.ErrDropped, errAbort)
		wantEqual(t, "Dropped", second.Stats().Dropped, 2)
	})
}

func TestTaskCancelledAlongWithItsDependencyEndsWithTheCause(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 2)
		for range 50 {
			ctx, cancel := context.WithCancelCause(bg)
			var heard error
			dependency := bobbin.After(submit(ctx, p, untilCanceled))
			result := spawn(func() error {
				return send(ctx, p, mustNotRun(t), dependency, bobbin.OnDone(func(err error) { heard = err }))
			})
			synctest.Wait()
			cancel(errBoom)
			wantEqual(t, "the result", <-result, errBoom)
			wantEqual(t, "what OnDone heard", heard, errBoom)
		}
	})
}

func TestAttemptThatTimesOutWithAChainOfDependenciesIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		for range 20 {
			attempts := 0
			wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
				attempts++
				return await(submit(ctx, p, mustNotRun(t), bobbin.After(submit(ctx, p, untilCanceled))))
			}, bobbin.TaskTimeout(time.Second), bobbin.Retry(bobbin.Backoff(3, time.Second, time.Second))), context.DeadlineExceeded)
			wantEqual(t, "attempts", attempts, 3)
		}
	})
}

func TestTaskWhoseDependencyHasFailedNeedsNoRoom(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{
		"Block":      {QueueSize: 1},
		"Reject":     {QueueSize: 1, WhenFull: bobbin.Reject},
		"DropOldest": {QueueSize: 1, WhenFull: bobbin.DropOldest},
		"a full key": {KeyQueueSize: 1, WhenFull: bobbin.DropOldest},
	} {
		bubble(t, name, func(t *testing.T) {
			var dropped []error
			cfg.OnDrop = func(_ context.Context, d bobbin.Dropped) { dropped = append(dropped, d.Cause) }
			p, key := newPool(t, bg, cfg), bobbin.Key("k")
			bad := launch(p, failWith(errBoom))
			good := launch(p, succeed, key, bobbin.Delay(time.Hour))
			wantElapsed, after := stopwatch(t), bobbin.After(good, bad)

			_, err := submit(bg, p, mustNotRun(t), key, after).Wait(bg)
			wantDerived(t, err, errBoom)
			wantErr(t, p.Go(bg, detached(mustNotRun(t)), key, after), nil)
			wantEqual(t, "drops", len(dropped), 1)
			wantDerived(t, errors.Join(dropped...), errBoom)
			wantElapsed(0)

			_, err = good.Wait(bg)
			wantErr(t, err, nil)
			wantErr(t, p.Close(), nil)
			st := p.Stats()
			wantEqual(t, "accepted, completed, skipped, dropped", [4]uint64{st.Accepted, st.Completed, st.Skipped, st.Dropped}, [4]uint64{4, 2, 1, 1})
			wantErr(t, p.Go(bg, detached(mustNotRun(t)), after), bobbin.ErrStopped)
		})
	}
}

func TestFailureThatAWaiterHasSeenNeedsNoRoom(t *testing.T) {
	p, full := poolOf(t, 1), newPool(t, bg, bobbin.Config{QueueSize: 1, WhenFull: bobbin.Reject})
	defer submit(bg, full, mustNotRun(t), bobbin.Delay(time.Hour)).Cancel(nil)
	for range 2000 {
		bad := submit(bg, p, failWith(errBoom))
		_, _ = bad.Wait(bg)
		_, err := submit(bg, full, mustNotRun(t), bobbin.After(bad)).Wait(bg)
		wantErr(t, err, errBoom)
	}
}
