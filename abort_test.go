package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestAbortDropsTheQueueAndCancelsOnItsCaller(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		var p ownedPool
		reenter := func(event string, cause error) {
			wantErr(t, cause, errAbort)
			p.Stats()
			p.owner.Stop()
			p.owner.Abort(errOther)
			wantErr(t, p.Go(bg, nop), bobbin.ErrStopped)
			j.add(event)
		}
		p = open(bg, bobbin.Config{Workers: 1, OnDrop: func(_ context.Context, d bobbin.Dropped) { reenter("hook", d.Cause) }})
		mustGo(t, p.Pool, func(ctx context.Context) {
			_, err := cancellation.Register(ctx, func(cause error) { reenter("hook", cause) })
			wantErr(t, err, nil)
			<-ctx.Done()
			wantErr(t, context.Cause(ctx), errAbort)
			wantRefused(t, bg, p.Pool)
			time.Sleep(time.Second)
			j.add("task")
		})
		mustGo(t, p.Pool, detached(mustNotRun(t)))
		future := submit(bg, p.Pool, mustNotRun(t))
		synctest.Wait()
		group := spawn(func() error { return p.Group(bg, running(mustNotRun(t))) })
		synctest.Wait()

		p.owner.Stop()
		p.owner.Abort(errAbort)
		j.want(t, "hook hook")
		wantErr(t, await(future), bobbin.ErrDropped, errAbort)
		wantErr(t, <-group, bobbin.ErrDropped, errAbort)
		j.want(t, "hook hook")
		for range 2 {
			wantErr(t, p.owner.Close(), bobbin.ErrDropped, errAbort)
		}
		j.want(t, "hook hook task")
		wantEqual(t, "Dropped", p.Stats().Dropped, 3)
	})
}

func TestEndOfTheOwnersContextAborts(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		ctx, cancel := context.WithCancelCause(bg)
		p, idle := open(ctx, bobbin.Config{}), open(ctx, bobbin.Config{MinWorkers: 1})
		mustGo(t, p.Pool, detached(untilCanceled))
		synctest.Wait()
		cancel(errAbort)
		<-p.owner.Done()
		<-idle.owner.Done()
		err := p.owner.Close()
		wantErr(t, err, errAbort)
		wantEqual(t, "is ErrDropped, with nothing dropped", errors.Is(err, bobbin.ErrDropped), false)
		wantErr(t, idle.owner.Close(), nil)
	})
}

func TestGroupRefusedAfterAnAbortHasTheCauseOfItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		wantErr(t, p.Group(bg, running(func(ctx context.Context) error {
			p.Abort(errBoom)
			err := p.Group(ctx, running(mustNotRun(t)))
			wantErr(t, err, bobbin.ErrStopped, errBoom)
			return err
		})), errBoom)
	})
}

func TestErrorThatEchoesTheEndOfThePoolsContextIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 20 {
			app, cancel := context.WithCancelCause(bg)
			p := newPool(t, app, bobbin.Config{})
			wantErr(t, p.Group(bg, running(func(context.Context) error {
				cancel(errBoom)
				return app.Err() // as from anything else on app, which may notice before the pool does
			})), errBoom)
		}
	})
}

func TestAbortThatCostsNothingIsNoError(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{})
		inTask(t, p.Pool, nop)
		synctest.Wait()
		p.owner.Abort(errAbort)
		wantErr(t, p.owner.Close(), nil)
	})
}

func TestAbortIsReportedWhenATaskSeesItOnTheScopeFirst(t *testing.T) {
	for range 5 {
		ctx, s := bobbin.NewScope(bg, "app")
		for range 5000 {
			cancellation.New(ctx) // the abort reaches these before the pool
		}
		started := make(chan struct{})
		mustGo(t, newPool(t, ctx, bobbin.Config{}), func(context.Context) {
			close(started)
			<-ctx.Done()
		})
		<-started
		cause := errors.New("out of time")
		s.Abort(cause)
		if err := s.Close(); !errors.Is(err, cause) {
			t.Fatalf("Close = %v after an abort cut a task short", err)
		}
	}
}

func TestFutureLostToAnAbortIsDroppedAndNotSkipped(t *testing.T) {
	cause := errors.New("out of time")
	for i := range scaled(2000) {
		p := newPool(t, bg, bobbin.Config{Workers: 1})
		f := bobbin.Submit(bg, p, func(context.Context) (int, error) { return 1, nil })
		for range i % 4 {
			runtime.Gosched()
		}
		p.Abort(cause)
		closeErr := p.Close()
		if _, err := f.Wait(bg); err != nil && (!errors.Is(err, bobbin.ErrDropped) || closeErr == nil) {
			t.Fatalf("the future ended with %v, and the pool with %v", err, closeErr)
		}
	}
}

