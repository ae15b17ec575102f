package bobbin_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// newScope makes a scope that is joined when the test ends.
func newScope(t *testing.T, ctx context.Context, name string) (context.Context, *bobbin.Scope) {
	ctx, s := bobbin.NewScope(ctx, name)
	t.Cleanup(func() { _ = s.Close() })
	return ctx, s
}

func poolNames(s *bobbin.Scope) string {
	var names []string
	for _, stats := range s.Stats() {
		names = append(names, stats.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestScopeOwnsWhatIsMadeFromItsContextAndItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, app := newScope(t, bg, "app")
		a := newPool(t, ctx, bobbin.Config{Name: "a"})
		inner, phase := newScope(t, cancellation.New(ctx), "phase")
		newPool(t, inner, bobbin.Config{Name: "b"})
		var made *bobbin.Pool
		inTask(t, a, func(ctx context.Context) { made = newPool(t, ctx, bobbin.Config{Name: "c"}) })
		wantEqual(t, "pools", poolNames(app), "app-a app-c app-phase-b")
		wantEqual(t, "pools of the phase", poolNames(phase), "app-phase-b")

		// A task belongs to its pool's scope, and not to its submitter's.
		check := func(ctx context.Context) error {
			p := newPool(t, ctx, bobbin.Config{Name: "d"})
			wantEqual(t, "name", p.Stats().Name, "app-d")
			return p.Close()
		}
		wantErr(t, await(submit(inner, a, check)), nil)
		wantErr(t, a.Group(inner, running(check)), nil)

		wantErr(t, phase.Close(), nil)
		wantEqual(t, "live pools", poolNames(app), "app-a app-c")
		wantErr(t, ctx.Err(), nil)
		wantErr(t, app.Close(), nil)
		wantEqual(t, "member joined", isClosed(made.Done()), true)
	})
}

func TestScopeReportsLostWorkUnlessTheMemberDid(t *testing.T) {
	for _, reported := range []bool{false, true} {
		bubble(t, reported, func(t *testing.T) {
			ctx, outer := newScope(t, bg, "outer")
			ctx, _ = newScope(t, ctx, "inner")
			p := newPool(t, ctx, bobbin.Config{Workers: 1})
			release := occupy(t, p, 1)
			mustGo(t, p, nop)
			p.Abort(errAbort)
			release()
			<-p.Done()
			wantErr(t, ctx.Err(), nil)
			if reported {
				wantErr(t, p.Close(), errAbort)
				wantErr(t, outer.Close(), nil)
			} else {
				wantErr(t, outer.Close(), errAbort, bobbin.ErrDropped)
			}
		})
	}
}

func TestScopeDrainsAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		inner, _ := newScope(t, ctx, "inner")
		pools := []*bobbin.Pool{newPool(t, ctx, bobbin.Config{}), newPool(t, inner, bobbin.Config{})}
		hops := 0
		var hop bobbin.Task
		hop = func(ctx context.Context) {
			time.Sleep(time.Second)
			if hops++; hops == 9 {
				return
			}
			pools = append(pools, newPool(t, ctx, bobbin.Config{}))
			next := pools[hops%3]
			wantErr(t, bobbin.RunScope(ctx, "step", func(ctx context.Context, _ *bobbin.Scope) error {
				return bobbin.RunGroup(ctx, running(func(context.Context) error { return next.Go(bg, hop) }))
			}), nil)
		}
		mustGo(t, pools[0], hop)
		wantErr(t, s.Close(), nil)
		wantEqual(t, "hops", hops, 9)
		for _, p := range pools {
			wantEqual(t, "joined", isClosed(p.Done()), true)
		}
	})
}

