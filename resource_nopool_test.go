package bobbin_test

import (
	"context"
	"testing"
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
