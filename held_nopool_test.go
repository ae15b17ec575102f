package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// groupsElsewhere each open a group that is not on the pool of the task which opens it.
var groupsElsewhere = map[string]func(*testing.T) groupFunc{
	"no pool":      func(*testing.T) groupFunc { return bobbin.RunGroup },
	"another pool": func(t *testing.T) groupFunc { return poolOf(t, 1).Group },
}

func TestOpenerOfAGroupElsewhereRunsDependenciesOnItsOwnPool(t *testing.T) {
	for name, open := range groupsElsewhere {
		bubble(t, name, func(t *testing.T) {
			p, group := poolOf(t, 1), open(t)
			var j journal
			inTask(t, p, func(ctx context.Context) {
				submit(bg, p, j.step("unrelated"))
				second := submit(ctx, p, j.step("second"), bobbin.After(submit(ctx, p, j.step("first"))))
				wantErr(t, group(within(t, ctx, time.Hour), repeating(1, j.step("third"), bobbin.After(second))), nil)
				j.want(t, "first second third")
			})
		})
	}
}

func TestGroupElsewhereLeavesADependencyToAFreeWorker(t *testing.T) {
	for name, open := range groupsElsewhere {
		bubble(t, name, func(t *testing.T) {
			p, group := poolOf(t, 2), open(t)
			for range 50 {
				inTask(t, p, func(ctx context.Context) {
					start, long := time.Now(), submit(bg, p, sleepFor(time.Hour))
					err := group(within(t, ctx, time.Second), repeating(1, mustNotRun(t), bobbin.After(long)))
					wantErr(t, err, context.DeadlineExceeded)
					wantEqual(t, "the group took", time.Since(start), time.Second)
				})
				wantErr(t, p.Wait(bg), nil)
			}
		})
	}
}

func TestDependencyOfAGroupElsewhereThatHasEndedIsNotHelped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 1), poolOf(t, 1)
		inTask(t, p, func(ctx context.Context) {
			late := submit(bg, p, succeed, bobbin.Delay(time.Minute))
			wantErr(t, other.Group(ctx, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(sleepFor(time.Hour))
				err := bobbin.RunGroup(within(t, ctx, time.Second), repeating(1, mustNotRun(t), bobbin.After(late)))
				wantErr(t, err, context.DeadlineExceeded)
				return nil
			}), nil)
			wantEqual(t, "the dependency has run", isClosed(late.Done()), false)
		})
	})
}

func TestDependencyThatWaitsForTheOpenerOfAGroupWithNoPoolIsACycle(t *testing.T) {
	for _, workers := range []int{1, 4} {
		bubble(t, workers, func(t *testing.T) {
			p, known := poolOf(t, workers), make(chan *bobbin.Future[int], 1)
			opener := submit(within(t, bg, time.Hour), p, func(ctx context.Context) error {
				dependency := submit(ctx, p, func(ctx context.Context) error {
					time.Sleep(time.Second)
					return awaitWith(ctx, <-known)
				}, bobbin.Name("dependency"))
				return bobbin.RunGroup(ctx, repeating(1, mustNotRun(t), bobbin.After(dependency)))
			}, bobbin.Name("opener"))
			known <- opener
			wantCycleThrough(t, await(opener), "opener", "dependency")
		})
	}
}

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
