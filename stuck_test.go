package bobbin_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

func hangOnPurpose(context.Context) { time.Sleep(time.Hour) }

func TestShutdownNamesStuckTasksAndGoesOnDraining(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 2})
		var j journal
		mustGo(t, p.Pool, hangOnPurpose)
		mustGo(t, p.Pool, hangOnPurpose, bobbin.Name("upload"))
		mustGo(t, p.Pool, j.task("queued"))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		err := p.owner.Shutdown(ctx)
		wantErr(t, err, context.DeadlineExceeded)
		stuck, ok := errors.AsType[*bobbin.StuckError](err)
		if !ok || len(stuck.Tasks) != 2 {
			t.Fatalf("got %v, want two stuck tasks", err)
		}
		wantText(t, stuck.Tasks[0].Task+stuck.Tasks[1].Task, "upload", "hangOnPurpose")
		wantText(t, stuck.Tasks[0].Worker+stuck.Tasks[1].Worker, p.Stats().Name+"-1", p.Stats().Name+"-2")
		for _, task := range stuck.Tasks {
			wantText(t, task.Stack, "hangOnPurpose", "time.Sleep")
			wantText(t, err.Error(), task.Task)
		}
		wantErr(t, p.owner.Shutdown(bg), nil)
		j.want(t, "queued")
		wantErr(t, p.owner.Shutdown(ctx), nil)
	})
}

func TestStuckErrorHasEveryTaskAndItsTextTheFirstFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 10)
		occupy(t, p, 10)
		stuck := stuckAfter(t, p, time.Second)
		wantEqual(t, "tasks", len(stuck.Tasks), 10)
		wantEqual(t, "tasks named", strings.Count(stuck.Error(), " on pool-"), 8)
		wantText(t, stuck.Error(), "and 2 more")
	})
}

// stuckAfter shuts owner down with a deadline that it must miss.
func stuckAfter(t *testing.T, owner stopper, d time.Duration) *bobbin.StuckError {
	t.Helper()
	err := owner.Shutdown(within(t, bg, d))
	stuck, ok := errors.AsType[*bobbin.StuckError](err)
	if !ok {
		t.Fatalf("got error %v, want a StuckError", err)
	}
	return stuck
}

// wantStuck checks the names of the stuck tasks, and that those called "child" show where they hang.
func wantStuck(t *testing.T, stuck *bobbin.StuckError, want string) {
	t.Helper()
	var names []string
	for _, task := range stuck.Tasks {
		names = append(names, task.Task)
		if task.Task == "child" {
			wantText(t, task.Stack, "hangOnPurpose")
		}
	}
	slices.Sort(names)
	wantEqual(t, "stuck tasks", strings.Join(names, " "), want)
	wantText(t, stuck.Error(), names...)
}

func hangingChild(ctx context.Context) error { hangOnPurpose(ctx); return nil }

func TestStuckErrorNamesTheTasksOfGroupsWithNoPool(t *testing.T) {
	child := bobbin.Name("child")
	for name, tc := range map[string]struct {
		task func(context.Context) error
		want string
	}{
		"RunGroup": {func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, running(succeed, hangingChild, succeed, hangingChild), child)
		}, "child child waiter"},
		"unrelated context": {func(context.Context) error { return bobbin.RunGroup(bg, running(hangingChild), child) }, "child waiter"},
		"with a Limit": {func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, running(succeed, hangingChild, succeed), child, bobbin.Limit(1))
		}, "child waiter"},
		"body still running": {func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(hangingChild, child)
				time.Sleep(time.Minute)
				return nil
			})
		}, "child waiter"},
		"nested": {func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, running(func(ctx context.Context) error {
				return bobbin.RunGroup(ctx, running(hangingChild), child)
			}), bobbin.Name("middle"))
		}, "child middle waiter"},
		"parallel": {func(ctx context.Context) error {
			return parallel.For(ctx, nil, 2, func(ctx context.Context, _ int) error { return hangingChild(ctx) }, child, bobbin.Limit(2))
		}, "child child waiter"},
	} {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				p := open(bg, bobbin.Config{Workers: 1})
				f := submit(bg, p.Pool, tc.task, bobbin.Name("waiter"))
				wantStuck(t, stuckAfter(t, p.owner, time.Second), tc.want)
				wantErr(t, p.owner.Close(), nil)
				wantErr(t, await(f), nil)
			})
		})
	}
}

func TestStuckErrorLeavesOutTheGroupsOfStrangers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 1), poolOf(t, 1)
		stranger := func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, running(hangingChild), bobbin.Name("stranger"))
		}
		outside := spawn(func() error { return stranger(bg) })
		submit(bg, other, stranger)
		mustGo(t, p, hangOnPurpose, bobbin.Name("child"))
		wantStuck(t, stuckAfter(t, p, time.Second), "child")
		wantErr(t, <-outside, nil)
	})
}

func TestStuckErrorNamesHelpedTasksAndThoseThatCallersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, runOnCaller)
		mustGo(t, p, func(ctx context.Context) {
			wantErr(t, p.Group(ctx, running(hangingChild), bobbin.Name("child")), nil)
		}, bobbin.Name("helper"))
		synctest.Wait()
		go mustGo(t, p, func(ctx context.Context) {
			wantErr(t, bobbin.RunGroup(ctx, running(hangingChild), bobbin.Name("child")), nil)
		}, bobbin.Name("inline"))
		synctest.Wait()
		wantStuck(t, stuckAfter(t, p, time.Second), "child child helper inline")
	})
}

func TestStuckErrorCountsTheHeldTasksOfGroupsWithNoPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 3)
		launch(p, func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, repeating(5, sleepFor(time.Hour)), bobbin.Limit(1))
		})
		for range 2 {
			launch(p, func(ctx context.Context) error {
				return bobbin.RunGroup(ctx, repeating(3, failWith(errBoom), retryAfter(time.Hour, 2)))
			})
		}
		wantText(t, p.Shutdown(within(t, bg, time.Second)).Error(),
			"6 held in groups with no pool by the backoff before a retry", "4 held in groups with no pool by a group's limit")
		wantErr(t, p.Close(), nil)
	})
}

func TestStuckErrorCountsTheTasksThatWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newSlotBudget(t, 1)
		defer budget.hold()()
		p := newPool(t, bg, bobbin.Config{Slots: budget})
		mustGo(t, p, nop)
		mustGo(t, p, nop)
		wantText(t, p.Shutdown(within(t, bg, time.Second)).Error(), "2 held in pool by the lack of a slot")
	})
}
