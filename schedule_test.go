package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestTaskJoinsItsKeysLineOnlyAfterItsDelayAndDependencies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, key := poolOf(t, 4), bobbin.Key("k")
		slow := submit(bg, p, sleepFor(2*time.Second))
		mustGo(t, p, j.task("both"), key, bobbin.After(slow), bobbin.Delay(3*time.Second))
		mustGo(t, p, j.task("dependent"), key, bobbin.After(slow), bobbin.Delay(time.Second/2))
		mustGo(t, p, j.task("delayed"), key, bobbin.Delay(time.Second))
		launch(p, func(context.Context) error { j.add("first"); time.Sleep(time.Minute); return nil }, key)
		j.want(t, "first")
		mustGo(t, p, j.task("second"), key)
		pass(4 * time.Second)
		mustGo(t, p, j.task("last"), key)
		wantErr(t, p.Close(), nil)
		j.want(t, "first second delayed dependent both last")
	})
}

func TestDelayAndAfterRunSideBySide(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 2)
		for _, delay := range []time.Duration{time.Second, time.Hour} {
			wantElapsed := stopwatch(t)
			wantErr(t, send(bg, p, succeed, bobbin.After(submit(bg, p, sleepFor(time.Minute))), bobbin.Delay(delay)), nil)
			wantElapsed(max(delay, time.Minute))
		}
	})
}

func TestPriorityRanksKeysAndKeepsTheOrderOfEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		mustGo(t, p, j.task("a1"), bobbin.Key("a"))
		mustGo(t, p, j.task("a2"), bobbin.Key("a"), bobbin.Priority(9))
		mustGo(t, p, j.task("b1"), bobbin.Key("b"), bobbin.Priority(5))
		mustGo(t, p, j.task("b2"), bobbin.Key("b"), bobbin.Priority(-1))
		mustGo(t, p, j.task("due"), bobbin.Delay(time.Second), bobbin.Priority(7))
		pass(time.Second)
		release()
		wantErr(t, p.Close(), nil)
		j.want(t, "due b1 a1 a2 b2")
	})
}

func TestHeldTaskKeepsNoShareOfAResource(t *testing.T) {
	for _, name := range []string{"Delay", "After", "Key"} {
		bubble(t, name, func(t *testing.T) {
			p, share, wantElapsed := poolOf(t, 2), bobbin.Uses(bobbin.NewResource("disk", 1), 1), stopwatch(t)
			mustGo(t, p, nop, holds[name](t, p), share)
			wantErr(t, sendFuture(bg, p, succeed, share), nil)
			wantElapsed(0)
		})
	}
}

func TestEveryOptionOnOneTask(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		var j journal
		p, began := newPool(t, bg, bobbin.Config{Workers: 2, Spares: 1, Rate: newRateGate(100)}), time.Now()
		share := bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		launch(p, sleepFor(3*time.Second), bobbin.Key(1))
		launch(poolOf(t, 1), sleepFor(4*time.Second), share)
		wantErr(t, send(bg, p, func(ctx context.Context) error { j.add(time.Since(began)); return untilCanceled(ctx) },
			bobbin.Delay(time.Second), bobbin.After(submit(bg, p, sleepFor(2*time.Second))), bobbin.Key(1), share,
			bobbin.Priority(1), bobbin.TaskTimeout(time.Second), retryAfter(time.Minute, 2), bobbin.OnDone(func(err error) { j.add(err) }),
		), context.DeadlineExceeded)
		j.want(t, "4s 1m5s context deadline exceeded")
	})
}

func wantUnsupported(t *testing.T, err error, option string) {
	t.Helper()
	wantErr(t, err, errors.ErrUnsupported)
	wantText(t, fmt.Sprint(err), option)
}

func TestRetryIsRefusedOnATaskThatReturnsNoError(t *testing.T) {
	p := poolOf(t, 1)
	wantUnsupported(t, p.Go(bg, detached(mustNotRun(t)), retryAfter(0, 2)), "Retry")
	wantUnsupported(t, p.TryGo(bg, detached(mustNotRun(t)), retryAfter(0, 2)), "Retry")
	wantEqual(t, "Accepted", p.Stats().Accepted, 0)
}

func TestHoldsAreRefusedWhereNoQueueCanKeepThem(t *testing.T) {
	for pool, cfg := range map[string]bobbin.Config{
		"NoQueue":    {Workers: 1, QueueSize: bobbin.NoQueue},
		"CallerRuns": {Workers: 1, WhenFull: bobbin.CallerRuns},
	} {
		bubble(t, pool, func(t *testing.T) {
			p := newPool(t, bg, cfg)
			for name, option := range map[string]bobbin.TaskOption{
				"Key":   bobbin.Key(1),
				"Delay": bobbin.Delay(time.Second),
				"After": bobbin.After(submit(bg, p, succeed)),
				"Uses":  bobbin.Uses(bobbin.NewResource("disk", 1), 1),
			} {
				wantUnsupported(t, p.Go(bg, detached(mustNotRun(t)), option), name)
				wantUnsupported(t, p.TryGo(bg, detached(mustNotRun(t)), option), name)
				wantUnsupported(t, sendFuture(bg, p, mustNotRun(t), option), name)
				wantErr(t, p.Group(bg, repeating(3, succeed, option)), nil) // a backlog can
			}
			for _, busy := range []int{0, 1} {
				time.AfterFunc(time.Second, occupy(t, p, busy))
				wantErr(t, sendFuture(bg, p, failTimes(1), bobbin.Priority(1), bobbin.TaskTimeout(time.Hour), retryAfter(time.Minute, 2)), nil)
			}
		})
	}
}

