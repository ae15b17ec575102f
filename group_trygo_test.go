package bobbin_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestGroupTryGoRefusesWhileLimitTasksAreUnfinished(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error {
			wantElapsed := stopwatch(t)
			g.Go(sleepFor(time.Second))
			wantEqual(t, "accepted", g.TryGo(succeed, bobbin.Delay(time.Hour)), true)
			onDone, wantHeard := hearing(t)
			wantEqual(t, "accepted", g.TryGo(mustNotRun(t), onDone), false)
			wantHeard(bobbin.ErrFull)
			wantElapsed(0)
			pass(time.Second)
			wantEqual(t, "accepted", g.TryGo(failAfter(time.Second, errBoom)), true)
			wantEqual(t, "accepted", g.TryGo(mustNotRun(t)), false)
			return nil
		}, bobbin.Limit(2)), errBoom)
	})
}

func TestGroupTryGoRefusesOnAFullBacklogAndRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ran := poolOf(t, 1), 0
		wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for i := range groupBacklog + 2 {
					wantEqual(t, "accepted", g.TryGo(func(context.Context) error { ran++; return nil }), i < groupBacklog)
				}
				wantEqual(t, "tasks run", ran, 0)
				return nil
			})
		}), nil)
		wantEqual(t, "tasks run", ran, groupBacklog)
	})
}

func TestCallersOfGroupTryGoShareTheLimitExactly(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		for round := range raceRounds() {
			var accepted atomic.Int32
			wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error {
				var callers sync.WaitGroup
				for range 6 {
					callers.Go(func() {
						if stagger(round); g.TryGo(sleepFor(time.Second)) {
							accepted.Add(1)
						}
					})
				}
				callers.Wait()
				return nil
			}, bobbin.Limit(3)), nil)
			wantEqual(t, "accepted", accepted.Load(), 3)
		}
	})
}

func TestMisuseOfGroupTryGoPanics(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		var kept *bobbin.Group
		wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error {
			kept = g
			wantEqual(t, "a nil task panics", recovered(func() { g.TryGo(nil) }) != nil, true)
			return nil
		}), nil)
		wantEqual(t, "a call after the end panics", recovered(func() { kept.TryGo(mustNotRun(t)) }) != nil, true)
	})
}
