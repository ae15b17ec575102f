package bobbin_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

func wantTimeoutAfter(t *testing.T, d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		wantElapsed := stopwatch(t)
		deadline, _ := ctx.Deadline()
		wantEqual(t, "time left", time.Until(deadline), d)
		<-ctx.Done()
		wantElapsed(d)
		wantEqual(t, "Err", ctx.Err(), context.DeadlineExceeded)
		return context.Cause(ctx)
	}
}

func TestTimeoutRunsFromTheStartOfEachAttempt(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		launch(p, sleepFor(time.Minute))
		wantErr(t, send(bg, p, wantTimeoutAfter(t, time.Second),
			bobbin.TaskTimeout(time.Second), bobbin.Delay(time.Minute), retryAfter(time.Hour, 3)), context.DeadlineExceeded)
		wantElapsed(time.Minute + 2*time.Hour + 3*time.Second)
	})
}

func TestTimeoutEndsATaskOfGoAndNoOther(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{"queued": {Workers: 1}, "run by its caller": runOnCaller} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, cfg)
			launch(p, sleepFor(time.Minute))
			endless := func(ctx context.Context) {
				time.Sleep(time.Hour)
				_, timed := ctx.Deadline()
				j.add(timed || ctx.Err() != nil)
			}
			mustGo(t, p, func(ctx context.Context) {
				wantErr(t, poolOf(t, 1).Go(ctx, endless), nil)
				_ = wantTimeoutAfter(t, time.Second)(ctx)
			}, bobbin.TaskTimeout(time.Second))
			mustGo(t, p, endless)
			pass(3 * time.Hour)
			wantErr(t, p.Close(), nil)
			j.want(t, "false false")
		})
	}
}

func TestEarlierOfTimeoutAndDeadlineEndsTheTask(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for _, timeout := range []time.Duration{time.Second, time.Hour, bobbin.Forever} {
			task := wantTimeoutAfter(t, min(timeout, time.Minute))
			wantErr(t, send(within(t, bg, time.Minute), p, task, bobbin.TaskTimeout(timeout)), context.DeadlineExceeded)
		}
	})
}

func TestTaskThatOutlastsItsTimeoutKeepsItsResult(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		wantElapsed := stopwatch(t)
		wantErr(t, send(bg, poolOf(t, 1), sleepFor(time.Hour), bobbin.TaskTimeout(time.Second), retryAfter(0, 3)), nil)
		wantElapsed(time.Hour)
	})
}

func TestTimeoutReachesWhatTheTaskAttached(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
			return send(ctx, p, wantTimeoutAfter(t, time.Second))
		}, bobbin.TaskTimeout(time.Second)), context.DeadlineExceeded)
	})
}

func TestTimeoutOfOneTaskOfAKeepGoingGroupSparesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantErr(t, poolOf(t, 2).Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(untilCanceled, bobbin.TaskTimeout(time.Second))
			g.Go(func(ctx context.Context) error { time.Sleep(time.Hour); wantErr(t, ctx.Err(), nil); return errBoom })
			return nil
		}, bobbin.KeepGoing()), context.DeadlineExceeded, errBoom)
	})
}

func TestTimedTaskKeepsItsWorkerAndSeesTheStopAndTheAbort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		mustGo(t, p, func(ctx context.Context) {
			worker, _ := bobbin.WorkerOf(ctx)
			j.add(worker.Name)
			<-bobbin.Stopping(ctx)
			<-ctx.Done()
			j.add(context.Cause(ctx))
		}, bobbin.TaskTimeout(time.Hour))
		synctest.Wait()
		p.Abort(errAbort)
		wantErr(t, p.Close(), errAbort)
		j.want(t, "pool-1 abort")
	})
}

func TestTimedTaskEndsTogetherWithItsScope(t *testing.T) {
	for name, ended := range map[string]func(context.Context) bool{
		"Err":  func(ctx context.Context) bool { return ctx.Err() != nil },
		"Done": func(ctx context.Context) bool { return isClosed(ctx.Done()) },
	} {
		bubble(t, name, func(t *testing.T) {
			ctx, scope := bobbin.NewScope(bg, "app")
			for range 20_000 { // the abort reaches these before the pool
				cancellation.New(ctx).Done()
			}
			mustGo(t, newPool(t, ctx, bobbin.Config{}), func(own context.Context) {
				<-ctx.Done()
				wantEqual(t, "the task's context has ended", ended(own), true)
			}, bobbin.TaskTimeout(time.Hour))
			synctest.Wait()
			scope.Abort(errAbort)
			wantErr(t, scope.Close(), errAbort)
		})
	}
}

