package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestShareThatAGroupWithNoPoolAndItsOpenerBothNeedIsACycle(t *testing.T) {
	uses := func() bobbin.Option { return bobbin.Uses(bobbin.NewResource("disk", 1), 1) }
	bubble(t, "the opener has it", func(t *testing.T) {
		uses := uses()
		wantCycleThrough(t, await(submit(within(t, bg, time.Hour), poolOf(t, 2), func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, repeating(1, mustNotRun(t), bobbin.Name("inner")), uses)
		}, uses, bobbin.Name("outer"))), "outer", "inner")
	})
	bubble(t, "the group's task has it", func(t *testing.T) {
		p, uses := poolOf(t, 2), uses()
		wantCycleThrough(t, bobbin.RunGroup(within(t, bg, time.Hour), repeating(1, func(ctx context.Context) error {
			return awaitWith(ctx, submit(ctx, p, mustNotRun(t), uses, bobbin.Name("inner")))
		}, uses, bobbin.Name("outer"))), "outer", "inner")
	})
}

func TestRunGroupsOfManyTasksGetAShareInTheOrderThatTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, disk, start := poolOf(t, bobbin.Unlimited), bobbin.NewResource("disk", 1), time.Now()
		for i := range 50 {
			mustGo(t, p, func(ctx context.Context) {
				wantErr(t, bobbin.RunGroup(ctx, running(sleepFor(time.Second)), bobbin.Uses(disk, 1)), nil)
				wantEqual(t, "the end of a group", time.Since(start), time.Duration(i+1)*time.Second)
			})
			synctest.Wait()
		}
		wantErr(t, p.Close(), nil)
	})
}
