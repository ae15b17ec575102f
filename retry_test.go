package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

// retryAfter allows so many attempts, with the same wait between them.
func retryAfter(wait time.Duration, attempts int) bobbin.Option {
	return bobbin.Retry(func(_ context.Context, attempt int, _ error) (time.Duration, bool) { return wait, attempt < attempts })
}

// failTimes is a task that fails n times, and then succeeds.
func failTimes(n int) func(context.Context) error {
	return func(context.Context) error {
		if n--; n >= 0 {
			return errBoom
		}
		return nil
	}
}

// noting adds entry to j each time that task starts.
func noting(j *journal, entry any, task func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { j.add(entry); return task(ctx) }
}

func TestPolicyHearsEachFailureAndSetsEachWait(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		var j journal
		began := time.Now()
		err := send(context.WithValue(bg, ctxKey{}, "value"), poolOf(t, 1), func(ctx context.Context) error {
			wantErr(t, ctx.Err(), nil)
			return fmt.Errorf("at %v", time.Since(began))
		}, bobbin.TaskTimeout(time.Hour), bobbin.Retry(func(ctx context.Context, attempt int, err error) (time.Duration, bool) {
			j.add(fmt.Sprint(attempt, " ", err, " ", ctx.Value(ctxKey{}), " ", ctx.Err(), ";"))
			return time.Duration(attempt) * time.Second, attempt < 3
		}))
		j.want(t, "1 at 0s value <nil>; 2 at 1s value <nil>; 3 at 3s value <nil>;")
		wantEqual(t, "result", fmt.Sprint(err), "at 3s")
	})
}

func TestRetriedTaskCountsAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, attempts := poolOf(t, 1), 0
		value, err := bobbin.Submit(bg, p, func(context.Context) (int, error) {
			if attempts++; attempts < 3 {
				return -1, errBoom
			}
			return attempts, nil
		}, retryAfter(time.Second, 9)).Wait(bg)
		wantErr(t, err, nil)
		wantEqual(t, "value", value, 3)
		wantErr(t, sendInGroup(bg, p, failWith(errBoom), retryAfter(-1, 4)), errBoom)
		synctest.Wait()
		s := p.Stats()
		wantEqual(t, "Accepted, Completed, Failed and Retried", [4]uint64{s.Accepted, s.Completed, s.Failed, s.Retried}, [4]uint64{2, 2, 1, 5})
	})
}

func TestTraceSeesEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{
			TaskStart: func(context.Context, bobbin.TaskInfo) { j.add("start") },
			TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
				j.add(task.Outcome == bobbin.OutcomeRetried)
				j.add(task.Err)
			},
		})
		p := newPool(t, ctx, bobbin.Config{})
		submit(ctx, p, failTimes(1), retryAfter(time.Second, 2))
		wantErr(t, p.Close(), nil)
		j.want(t, "start true boom start false <nil>")
	})
}

func TestSomeFailuresAreNeverRetried(t *testing.T) {
	for name, task := range map[string]func(context.Context) error{
		"panic":           explode,
		"Goexit":          exitGoroutine,
		"derived":         failWith(cancellation.Derived(errBoom)),
		"wrapped derived": failWith(fmt.Errorf("fetch: %w", cancellation.Derived(errBoom))),
		"ended context":   failAfter(time.Minute, errBoom),
	} {
		t.Run(name, func(t *testing.T) {
			eachSender(t, attachedSenders, func(t *testing.T, send sender) {
				var j journal
				var err error
				p := poolOf(t, 1)
				v := recovered(func() { err = send(within(t, bg, time.Second), p, noting(&j, "ran", task), retryAfter(0, 5)) })
				wantEqual(t, "failed", v != nil || errors.Is(err, errBoom) || errors.Is(err, bobbin.ErrGoexit), true)
				j.want(t, "ran")
			})
		})
	}
}

func TestAttemptThatWillBeRetriedDoesNotCancelItsGroup(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		patient := func(ctx context.Context) error { time.Sleep(time.Minute); return ctx.Err() }
		wantErr(t, group(bg, running(failTimes(2), patient), retryAfter(time.Second, 3)), nil)
	})
}

func TestBetweenAttemptsATaskKeepsItsKeyAndFreesItsWorkerAndShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		launch(p, noting(&j, "attempt", failTimes(1)), retryAfter(time.Second, 2), bobbin.Key(1), share)
		wantQueuedAndHeld(t, p, 1, 1)
		wantEqual(t, "Busy", p.Stats().Busy, 0)
		launch(p, j.step("same key"), bobbin.Key(1))
		launch(poolOf(t, 1), noting(&j, "same resource", sleepFor(time.Hour)), share)
		pass(time.Minute)
		j.want(t, "attempt same resource")
		wantErr(t, p.Close(), nil)
		j.want(t, "attempt same resource attempt same key")
	})
}