func TestTimeoutsThatDidNotFireLeaveNoMemory(t *testing.T) {
	wantNothingLeftOf(t, million()/20, func(int) bobbin.TaskOption { return bobbin.TaskTimeout(time.Hour) })
}

func TestTimeoutsOfAGroupHoldWhateverOptionsItsOtherTasksHave(t *testing.T) {
	for _, pooled := range []bool{false, true} {
		bubble(t, fmt.Sprint("pooled ", pooled), func(t *testing.T) {
			run, wantElapsed := bobbin.RunGroup, stopwatch(t)
			if pooled {
				run = poolOf(t, 2).Group
			}
			var j journal
			step := func(name string, timeout time.Duration) func(context.Context) error {
				return func(ctx context.Context) error {
					j.add(name)
					_ = wantTimeoutAfter(t, timeout)(ctx)
					return nil
				}
			}
			wantErr(t, run(bg, func(_ context.Context, g *bobbin.Group) error {
				g.Go(step("a", time.Second))
				g.Go(step("b", time.Minute), bobbin.TaskTimeout(time.Minute))
				g.Go(step("c", time.Second))
				g.Go(step("d", time.Second), bobbin.OnDone(func(error) {}))
				g.Go(step("e", time.Hour), bobbin.TaskTimeout(time.Hour))
				return nil
			}, bobbin.Limit(1), bobbin.TaskTimeout(time.Second)), nil)
			j.want(t, "a b c d e")
			wantElapsed(time.Hour + time.Minute + 3*time.Second)
		})
	}
}

func timedAndTraced(context.Context) error { return nil }

func TestTimedTaskOfAGroupIsNamedForItsOwnFunction(t *testing.T) {
	eachSender(t, map[string]sender{"Group": sendInGroup, "RunGroup": sendWithNoPool}, func(t *testing.T, send sender) {
		var j journal
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { j.add(task.Name) }})
		wantErr(t, send(ctx, newPool(t, ctx, bobbin.Config{}), timedAndTraced, bobbin.TaskTimeout(time.Second)), nil)
		j.want(t, "bobbin_test.timedAndTraced")
	})
}

func TestTimeoutOfATaskThatAWaiterRunsFromWithinABody(t *testing.T) {
	type step = func(context.Context) error
	for name, enclose := range map[string]func(*testing.T, context.Context, step) error{
		"scope": func(_ *testing.T, ctx context.Context, f step) error {
			return bobbin.RunScope(ctx, "phase", func(ctx context.Context, _ *bobbin.Scope) error { return f(ctx) })
		},
		"group of another pool": func(t *testing.T, ctx context.Context, f step) error {
			return poolOf(t, 1).Group(ctx, func(ctx context.Context, _ *bobbin.Group) error { return f(ctx) })
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := poolOf(t, 1)
			wantErr(t, await(submit(bg, p, func(ctx context.Context) error {
				return enclose(t, ctx, func(ctx context.Context) error {
					return p.Group(ctx, running(wantTimeoutAfter(t, time.Second)), bobbin.TaskTimeout(time.Second))
				})
			})), context.DeadlineExceeded)
		})
	}
}

// Were each level's Err to ask all those above it twice, this would never end.
func TestTimedTasksNestDeeplyUnderAPoolsDeadline(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, depth := newPool(t, within(t, bg, time.Minute), bobbin.Config{Workers: 1}), 0
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		var descend func(context.Context) error
		descend = func(ctx context.Context) error {
			if depth++; depth == 100 {
				cancel()
				wantErr(t, ctx.Err(), context.Canceled)
				return send(ctx, p, mustNotRun(t))
			}
			return send(context.WithValue(ctx, ctxKey{}, depth), p, descend, bobbin.TaskTimeout(time.Hour))
		}
		wantErr(t, send(ctx, p, descend), context.Canceled)
	})
}

func TestCallbacksBelowATimedTaskRunInsideAnAbortOrCancel(t *testing.T) {
	for _, ending := range []string{"abort", "token"} {
		t.Run(ending, func(t *testing.T) {
			eachSender(t, pooledSenders, func(t *testing.T, send sender) {
				var j journal
				p, other, token, release := poolOf(t, 1), poolOf(t, 4), cancellation.New(bg), make(chan struct{})
				defer token.Cancel(nil)
				register := func(ctx context.Context) {
					_, err := cancellation.Register(ctx, func(cause error) { time.Sleep(time.Second); j.add(cause) })
					wantErr(t, err, nil)
				}
				registerAndWait := func(ctx context.Context) error { register(ctx); <-release; return nil }
				go func() {
					_ = send(token, p, func(ctx context.Context) error {
						register(context.WithValue(ctx, ctxKey{}, 0))
						register(cancellation.New(ctx))
						register(cancellation.New(t.Context(), ctx))
						submit(ctx, other, registerAndWait)
						submit(ctx, other, registerAndWait, bobbin.TaskTimeout(time.Minute))
						register(ctx)
						return sendWithNoPool(ctx, nil, registerAndWait)
					}, bobbin.TaskTimeout(time.Hour))
				}()
				synctest.Wait()
				if ending == "abort" {
					p.Abort(errBoom)
				} else {
					token.Cancel(errBoom)
				}
				j.want(t, "boom boom boom boom boom boom boom")
				close(release)
			})
		})
	}
}

