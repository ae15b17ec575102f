package bobbin_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

const groupBacklog = 1024

func TestFullBacklogBlocksTheBodyWhateverThePolicy(t *testing.T) {
	for _, policy := range allPolicies {
		bubble(t, policy, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy})
			release := occupy(t, p, 1)
			var added atomic.Int32
			result := spawn(func() error {
				return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
					for range groupBacklog + 5 {
						g.Go(succeed)
						added.Add(1)
					}
					return nil
				})
			})
			synctest.Wait()
			wantEqual(t, "tasks added", added.Load(), groupBacklog)
			wantEqual(t, "Queued", p.Stats().Queued, groupBacklog)
			wantErr(t, p.TryGo(bg, nop), nil)
			release()
			wantErr(t, <-result, nil)
			wantErr(t, p.Close(), nil)
			wantEqual(t, "Completed", p.Stats().Completed, groupBacklog+7)
		})
	}
}

func TestFullBacklogBlocksAnOutsideGoroutineUntilTheGroupIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		occupy(t, p, 1)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		wantErr(t, p.Group(ctx, func(ctx context.Context, g *bobbin.Group) error {
			return <-spawn(func() error {
				for range groupBacklog + 1 {
					g.Go(mustNotRun(t))
				}
				wantErr(t, ctx.Err(), context.DeadlineExceeded)
				return nil
			})
		}), context.DeadlineExceeded)
	})
}

func TestBodyInsideATaskHelpsWhenTheBacklogIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		inTask(t, p, func(ctx context.Context) {
			waiting, most := 0, 0
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for range 2 * groupBacklog {
					g.Go(func(context.Context) error { waiting--; return nil })
					waiting++
					most = max(most, waiting)
				}
				return nil
			}), nil)
			wantEqual(t, "longest backlog", most, groupBacklog)
			wantEqual(t, "left over", waiting, 0)
		})
	})
}

func TestHookOfTheOnlyWorkerDoesNotWaitForRoomInABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := make(chan *bobbin.Group, 1)
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{WorkerStart: func(*bobbin.WorkerInfo) { (<-full).Go(succeed) }})
		p := newPool(t, ctx, bobbin.Config{Workers: 1})
		wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
			defer func() { full <- g }()
			return repeating(groupBacklog, succeed)(ctx, g)
		}), nil)
		wantEqual(t, "Completed", p.Stats().Completed, groupBacklog+1)
	})
}

func TestTaskAddingToAFullBacklogNeitherWaitsNorRunsInline(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		ran := 0
		wantErr(t, group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(context.Context) error {
				for range groupBacklog + 10 {
					g.Go(func(context.Context) error { ran++; return nil })
				}
				wantEqual(t, "run meanwhile", ran, 0)
				return nil
			})
			return nil
		}, bobbin.Limit(1)), nil)
		wantEqual(t, "run", ran, groupBacklog+10)
	})
}
