package graph_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/graph"
)

var errBored = errors.New("bored")

// gatedChain defines keys that each need the one below. Key 0 waits for gate.
func gatedChain(g *graph.Graph, gate <-chan struct{}) (q *graph.Query[int, int]) {
	q = define(g, func(ctx context.Context, n int) (int, error) {
		if n > 0 {
			return q.Get(ctx, n-1)
		}
		if err := pass(ctx, gate); err != nil {
			return 0, err
		}
		return 42, nil
	})
	return q
}

func TestGetFromAGroupWithNoPoolGivesUpWhileAWorkerIsFree(t *testing.T) {
	for range 20 { // the waiting task and the workers race for the key
		onPool(t, bobbin.Config{Workers: 4}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
			q := define(g, func(context.Context, int) (int, error) { time.Sleep(time.Minute); return 0, nil })
			start := time.Now()
			_, err := bobbin.Submit(t.Context(), p, func(ctx context.Context) (int, error) {
				return 0, bobbin.RunGroup(ctx, func(_ context.Context, group *bobbin.Group) error {
					group.Go(func(ctx context.Context) error {
						ctx, cancel := context.WithTimeout(ctx, time.Second)
						defer cancel()
						_, err := q.Get(ctx, 0)
						return err
					})
					return nil
				})
			}).Wait(t.Context())
			if took := time.Since(start); took != time.Second || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v after %v, want the deadline after a second", err, took)
			}
			time.Sleep(time.Minute)
		})
	}
}

// SpiceDB 925: those who shared a computation got the cancellation of its first asker.
func TestOthersGetTheValueWhenTheFirstAskerGivesUp(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		gate := make(chan struct{})
		q := gatedChain(g, gate)
		first, second := ask(t, q, 2), ask(t, q, 2)
		first.giveUp(errBored)
		first.want(t, 0, errBored)
		synctest.Wait()
		close(gate)
		if second.want(t, 42, nil); g.Stats().Computed != 3 {
			t.Errorf("got %+v, want each key computed once", g.Stats())
		}
	})
}

func TestSharedDependencyOutlivesTheKeyThatStartedIt(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		gate := make(chan struct{})
		q := gatedChain(g, gate)
		above, below := ask(t, q, 3), ask(t, q, 1)
		above.giveUp(errBored)
		above.want(t, 0, errBored)
		synctest.Wait()
		close(gate)
		below.want(t, 42, nil)
		wantValue(t, q, 3, 42)
		if failed := g.Stats().Failed; failed > 2 {
			t.Errorf("%d computations failed, but only two were given up", failed)
		}
	})
}

func TestComputationIsCancelledWhenTheLastAskerGivesUp(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		gate := make(chan struct{})
		q := gatedChain(g, gate)
		for _, a := range []*asker[int]{ask(t, q, 3), ask(t, q, 3), ask(t, q, 1)} {
			if synctest.Wait(); p.Stats().Busy == 0 {
				t.Error("cancelled while it was wanted")
			}
			a.giveUp(errBored)
			a.want(t, 0, errBored)
		}
		if synctest.Wait(); p.Stats().Busy != 0 {
			t.Error("still running")
		}
		close(gate)
		wantValue(t, q, 3, 42)
	})
}

func TestLateAskerDoesNotGetAnEarlierOnesCancellation(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		q := define(g, func(ctx context.Context, _ int) (int, error) {
			time.Sleep(time.Second) // deaf to the cancellation until the late asker has come
			if ctx.Err() != nil {
				return 0, errors.New("interrupted")
			}
			return 42, nil
		})
		ask(t, q, 0).giveUp(errBored)
		synctest.Wait()
		wantValue(t, q, 0, 42)
	})
}

func TestQueuedKeyThatNobodyWantsNeverStarts(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 1}, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		gate := make(chan struct{})
		busy := ask(t, gatedChain(g, gate), 0)
		s := newSheet(g, map[string]string{"a": "A", "b": "B"})
		a := ask(t, s.Query, "a")
		a.giveUp(errBored)
		a.want(t, "", errBored)
		close(gate)
		busy.want(t, 42, nil)
		s.want(t, "b", "B", "b")
	})
}

func TestKeyThatIsGivenUpJustBeforeItsSubmitTakesNoPlace(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 1}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		p.Pause()
		ctx := cancellation.New(t.Context())
		giveUp := func() { ctx.Cancel(errBored) }
		q := define(g, func(context.Context, spyKey) (int, error) { return 0, nil })
		if _, err := q.Get(ctx, spyKey{0, &giveUp}); !errors.Is(err, errBored) {
			t.Errorf("got %v, want %v", err, errBored)
		}
		if synctest.Wait(); p.Stats().Queued != 0 {
			t.Errorf("the key is still queued: %+v", p.Stats())
		}
	})
}

