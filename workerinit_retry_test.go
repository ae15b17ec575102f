package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// idledPool returns a pool whose workers have all retired, and whose later ones fail to start while fail says so.
func idledPool(t *testing.T, cfg bobbin.Config, fail func(call int32) error) (*bobbin.Pool, *initLedger) {
	ledger := &initLedger{before: func(call int32) error {
		if call == 1 {
			return nil
		}
		return fail(call)
	}}
	cfg.WorkerInit = ledger.init
	p := newPool(t, bg, cfg)
	pass(time.Minute)
	ledger.want(t, 1, 0)
	return p, ledger
}

// roundTrips are the ways to have a pool run one task and wait for it.
var roundTrips = map[string]func(*bobbin.Pool) error{
	"Submit": func(p *bobbin.Pool) error { return await(submit(bg, p, succeed)) },
	"Group":  func(p *bobbin.Pool) error { return p.Group(bg, running(succeed)) },
	"Go": func(p *bobbin.Pool) error {
		ran := make(chan struct{})
		err := p.Go(bg, func(context.Context) { close(ran) })
		if err == nil {
			<-ran
		}
		return err
	},
}

func TestPassingFailureOfWorkerInitIsRetried(t *testing.T) {
	for name, roundTrip := range roundTrips {
		for _, size := range []int{0, bobbin.NoQueue} {
			bubble(t, fmt.Sprint(name, "/queue ", size), func(t *testing.T) {
				var log journal
				var failures atomic.Int32
				p, _ := idledPool(t, bobbin.Config{Workers: 1, QueueSize: size, Logger: log.logger()}, func(int32) error {
					switch failures.Add(-1) {
					case 0, 1:
						return errWorkerInit
					case 2:
						panic(errWorkerInit)
					case 3:
						runtime.Goexit()
					}
					return nil
				})
				for _, n := range []int32{1, 4, 4, 4} { // a success starts the count again
					failures.Store(n)
					wantErr(t, roundTrip(p), nil)
					pass(time.Minute)
				}
				wantErr(t, p.Close(), nil)
				wantText(t, log.String(), errWorkerInit.Error())
			})
		}
	}
}

func TestBurstOfWorkersThatFailTogetherDoesNotAbortThePool(t *testing.T) {
	for _, workers := range []int{20, bobbin.Unlimited} {
		bubble(t, workers, func(t *testing.T) {
			var outageEnds time.Time
			p, _ := idledPool(t, bobbin.Config{Workers: workers}, func(int32) error {
				if time.Sleep(time.Millisecond); time.Now().Before(outageEnds) {
					return errWorkerInit
				}
				return nil
			})
			outageEnds = time.Now().Add(200 * time.Millisecond)
			wantErr(t, p.Group(bg, repeating(20, succeed)), nil)
			wantErr(t, p.Close(), nil)
		})
	}
}

func TestFifthFailureOfWorkerInitInARowAbortsAPoolWithNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ledger := idledPool(t, bobbin.Config{Workers: 1}, func(int32) error { return errWorkerInit })
		start := time.Now()
		wantErr(t, await(submit(bg, p, mustNotRun(t))), errWorkerInit, bobbin.ErrDropped)
		wantBetween(t, "gave up after", time.Since(start), time.Second/2, 2*time.Second)
		wantErr(t, p.Close(), errWorkerInit, bobbin.ErrDropped)
		ledger.want(t, 1+5, 0)
	})
}

func TestFailuresOfWorkerInitNeverAbortAPoolThatHasAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ledger := laterInitsFail(t, bobbin.Config{Workers: 2})
		wantErr(t, p.Group(bg, repeating(2, sleepFor(10*time.Minute))), nil)
		wantErr(t, p.Close(), nil)
		wantBetween(t, "calls of WorkerInit", ledger.calls.Load(), 7, 2000)
	})
}

func TestDrainWaitsForWorkerInitToBeRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := idledPool(t, bobbin.Config{Workers: 1}, func(call int32) error {
			if call <= 3 {
				return errWorkerInit
			}
			return nil
		})
		f := submit(bg, p, succeed)
		wantErr(t, p.Close(), nil)
		wantErr(t, await(f), nil)
	})
}

func TestWorkerInitIsNotRetriedOnceTheWorkIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ledger := idledPool(t, bobbin.Config{Workers: 1}, func(int32) error { return errWorkerInit })
		f := submit(bg, p, mustNotRun(t))
		synctest.Wait()
		f.Cancel(errBoom)
		pass(time.Hour)
		ledger.want(t, 2, 0)
		wantEqual(t, "ended", isClosed(p.Done()), false)
	})
}

func TestFailuresOfWorkerInitThatLieDaysApartDoNotAbortThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const days = 10
		p, _ := idledPool(t, bobbin.Config{Workers: 1, Logger: new(journal).logger()}, func(call int32) error {
			if call <= 1+days {
				return errBoom
			}
			return nil
		})
		uses := bobbin.Uses(bobbin.NewResource("r", 1), 1)
		launch(poolOf(t, 1), sleepFor(2*days*24*time.Hour), uses)
		held := launch(p, succeed, uses)
		for range days {
			wantErr(t, await(submit(within(t, bg, time.Millisecond), p, mustNotRun(t))), context.DeadlineExceeded)
			pass(24 * time.Hour)
		}
		wantErr(t, await(held), nil)
	})
}

