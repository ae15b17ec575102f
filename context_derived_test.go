package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/parallel"
)

// attachedContexts each call use with a context that bobbin has made from parent.
var attachedContexts = map[string]func(parent context.Context, p *bobbin.Pool, use func(context.Context) error){
	"RunGroup's body": func(parent context.Context, _ *bobbin.Pool, use func(context.Context) error) {
		_ = bobbin.RunGroup(parent, func(ctx context.Context, _ *bobbin.Group) error { return use(ctx) })
	},
	"RunGroup's task": func(parent context.Context, _ *bobbin.Pool, use func(context.Context) error) {
		_ = bobbin.RunGroup(parent, running(use))
	},
	"Group's body": func(parent context.Context, p *bobbin.Pool, use func(context.Context) error) {
		_ = p.Group(parent, func(ctx context.Context, _ *bobbin.Group) error { return use(ctx) })
	},
	"nested group's task": func(parent context.Context, p *bobbin.Pool, use func(context.Context) error) {
		_ = p.Group(parent, running(func(ctx context.Context) error { return p.Group(ctx, running(use)) }))
	},
	"future": func(parent context.Context, p *bobbin.Pool, use func(context.Context) error) {
		_ = await(submit(parent, p, use))
	},
	"loop": func(parent context.Context, p *bobbin.Pool, use func(context.Context) error) {
		_ = parallel.For(parent, p, 1, func(ctx context.Context, _ int) error { return use(ctx) })
	},
	"scope": func(parent context.Context, _ *bobbin.Pool, use func(context.Context) error) {
		_ = bobbin.RunScope(parent, "phase", func(ctx context.Context, _ *bobbin.Scope) error { return use(ctx) })
	},
	"token": func(parent context.Context, _ *bobbin.Pool, use func(context.Context) error) {
		_ = use(cancellation.New(parent))
	},
}

// entrances are all the ways to have a task run. Each returns once the task can no longer start.
var entrances = map[string]func(context.Context, *bobbin.Pool, func(context.Context) error) error{
	"Go": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
		result := make(chan error, 1)
		if err := p.Go(ctx, func(ctx context.Context) { result <- task(ctx) }); err != nil {
			return err
		}
		return <-result
	},
	"Submit": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
		return await(submit(ctx, p, task))
	},
	"Group": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
		return p.Group(ctx, running(task))
	},
	"RunGroup": func(ctx context.Context, _ *bobbin.Pool, task func(context.Context) error) error {
		return bobbin.RunGroup(ctx, running(task))
	},
}

func TestTaskNeverStartsUnderAContextDerivedFromACancelledOne(t *testing.T) {
	for outer, inside := range attachedContexts {
		for inner, enter := range entrances {
			if outer == "scope" && inner == "Go" {
				continue // Go asks only its own context, which hears of a scope's end a moment later
			}
			bubble(t, outer+"/"+inner, func(t *testing.T) {
				p, checked := poolOf(t, 2), 0
				for round := range 12 {
					parent, cancel := context.WithCancelCause(bg)
					inside(parent, p, func(ctx context.Context) error {
						ctx = within(t, ctx, time.Hour)
						switch round % 3 {
						case 1:
							ctx = context.WithValue(ctx, ctxKey{}, 1)
						case 2:
							ctx = within(t, cancellation.New(ctx), time.Minute)
						}
						cancel(errBoom)
						wantErr(t, enter(ctx, p, mustNotRun(t)), errBoom)
						checked++
						return nil
					})
				}
				wantEqual(t, "rounds", checked, 12)
			})
		}
	}
}

func TestTaskStartsUnderAContextThatShedsACancelledOne(t *testing.T) {
	for outer, inside := range attachedContexts {
		for inner, enter := range entrances {
			bubble(t, outer+"/"+inner, func(t *testing.T) {
				var j journal
				p := poolOf(t, 3) // nested groups can occupy two workers, and no waiter helps with a task of Go
				parent, cancel := context.WithCancel(bg)
				inside(parent, p, func(ctx context.Context) error {
					ctx = within(t, context.WithoutCancel(ctx), time.Hour)
					cancel()
					wantErr(t, enter(ctx, p, func(ctx context.Context) error { j.add("ran"); return ctx.Err() }), nil)
					return nil
				})
				j.want(t, "ran")
			})
		}
	}
}

// A merged context ends with the one that it embeds, and prefers the values of another.
type merged struct {
	context.Context
	values context.Context
}

func (m merged) Value(key any) any {
	if v := m.values.Value(key); v != nil {
		return v
	}
	return m.Context.Value(key)
}

func TestCancelIsSeenAtOnceThroughAContextThatMergesAScopeAndATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 1})
		inTask(t, p, func(task context.Context) {
			task.Done()
			for range 100 {
				ctx, cancel := context.WithCancel(bg)
				ctx, s := bobbin.NewScope(ctx, "scope")
				wantErr(t, p.Group(merged{ctx, context.WithoutCancel(task)}, func(_ context.Context, g *bobbin.Group) error {
					g.Go(mustNotRun(t))
					cancel()
					return nil
				}), context.Canceled)
				cancel()
				_ = s.Close()
			}
		})
	})
}

func TestContextBelowAGroupHasItsCauseWhenAnAbortFollowsACancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		outer, cancel := context.WithCancelCause(bg)
		defer cancel(nil)
		wantErr(t, p.Group(outer, func(ctx context.Context, _ *bobbin.Group) error {
			ctx.Done()
			child := cancellation.New(ctx)
			grandchild := cancellation.New(bg, child)
			cancel(errBoom)
			p.Abort(errAbort)
			for _, below := range []context.Context{ctx, child, grandchild} {
				wantErr(t, context.Cause(below), errBoom)
			}
			return nil
		}), nil)
	})
}
