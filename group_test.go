package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// eachGroupKind runs test with RunGroup, and with a pool's groups from outside and inside a task.
func eachGroupKind(t *testing.T, test func(t *testing.T, group groupFunc)) {
	bubble(t, "RunGroup", func(t *testing.T) { test(t, bobbin.RunGroup) })
	bubble(t, "outside", func(t *testing.T) { test(t, poolOf(t, 8).Group) })
	bubble(t, "inside", func(t *testing.T) {
		p := poolOf(t, 8)
		inTask(t, p, func(context.Context) { test(t, p.Group) })
	})
}

// slowToCancel is a task that ends a second after its context does.
func slowToCancel(j *journal) func(context.Context) error {
	return func(ctx context.Context) error {
		<-ctx.Done()
		time.Sleep(time.Second)
		j.add("joined")
		return ctx.Err()
	}
}

func TestGroupJoinsHoweverItsBodyEnds(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var j journal
		run := func(end func(context.Context) error) error {
			defer j.add("left")
			return group(bg, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(slowToCancel(&j))
				time.Sleep(time.Second)
				return end(ctx)
			})
		}
		wantEqual(t, "result", run(failWith(errBoom)), errBoom)
		panicked, _ := recovered(func() { _ = run(explode) }).(error)
		wantErr(t, panicked, errBoom)
		var exiting sync.WaitGroup
		exiting.Go(func() { t.Error("Group returned", run(exitGoroutine)) })
		exiting.Wait()
		j.want(t, "joined left joined left joined left")
	})
}

func TestTasksMayAddTasksUntilTheGroupReturns(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		for range 3 {
			var work gauge
			var kept *bobbin.Group
			var grow func(depth int)
			grow = func(depth int) {
				kept.Go(func(ctx context.Context) error {
					defer func() {
						for range min(depth, 1) * 2 {
							grow(depth - 1)
						}
					}()
					return work.work(ctx)
				})
			}
			wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error { kept = g; grow(4); return nil }), nil)
			wantEqual(t, "tasks run", work.total, 31)
			wantEqual(t, "late Go panics", recovered(func() { kept.Go(mustNotRun(t)) }) != nil, true)
		}
	})
}

func TestGoOnAGroupThatHasEndedPanicsWhateverItsOptions(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var ended *bobbin.Group
		wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error { ended = g; return nil }), nil)
		tooLarge := bobbin.Uses(bobbin.NewResource("disk", 1), 2)
		for _, opt := range []bobbin.TaskOption{bobbin.Delay(1), bobbin.TaskTimeout(1), tooLarge} {
			wantText(t, fmt.Sprint(recovered(func() { ended.Go(mustNotRun(t), opt) })), "has ended")
		}
	})
}

func TestCauseThatCannotBeComparedHasEchoesToo(t *testing.T) {
	for name, cause := range map[string]error{"slice": fieldsError{1}, "struct with a slice": struct{ error }{fieldsError{1}}} {
		bubble(t, name, func(t *testing.T) {
			echo := func(ctx context.Context) error {
				<-ctx.Done()
				return fmt.Errorf("echo: %w", context.Cause(ctx))
			}
			err := poolOf(t, 3).Group(bg, running(echo, echo, failAfter(time.Second, cause)))
			wantEqual(t, "the group's error", err.Error(), cause.Error())
		})
	}
}

func TestFirstErrorCancelsTheGroupAndEchoesAreLeftOut(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var j journal
		err := group(bg, func(ctx context.Context, g *bobbin.Group) error {
			g.Go(slowToCancel(&j))
			g.Go(func(ctx context.Context) error { return fmt.Errorf("read: %w", untilCanceled(ctx)) })
			g.Go(func(ctx context.Context) error { <-ctx.Done(); return fmt.Errorf("write: %w", context.Cause(ctx)) })
			g.Go(failAfter(time.Second, errBoom))
			<-ctx.Done()
			wantEqual(t, "cause", context.Cause(ctx), errBoom)
			g.Go(mustNotRun(t))
			return ctx.Err()
		})
		wantEqual(t, "result", err, errBoom)
		j.want(t, "joined")
	})
}

func TestGroupErrorsComeBodyFirstThenInSubmissionOrder(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		for _, opts := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			err := group(bg, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(failAfter(3*time.Second, errOther))
				g.Go(failAfter(time.Second, errBoom))
				g.Go(failAfter(2*time.Second, cancellation.Derived(errors.New("hidden"))))
				g.Go(failAfter(2*time.Second, errOther))
				return failAfter(4*time.Second, errAbort)(ctx)
			}, opts...)
			var all interface{ Unwrap() []error }
			if !errors.As(err, &all) || !slices.Equal(all.Unwrap(), []error{errAbort, errOther, errBoom}) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestKeepGoingCancelsNothing(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var j journal
		last := func(ctx context.Context) error { j.add(ctx.Err()); return nil }
		err := group(bg, running(failWith(errBoom), failWith(context.Canceled), last), bobbin.KeepGoing(), bobbin.Limit(1))
		wantErr(t, err, errBoom, context.Canceled)
		j.want(t, "<nil>")
	})
}

func TestGroupCancelledFromOutside(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		run := func(tasks ...func(context.Context) error) error {
			ctx, cancel := context.WithTimeoutCause(bg, time.Second, errBoom)
			defer cancel()
			return group(ctx, running(tasks...), bobbin.Limit(1))
		}
		finishes := failAfter(time.Minute, nil)
		wantEqual(t, "only echoes", run(untilCanceled), errBoom)
		wantEqual(t, "only skips", run(finishes, mustNotRun(t)), errBoom)
		wantEqual(t, "a real error", run(failAfter(time.Minute, errOther)), errOther)
		wantEqual(t, "every task succeeded", run(finishes), nil)
	})
}

func TestLimitBoundsStartedTasksAndKeepsTheirOrder(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var g gauge
		start := time.Now()
		wantErr(t, group(bg, running(slices.Repeat([]func(context.Context) error{g.work}, 12)...), bobbin.Limit(3)), nil)
		wantEqual(t, "most at once", g.peak, 3)
		wantEqual(t, "time", time.Since(start), 4*time.Second)

		var j journal
		wantErr(t, group(bg, running(j.step(1), j.step(2), j.step(3), j.step(4)), bobbin.Limit(1)), nil)
		j.want(t, "1 2 3 4")
	})
}

func TestRunGroupGivesEachTaskAGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gauge
		wantErr(t, bobbin.RunGroup(bg, running(slices.Repeat([]func(context.Context) error{g.work}, groupBacklog+10)...)), nil)
		wantEqual(t, "most at once", g.peak, groupBacklog+10)
	})
}

func TestLimitedGroupTakesTurnsWithAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var work gauge
		long := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for range 100 {
					g.Go(work.work)
				}
				return nil
			}, bobbin.Limit(1))
		})
		synctest.Wait()
		start := time.Now()
		wantErr(t, p.Group(bg, running(succeed)), nil)
		if waited := time.Since(start); waited > 2*time.Second {
			t.Errorf("the second group waited for %v of one-second tasks", waited)
		}
		wantErr(t, <-long, nil)
	})
}
