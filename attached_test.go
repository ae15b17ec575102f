package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// eachAttached runs test for both ways to start one attached task and wait for it.
func eachAttached(t *testing.T, test func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error)) {
	bubble(t, "Submit", func(t *testing.T) {
		p := poolOf(t, 1)
		test(t, p, func(ctx context.Context, task func(context.Context) error) error { return await(submit(ctx, p, task)) })
	})
	bubble(t, "Group", func(t *testing.T) {
		p := poolOf(t, 1)
		test(t, p, func(ctx context.Context, task func(context.Context) error) error { return p.Group(ctx, running(task)) })
	})
}

func TestAttachedTaskSeesValuesAndDeadlineAndItsContextEndsWithIt(t *testing.T) {
	eachAttached(t, func(t *testing.T, _ *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		deadline := time.Now().Add(time.Second)
		ctx, cancel := context.WithDeadline(context.WithValue(bg, ctxKey{}, 1), deadline)
		defer cancel()
		var kept context.Context
		wantErr(t, run(ctx, func(ctx context.Context) error { kept = ctx; return ctx.Err() }), nil)
		wantEqual[any](t, "value", kept.Value(ctxKey{}), 1)
		got, _ := kept.Deadline()
		wantEqual(t, "deadline", got, deadline)
		wantEqual(t, "Err afterwards", kept.Err(), context.Canceled)
		wantErr(t, run(ctx, untilCanceled), context.DeadlineExceeded)
	})
}

func TestAttachedTaskSeesTheAbort(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		time.AfterFunc(time.Second, func() { p.Abort(errAbort) })
		wantErr(t, run(bg, func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) }), errAbort)
	})
}

func TestSkippedTaskSettlesWithoutAWorker(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		occupy(t, p, 1)
		ctx, cancel := context.WithTimeoutCause(bg, time.Second, errBoom)
		defer cancel()
		wantErr(t, run(ctx, mustNotRun(t)), errBoom)
		synctest.Wait()
		wantEqual(t, "Skipped", p.Stats().Skipped, 1)
		wantEqual(t, "Queued", p.Stats().Queued, 0)
	})
}

func TestTaskNeverStartsTheInstantAfterAStandardCancel(t *testing.T) {
	eachAttached(t, func(t *testing.T, p *bobbin.Pool, run func(context.Context, func(context.Context) error) error) {
		for range 20 {
			ctx, cancel := context.WithCancelCause(bg)
			mustGo(t, p, func(context.Context) { time.Sleep(time.Second); cancel(errBoom) })
			synctest.Wait()
			wantErr(t, run(cancellation.New(ctx), mustNotRun(t)), errBoom)
		}
	})
}

func TestNoTaskStartsOnceItsTokenIsSeenToHaveEnded(t *testing.T) {
	token := cancellation.New(bg)
	for range scaled(200000) {
		cancellation.New(token) // older children, which the cancellation reaches first
	}
	p := poolOf(t, 1)
	started := make(chan struct{})
	mustGo(t, p, func(context.Context) { close(started); <-token.Done() })
	<-started
	f := submit(token, p, mustNotRun(t))
	token.Cancel(errBoom)
	wantErr(t, await(f), errBoom)
}

func TestSkippedFutureFreesItsPlaceThoughNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 2})
		occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		submit(ctx, p, mustNotRun(t))
		f := submit(bg, p, mustNotRun(t))
		for _, skip := range []func(){cancel, func() { f.Cancel(errBoom) }} {
			blocked := spawn(func() error { return p.Go(bg, nop) })
			synctest.Wait()
			skip()
			wantErr(t, <-blocked, nil)
		}
		wantErr(t, await(f), errBoom)
	})
}

func TestStatsShowTheSkipsOfAGroupWhoseBodyHasYetToNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(mustNotRun(t))
			cancel()
			synctest.Wait()
			s := p.Stats()
			wantEqual(t, "Queued", s.Queued, 0)
			wantEqual(t, "Skipped", s.Skipped, 1)
			return nil
		}), context.Canceled)
	})
}

func TestStatsShowTheSkipsOfNestedGroupsThatHaveYetToNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		occupy(t, p, 1)
		ctx, cancel := context.WithCancelCause(bg)
		defer cancel(nil)
		wantErr(t, p.Group(ctx, func(ctx context.Context, outer *bobbin.Group) error {
			outer.Go(mustNotRun(t))
			wantErr(t, p.Group(ctx, func(_ context.Context, inner *bobbin.Group) error {
				inner.Go(mustNotRun(t))
				cancel(errBoom)
				synctest.Wait()
				s := p.Stats()
				wantEqual(t, "Queued", s.Queued, 0)
				wantEqual(t, "Skipped", s.Skipped, 2)
				return nil
			}), errBoom)
			return nil
		}), errBoom)
	})
}

func TestStatsSkipNothingUnderTheContextOfAPoolThatHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, cancel := context.WithCancel(bg)
		defer cancel()
		closed, err := bobbin.NewPool(root, bobbin.Config{})
		wantErr(t, err, nil)
		var kept context.Context
		mustGo(t, closed, func(ctx context.Context) { kept = ctx })
		wantErr(t, closed.Close(), nil)
		cancel() // too late to reach kept

		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		wantErr(t, p.Group(kept, func(_ context.Context, g *bobbin.Group) error {
			defer release()
			g.Go(func(context.Context) error { return nil })
			wantEqual(t, "Queued", p.Stats().Queued, 1)
			return nil
		}), nil)
	})
}

func TestCancelRacingAClaimRunsOrSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 3)
		for round := range raceRounds() {
			ctx, cancel := context.WithCancelCause(bg)
			runs := 0
			f := submit(ctx, p, func(context.Context) error { runs++; return nil })
			helper := submit(bg, p, func(context.Context) error { return await(f) })
			stagger(round)
			if round%3 == 0 {
				f.Cancel(errBoom)
			}
			cancel(errBoom)
			err := await(f)
			wantEqual(t, "the other waiter's result", await(helper), err)
			if runs != 1 || err != nil {
				wantErr(t, err, errBoom)
				wantEqual(t, "runs of a skipped task", runs, 0)
			}
		}
	})
}

func TestFutureCanceledAtAnyStepOfSubmitNeedsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		occupy(t, p, 1)
		for at, tripped := int32(1), true; tripped; at++ {
			token := cancellation.New(bg)
			f := submit(&tripwire{Context: token, at: at, trip: func() { token.Cancel(errBoom) }}, p, mustNotRun(t))
			tripped = !token.Cancel(errBoom)
			synctest.Wait()
			if !isClosed(f.Done()) {
				t.Fatalf("a future cancelled at step %d waits for a worker", at)
			}
			wantErr(t, await(f), errBoom)
			wantEqual(t, "Queued", p.Stats().Queued, 0)
		}
	})
}

func TestFutureIsSettledWhenCancelReturnsThoughAnotherGoroutineWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		traced := bobbin.WithTrace(t.Context(), &bobbin.Trace{TaskEnd: func(context.Context, bobbin.TaskInfo) { time.Sleep(time.Hour) }})
		p := newPool(t, traced, bobbin.Config{Workers: 1})
		defer occupy(t, p, 1)()
		token := cancellation.New(t.Context())
		_, err := cancellation.Register(token, func(error) { time.Sleep(time.Second) })
		wantErr(t, err, nil)
		f := submit(token, p, mustNotRun(t))
		waited := spawn(func() error {
			<-token.Done()
			return token.Wait(t.Context())
		})
		token.Cancel(nil)
		wantEqual(t, "settled", isClosed(f.Done()), true)
		wantErr(t, <-waited, nil)
	})
}
