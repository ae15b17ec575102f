package bobbin_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// tracing returns a context whose trace notes the start and the end of each task called "held".
func tracing(j *journal) context.Context {
	note := func(_ context.Context, task bobbin.TaskInfo) {
		if task.Name == "held" {
			j.add(fmt.Sprint(task.Outcome, " ", task.Wait, " ", task.Run, ";"))
		}
	}
	return bobbin.WithTrace(bg, &bobbin.Trace{TaskStart: note, TaskEnd: note})
}

func TestTraceHearsOnceOfAHeldTaskHoweverItEnds(t *testing.T) {
	for want, end := range map[string]func(*bobbin.Pool, *bobbin.Future[int]){
		"running 1h0m0s 0s; completed 1h0m0s 1s;": func(*bobbin.Pool, *bobbin.Future[int]) {},
		"skipped 1m0s 0s;":                        func(_ *bobbin.Pool, f *bobbin.Future[int]) { f.Cancel(nil) },
		"dropped 1m0s 0s;":                        func(p *bobbin.Pool, _ *bobbin.Future[int]) { p.Abort(nil) },
	} {
		for name, hold := range holds {
			bubble(t, name+"/"+want, func(t *testing.T) {
				var j journal
				ctx := tracing(&j)
				p := newPool(t, ctx, bobbin.Config{Workers: 2})
				f := submit(ctx, p, sleepFor(time.Second), hold(t, p), bobbin.Name("held"))
				pass(time.Minute)
				j.want(t, "")
				end(p, f)
				_ = p.Close()
				j.want(t, want)
			})
		}
	}
}

func TestTraceHearsOfATaskWhoseDependencyFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := tracing(&j)
		p := newPool(t, ctx, bobbin.Config{Workers: 2})
		submit(ctx, p, mustNotRun(t), bobbin.Name("held"), bobbin.After(submit(bg, p, failAfter(time.Second, errBoom))))
		wantErr(t, p.Go(ctx, detached(mustNotRun(t)), bobbin.Name("held"), bobbin.After(submit(bg, p, failAfter(time.Minute, errBoom)))), nil)
		wantErr(t, p.Close(), nil)
		j.want(t, "skipped 1s 0s; dropped 1m0s 0s;")
	})
}

func TestTraceTimesEachAttemptByItself(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		var j journal
		ctx := tracing(&j)
		wantErr(t, send(ctx, newPool(t, ctx, bobbin.Config{}), failAfter(time.Second, errBoom), bobbin.Name("held"), retryAfter(time.Minute, 2)), errBoom)
		j.want(t, "running 0s 0s; retried 0s 1s; running 1m0s 0s; failed 1m0s 1s;")
	})
}

func TestScopeStatsShowWhatIsHeldAndPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		p := newPool(t, ctx, bobbin.Config{})
		launch(p, failTimes(2), retryAfter(time.Minute, 3))
		pass(time.Minute)
		p.Pause()
		stats := s.Stats()[0]
		wantEqual(t, "Queued, Held, Retried and Paused", fmt.Sprint(stats.Queued, stats.Held, stats.Retried, stats.Paused), "1 1 1 true")
	})
}

// waits returns a context whose trace notes the Wait and Held of each task called "held" as it ends.
func waits(j *journal) context.Context {
	return bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
		if task.Name == "held" {
			j.add(fmt.Sprint(task.Outcome, " ", task.Wait, " ", task.Held, ";"))
		}
	}})
}

