package bobbin_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestSubmitsAreDequeuedInOrder(t *testing.T) {
	for _, size := range []int{bobbin.NoQueue, 3, 0, bobbin.Unlimited} {
		bubble(t, size, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size})
			time.AfterFunc(time.Second, occupy(t, p, 1))
			next := 0
			for i := range scaled(6000) {
				task := func(context.Context) error {
					wantEqual(t, "task", i, next)
					next = i + 1
					return nil
				}
				if i%200 == 150 {
					submit(bg, p, task)
				} else {
					mustGo(t, p, detached(task))
				}
			}
			wantErr(t, p.Close(), nil)
			wantEqual(t, "tasks run", next, scaled(6000))
		})
	}
}

func TestOrderHoldsWhileTheQueueGrowsUnderAWorker(t *testing.T) {
	for range scaled(100) {
		p, next := poolOf(t, 1), 0
		for i := range 600 {
			_ = p.Go(bg, func(context.Context) {
				if next++; next != i+1 {
					t.Errorf("task %d ran in place %d", i, next-1)
				}
			})
		}
		wantErr(t, p.Close(), nil)
	}
}

func TestGoKeepsValuesAndShedsCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		var j journal
		for i := range 3 {
			// Two contexts of this type panic when compared.
			type uncomparable struct {
				context.Context
				_ []int
			}
			ctx, cancel := context.WithTimeout(context.WithValue(bg, ctxKey{}, i), time.Hour)
			wantErr(t, p.Go(uncomparable{Context: ctx}, func(ctx context.Context) {
				_, hasDeadline := ctx.Deadline()
				if hasDeadline || ctx.Err() != nil || context.Cause(ctx) != nil || isClosed(ctx.Done()) || cancellation.New(ctx).Err() != nil {
					t.Error("the task shares its submitter's deadline or cancellation")
				}
				j.add(ctx.Value(ctxKey{}))
			}), nil)
			cancel()
		}
		release()
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 2")
	})
}

func TestContextOfAGoTaskStaysItsOwnAfterItReturns(t *testing.T) {
	p := poolOf(t, 1)
	var kept []context.Context
	for i := range 3 {
		wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, i), func(ctx context.Context) { kept = append(kept, ctx) }), nil)
	}
	wantErr(t, p.Close(), nil)
	for i, ctx := range kept {
		wantEqual[any](t, "value", ctx.Value(ctxKey{}), i)
	}
}

func TestEndedContextIsRefusedWithItsCause(t *testing.T) {
	p := poolOf(t, 1)
	ctx, cancel := context.WithCancelCause(bg)
	wantErr(t, p.Go(ctx, nop), nil)
	cancel(errBoom)
	wantErr(t, p.Go(ctx, detached(mustNotRun(t))), errBoom)
	wantErr(t, p.TryGo(ctx, detached(mustNotRun(t))), errBoom)
	wantErr(t, await(submit(ctx, p, mustNotRun(t))), errBoom)
	wantErr(t, p.Group(ctx, running(mustNotRun(t))), errBoom)
	wantErr(t, bobbin.RunGroup(ctx, running(mustNotRun(t))), errBoom)
}

func TestRecursiveWalkVisitsEveryNodeOnceOnBoundedWorkers(t *testing.T) {
	p := newPool(t, bg, bobbin.Config{Workers: 3, QueueSize: 2})
	visits := make([]int, 1000)
	var visit func(node int)
	visit = func(node int) {
		mustGo(t, p, func(context.Context) {
			visits[node]++
			for child := 4*node + 1; child < min(4*node+5, len(visits)); child++ {
				visit(child)
			}
		})
	}
	visit(0)
	wantErr(t, p.Close(), nil)
	if slices.Min(visits) != 1 || slices.Max(visits) != 1 || p.Stats().PeakWorkers > 3 {
		t.Errorf("%d to %d visits a node; %+v", slices.Min(visits), slices.Max(visits), p.Stats())
	}
}