func TestGroupRacingAnAbortSucceedsOnlyIfEveryTaskRan(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for round := range raceRounds() {
			p := open(bg, bobbin.Config{Workers: 2})
			var ran atomic.Int32
			leaf := func(context.Context) error { ran.Add(1); runtime.Gosched(); return nil }
			branch := func(ctx context.Context) error { return p.Group(ctx, running(leaf, leaf)) }
			go func() { stagger(round); p.owner.Abort(errAbort) }()
			err := p.Group(bg, running(branch, branch, branch))
			atReturn := ran.Load()
			<-p.owner.Done()
			wantEqual(t, "tasks run", ran.Load(), atReturn)
			if err == nil {
				wantEqual(t, "tasks run by a group that succeeded", atReturn, 6)
			} else if !errors.Is(err, bobbin.ErrStopped) {
				wantErr(t, err, errAbort)
			}
		}
	})
}

func TestOneCauseThatFailsManyFuturesIsSummarizedOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		whenFull      bobbin.FullPolicy
		before, after func(stopper)
		cause         error
	}{
		"an uncomparable cause":   {bobbin.Block, func(stopper) {}, func(s stopper) { s.Abort(fieldsError{1}) }, bobbin.ErrDropped},
		"dropped by an abort":     {bobbin.Block, func(stopper) {}, func(s stopper) { s.Abort(errOther) }, errOther},
		"refused after an abort":  {bobbin.Block, func(s stopper) { s.Abort(errOther) }, func(stopper) {}, bobbin.ErrStopped},
		"refused after a stop":    {bobbin.Block, stopper.Stop, func(stopper) {}, bobbin.ErrStopped},
		"dropped by a full queue": {bobbin.DropNewest, func(stopper) {}, func(stopper) {}, bobbin.ErrFull},
	} {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				cfg := bobbin.Config{Workers: 1, WhenFull: tc.whenFull}
				if tc.whenFull != bobbin.Block {
					cfg.QueueSize = bobbin.NoQueue
				}
				p := open(bg, cfg)
				occupy(t, p.Pool, 1)
				tc.before(p.owner)
				var futures []*bobbin.Future[int]
				for i := range 20 {
					futures = append(futures, submit(t.Context(), p.Pool, mustNotRun(t), bobbin.Name(fmt.Sprint("task", i))))
				}
				tc.after(p.owner)
				var errs []error
				for _, f := range futures {
					errs = append(errs, await(f))
				}
				summary := cancellation.Summarize(errs...)
				wantErr(t, summary, tc.cause)
				if strings.Count(fmt.Sprint(summary), tc.cause.Error()) != 1 {
					t.Errorf("the summary does not give the cause once: %v", summary)
				}
			})
		})
	}
}

func TestShutdownNamesThePoolAndTheCountOfWhatAnAbortDropped(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Name: "mail", Workers: 1, WorkerInit: onWorkerExit(func() error { return errOther })})
		release := occupy(t, p.Pool, 1)
		for range 100 {
			mustGo(t, p.Pool, nop)
			submit(bg, p.Pool, succeed)
		}
		group := spawn(func() error { return p.Group(bg, repeating(37, succeed)) })
		synctest.Wait()
		p.owner.Abort(errAbort)
		release()
		wantErr(t, <-group, bobbin.ErrDropped)
		err := p.owner.Close()
		wantErr(t, err, errAbort, bobbin.ErrDropped, errOther)
		wantText(t, fmt.Sprint(err), p.Stats().Name, "237")
	})
}

func TestScopeNamesEachPoolThatDroppedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		for name, queued := range map[string]int{"mail": 17, "thumbnails": 23, "untouched": 0} {
			p := newPool(t, ctx, bobbin.Config{Name: name, Workers: 1})
			if queued > 0 {
				mustGo(t, p, detached(untilCanceled))
			}
			for range queued {
				mustGo(t, p, nop)
			}
		}
		synctest.Wait()
		s.Abort(errAbort)
		err := s.Close()
		wantErr(t, err, errAbort, bobbin.ErrDropped)
		wantText(t, fmt.Sprint(err), "app-mail", "17", "app-thumbnails", "23")
		wantEqual(t, "names the pool that lost nothing", strings.Contains(fmt.Sprint(err), "untouched"), false)
	})
}