func TestGroupThatOpensDuringADrainDoesNotHideOneThatIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		first, second := newPool(t, ctx, bobbin.Config{}), newPool(t, ctx, bobbin.Config{})
		early := spawn(func() error {
			return second.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				time.Sleep(time.Hour)
				g.Go(succeed)
				return nil
			})
		})
		late := launch(first, func(ctx context.Context) error {
			<-bobbin.Stopping(ctx)
			time.Sleep(time.Second)
			return second.Group(ctx, running(succeed))
		})
		wantElapsed := stopwatch(t)
		wantErr(t, s.Close(), nil)
		wantElapsed(time.Hour)
		wantErr(t, errors.Join(<-early, await(late)), nil)
	})
}

func TestStoppedScopeRefusesOutsiders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		p := newPool(t, ctx, bobbin.Config{})
		release := occupy(t, p, 1)
		s.Stop()
		wantEqual(t, "Stopping", isClosed(bobbin.Stopping(ctx)), true)
		outsider := func(context.Context) error {
			wantRefused(t, bg, p)
			_, err := bobbin.NewPool(ctx, bobbin.Config{})
			wantErr(t, err, bobbin.ErrStopped)
			late, _ := newScope(t, ctx, "late")
			wantErr(t, context.Cause(late), bobbin.ErrStopped)
			return nil
		}
		wantErr(t, outsider(bg), nil)
		wantErr(t, bobbin.RunGroup(ctx, running(outsider)), nil)
		wantErr(t, await(submit(ctx, poolOf(t, 1), outsider)), nil)
		release()
		wantErr(t, s.Close(), nil)
		wantRefused(t, bg, p)
		_, err := bobbin.NewPool(ctx, bobbin.Config{})
		wantErr(t, err, bobbin.ErrStopped)
	})
}

func TestCallerMustBeBelowEveryStoppedOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, outer := newScope(t, bg, "outer")
		innerCtx, inner := newScope(t, ctx, "inner")
		high, low, stopped := newPool(t, ctx, bobbin.Config{}), newPool(t, innerCtx, bobbin.Config{}), newPool(t, innerCtx, bobbin.Config{})
		occupy(t, stopped, 1)
		fromHigh := submit(bg, high, func(context.Context) error { time.Sleep(time.Second); return low.Go(bg, nop) })
		fromLow := submit(bg, low, func(context.Context) error {
			time.Sleep(time.Second)
			wantRefused(t, bg, stopped)
			return high.Go(bg, nop)
		})
		outer.Stop()
		inner.Stop()
		stopped.Stop()
		wantErr(t, await(fromHigh), bobbin.ErrStopped)
		wantErr(t, await(fromLow), nil)
	})
}

func TestScopeClosesInTheTimeOfItsSlowestPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		start := time.Now()
		for i := range 10 {
			inner, _ := newScope(t, ctx, "inner")
			p := newPool(t, inner, bobbin.Config{Workers: 1, IdleTimeout: bobbin.Forever, WorkerInit: onWorkerExit(func() error {
				wantEqual(t, "a worker left after", time.Since(start), 9*time.Minute)
				time.Sleep(time.Second)
				return nil
			})})
			mustGo(t, p, detached(failAfter(time.Duration(i)*time.Minute, nil)))
		}
		wantErr(t, s.Close(), nil)
		wantEqual(t, "time", time.Since(start), 9*time.Minute+time.Second)
	})
}

func TestCleanupsRunAfterTheJoinChildrenAndNewestFirst(t *testing.T) {
	for _, abort := range []bool{false, true} {
		bubble(t, abort, func(t *testing.T) {
			var j journal
			ctx, s := newScope(t, bg, "app")
			s.Defer(func() error {
				j.add("oldest")
				wantEqual(t, "context ended", ctx.Err() != nil, abort)
				wantEqual(t, "Done", isClosed(s.Done()), false)
				wantErr(t, s.Close(), bobbin.ErrSelfJoin)
				return errBoom
			})
			_, child := newScope(t, ctx, "child")
			child.Defer(func() error { time.Sleep(time.Second); j.add("child"); return errOther })
			s.Defer(j.cleanup("newest"))
			mustGo(t, newPool(t, ctx, bobbin.Config{}), func(context.Context) { time.Sleep(time.Hour); j.add("task") })
			synctest.Wait()
			if abort {
				s.Abort(errAbort)
				wantErr(t, context.Cause(ctx), errAbort)
			}
			for range 2 {
				wantErr(t, s.Close(), errBoom, errOther)
			}
			wantErr(t, ctx.Err(), context.Canceled)
			s.Defer(j.cleanup("late"))
			j.want(t, "task child newest oldest late")
		})
	}
}

func TestBrokenCleanupDoesNotStopTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		_, s := newScope(t, bg, "app")
		s.Defer(j.cleanup("last"))
		s.Defer(func() error { return explode(bg) })
		s.Defer(func() error { return exitGoroutine(bg) })
		wantErr(t, s.Close(), errBoom, bobbin.ErrGoexit)
		j.want(t, "last")
	})
}

func TestRunScopeDrainsOrAbortsAndAlwaysJoins(t *testing.T) {
	for name, tc := range map[string]struct {
		end    func(context.Context) error
		events string
	}{
		"success": {succeed, "<nil> queued cleanup other"},
		"error":   {failWith(errBoom), "context canceled cleanup boom"},
		"panic":   {explode, "context canceled cleanup panicked"},
		"Goexit":  {exitGoroutine, "context canceled cleanup"},
	} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			var caller sync.WaitGroup
			caller.Go(func() {
				if recovered(func() {
					j.add(bobbin.RunScope(bg, "app", func(ctx context.Context, s *bobbin.Scope) error {
						s.Defer(func() error { j.add("cleanup"); return errOther })
						p := newPool(t, ctx, bobbin.Config{Workers: 1})
						mustGo(t, p, func(ctx context.Context) { time.Sleep(time.Second); j.add(ctx.Err()) })
						mustGo(t, p, j.task("queued"))
						synctest.Wait()
						return tc.end(ctx)
					}))
				}) != nil {
					j.add("panicked")
				}
			})
			caller.Wait()
			j.want(t, tc.events)
		})
	}
}

func TestCleanupsWaitForTheBodyOfRunScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx, parent := newScope(t, bg, "parent")
		parent.Defer(j.cleanup("parent"))
		_ = bobbin.RunScope(ctx, "app", func(_ context.Context, s *bobbin.Scope) error {
			s.Defer(j.cleanup("own"))
			wantErr(t, s.Close(), bobbin.ErrSelfJoin)
			parent.Abort(errAbort)
			pass(time.Hour)
			j.add("body")
			return nil
		})
		<-parent.Done()
		j.want(t, "body own parent")
	})
}

func TestScopeMadeByATaskIsCleanedUpInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := bobbin.NewScope(bg, "app")
		cleaned := make(chan string, 2)
		mustGo(t, newPool(t, ctx, bobbin.Config{}), func(ctx context.Context) {
			for _, name := range []string{"older", "newer"} {
				ctx, child := bobbin.NewScope(ctx, name)
				child.Defer(func() error {
					cleaned <- name
					return ctx.Err()
				})
			}
		})
		if err := s.Close(); err != nil {
			t.Errorf("a scope's context ended before its cleanup: %v", err)
		}
		if got := []string{<-cleaned, <-cleaned}; !slices.Equal(got, []string{"newer", "older"}) {
			t.Errorf("cleaned up in the order %v", got)
		}
	})
}

func TestNewMemberRacingAScopesCloseIsRefusedOrJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for round := range raceRounds() {
			ctx, s := newScope(t, bg, "app")
			var j journal
			closed := spawn(func() error { defer j.add("closed"); return s.Close() })
			stagger(round)
			inner, _ := newScope(t, ctx, "inner")
			p, err := bobbin.NewPool(inner, bobbin.Config{})
			if err == nil {
				err = p.Go(bg, j.task("task"))
			}
			wantErr(t, <-closed, nil)
			if err == nil {
				j.want(t, "task closed")
			} else {
				wantErr(t, err, bobbin.ErrStopped)
			}
			wantEqual(t, "joined", p == nil || isClosed(p.Done()), true)
		}
	})
}