func TestUnlimitedWorkersHoldAnyNumberOfTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, bobbin.Unlimited)
		for range 5000 {
			wantErr(t, p.TryGo(bg, nop, bobbin.Delay(time.Hour), bobbin.Key(1)), nil)
		}
		wantQueuedAndHeld(t, p, 5000, 5000)
	})
}

func TestPriorityAndKeyAreRefusedWithNoPool(t *testing.T) {
	wantUnsupported(t, sendWithNoPool(bg, nil, mustNotRun(t), bobbin.Key(1)), "Key")
	wantUnsupported(t, sendWithNoPool(bg, nil, mustNotRun(t), bobbin.Priority(1)), "Priority")
	wantUnsupported(t, bobbin.RunGroup(bg, running(mustNotRun(t)), bobbin.Priority(1)), "Priority")
}

func TestGroupsOptionsAreTheDefaultsOfItsTasks(t *testing.T) {
	t.Run("TaskTimeout", func(t *testing.T) {
		eachGroupKind(t, func(t *testing.T, group groupFunc) {
			wantElapsed := stopwatch(t)
			wantErr(t, group(bg, running(untilCanceled), bobbin.TaskTimeout(time.Second)), context.DeadlineExceeded)
			wantElapsed(time.Second)
			wantErr(t, group(bg, repeating(1, untilCanceled, bobbin.TaskTimeout(time.Hour)), bobbin.TaskTimeout(time.Second)), context.DeadlineExceeded)
			wantElapsed(time.Second + time.Hour)
			wantErr(t, group(bg, func(ctx context.Context, _ *bobbin.Group) error { // the body is no task
				time.Sleep(time.Minute)
				return ctx.Err()
			}, bobbin.TaskTimeout(time.Second)), nil)
		})
	})
	t.Run("Retry", func(t *testing.T) {
		eachGroupKind(t, func(t *testing.T, group groupFunc) {
			wantErr(t, group(bg, running(failTimes(2), failTimes(2)), retryAfter(time.Second, 3)), nil)
			wantErr(t, group(bg, repeating(1, failTimes(2), retryAfter(time.Second, 2)), retryAfter(time.Second, 3)), errBoom)
			wantErr(t, group(bg, repeating(1, failTimes(2), bobbin.Delay(time.Second)), retryAfter(time.Second, 3)), nil)
		})
	})
	t.Run("Uses", func(t *testing.T) {
		eachGroupKind(t, func(t *testing.T, group groupFunc) {
			var g gauge
			wantErr(t, group(bg, repeating(5, g.work), bobbin.Uses(bobbin.NewResource("disk", 3), 2)), nil)
			wantEqual(t, "most tasks at once", g.peak, 1)
		})
	})
}

func TestBadSchedulingConfigIsRefusedByName(t *testing.T) {
	for field, cfg := range map[string]bobbin.Config{
		"PerKey":       {PerKey: -1},
		"KeyQueueSize": {KeyQueueSize: -2},
		"Spares":       {Spares: -1},
	} {
		p, err := bobbin.NewPool(bg, cfg)
		wantEqual(t, "pool", p, nil)
		wantText(t, fmt.Sprint(err), field)
	}
}

func TestSenselessOptionPanicsByName(t *testing.T) {
	disk := bobbin.NewResource("disk", 1)
	for name, misuses := range map[string][]func(){
		"Uses":        {func() { bobbin.Uses(nil, 1) }, func() { bobbin.Uses(disk, -1) }},
		"NewResource": {func() { bobbin.NewResource("disk", 0) }, func() { bobbin.NewResource("disk", -1) }},
		"TaskTimeout": {func() { bobbin.TaskTimeout(-1) }},
		"Retry":       {func() { bobbin.Retry(nil) }},
		"OnDone":      {func() { bobbin.OnDone(nil) }},
		"After": {
			func() { bobbin.After[*bobbin.Future[int]](nil) },
			func() { bobbin.After[bobbin.Dependency](nil) },
			func() { bobbin.After(new(bobbin.Future[int]), nil) },
		},
		"Backoff": {
			func() { bobbin.Backoff(0, time.Second, time.Minute) },
			func() { bobbin.Backoff(3, -1, time.Minute) },
			func() { bobbin.Backoff(3, time.Minute, time.Second) },
		},
		"Key": {
			func() { bobbin.Key(math.NaN()) },
			func() { bobbin.Key([1]any{float32(math.NaN())}) },
			func() { bobbin.Key[any]([]int{1}) },
			func() { bobbin.Key(struct{ id any }{nop}) },
		},
	} {
		for _, misuse := range misuses {
			wantText(t, fmt.Sprint(recovered(misuse)), "bobbin", name)
		}
	}
}

func TestOneRefusalOfManyTasksOfAGroupIsListedOnce(t *testing.T) {
	for _, refused := range []bobbin.TaskOption{bobbin.Priority(1), bobbin.Uses(bobbin.NewResource("small", 1), 2)} {
		one := bobbin.RunGroup(bg, repeating(1, mustNotRun(t), refused))
		many := bobbin.RunGroup(bg, repeating(100, mustNotRun(t), refused), bobbin.KeepGoing())
		wantEqual(t, "error", many.Error(), one.Error())
	}
}