func TestKeyThatIsGivenUpAsItStartsIsNotComputed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := cancellation.New(t.Context())
		p, err := bobbin.NewPool(bobbin.WithTrace(t.Context(), &bobbin.Trace{
			TaskStart: func(context.Context, bobbin.TaskInfo) { ctx.Cancel(errBored) },
		}), bobbin.Config{Workers: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = p.Close() }()
		g := graph.New(p)
		s := newSheet(g, map[string]string{"a": "A"})
		if _, err := s.Get(ctx, "a"); !errors.Is(err, errBored) {
			t.Errorf("got %v, want %v", err, errBored)
		}
		if s.want(t, "a", "A", "a"); g.Stats().Pending != 0 {
			t.Errorf("keys are pending at rest: %+v", g.Stats())
		}
	})
}

func TestKeyThatPanicsOnceItIsGivenUpIsOver(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		a := ask(t, define(g, func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			time.Sleep(time.Second) // until the asker has gone
			panic(errBoom)
		}), 0)
		a.giveUp(errBored)
		a.want(t, 0, errBored)
		time.Sleep(time.Minute)
	})
}

func TestAskerThatExitsGivesUpItsOtherKeys(t *testing.T) {
	onPool(t, bobbin.Config{Workers: 2}, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		started := make(chan struct{})
		var q *graph.Query[string, int]
		q = define(g, func(ctx context.Context, key string) (_ int, err error) {
			switch key {
			case "asker":
				_, err = q.GetAll(ctx, "endless", "exits") // it runs the last itself
			case "endless":
				close(started)
				<-ctx.Done()
			case "exits":
				<-started
				runtime.Goexit()
			}
			return 0, err
		})
		wantError(t, q, "asker", bobbin.ErrGoexit)
		if synctest.Wait(); p.Stats().Busy != 0 {
			t.Error("a key that nobody wants is still running")
			p.Abort(nil)
		}
	})
}

func TestEndedContextStartsNothing(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		s := newSheet(g, map[string]string{"a": "A", "b": "B"})
		s.want(t, "a", "A", "a")
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(errBored)
		if got, err := s.GetAll(ctx, "a", "b", "c"); got[0] != "A" || err != errBored {
			t.Errorf("got %q, %v; want the known value, and the cause once", got, err)
		}
		s.want(t, "b", "B", "b")
	})
}

func TestFallbackAfterATimeoutIsNotKept(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		gate := make(chan struct{})
		slow := gatedChain(g, gate)
		impatient := define(g, func(ctx context.Context, n int) (int, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if v, err := slow.Get(ctx, n); err == nil {
				return v, nil
			}
			return -1, nil
		})
		wantValue(t, impatient, 1, -1)
		close(gate)
		wantValue(t, impatient, 1, 42)
	})
}

func TestAbortEndsEveryGet(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		q := gatedChain(g, nil)
		askers := []*asker[int]{ask(t, q, 2), ask(t, q, 2), ask(t, q, 5)}
		p.Abort(errBoom)
		for _, a := range askers {
			if <-a.done; !errors.Is(a.err, errBoom) && !errors.Is(a.err, context.Canceled) {
				t.Errorf("got %v, want the abort's cause or the computation's error", a.err)
			}
		}
		wantError(t, q, 2, bobbin.ErrStopped)
	})
}

func TestStopLetsAComputationFinishWhole(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		gate := make(chan struct{})
		s := newSheet(g, map[string]string{"a": "b", "b": "B"})
		a := ask(t, define(g, func(ctx context.Context, key string) (string, error) {
			<-gate
			return s.Get(ctx, key)
		}), "a")
		p.Stop()
		wantError(t, s.Query, "a", bobbin.ErrStopped)
		close(gate)
		a.want(t, "B", nil)
		s.want(t, "a", "B", "a b")
	})
}

func TestComputationOutlivesTheScopeOfItsFirstAsker(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, _ *bobbin.Pool) {
		calls := 0
		q := define(g, func(ctx context.Context, _ int) (int, error) {
			calls++
			time.Sleep(time.Second)
			return calls, ctx.Err()
		})
		ctx, scope := bobbin.NewScope(t.Context(), "request")
		go func() { _, _ = q.Get(ctx, 0) }()
		synctest.Wait()
		second := ask(t, q, 0)
		scope.Abort(errBoom)
		second.want(t, 1, nil)
	})
}

func TestPauseLetsAComputationFinishWhole(t *testing.T) {
	onEveryPool(t, func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
		var fib *graph.Query[int, int]
		fib = define(g, func(ctx context.Context, n int) (int, error) {
			if time.Sleep(time.Second); n < 2 {
				return n, nil
			}
			below, err := fib.GetAll(ctx, n-1, n-2)
			return below[0] + below[1], err
		})
		a := ask(t, fib, 8)
		p.Pause()
		a.want(t, 21, nil)
	})
}