func TestFailuresOfWorkerInitAbortAPoolWhoseTaskOftenLacksAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uses, other := bobbin.Uses(bobbin.NewResource("r", 1), 1), poolOf(t, 2)
		p, _ := idledPool(t, bobbin.Config{Workers: 1, Logger: new(journal).logger()}, func(int32) error { return errBoom })
		rival := launch(other, func(context.Context) (err error) { // what it awaits passes the line
			for i := 0; i < 100 && err == nil; i++ {
				err = await(submit(bg, other, sleepFor(3*time.Second), uses))
				time.Sleep(time.Millisecond)
			}
			return err
		})
		wantErr(t, await(submit(within(t, bg, time.Minute), p, mustNotRun(t), uses)), errBoom)
		wantErr(t, await(rival), nil)
	})
}

func TestFailuresOfWorkerInitThatEachTakeLongStillAbortThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := idledPool(t, bobbin.Config{Workers: 1, Logger: new(journal).logger()}, func(int32) error {
			time.Sleep(time.Hour)
			return errBoom
		})
		wantErr(t, await(submit(within(t, bg, 6*time.Hour), p, mustNotRun(t))), errBoom)
	})
}

func TestWorkerInitIsRetriedWithBackoffWhileWorkWaits(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		const failures = 5
		var attempts []time.Time
		ledger := initLedger{before: func(call int32) error {
			if call == 1 {
				return nil
			}
			if attempts = append(attempts, time.Now()); len(attempts) <= failures {
				return errWorkerInit
			}
			return nil
		}}
		var logged strings.Builder
		p := newPool(t, t.Context(), bobbin.Config{
			Workers: 2, Thread: thread, WorkerInit: ledger.init, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		})
		onEachWorker(t, p, 2, func(context.Context, int) {})
		closeWorkers(t, p)

		ledger.want(t, failures+2, 0)
		first, last := attempts[1].Sub(attempts[0]), attempts[failures].Sub(attempts[failures-1])
		if first <= 0 || last <= first {
			t.Errorf("the pauses went from %v to %v", first, last)
		}
		if !strings.Contains(logged.String(), errWorkerInit.Error()) {
			t.Errorf("the log lacks the failure: %q", logged.String())
		}
	})
}

// laterInitsFail returns a pool whose first worker is the only one that starts.
func laterInitsFail(t *testing.T, cfg bobbin.Config) (*bobbin.Pool, *initLedger) {
	ledger := &initLedger{before: func(call int32) error {
		if call > 1 {
			return errWorkerInit
		}
		return nil
	}}
	cfg.WorkerInit = ledger.init
	return newPool(t, t.Context(), cfg), ledger
}

func TestWorkerInitIsNotRetriedOnceTheWorkIsDone(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		p, ledger := laterInitsFail(t, bobbin.Config{Workers: 4, IdleTimeout: bobbin.Forever, Thread: thread})
		for range 3 {
			mustGo(t, p, func(context.Context) { time.Sleep(time.Second) })
		}
		time.Sleep(4 * time.Second)
		calls := ledger.calls.Load()
		time.Sleep(time.Hour)
		ledger.want(t, calls, 1)
		closeWorkers(t, p)
		if stats := p.Stats(); stats.Completed != 3 || calls < 3 {
			t.Errorf("after %d calls of WorkerInit: %+v", calls, stats)
		}
	})
}

func TestWorkerInitBackoffDoesNotDelayClose(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		const length = time.Minute + time.Nanosecond
		p, _ := laterInitsFail(t, bobbin.Config{Workers: 2, Thread: thread})
		start := time.Now()
		mustGo(t, p, func(context.Context) { time.Sleep(length) })
		mustGo(t, p, func(context.Context) {})
		closeWorkers(t, p)
		if took := time.Since(start); took != length {
			t.Errorf("Close took %v, and the work %v", took, length)
		}
	})
}

func TestWorkerInitFailureWithNoWorkerLeftAbortsThePool(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		p, _ := laterInitsFail(t, bobbin.Config{Workers: 2, IdleTimeout: time.Second, Thread: thread})
		time.Sleep(time.Minute) // the good worker retires
		_, waitErr := bobbin.Submit(t.Context(), p, func(context.Context) (int, error) { return 1, nil }).Wait(t.Context())
		for _, err := range []error{waitErr, p.Close()} {
			if !errors.Is(err, errWorkerInit) || !errors.Is(err, bobbin.ErrDropped) {
				t.Errorf("got %v, want the failure and ErrDropped", err)
			}
		}
	})
}

func TestFailuresOfWorkerInitAbortThePoolEvenIfTheirLogExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts atomic.Int32
		p := newPool(t, bg, bobbin.Config{
			Workers: 1, IdleTimeout: time.Second, Logger: newExitingLog(),
			WorkerInit: func(context.Context) (any, func() error, error) {
				if starts.Add(1) > 1 {
					return nil, nil, errBoom
				}
				return nil, nil, nil
			},
		})
		pass(time.Minute)
		wantErr(t, awaitWith(within(t, bg, time.Minute), submit(bg, p, mustNotRun(t))), bobbin.ErrDropped, errBoom)
	})
}

func TestSlowWorkerStartAfterAFailureHoldsUpNoOtherWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts atomic.Int32
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{WorkerStart: func(*bobbin.WorkerInfo) {
			if starts.Load() == 3 {
				time.Sleep(time.Hour)
			}
		}})
		p := newPool(t, ctx, bobbin.Config{Workers: 4, IdleTimeout: time.Second,
			WorkerInit: func(context.Context) (any, func() error, error) {
				if starts.Add(1) == 2 {
					return nil, nil, errBoom
				}
				return nil, nil, nil
			},
		})
		pass(time.Minute)
		mustGo(t, p, nop)
		pass(time.Second)
		wantErr(t, awaitWith(within(t, bg, time.Second), submit(bg, p, succeed)), nil)
	})
}
