package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// eachCanceller runs test with a token, and with a standard context.
func eachCanceller(t *testing.T, test func(t *testing.T, ctx context.Context, cancel func())) {
	bubble(t, "token", func(t *testing.T) {
		token := cancellation.New(bg)
		test(t, token, func() { token.Cancel(nil) })
	})
	bubble(t, "standard", func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		test(t, ctx, cancel)
	})
}

func TestCallbackDoesNotWaitForRoomThatItsCancellationWillFree(t *testing.T) {
	eachCanceller(t, func(t *testing.T, ctx context.Context, cancel func()) {
		var j journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
		running := submit(ctx, p, func(ctx context.Context) error {
			callback, err := cancellation.Register(ctx, func(error) { wantErr(t, p.Go(within(t, bg, time.Minute), j.task("next")), nil) })
			defer callback.Deregister()
			time.Sleep(time.Second)
			return err
		})
		synctest.Wait()
		submit(ctx, p, mustNotRun(t))
		cancel()
		wantErr(t, await(running), nil)
		wantErr(t, p.Close(), nil)
		j.want(t, "next")
	})
}

func TestOnDoneDoesNotWaitForRoomThatItsCancellationWillFreeInAnotherPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		token, other := cancellation.New(bg), newPool(t, bg, bobbin.Config{QueueSize: 1})
		submit(token, poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour), bobbin.OnDone(func(error) {
			wantErr(t, other.Go(within(t, bg, time.Minute), j.task("next")), nil)
		}))
		submit(token, other, mustNotRun(t), bobbin.Delay(time.Hour))
		token.Cancel(nil)
		wantErr(t, other.Close(), nil)
		j.want(t, "next")
	})
}

func TestCallbackDoesNotWaitForRoomInAKeyThatItsCancellationWillFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, p := cancellation.New(bg), newPool(t, bg, bobbin.Config{KeyQueueSize: 1})
		_, _ = cancellation.Register(token, func(error) { wantErr(t, p.Go(within(t, bg, time.Minute), nop, bobbin.Key(1)), nil) })
		time.AfterFunc(time.Second, func() { token.Cancel(errBoom) })
		wantErr(t, sendInGroup(token, p, mustNotRun(t), bobbin.Key(1), bobbin.Delay(time.Hour)), errBoom)
	})
}

func TestCallbackDoesNotWaitForAWorkerThatItsCancellationWillFree(t *testing.T) {
	for name, task := range map[string]func(context.Context) error{
		"by a later callback": func(ctx context.Context) error {
			closed := make(chan struct{})
			_, err := cancellation.Register(ctx, func(error) { close(closed) })
			<-closed
			return err
		},
		"by skipping a held task": func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, repeating(1, succeed, bobbin.Delay(time.Hour)))
		},
	} {
		for form, start := range map[string]func(context.Context, *bobbin.Pool){
			"future": func(ctx context.Context, p *bobbin.Pool) { submit(ctx, p, task) },
			"group":  func(ctx context.Context, p *bobbin.Pool) { go func() { _ = p.Group(ctx, running(task)) }() },
		} {
			bubble(t, form+" "+name, func(t *testing.T) {
				token, p := cancellation.New(bg), newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
				_, _ = cancellation.Register(token, func(error) { wantErr(t, p.Go(within(t, bg, time.Minute), nop), nil) })
				start(token, p)
				synctest.Wait()
				mustGo(t, p, nop)
				token.Cancel(nil)
			})
		}
	}
}

func TestCallbackDoesNotWaitForAWorkerThatTheNextCallbackOfItsTaskWillFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
		f := submit(bg, p, func(ctx context.Context) error {
			closed := make(chan struct{})
			_, _ = cancellation.Register(ctx, func(error) { wantErr(t, p.Go(within(t, bg, time.Minute), nop), nil) })
			_, err := cancellation.Register(ctx, func(error) { close(closed) })
			<-closed
			return err
		})
		synctest.Wait()
		mustGo(t, p, nop)
		f.Cancel(nil)
	})
}

func TestCallbackDoesNotWaitForABacklogBehindAKeyThatItsCancellationWillFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, p, wantElapsed := cancellation.New(bg), poolOf(t, 1), stopwatch(t)
		submit(token, p, func(context.Context) error { return errBoom }, bobbin.Key(1), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour)))
		synctest.Wait()
		wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
			_, _ = cancellation.Register(token, func(error) { g.Go(succeed) })
			defer token.Cancel(nil)
			return repeating(groupBacklog, succeed, bobbin.Key(1))(ctx, g)
		}), nil)
		wantElapsed(0)
	})
}

func TestGroupThatACallbackOpensHoldsItsBodyBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, p, wantElapsed := cancellation.New(bg), poolOf(t, 1), stopwatch(t)
		_, _ = cancellation.Register(token, func(error) {
			wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
				defer wantElapsed(time.Minute)
				return repeating(groupBacklog+1, succeed, bobbin.Delay(time.Minute))(ctx, g)
			}), nil)
		})
		submit(token, p, mustNotRun(t), bobbin.Delay(time.Hour))
		token.Cancel(nil)
	})
}

func TestCallbackWaitsForRoomInABacklogThatItsCancellationLeavesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, p := cancellation.New(bg), poolOf(t, 1)
		wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
			wantElapsed := stopwatch(t)
			_, _ = cancellation.Register(token, func(error) { g.Go(succeed) })
			submit(token, poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour))
			wantErr(t, repeating(groupBacklog, succeed, bobbin.Delay(time.Minute))(ctx, g), nil)
			token.Cancel(nil)
			wantElapsed(time.Minute)
			return nil
		}), nil)
	})
}

func TestCallbackWaitsForRoomInAPoolWhereItsCancellationFreesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, full := cancellation.New(bg), newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
		submit(token, full, sleepFor(time.Hour))
		synctest.Wait()
		mustGo(t, full, nop)
		_, _ = cancellation.Register(token, func(error) {
			wantErr(t, full.Go(within(t, bg, time.Minute), nop), context.DeadlineExceeded)
		})
		submit(token, poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour))
		token.Cancel(nil)
	})
}

func TestCallbackDoesNotWaitForRoomInABacklogThatItsCancellationWillEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, wantElapsed := cancellation.New(bg), stopwatch(t)
		wantErr(t, poolOf(t, 1).Group(token, func(ctx context.Context, g *bobbin.Group) error {
			_, _ = cancellation.Register(token, func(error) { g.Go(mustNotRun(t)) })
			wantErr(t, repeating(groupBacklog, mustNotRun(t), bobbin.Delay(time.Hour))(ctx, g), nil)
			token.Cancel(errBoom)
			return nil
		}), errBoom)
		wantElapsed(0)
	})
}
