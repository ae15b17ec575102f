package bobbin_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// A rateGate is a Rate that lets through as many calls as it is told to.
type rateGate struct {
	answers        chan error
	calls, waiting atomic.Int32
}

func newRateGate(allowed int) *rateGate {
	r := &rateGate{answers: make(chan error, 1000)}
	r.allow(allowed)
	return r
}

func (r *rateGate) allow(n int) {
	for range n {
		r.answers <- nil
	}
	synctest.Wait()
}

func (r *rateGate) Wait(ctx context.Context) error {
	if _, ok := ctx.Deadline(); ok {
		return errors.New("the context has a deadline")
	}
	r.calls.Add(1)
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	select {
	case err := <-r.answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rateGate) want(t *testing.T, calls, waiting int32) {
	t.Helper()
	synctest.Wait()
	wantEqual(t, "calls of Rate, and those that wait", [2]int32{r.calls.Load(), r.waiting.Load()}, [2]int32{calls, waiting})
}

func TestEachStartWaitsForRate(t *testing.T) {
	type task = func(context.Context) error
	for name, tc := range map[string]struct {
		cfg  bobbin.Config
		work func(p *bobbin.Pool, task task) error // makes four starts
	}{
		"Go": {bobbin.Config{Workers: 4}, func(p *bobbin.Pool, task task) error {
			return errors.Join(p.Go(bg, detached(task)), p.Go(bg, detached(task)), p.TryGo(bg, detached(task)), p.Go(bg, detached(task), bobbin.Key(1)))
		}},
		"Group":     {bobbin.Config{Workers: 2}, func(p *bobbin.Pool, task task) error { return p.Group(bg, repeating(4, task)) }},
		"Unlimited": {bobbin.Config{Workers: bobbin.Unlimited}, func(p *bobbin.Pool, task task) error { return p.Group(bg, repeating(4, task)) }},
		"NoQueue": {bobbin.Config{Workers: 2, QueueSize: bobbin.NoQueue}, func(p *bobbin.Pool, task task) error {
			return errors.Join(p.Go(bg, detached(task)), p.Go(bg, detached(task)), p.Go(bg, detached(task)), sendFuture(bg, p, task))
		}},
		"retries": {bobbin.Config{Workers: 1}, func(p *bobbin.Pool, task task) error {
			flaky := failTimes(3)
			return sendFuture(bg, p, func(ctx context.Context) error { return errors.Join(task(ctx), flaky(ctx)) }, retryAfter(0, 4))
		}},
		"helped": {bobbin.Config{Workers: 1}, func(p *bobbin.Pool, task task) error {
			return sendFuture(bg, p, func(ctx context.Context) error {
				return errors.Join(task(ctx), sendFuture(ctx, p, task), p.Group(ctx, repeating(2, task)))
			})
		}},
		"CallerRuns": {runOnCaller, func(p *bobbin.Pool, task task) error {
			return sendFuture(bg, p, func(ctx context.Context) error {
				return errors.Join(task(ctx), p.Go(ctx, detached(task)), sendFuture(ctx, p, task), p.Go(ctx, detached(task)))
			})
		}},
	} {
		bubble(t, name, func(t *testing.T) {
			var starts atomic.Int32
			rate := newRateGate(0)
			tc.cfg.Rate = rate
			p := newPool(t, bg, tc.cfg)
			result := spawn(func() error { return tc.work(p, func(context.Context) error { starts.Add(1); return nil }) })
			for want := range int32(4) {
				pass(time.Minute)
				wantEqual(t, "starts", starts.Load(), want)
				rate.allow(1)
			}
			wantErr(t, errors.Join(<-result, p.Close()), nil)
			wantEqual(t, "starts", starts.Load(), 4)
		})
	}
}

func TestRateIsAskedOnlyWhenATaskAndAWorkerAreReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := newRateGate(100)
		p := newPool(t, bg, bobbin.Config{Workers: 2, MinWorkers: 2, Rate: rate})
		rate.want(t, 0, 0)
		for _, hold := range []string{"Delay", "After", "Uses"} {
			mustGo(t, p, nop, holds[hold](t, p))
		}
		rate.want(t, 0, 0)
		release := occupy(t, p, 2)
		mustGo(t, p, nop)
		rate.want(t, 2, 0)
		p.Pause()
		release()
		rate.want(t, 2, 0)
		p.Resume()
		rate.want(t, 3, 0)
	})
}