func TestWhatAnAttemptLeavesBehindKeepsTheCauseOfTheAttempt(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for range 100 {
			var left *bobbin.Future[int]
			wantErr(t, send(bg, p, func(ctx context.Context) error {
				left = submit(ctx, p, mustNotRun(t), bobbin.Delay(time.Hour))
				return errBoom // which ends the context above the attempt's
			}, bobbin.TaskTimeout(time.Second)), errBoom)
			wantErr(t, await(left), context.Canceled)
		}
	})
}

func TestWhatATimedTaskLeavesBehindDoesNotStayWithItsPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 1), poolOf(t, 1)
		round := func() {
			for range 5000 {
				mustGo(t, p, func(ctx context.Context) {
					cancellation.New(ctx)
					_, _ = cancellation.Register(ctx, func(error) {})
					for range 3 {
						wantErr(t, sendFuture(ctx, other, succeed), nil)
					}
				}, bobbin.TaskTimeout(time.Hour))
				synctest.Wait()
			}
		}
		round()
		before := testenv.LiveHeap()
		round()
		wantHeapWithin(t, before, heapSlack)
	})
}

func TestCallbackOfATimedTaskDoesNotDelayItsGroupsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantErr(t, poolOf(t, 2).Group(bg, func(group context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error {
				_, _ = cancellation.Register(ctx, func(error) { <-group.Done() })
				return errBoom
			}, bobbin.TaskTimeout(time.Hour))
			return nil
		}), errBoom)
	})
}

func TestTimeoutHoldsBelowTheDeadlineOfAPoolThatHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f *bobbin.Future[int]
		first, second, wantElapsed := newPool(t, within(t, bg, time.Second), bobbin.Config{}), poolOf(t, 1), stopwatch(t)
		mustGo(t, first, func(ctx context.Context) {
			f = bobbin.Submit(ctx, second, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }, bobbin.TaskTimeout(time.Minute))
		})
		wantErr(t, first.Close(), nil)
		_, err := f.Wait(within(t, bg, time.Hour))
		wantErr(t, err, context.DeadlineExceeded)
		wantElapsed(time.Minute)
	})
}

func TestTimedTaskIsNotTiedToAContextThatATraceHasCutLoose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskContext: func(ctx context.Context, _ bobbin.TaskInfo) context.Context {
			return context.WithoutCancel(ctx)
		}})
		wantErr(t, sendFuture(ctx, newPool(t, ctx, bobbin.Config{}), func(ctx context.Context) error {
			return wantTimeoutAfter(t, time.Second)(cancellation.New(ctx))
		}, bobbin.TaskTimeout(time.Second)), context.DeadlineExceeded)
	})
}

func TestTimeoutShowsAsDeadlineExceededInEveryKindOfChild(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for _, parent := range []context.Context{bg, t.Context(), within(t, bg, 24*time.Hour)} {
			wantErr(t, send(parent, p, func(ctx context.Context) error {
				scoped, scope := bobbin.NewScope(ctx, "inner")
				defer func() { _ = scope.Close() }()
				var all sync.WaitGroup
				for _, child := range []context.Context{
					within(t, ctx, time.Hour), cancellation.New(ctx), cancellation.New(t.Context(), ctx), scoped,
				} {
					all.Go(func() { wantErr(t, wantTimeoutAfter(t, time.Second)(child), context.DeadlineExceeded) })
				}
				all.Wait()
				return nil
			}, bobbin.TaskTimeout(time.Second)), nil)
		}
	})
}

func TestTimedTaskSeesAStandardCancelAtOnce(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for _, ended := range []func(own, child context.Context) bool{
			func(own, _ context.Context) bool { return own.Err() != nil },
			func(own, _ context.Context) bool { return isClosed(own.Done()) },
			func(_, child context.Context) bool { return child.Err() != nil },
			func(_, child context.Context) bool { return send(child, p, mustNotRun(t)) != nil },
		} {
			ctx, cancel := context.WithCancel(bg)
			_ = send(ctx, p, func(ctx context.Context) error {
				child := within(t, ctx, time.Minute)
				cancel()
				wantEqual(t, "ended", ended(ctx, child), true)
				return nil
			}, bobbin.TaskTimeout(time.Hour))
		}
	})
}
