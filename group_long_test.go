package bobbin_test

// A worker runs the later tasks of a long group in one frame. Nobody may be able to tell.

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	longGroup = 200
	midway    = longGroup / 2
)

// runLong queues a long group on p, which has one worker, before any of it can start. The task
// at midway calls special. It returns how many started, and the group's error or panic.
func runLong(t *testing.T, ctx context.Context, p *bobbin.Pool, special func(context.Context) error) (started int, err error) {
	t.Helper()
	release := occupy(t, p, 1)
	if panicked := recovered(func() {
		err = p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			defer release()
			for i := range longGroup {
				name := "plain"
				if i == midway {
					name = "special"
				}
				g.Go(func(ctx context.Context) error {
					if started++; i == midway {
						return special(ctx)
					}
					return nil
				}, bobbin.Name(name))
			}
			return nil
		})
	}); panicked != nil {
		err = panicked.(error)
	}
	return started, err
}

func TestLongGroupStopsAtTheTaskThatEndsIt(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(cancel func(), p *bobbin.Pool) error
		want error
	}{
		"error":  {func(func(), *bobbin.Pool) error { return errBoom }, errBoom},
		"panic":  {func(func(), *bobbin.Pool) error { panic(errBoom) }, errBoom},
		"Goexit": {func(func(), *bobbin.Pool) error { runtime.Goexit(); return nil }, bobbin.ErrGoexit},
		"cancel": {func(cancel func(), _ *bobbin.Pool) error { cancel(); return nil }, context.Canceled},
		"abort":  {func(_ func(), p *bobbin.Pool) error { p.Abort(errBoom); return nil }, bobbin.ErrDropped},
	} {
		bubble(t, name, func(t *testing.T) {
			p := poolOf(t, 1)
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			started, err := runLong(t, ctx, p, func(context.Context) error { return c.end(cancel, p) })
			wantErr(t, err, c.want)
			if panicked, ok := errors.AsType[*bobbin.PanicError](err); ok {
				wantEqual(t, "the task that panicked", panicked.Task, "special")
			}
			s := p.Stats()
			wantEqual(t, "tasks started", started, midway+1)
			wantEqual(t, "Completed and Panicked", s.Completed+s.Panicked, 1+midway+1)
			wantEqual(t, "Skipped and Dropped", s.Skipped+s.Dropped, longGroup-midway-1)
		})
	}
}

func TestLongGroupIsCountedAsItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		_, err := runLong(t, bg, p, func(context.Context) error {
			s := p.Stats()
			wantEqual(t, "Completed, Busy and Queued", [3]int{int(s.Completed), s.Busy, s.Queued}, [3]int{1 + midway, 1, longGroup - midway - 1})
			return nil
		})
		wantErr(t, err, nil)
		wantEqual(t, "Completed", p.Stats().Completed, 1+longGroup)
	})
}

func TestLongGroupGivesWayToAPauseAndToOtherWork(t *testing.T) {
	for name, interrupt := range map[string]func(p *bobbin.Pool, look func(context.Context) error){
		"pause": func(p *bobbin.Pool, look func(context.Context) error) {
			p.Pause()
			go func() {
				_ = p.Wait(bg)
				_ = look(bg)
				p.Resume()
			}()
		},
		"queue": func(p *bobbin.Pool, look func(context.Context) error) { _ = p.Go(bg, detached(look)) },
		"group": func(p *bobbin.Pool, look func(context.Context) error) {
			go func() { _ = p.Group(bg, running(look)) }()
			synctest.Wait()
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p, seen := poolOf(t, 1), make(chan uint64, 1)
			_, err := runLong(t, bg, p, func(context.Context) error {
				interrupt(p, func(context.Context) error {
					seen <- p.Stats().Completed
					return nil
				})
				return nil
			})
			wantErr(t, err, nil)
			wantBetween(t, "tasks completed before", <-seen, 1+midway+1, 1+midway+2)
		})
	}
}

func TestLateTaskOfALongGroupIsPartOfACycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, self := poolOf(t, 2), make(chan *bobbin.Future[int], 1)
		opener := submit(bg, p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				p.Pause()
				for range longGroup {
					g.Go(succeed)
				}
				g.Go(func(context.Context) error { return await(<-self) }, bobbin.Name("late"))
				p.Resume()
				synctest.Wait() // leaves them all to the other worker
				return nil
			})
		}, bobbin.Name("opener"))
		self <- opener
		cycle, ok := errors.AsType[*bobbin.CycleError](await(opener))
		if !ok {
			t.Fatal("no cycle was found")
		}
		wantText(t, cycle.Error(), "late", "opener")
	})
}

func TestLateTaskOfALongGroupStartsWithItsWorkersLabels(t *testing.T) {
	p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1})
	release := occupy(t, p, 1)
	wantErr(t, p.Group(pprof.WithLabels(bg, pprof.Labels("request", "first")), func(_ context.Context, g *bobbin.Group) error {
		defer release()
		for range longGroup {
			g.Go(func(ctx context.Context) error { pprof.Do(ctx, pprof.Labels("step", "parse"), nop); return nil })
		}
		g.Go(func(context.Context) error { wantEqual(t, "labels", ownLabels(), firstWorkersLabels); return nil })
		return nil
	}), nil)
}

func TestLongGroupKeepsToItsLimitWhileATaskIsBeingRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		var runs [longGroup]int
		err := p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			for i := range runs {
				g.Go(func(context.Context) error { runs[i]++; time.Sleep(time.Second); return nil })
			}
			time.Sleep(midway*time.Second + time.Second/2)
			g.Go(mustNotRun(t), bobbin.Uses(bobbin.NewResource("small", 1), 2), bobbin.OnDone(func(error) { time.Sleep(time.Second) }))
			return nil
		}, bobbin.Limit(1), bobbin.KeepGoing())
		wantText(t, err.Error(), "small")
		wantElapsed(longGroup*time.Second + time.Second/2)
		wantEqual(t, "least and most runs", [2]int{slices.Min(runs[:]), slices.Max(runs[:])}, [2]int{1, 1})
	})
}

func TestLongGroupWithALimitEndsEachTaskOnceWhenCancelledWhileOthersAdd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		for range raceRounds() / 2 {
			ctx, cancel := context.WithCancel(bg)
			started := 0
			task := func(ctx context.Context) error {
				if started++; started == midway {
					go cancel()
					<-ctx.Done()
				}
				return nil
			}
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				var adders sync.WaitGroup
				for range 4 {
					adders.Go(func() { _ = repeating(500, task)(ctx, g) })
				}
				adders.Wait()
				return nil
			}, bobbin.Limit(1)), context.Canceled)
		}
		s := p.Stats()
		wantEqual(t, "Completed and Skipped", s.Completed+s.Skipped, s.Accepted)
	})
}