func TestTraceCountsTimeUnderALimitAsHeld(t *testing.T) {
	for want, c := range map[string]struct {
		first func(context.Context) error
		delay time.Duration
	}{
		"completed 3s 3s;": {sleepFor(3 * time.Second), 0},
		"completed 4s 4s;": {sleepFor(4 * time.Second), time.Second},
		"completed 5s 5s;": {sleepFor(time.Second), 5 * time.Second},
		"skipped 6s 6s;":   {failAfter(6*time.Second, errBoom), 0},
	} {
		for _, pooled := range []bool{false, true} {
			bubble(t, fmt.Sprint(want, pooled), func(t *testing.T) {
				var j journal
				ctx, run := waits(&j), bobbin.RunGroup
				if pooled {
					run = newPool(t, ctx, bobbin.Config{Workers: 2}).Group
				}
				_ = run(ctx, func(_ context.Context, g *bobbin.Group) error {
					opts := []bobbin.TaskOption{bobbin.Name("held")}
					if c.delay > 0 {
						opts = append(opts, bobbin.Delay(c.delay))
					}
					g.Go(c.first)
					g.Go(succeed, opts...)
					return nil
				}, bobbin.Limit(1))
				j.want(t, want)
			})
		}
	}
}

func TestTraceTellsAWaitForAWorkerFromOneUnderALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := waits(&j)
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleepFor(time.Minute))
			pass(time.Minute)
			launch(p, sleepFor(5*time.Second))
			synctest.Wait()
			g.Go(sleepFor(time.Second), bobbin.Name("held"))
			g.Go(succeed, bobbin.Name("held"))
			return nil
		}, bobbin.Limit(1)), nil)
		j.want(t, "completed 5s 0s; completed 6s 1s;")
	})
}

func TestTraceDoesNotCountAPoolsAgeAsTimeHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := newPool(t, waits(&j), bobbin.Config{Workers: 1})
		pass(time.Hour)
		launch(p, sleepFor(3*time.Second))
		wantErr(t, await(submit(bg, p, succeed, bobbin.Name("held"), bobbin.Delay(time.Second))), nil)
		j.want(t, "completed 3s 1s;")
	})
}

func TestTraceCountsAPauseUnderALimitOnce(t *testing.T) {
	for name, c := range map[string]struct {
		before, pause time.Duration
		want          string
	}{
		"within the time at the limit": {time.Second, time.Second, "completed 3s 3s;"},
		"outlasting it":                {2 * time.Second, 8 * time.Second, "completed 10s 10s;"},
	} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			ctx := waits(&j)
			p := newPool(t, ctx, bobbin.Config{Workers: 2})
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleepFor(3 * time.Second))
				g.Go(succeed, bobbin.Name("held"))
				pass(c.before)
				p.Pause()
				pass(c.pause)
				p.Resume()
				return nil
			}, bobbin.Limit(1)), nil)
			j.want(t, c.want)
		})
	}
}

func TestTraceCountsEveryPauseAsHeld(t *testing.T) {
	for _, planned := range []bobbin.TaskOption{nil, bobbin.OnDone(func(error) {})} {
		bubble(t, planned != nil, func(t *testing.T) {
			var j journal
			ctx := waits(&j)
			p := newPool(t, ctx, bobbin.Config{Workers: 1})
			launch(p, sleepFor(time.Minute))
			submit(ctx, p, succeed, bobbin.Name("held"), planned)
			cancelled := submit(ctx, p, mustNotRun(t), bobbin.Name("held"), planned)
			for round := range 2 {
				p.Pause()
				if pass(10 * time.Second); round == 1 {
					cancelled.Cancel(nil)
				}
				p.Resume()
				pass(time.Second)
			}
			wantErr(t, p.Close(), nil)
			j.want(t, "skipped 21s 20s; completed 1m0s 20s;")
		})
	}
}

func TestTraceCountsASubmittersWaitForItsKeyOrAPauseAsHeld(t *testing.T) {
	bubble(t, "key", func(t *testing.T) {
		var j journal
		ctx, key := waits(&j), bobbin.Key(1)
		p := newPool(t, ctx, bobbin.Config{Workers: 4, KeyQueueSize: 1})
		launch(p, sleepFor(time.Second), key)
		launch(p, sleepFor(time.Second), key)
		wantErr(t, await(submit(ctx, p, succeed, key, bobbin.Name("held"))), nil)
		j.want(t, "completed 2s 2s;")
	})
	bubble(t, "pause", func(t *testing.T) {
		var j journal
		ctx := waits(&j)
		p := newPool(t, ctx, bobbin.Config{QueueSize: bobbin.NoQueue})
		p.Pause()
		time.AfterFunc(time.Second, p.Resume)
		wantErr(t, await(submit(ctx, p, succeed, bobbin.OnDone(func(error) {}), bobbin.Name("held"))), nil)
		j.want(t, "completed 1s 1s;")
	})
}