func TestRetryKeepsItsPriority(t *testing.T) {
	for priority, want := range map[int]string{1: "attempt attempt plain", -1: "attempt plain attempt"} {
		bubble(t, priority, func(t *testing.T) {
			var j journal
			p := poolOf(t, 1)
			launch(p, noting(&j, "attempt", failTimes(1)), retryAfter(time.Second, 2), bobbin.Priority(priority))
			launch(p, sleepFor(time.Minute))
			mustGo(t, p, j.task("plain"), bobbin.Delay(time.Second+time.Duration(-priority)))
			wantErr(t, p.Close(), nil)
			j.want(t, want)
		})
	}
}

func TestRetryIsNeitherRefusedNorDroppedForLackOfRoom(t *testing.T) {
	for _, policy := range allPolicies {
		for _, size := range []int{bobbin.NoQueue, 1} {
			if policy == bobbin.DropOldest && size == bobbin.NoQueue {
				continue
			}
			bubble(t, fmt.Sprint(policy, "/", size), func(t *testing.T) {
				p, flaky := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size, WhenFull: policy}), failTimes(2)
				f := launch(p, func(ctx context.Context) error { time.Sleep(time.Second); return flaky(ctx) }, retryAfter(time.Second, 3))
				for range 20 {
					_ = p.Go(within(t, bg, time.Millisecond), detached(sleepFor(700*time.Millisecond)))
					time.Sleep(300 * time.Millisecond)
				}
				wantErr(t, await(f), nil)
			})
		}
	}
}

func TestTaskCutShortBetweenAttemptsFailsWithItsLastErrorAndTheCause(t *testing.T) {
	for name, wait := range map[string]time.Duration{"held": time.Hour, "due": time.Second} {
		for _, abort := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/abort ", abort), func(t *testing.T) {
				eachSender(t, pooledSenders, func(t *testing.T, send sender) {
					p := poolOf(t, 1)
					ctx, cancel := context.WithCancelCause(bg)
					defer cancel(nil)
					result := spawn(func() error { return send(ctx, p, failTimes(1), retryAfter(wait, 2)) })
					synctest.Wait()
					release := occupy(t, p, 1)
					pass(time.Minute)
					wantElapsed := stopwatch(t)
					if abort {
						p.Abort(errOther)
					} else {
						cancel(errOther)
					}
					err := <-result
					wantErr(t, err, errBoom, errOther)
					wantElapsed(0)
					release()
					wantEqual(t, "dropped", errors.Is(errors.Join(err, p.Close()), bobbin.ErrDropped), false)
					s := p.Stats()
					wantEqual(t, "Completed, Failed and Retried", [3]uint64{s.Completed, s.Failed, s.Retried}, [3]uint64{2, 1, 0})
				})
			})
		}
	}
}

func TestShutdownReportsAnAbortThatCutARetryShort(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{})
		launch(p.Pool, failTimes(1), retryAfter(time.Hour, 2))
		p.owner.Abort(errAbort)
		wantErr(t, p.owner.Close(), errAbort)
	})
}

func TestTaskThatIsCutShortWhileItsPolicyDecidesDoesNotWaitOutTheBackoff(t *testing.T) {
	for name, cut := range map[string]func(*bobbin.Pool, *bobbin.Future[int]){
		"Cancel": func(_ *bobbin.Pool, f *bobbin.Future[int]) { f.Cancel(errAbort) },
		"Abort":  func(p *bobbin.Pool, _ *bobbin.Future[int]) { p.Abort(errAbort) },
	} {
		bubble(t, name, func(t *testing.T) {
			p, wantElapsed := poolOf(t, 1), stopwatch(t)
			f := launch(p, failWith(errBoom), bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) {
				time.Sleep(time.Second)
				return time.Hour, true
			}))
			cut(p, f)
			wantErr(t, await(f), errBoom, errAbort)
			wantElapsed(time.Second)
		})
	}
}

func TestStopWaitsForRetriesUnlessThePolicyWatchesStopping(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p, wantElapsed := open(bg, bobbin.Config{}), stopwatch(t)
		var stubborn *bobbin.Future[int]
		for range 6 {
			stubborn = launch(p.Pool, failTimes(3), retryAfter(time.Hour, 9))
		}
		polite := launch(p.Pool, failWith(errBoom), bobbin.Retry(func(ctx context.Context, _ int, _ error) (time.Duration, bool) {
			return time.Minute, !isClosed(bobbin.Stopping(ctx))
		}))
		wantHeldInText(t, stuckAfter(t, p.owner, time.Second), "7", "retr|backoff")
		wantErr(t, await(polite), errBoom)
		wantElapsed(time.Minute)
		wantErr(t, errors.Join(p.owner.Close(), await(stubborn)), nil)
		wantElapsed(3 * time.Hour)
	})
}

func TestPolicyThatCrashesEndsItsTask(t *testing.T) {
	for want, crash := range map[error]func(){errOther: func() { panic(errOther) }, bobbin.ErrGoexit: runtime.Goexit} {
		bubble(t, want, func(t *testing.T) {
			p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
			policy := bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) { crash(); return 0, true })
			wantErr(t, sendFuture(bg, p, failWith(errBoom), policy, bobbin.Key(1), share), want)
			wantErr(t, sendFuture(bg, p, succeed, bobbin.Key(1), share), nil)
		})
	}
}

