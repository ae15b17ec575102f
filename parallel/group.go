package parallel

import (
	"context"
	"runtime"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/groupctx"
)

// A plan says where and how the group behind a call runs.
type plan struct {
	pool *bobbin.Pool // may be nil
	groupctx.Settings
}

// newPlan reads opts. Unless they give a name, tasks get this one.
func newPlan(p *bobbin.Pool, name string, opts []bobbin.GroupOption) plan {
	pl := plan{p, groupctx.Sum(opts)}
	if pl.Name == "" {
		pl.Name = name
	}
	switch {
	case pl.Limit > 0:
	case p == nil:
		pl.Limit, pl.Implied = runtime.GOMAXPROCS(0), true
	default:
		pl.Limit = bobbin.Unlimited
	}
	return pl
}

func (pl plan) group(ctx context.Context, body func(context.Context, *bobbin.Group) error) error {
	if pl.pool == nil {
		return bobbin.RunGroup(ctx, body, pl.Settings)
	}
	return pl.pool.Group(ctx, body, pl.Settings)
}

// try calls f. If f does not return, try tells interrupted whether it
// panicked or called runtime.Goexit, and lets that go on.
func try(f func(), interrupted func(panicked bool)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		v := recover()
		interrupted(v != nil)
		if v != nil {
			panic(v) // the frames of the first panic are still on the stack
		}
	}()
	f()
	returned = true
}

func refuseNil(isNil bool) {
	if isNil {
		panic("parallel: nil function")
	}
}
