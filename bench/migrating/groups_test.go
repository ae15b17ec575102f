package migrating

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/sourcegraph/conc/panics"
	"github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin"
)

type task = func(context.Context) error

// A runner runs tasks as one group, with at most limit at once, and waits.
type runner func(ctx context.Context, limit int, tasks ...task) error

var groups = map[string]runner{
	"errgroup": func(ctx context.Context, limit int, tasks ...task) error {
		g, ctx := errgroup.WithContext(ctx)
		g.SetLimit(limit)
		for _, f := range tasks {
			g.Go(func() error { return f(ctx) })
		}
		return g.Wait()
	},
	"zero errgroup": func(ctx context.Context, limit int, tasks ...task) error {
		var g errgroup.Group
		g.SetLimit(limit)
		for _, f := range tasks {
			g.Go(func() error { return f(ctx) })
		}
		return g.Wait()
	},
	"pond": func(ctx context.Context, limit int, tasks ...task) error {
		g := pond.NewPool(0).NewSubpool(limit).NewGroupContext(ctx)
		for _, f := range tasks {
			g.SubmitErr(func() error { return f(g.Context()) })
		}
		return g.Wait()
	},
	"conc":               concGroup((*pool.ContextPool).WithCancelOnError),
	"conc by default":    concGroup(func(p *pool.ContextPool) *pool.ContextPool { return p }),
	"bobbin":             bobbinGroup(),
	"bobbin, keep going": bobbinGroup(bobbin.KeepGoing()),
}

func concGroup(configure func(*pool.ContextPool) *pool.ContextPool) runner {
	return func(ctx context.Context, limit int, tasks ...task) error {
		p := configure(pool.New().WithContext(ctx)).WithMaxGoroutines(limit)
		for _, f := range tasks {
			p.Go(f)
		}
		return p.Wait()
	}
}

func bobbinGroup(opts ...bobbin.GroupOption) runner {
	return func(ctx context.Context, limit int, tasks ...task) error {
		return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			for _, f := range tasks {
				g.Go(f)
			}
			return nil
		}, append(opts, bobbin.Limit(limit))...)
	}
}

// compareGroups checks what observe finds in each kind of group that want names.
func compareGroups[T any](t *testing.T, want map[string]T, observe func(runner) T) {
	for name, want := range want {
		bubble(t, name, func(t *testing.T) { equal(t, name, observe(groups[name]), want) })
	}
}

func failAfter(d time.Duration, err error) task {
	return func(context.Context) error {
		time.Sleep(d)
		return err
	}
}

func TestLimitBoundsTheTasksAtOnce(t *testing.T) {
	compareGroups(t, map[string]int{"errgroup": 2, "pond": 2, "conc": 2, "bobbin": 2}, func(run runner) int {
		g := newGate()
		defer g.open()
		go func() { is(t, run(background, 2, g.fallible, g.fallible, g.fallible), nil) }()
		return g.started()
	})
}

func TestWhetherATaskRunsAfterAFailure(t *testing.T) {
	compareGroups(t, map[string]string{
		"errgroup": "cancelled", "conc": "cancelled",
		"pond": "skipped", "bobbin": "skipped",
		"zero errgroup": "live", "conc by default": "live", "bobbin, keep going": "live",
	}, func(run runner) string {
		state := "skipped"
		is(t, run(background, 1, failAfter(time.Second, errFirst), func(ctx context.Context) error {
			if state = "live"; ctx.Err() != nil {
				state = "cancelled"
			}
			return nil
		}), errFirst)
		return state
	})
}

func TestWhetherACancelledParentFailsAGroupWhoseTasksDoNot(t *testing.T) {
	compareGroups(t, map[string]bool{"errgroup": false, "conc": false, "pond": true, "bobbin": true}, func(run runner) bool {
		ctx, cancel := context.WithCancel(background)
		cancel()
		return run(ctx, 1, failAfter(0, nil)) != nil
	})
}

func TestWhetherASecondFailureIsReturned(t *testing.T) {
	compareGroups(t, map[string]bool{"errgroup": false, "zero errgroup": false, "pond": false, "conc": true, "bobbin": true}, func(run runner) bool {
		err := run(background, 2, failAfter(time.Minute, errSecond), failAfter(time.Second, errFirst))
		is(t, err, errFirst)
		return errors.Is(err, errSecond)
	})
}

func TestWhetherTheCancellationIsAmongTheErrors(t *testing.T) {
	compareGroups(t, map[string]bool{"errgroup": false, "pond": false, "conc": true, "bobbin": false}, func(run runner) bool {
		return errors.Is(run(background, 2, failAfter(time.Second, errFirst), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}), context.Canceled)
	})
}