func TestIdleWorkersDoNotSpendTheRateOnOneTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := newRateGate(0)
		p := newPool(t, bg, bobbin.Config{Workers: 8, MinWorkers: 8, Rate: rate})
		mustGo(t, p, nop)
		rate.want(t, 1, 1)
		rate.allow(1)
		rate.want(t, 1, 0)
	})
}

func TestTaskIsChosenAfterRateHasAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		rate := newRateGate(0)
		p := newPool(t, bg, bobbin.Config{Workers: 1, Rate: rate})
		skipped := launch(p, mustNotRun(t))
		launch(p, j.step("plain"))
		launch(p, j.step("urgent"), bobbin.Priority(1))
		skipped.Cancel(errBoom)
		wantErr(t, await(skipped), errBoom)
		rate.allow(1)
		j.want(t, "urgent")
		rate.allow(1)
		j.want(t, "urgent plain")
	})
}

func TestWaitForRateUsesNeitherSharesNorTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate, share := newRateGate(0), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		f := launch(newPool(t, bg, bobbin.Config{Rate: rate}), wantTimeoutAfter(t, time.Second), share, bobbin.TaskTimeout(time.Second))
		wantErr(t, sendFuture(bg, poolOf(t, 1), sleepFor(time.Hour), share), nil)
		rate.allow(1)
		wantErr(t, await(f), context.DeadlineExceeded)
	})
}

func TestRateGetsNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := within(t, bg, time.Hour)
		p := newPool(t, ctx, bobbin.Config{Workers: 1, Rate: newRateGate(2)})
		wantErr(t, sendFuture(ctx, p, func(ctx context.Context) error { return p.Group(ctx, running(succeed)) }), nil)
	})
}

func TestRateIsNoLongerAwaitedWhenNoWorkRemains(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		rate := newRateGate(0)
		p := newPool(t, bg, bobbin.Config{Workers: 1, Rate: rate})
		wantErr(t, send(within(t, bg, time.Second), p, mustNotRun(t)), context.DeadlineExceeded)
		rate.want(t, 1, 0)

		rate.allow(1)
		wantErr(t, sendFuture(bg, p, func(ctx context.Context) error { // now it is a waiter that asks
			return send(within(t, ctx, time.Second), p, mustNotRun(t))
		}), context.DeadlineExceeded)
		rate.want(t, 3, 0)

		time.AfterFunc(time.Second, func() { p.Abort(errAbort) })
		wantErr(t, send(bg, p, mustNotRun(t)), bobbin.ErrDropped)
		wantErr(t, p.Close(), errAbort)
		rate.want(t, 4, 0)
	})
}

func TestWaitThatCanGiveUpDoesSoWhileRateIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := newRateGate(1)
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 1, Rate: rate}), stopwatch(t)
		var f *bobbin.Future[int]
		inTask(t, p, func(ctx context.Context) {
			f = submit(ctx, p, succeed)
			wantErr(t, awaitWith(within(t, ctx, time.Second), f), context.DeadlineExceeded)
		})
		wantElapsed(time.Second)
		rate.allow(1)
		wantErr(t, await(f), nil)
	})
}

func TestErrorOfRateAbortsThePool(t *testing.T) {
	for _, failure := range []error{errBoom, context.Canceled} { // nobody has cancelled its context
		for _, helped := range []bool{false, true} {
			bubble(t, failure, func(t *testing.T) {
				rate := newRateGate(0)
				p := newPool(t, bg, bobbin.Config{Workers: 1, Rate: rate})
				task := mustNotRun(t)
				if helped {
					rate.allow(1)
					task = func(ctx context.Context) error { return sendFuture(ctx, p, mustNotRun(t)) }
				}
				rate.answers <- failure
				wantErr(t, sendFuture(bg, p, task), failure, bobbin.ErrDropped)
				wantErr(t, p.Close(), failure, bobbin.ErrDropped)
			})
		}
	}
}

