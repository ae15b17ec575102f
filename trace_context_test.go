package bobbin_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
)

func TestTraceGivesATaskItsContext(t *testing.T) {
	for name, enter := range entrances {
		bubble(t, name, func(t *testing.T) {
			var j journal
			adding := func(suffix string) *bobbin.Trace {
				return &bobbin.Trace{TaskContext: func(ctx context.Context, _ bobbin.TaskInfo) context.Context {
					return context.WithValue(ctx, ctxKey{}, fmt.Sprint(ctx.Value(ctxKey{}), suffix))
				}}
			}
			note := func(ctx context.Context, _ bobbin.TaskInfo) { j.add(ctx.Value(ctxKey{})) }
			ctx := context.WithValue(bg, ctxKey{}, "a")
			for _, trace := range []*bobbin.Trace{adding("b"), adding("c"), {TaskStart: note, TaskEnd: note}} {
				ctx = bobbin.WithTrace(ctx, trace)
			}
			p := newPool(t, ctx, bobbin.Config{Workers: 1})
			for range 2 {
				wantErr(t, enter(ctx, p, func(ctx context.Context) error {
					_, onWorker := bobbin.WorkerOf(ctx)
					wantEqual(t, "on a worker", onWorker, name != "RunGroup")
					j.add(ctx.Value(ctxKey{}))
					return nil
				}), nil)
			}
			wantErr(t, p.Close(), nil)
			j.want(t, "abc abc abc abc abc abc")
		})
	}
}

func TestTaskEndGetsTheErrorAndMayReadStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last error
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			wantEqual(t, "pool", task.Pool.Stats().Name, "pool")
			last = task.Err
		}})
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		wantLast := func(want error) {
			t.Helper()
			synctest.Wait()
			wantErr(t, last, want)
		}
		for want, task := range map[error]func(context.Context) error{
			nil: succeed, errOther: failWith(errOther), errBoom: explode, bobbin.ErrGoexit: exitGoroutine,
		} {
			submit(ctx, p, task)
			wantLast(want)
		}
		occupy(t, p, 1)
		submit(ctx, p, mustNotRun(t)).Cancel(errOther)
		wantLast(errOther)
		submit(ctx, p, mustNotRun(t))
		p.Abort(errAbort)
		wantLast(errAbort)
	})
}

func TestTaskRunsThoughTaskContextReturnsNil(t *testing.T) {
	for name, enter := range entrances {
		bubble(t, name, func(t *testing.T) {
			var j journal
			ctx := bobbin.WithTrace(context.WithValue(bg, ctxKey{}, "ran"), &bobbin.Trace{
				TaskContext: func(context.Context, bobbin.TaskInfo) context.Context { return nil },
			})
			p := newPool(t, ctx, bobbin.Config{Workers: 1})
			wantErr(t, enter(ctx, p, func(ctx context.Context) error {
				j.add(ctx.Value(ctxKey{}))
				return nil
			}), nil)
			wantErr(t, p.Close(), nil)
			j.want(t, "ran")
		})
	}
}