func TestPanicInAGroup(t *testing.T) {
	explode := func(context.Context) error { panic(errFirst) }
	t.Run("errgroup", func(t *testing.T) {
		endsTheProgram(t, func() {
			_ = groups["errgroup"](background, 1, explode)
			time.Sleep(time.Minute) // Wait can return while the process is dying
		})
	})
	bubble(t, "pond", func(t *testing.T) { is(t, groups["pond"](background, 1, explode), pond.ErrPanic) })
	bubble(t, "conc", func(t *testing.T) {
		r, ok := panicOf(func() { _ = groups["conc"](background, 1, explode) }).(*panics.Recovered)
		equal(t, "Wait panics with a *panics.Recovered", ok && r.Value == errFirst, true)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		e, ok := panicOf(func() { _ = groups["bobbin"](background, 1, explode) }).(*bobbin.PanicError)
		equal(t, "RunGroup panics with a *PanicError", ok && e.Value == errFirst, true)
	})
}

func TestWhetherAPanicStopsAGroupThatOutlivesErrors(t *testing.T) {
	compareGroups(t, map[string]bool{"conc by default": false, "bobbin, keep going": true}, func(run runner) bool {
		stopped := true
		panicOf(func() {
			_ = run(background, 1, func(context.Context) error { panic(errFirst) }, func(ctx context.Context) error {
				stopped = ctx.Err() != nil
				return nil
			})
		})
		return stopped
	})
}

func TestHowFarAProducerRunsAheadOfAGroup(t *testing.T) {
	const tasks = 2000
	ahead := func(t *testing.T, want int, submit func(*gate)) {
		g := newGate()
		got, done := progress(tasks, func() { submit(g) })
		equal(t, "submits that returned", got, want)
		g.open()
		<-done
	}
	bubble(t, "errgroup", func(t *testing.T) {
		var eg errgroup.Group
		eg.SetLimit(1)
		ahead(t, 1, func(g *gate) { eg.Go(func() error { return g.fallible(background) }) })
		is(t, eg.Wait(), nil)
	})
	bubble(t, "conc", func(t *testing.T) {
		p := pool.New().WithMaxGoroutines(1)
		ahead(t, 1, func(g *gate) { p.Go(g.pass) })
		p.Wait()
	})
	bubble(t, "bobbin", func(t *testing.T) {
		is(t, bobbin.RunGroup(background, func(_ context.Context, bg *bobbin.Group) error {
			first := newGate()
			bg.Go(first.fallible)
			synctest.Wait()
			got, done := progress(tasks, func() { bg.Go(failAfter(0, nil)) })
			equal(t, "submits that returned", got, 1024)
			first.open()
			<-done
			return nil
		}, bobbin.Limit(1)), nil)
	})
}

func TestNegativeLimit(t *testing.T) {
	is(t, groups["errgroup"](background, -1, failAfter(0, nil)), nil)
	equal(t, "Limit panics", panicOf(func() { bobbin.Limit(-1) }) != nil, true)
}

func TestGroupAfterItsWait(t *testing.T) {
	bubble(t, "errgroup", func(t *testing.T) {
		var g errgroup.Group
		is(t, g.Wait(), nil)
		g.Go(func() error { return errFirst })
		is(t, g.Wait(), errFirst)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		var kept *bobbin.Group
		is(t, bobbin.RunGroup(background, func(_ context.Context, g *bobbin.Group) error { kept = g; return nil }), nil)
		equal(t, "Go panics", panicOf(func() { kept.Go(failAfter(0, nil)) }) != nil, true)
	})
}

func TestGivingUpOnAGroup(t *testing.T) {
	bubble(t, "pond", func(t *testing.T) {
		g := pond.NewPool(1).NewGroup()
		g.Submit(func() { <-g.Context().Done() })
		g.Stop()
		is(t, g.Wait(), pond.ErrGroupStopped)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		is(t, bobbin.RunGroup(background, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error { <-ctx.Done(); return nil })
			return errFirst
		}), errFirst)
	})
}

func TestTryGoRefusesAtTheLimit(t *testing.T) {
	bubble(t, "errgroup", func(t *testing.T) {
		var g errgroup.Group
		g.SetLimit(1)
		held := newGate()
		try := func() bool { return g.TryGo(func() error { return held.fallible(background) }) }
		equal(t, "accepted", []bool{try(), try()}, []bool{true, false})
		held.open()
		is(t, g.Wait(), nil)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		is(t, bobbin.RunGroup(background, func(_ context.Context, g *bobbin.Group) error {
			held := newGate()
			defer held.open()
			equal(t, "accepted", []bool{g.TryGo(held.fallible), g.TryGo(held.fallible)}, []bool{true, false})
			return nil
		}, bobbin.Limit(1)), nil)
	})
}
