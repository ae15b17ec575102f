package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestWorkerInitMayWaitForATaskThatNeedsTheShareOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, r, first := poolOf(t, 2), bobbin.NewResource("r", 1), true
		cold := newPool(t, bg, bobbin.Config{Workers: 1, IdleTimeout: time.Second, WorkerInit: func(context.Context) (any, func() error, error) {
			if first {
				first = false
				return nil, nil, nil
			}
			done := make(chan struct{})
			mustGo(t, other, func(context.Context) { close(done) }, bobbin.Uses(r, 1))
			<-done
			return nil, nil, nil
		}})
		for _, mayWait := range []int{3, 5, 5, 5, 5, 5} {
			pass(time.Minute)
			release := take(t, other, r)
			f := launch(cold, succeed, bobbin.Uses(r, 1))
			release()
			wantErr(t, awaitWith(within(t, bg, time.Duration(mayWait)*time.Second), f), nil)
		}
	})
}

func TestWorkersThatKeepStartingDoNotKeepAShareIdleThatTheirWorkerInitNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, r := poolOf(t, 2), bobbin.NewResource("r", 1)
		var needsShare atomic.Bool
		cold := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, IdleTimeout: time.Second, WorkerInit: func(context.Context) (any, func() error, error) {
			if time.Sleep(time.Second); needsShare.Load() {
				<-submit(bg, other, succeed, bobbin.Uses(r, 1)).Done()
			}
			return nil, nil, nil
		}})
		pass(time.Minute)
		needsShare.Store(true)
		release := take(t, other, r)
		f := launch(cold, succeed, bobbin.Uses(r, 1))
		release()
		for range 10 {
			launch(cold, succeed)
			pass(time.Second)
		}
		wantEqual(t, "it has run", isClosed(f.Done()), true)
	})
}

func TestWorkersThatKeepFailingToStartDoNotKeepAShareIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bobbin.NewResource("r", 1)
		var started atomic.Bool
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, Logger: slog.New(slog.DiscardHandler), WorkerInit: func(context.Context) (any, func() error, error) {
			if time.Sleep(4950 * time.Millisecond); started.Swap(true) {
				return nil, nil, errBoom
			}
			return nil, nil, nil
		}})
		done := useInTurn(t, r, 3000, 310*time.Millisecond)
		blockUnseen(t, p, done)
		launch(p, succeed, bobbin.Uses(r, 1))
		<-done
	})
}

// coldPool returns a pool whose first worker takes first to start, and any other later.
func coldPool(t *testing.T, first, later time.Duration, slots bobbin.Slots) *bobbin.Pool {
	var started atomic.Bool
	return newPool(t, t.Context(), bobbin.Config{Workers: 1, IdleTimeout: time.Second, Slots: slots, WorkerInit: func(context.Context) (any, func() error, error) {
		if started.Swap(true) {
			time.Sleep(later)
		} else {
			time.Sleep(first)
		}
		return nil, nil, nil
	}})
}

// If each pool had the share for less time than its worker takes to start, none would ever use it.
func TestPoolsWithASlowWorkerInitDoNotPassAFreeShareRound(t *testing.T) {
	const initTime = 2500 * time.Millisecond
	for _, first := range []time.Duration{0, initTime} {
		bubble(t, first, func(t *testing.T) {
			r, pools := bobbin.NewResource("r", 1), make([]*bobbin.Pool, 8)
			for i := range pools {
				pools[i] = coldPool(t, first, initTime, nil)
			}
			pass(time.Minute)
			release := take(t, poolOf(t, 1), r)
			for _, p := range pools {
				launch(p, succeed, bobbin.Uses(r, 1))
			}
			release()
			ctx := within(t, bg, 9*initTime)
			for _, p := range pools {
				wantErr(t, p.Wait(ctx), nil)
			}
		})
	}
}

func TestPoolsWithASlowWorkerInitGetTheirTurnsAtABusyResource(t *testing.T) {
	const pools, initTime = 6, 4500 * time.Millisecond
	for _, first := range []time.Duration{0, initTime} {
		for _, slots := range []bobbin.Slots{nil, new(countingSlots)} {
			bubble(t, fmt.Sprint("first start ", first, ", slots ", slots != nil), func(t *testing.T) {
				r := bobbin.NewResource("r", 1)
				saturate(t, r, 110*time.Millisecond)
				ctx := within(t, bg, 100*(pools+2)*initTime)
				var ends []<-chan error
				for range pools {
					p := coldPool(t, first, initTime, slots)
					ends = append(ends, spawn(func() (err error) {
						for i := 0; i < 100 && err == nil; i++ {
							time.Sleep(7 * time.Second)
							err = await(submit(ctx, p, succeed, bobbin.Uses(r, 1)))
						}
						return err
					}))
				}
				for _, end := range ends {
					wantErr(t, <-end, nil)
				}
			})
		}
	}
}

// slowToGrow returns a pool whose second worker takes a second to start. Its first
// runs a task that waits, one by one, for the futures that it is sent.
func slowToGrow(t *testing.T) (*bobbin.Pool, chan<- *bobbin.Future[int]) {
	var cold atomic.Bool
	p := newPool(t, t.Context(), bobbin.Config{Workers: 2, IdleTimeout: time.Second, WorkerInit: func(context.Context) (any, func() error, error) {
		if cold.Load() {
			time.Sleep(time.Second)
		}
		return nil, nil, nil
	}})
	toAwait := make(chan *bobbin.Future[int])
	t.Cleanup(func() { close(toAwait) })
	mustGo(t, p, func(ctx context.Context) {
		for f := range toAwait {
			_ = awaitWith(ctx, f)
		}
	})
	pass(time.Minute)
	cold.Store(true)
	return p, toAwait
}

// Two pools each have a share reserved for a small task, whose worker is on its way.
// An awaited task behind one of them fits only if it takes those shares too.
func TestWaiterTakesSharesThatAreReservedForStartingWorkers(t *testing.T) {
	for seed := range uint64(100) {
		bubble(t, seed, func(t *testing.T) {
			owner, r := poolOf(t, 4), bobbin.NewResource("r", 4)
			release := []func(){take(t, owner, r), take(t, owner, r), take(t, owner, r), take(t, owner, r)}
			p, toAwait := slowToGrow(t)
			neighbour, neighbourAwaits := slowToGrow(t)
			first, second := p, neighbour
			if seed%2 == 1 {
				first, second = second, first
			}
			small := launch(first, succeed, bobbin.Uses(r, 1))
			launch(second, succeed, bobbin.Uses(r, 1))
			large := launch(p, succeed, bobbin.Uses(r, 3))

			tooLarge := launch(neighbour, succeed, bobbin.Uses(r, 4))
			neighbourWaitsAgain := func() {
				tooLarge.Cancel(nil)
				tooLarge = launch(neighbour, succeed, bobbin.Uses(r, 4))
				neighbourAwaits <- tooLarge
			}
			steps := []func(){release[0], release[1], func() { toAwait <- large }, neighbourWaitsAgain, neighbourWaitsAgain}
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(steps)) {
				steps[i]()
				synctest.Wait()
			}
			wantEqual(t, "the small task has run", isClosed(small.Done()), false)

			wantElapsed := stopwatch(t)
			release[2]()
			wantErr(t, await(large), nil)
			wantElapsed(0)
			release[3]()
			wantErr(t, errors.Join(await(small), await(tooLarge)), nil)
		})
	}
}
