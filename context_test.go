package bobbin_test

import (
	"context"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// A contextLayer calls next with a context that it has made from ctx.
type contextLayer = func(t *testing.T, ctx context.Context, next func(context.Context))

func groupLayer(open func(*testing.T) groupFunc) contextLayer {
	return func(t *testing.T, ctx context.Context, next func(context.Context)) {
		_ = open(t)(ctx, func(ctx context.Context, _ *bobbin.Group) error { next(ctx); return nil })
	}
}

var contextLayers = map[string]contextLayer{
	"RunGroup": groupLayer(func(*testing.T) groupFunc { return bobbin.RunGroup }),
	"Group":    groupLayer(func(t *testing.T) groupFunc { return poolOf(t, 1).Group }),
	"future": func(t *testing.T, ctx context.Context, next func(context.Context)) {
		<-submit(ctx, poolOf(t, 1), func(ctx context.Context) error { next(ctx); return nil }).Done()
	},
	"Go": func(t *testing.T, ctx context.Context, next func(context.Context)) {
		inTask(t, newPool(t, ctx, bobbin.Config{}), next)
	},
	"scope": func(_ *testing.T, ctx context.Context, next func(context.Context)) {
		_ = bobbin.RunScope(ctx, "scope", func(ctx context.Context, _ *bobbin.Scope) error { next(ctx); return nil })
	},
	"token": func(_ *testing.T, ctx context.Context, next func(context.Context)) {
		token := cancellation.New(ctx)
		defer token.Cancel(nil)
		next(token)
	},
}

// The cancel has to cross two of bobbin's contexts, with a standard one below each.
func TestNoTaskStartsAfterAStandardCancelFarAbove(t *testing.T) {
	timed := func(t *testing.T, layer contextLayer, ctx context.Context, next func(context.Context)) {
		layer(t, ctx, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(context.WithValue(ctx, ctxKey{}, 1), time.Hour)
			defer cancel()
			next(ctx)
		})
	}
	for outerName, outer := range contextLayers {
		for innerName, inner := range contextLayers {
			bubble(t, outerName+" "+innerName, func(t *testing.T) {
				p := poolOf(t, 1)
				for _, start := range []func(context.Context) error{
					func(ctx context.Context) error { return await(submit(ctx, p, mustNotRun(t))) },
					func(ctx context.Context) error { return p.Group(ctx, running(mustNotRun(t))) },
					func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(mustNotRun(t))) },
				} {
					var err error
					top, cancel := context.WithCancelCause(bg)
					timed(t, outer, top, func(ctx context.Context) {
						timed(t, inner, ctx, func(ctx context.Context) {
							cancel(errBoom)
							err = start(ctx)
						})
					})
					wantErr(t, err, errBoom)
				}
			})
		}
	}
}