func TestTraceCountsTheWaitForAWorkerAsQueuedOnceTheShareIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx, uses := waits(&j), bobbin.Uses(bobbin.NewResource("r", 1), 1)
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		launch(poolOf(t, 1), sleepFor(time.Second), uses)
		launch(p, sleepFor(time.Minute))
		time.AfterFunc(10*time.Second, p.Pause)
		time.AfterFunc(15*time.Second, p.Resume)
		wantErr(t, await(submit(ctx, p, succeed, uses, bobbin.Name("held"))), nil)
		j.want(t, "completed 1m0s 6s;")
	})
}

func TestTraceDoesNotCountAnAttemptAsTheWaitOfATaskThatIsCutShortAsItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := waits(&j)
		p := newPool(t, ctx, bobbin.Config{})
		abort := bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) {
			p.Abort(errAbort)
			return time.Hour, true
		})
		wantErr(t, await(submit(ctx, p, failAfter(time.Minute, errBoom), abort, bobbin.Name("held"))), errAbort)
		j.want(t, "retried 0s 0s; failed 0s 0s;")
	})
}

func TestTasksThatPerKeyHasRoomForAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := waits(&j)
		p := newPool(t, ctx, bobbin.Config{Workers: 1, PerKey: 3})
		var futures []*bobbin.Future[int]
		for range 6 {
			futures = append(futures, submit(ctx, p, sleepFor(time.Second), bobbin.Key(1), bobbin.Name("held")))
		}
		wantQueuedAndHeld(t, p, 5, 3)
		futures[2].Cancel(nil)
		wantQueuedAndHeld(t, p, 4, 2)
		pass(time.Second)
		wantQueuedAndHeld(t, p, 3, 1)
		wantErr(t, p.Wait(bg), nil)
		wantQueuedAndHeld(t, p, 0, 0)
		j.want(t, "skipped 0s 0s; completed 0s 0s; completed 1s 0s; completed 2s 0s; completed 3s 1s; completed 4s 2s;")
	})
}

func TestTasksWhoseSharesAreFreeAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, memory := poolOf(t, 1), bobbin.NewResource("memory", 10)
		launch(p, sleepFor(time.Second), bobbin.Uses(memory, 10))
		for range 20 {
			submit(bg, p, sleepFor(time.Minute), bobbin.Uses(memory, 2))
		}
		wantQueuedAndHeld(t, p, 20, 20)
		pass(time.Second)
		wantQueuedAndHeld(t, p, 19, 15)
	})
}

func TestTaskThatWaitsForRateOnItsSubmitterIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx, rate := waits(&j), newRateGate(1)
		p := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns, Rate: rate})
		occupy(t, p, 1)
		done := spawn(func() error { return p.Go(ctx, nop, bobbin.Name("held")) })
		wantQueuedAndHeld(t, p, 0, 0)
		wantHeldInText(t, p.Shutdown(within(t, bg, time.Second)), "1", "rate")
		rate.allow(1)
		wantErr(t, <-done, nil)
		j.want(t, "completed 1s 1s;")
	})
}

func TestTasksBehindOneWhoseShareIsFreeMayStillBeHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, memory := poolOf(t, 1), bobbin.NewResource("memory", 10)
		launch(p, sleepFor(time.Second), bobbin.Uses(memory, 10))
		for _, size := range []int64{1, 1, 10, 10, 10} {
			submit(bg, p, sleepFor(time.Minute), bobbin.Uses(memory, size))
		}
		pass(time.Second)
		wantQueuedAndHeld(t, p, 4, 3)
	})
}