func TestAttemptThatPanicsLeavesNoValueOfTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tried := false
		value, err := bobbin.Submit(bg, poolOf(t, 1), func(context.Context) (int, error) {
			if tried = !tried; tried {
				return 7, errBoom
			}
			panic(errOther)
		}, retryAfter(0, 2)).Wait(bg)
		wantErr(t, err, errOther)
		wantEqual(t, "value", value, 0)
	})
}

func TestEndlessRetriesUseConstantMemoryAndLetOthersRun(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, left, before := poolOf(t, 1), scaled(30_000), testenv.LiveHeap()
		var other *bobbin.Future[int]
		wantErr(t, send(bg, p, func(context.Context) error {
			if other == nil {
				other = submit(bg, p, succeed)
			}
			if left--; left > 0 {
				return errBoom
			}
			wantEqual(t, "the other task has run", isClosed(other.Done()), true)
			wantHeapWithin(t, before, heapSlack)
			return nil
		}, retryAfter(0, bobbin.Unlimited), bobbin.TaskTimeout(time.Hour)), nil)
	})
}

func TestBackoffAllowsSoManyAttempts(t *testing.T) {
	for _, attempts := range []int{1, 3} {
		bubble(t, attempts, func(t *testing.T) {
			var g gauge
			task := func(context.Context) error { g.move(1); return errBoom }
			wantErr(t, sendFuture(bg, poolOf(t, 1), task, bobbin.Retry(bobbin.Backoff(attempts, time.Second, time.Minute))), errBoom)
			wantEqual(t, "attempts", g.total, attempts)
		})
	}
}

func TestBackoffDoublesWithJitterUpToTheLongestWait(t *testing.T) {
	policy := bobbin.Backoff(bobbin.Unlimited, time.Second, time.Minute)
	for attempt, nominal := range map[int]time.Duration{
		1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 6: 32 * time.Second, 7: time.Minute, 64: time.Minute, math.MaxInt32 - 1: time.Minute,
	} {
		const samples = 500
		var sum time.Duration
		seen := map[time.Duration]bool{}
		for range samples {
			wait, again := policy(bg, attempt, errBoom)
			wantEqual(t, "again", again, true)
			wantBetween(t, "wait", wait, 0, min(2*nominal, time.Minute))
			sum, seen[wait] = sum+wait, true
		}
		wantBetween(t, "mean wait", sum/samples, nominal*4/10, nominal*11/10)
		wantBetween(t, "different waits", len(seen), samples/4, samples)
	}
	wait, _ := bobbin.Backoff(bobbin.Unlimited, time.Hour, bobbin.Forever)(bg, 100, errBoom)
	wantBetween(t, "wait with no bound", wait, time.Hour, bobbin.Forever)
}

func TestTaskBetweenAttemptsGivesBackItsPlaceUnderALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, run := range []func(context.Context, groupBody, ...bobbin.GroupOption) error{bobbin.RunGroup, poolOf(t, 2).Group} {
			wantElapsed := stopwatch(t)
			wantErr(t, run(bg, running(failTimes(1), sleepFor(time.Hour)), bobbin.Limit(1), retryAfter(time.Minute, 2)), nil)
			wantElapsed(time.Hour)
		}
	})
}

func TestTaskThatItsGroupsFailureCutsShortIsOnlyAnEcho(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := poolOf(t, 2).Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(failWith(errOther), retryAfter(time.Hour, 2))
			g.Go(failAfter(time.Second, errBoom))
			return nil
		})
		wantEqual(t, "error", err, errBoom)
	})
}

func TestTaskThatIsCutShortAfterASecondFailureIsStillAnEcho(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errRetried := errors.New("retried")
		slowPolicy := bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) {
			time.Sleep(time.Minute)
			return 0, true
		})
		err := poolOf(t, 3).Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(failWith(errRetried), slowPolicy)
			g.Go(failAfter(time.Second, errBoom))
			g.Go(failAfter(2*time.Second, errOther))
			return nil
		})
		wantErr(t, err, errBoom, errOther)
		wantEqual(t, "it has the error of the attempt", errors.Is(err, errRetried), false)
	})
}

func TestTaskThatItsSubmitterRanIsTriedAgainOnAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, runOnCaller)
		release := occupy(t, p, 1)
		f := submit(bg, p, failTimes(1), retryAfter(time.Second, 2))
		wantQueuedAndHeld(t, p, 1, 1)
		release()
		wantErr(t, await(f), nil)
		wantEqual(t, "Retried", p.Stats().Retried, 1)
	})
}

func TestTaskThatADeadlineCutsShortIsInItsGroupsResultBesideALaterFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		for range 100 {
			wantErr(t, p.Group(within(t, bg, time.Second), func(_ context.Context, g *bobbin.Group) error {
				g.Go(failWith(errOther), retryAfter(time.Hour, 2))
				g.Go(func(ctx context.Context) error { <-ctx.Done(); return errBoom })
				return nil
			}), errOther, errBoom, context.DeadlineExceeded)
		}
	})
}