type rateFunc func(context.Context) error

func (f rateFunc) Wait(ctx context.Context) error { return f(ctx) }

// The task is skipped, and not dropped, since it is its loss that leads to the abort.
func TestPanicOfRateIsReportedEvenIfNoWorkRemains(t *testing.T) {
	for name, run := range map[string]func(context.Context, *bobbin.Pool) error{
		"Submit": func(ctx context.Context, p *bobbin.Pool) error { return await(submit(ctx, p, mustNotRun(t))) },
		"Group":  func(ctx context.Context, p *bobbin.Pool) error { return p.Group(ctx, running(mustNotRun(t))) },
	} {
		bubble(t, name, func(t *testing.T) {
			var log journal
			p := newPool(t, bg, bobbin.Config{Workers: 1, Logger: log.logger(), Rate: rateFunc(func(ctx context.Context) error {
				<-ctx.Done()
				panic(errBoom)
			})})
			wantErr(t, run(within(t, bg, time.Second), p), context.DeadlineExceeded)
			synctest.Wait()
			wantEqual(t, "skipped", p.Stats().Skipped, 1)
			wantText(t, log.String(), "Rate failed", errBoom.Error())
			wantErr(t, p.Go(bg, nop), bobbin.ErrStopped)
		})
	}
}

func TestCallerRunsSkipsAFutureWhoseEndMakesRateFail(t *testing.T) {
	for name, fail := range map[string]func(){"panic": func() { panic(errBoom) }, "Goexit": runtime.Goexit} {
		bubble(t, name, func(t *testing.T) {
			var log journal
			var calls atomic.Int32
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns, Logger: log.logger(), Rate: rateFunc(func(ctx context.Context) error {
				if calls.Add(1) > 1 {
					<-ctx.Done()
					fail()
				}
				return nil
			})})
			occupy(t, p, 1)
			mustGo(t, p, nop)
			ended := make(chan error, 1)
			go submit(within(t, bg, time.Second), p, mustNotRun(t), bobbin.OnDone(func(err error) { ended <- err }))
			wantErr(t, <-ended, context.DeadlineExceeded)
			synctest.Wait()
			wantEqual(t, "skipped", p.Stats().Skipped, 1)
			wantEqual(t, "dropped", p.Stats().Dropped, 1)
			wantText(t, log.String(), "Rate failed")
		})
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFailureOfRateAbortsThePoolBeforeItsLogCanSubmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *bobbin.Pool
		submitted := make(chan error, 1)
		log := slog.New(slog.NewTextHandler(writerFunc(func(line []byte) (int, error) {
			submitted <- p.Go(within(t, bg, time.Hour), nop)
			return len(line), nil
		}), nil))
		p = newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, Logger: log, Rate: rateFunc(failWith(errBoom))})
		wantErr(t, await(submit(bg, p, mustNotRun(t))), errBoom)
		wantErr(t, <-submitted, bobbin.ErrStopped)
	})
}

func TestDrainKeepsToTheRate(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		rate := newRateGate(0)
		p := open(bg, bobbin.Config{Rate: rate})
		mustGo(t, p.Pool, j.task("ran"))
		_ = stuckAfter(t, p.owner, time.Hour)
		j.want(t, "")
		rate.allow(1)
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "ran")
	})
}

func TestTasksThatWaitForRateAreHeld(t *testing.T) {
	for _, workers := range []int{2, bobbin.Unlimited} {
		bubble(t, workers, func(t *testing.T) {
			rate := newRateGate(0)
			p := newPool(t, bg, bobbin.Config{Workers: workers, Rate: rate})
			for range 3 {
				mustGo(t, p, nop)
			}
			wantQueuedAndHeld(t, p, 3, 3)
			rate.allow(3)
			wantQueuedAndHeld(t, p, 0, 0)
		})
	}
}

func TestRateIsNotAskedForADependencyThatAnotherWaiterHasStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, dependency := newRateGate(2), make(chan *bobbin.Future[int], 2)
		p := newPool(t, bg, bobbin.Config{Workers: 2, Rate: gate})
		for range 2 {
			launch(p, func(ctx context.Context) error {
				return awaitWith(ctx, submit(ctx, p, succeed, bobbin.After(<-dependency)))
			})
		}
		synctest.Wait()
		slow := launch(p, sleepFor(time.Hour))
		dependency <- slow
		dependency <- slow
		synctest.Wait()
		gate.allow(1)
		gate.want(t, 3, 0)
		gate.allow(2)
		wantErr(t, p.Close(), nil)
	})
}

// When Rate fails under CallerRuns, the hooks of the abort run on a submitter that has a task in hand.
func TestTaskIsDroppedIfItsSubmitterExitsWhileItWaitsForRate(t *testing.T) {
	for name, offer := range map[string]func(*bobbin.Pool, bobbin.TaskOption){
		"Go":     func(p *bobbin.Pool, opt bobbin.TaskOption) { _ = p.Go(bg, nop, opt) },
		"Submit": func(p *bobbin.Pool, opt bobbin.TaskOption) { submit(bg, p, succeed, opt) },
	} {
		bubble(t, name, func(t *testing.T) {
			rate := newRateGate(1)
			p := newPool(t, bg, bobbin.Config{
				Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns, Rate: rate,
				OnDrop: func(context.Context, bobbin.Dropped) { runtime.Goexit() },
			})
			launch(p, untilCanceled)
			mustGo(t, p, nop)
			var heard error
			go offer(p, bobbin.OnDone(func(err error) { heard = err }))
			rate.answers <- errBoom
			<-p.Done()
			wantErr(t, heard, bobbin.ErrDropped, errBoom)
			wantEqual(t, "Dropped", p.Stats().Dropped, 2)
		})
	}
}

func TestSpareStandsInForASubmitterThatWaitsForRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := newPool(t, t.Context(), bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns, Rate: slowRate(time.Hour)})
		mustGo(t, full, nop)
		p := newPool(t, t.Context(), bobbin.Config{Workers: 1, Spares: 1})
		mustGo(t, p, func(ctx context.Context) { wantErr(t, full.Go(ctx, nop), nil) })
		start := time.Now()
		wantErr(t, await(submit(t.Context(), p, succeed)), nil)
		wantEqual(t, "the wait of the next task", time.Since(start), 0)
		wantErr(t, p.Close(), nil)
	})
}

func TestShutdownInATaskDoesNotWaitForAPermitThatNobodyCanUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 4, Rate: slowRate(time.Hour)})
		disk := bobbin.NewResource("disk", 1)
		mustGo(t, p, func(ctx context.Context) {
			time.Sleep(90 * time.Minute) // by then the other task is parked
			unwanted := submit(ctx, p, mustNotRun(t))
			time.Sleep(time.Second)
			unwanted.Cancel(nil)
			start := time.Now()
			wantErr(t, p.Shutdown(ctx), bobbin.ErrSelfJoin)
			wantEqual(t, "the time of Shutdown", time.Since(start), 0)
		}, bobbin.Uses(disk, 1))
		mustGo(t, p, func(ctx context.Context) {
			wantErr(t, awaitWith(ctx, submit(ctx, p, succeed, bobbin.Uses(disk, 1))), nil)
		})
		<-p.Done()
	})
}

func TestStuckErrorCountsACallThatWaitsForTheRateAsTheDrainBegins(t *testing.T) {
	for at := range int32(8) {
		bubble(t, at, func(t *testing.T) {
			p := newPool(t, t.Context(), bobbin.Config{Rate: slowRate(time.Hour)})
			ctx := &tripwire{Context: t.Context(), at: at + 1, trip: p.Stop}
			call := spawn(func() error {
				return parallel.Chunks(ctx, p, 10, func(context.Context, int, int) error { return nil })
			})
			synctest.Wait()
			if err := p.Shutdown(within(t, bg, time.Minute)); err == nil {
				wantErr(t, <-call, bobbin.ErrStopped)
			} else {
				wantText(t, err.Error(), "1 held in pool by the rate")
				if err := <-call; err != nil {
					wantErr(t, err, bobbin.ErrStopped)
				}
			}
		})
	}
}
