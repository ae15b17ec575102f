package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// hearing returns an OnDone, and a check that it has run once, with an error that is each of targets.
func hearing(t *testing.T) (onDone bobbin.TaskOption, wantHeard func(targets ...error)) {
	heard := make(chan error, 8)
	return bobbin.OnDone(func(err error) { heard <- err }), func(targets ...error) {
		t.Helper()
		if wantEqual(t, "calls of OnDone", len(heard), 1); len(heard) > 0 {
			wantErr(t, <-heard, targets...)
		}
	}
}

func sendDetached(ctx context.Context, p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) error {
	return errors.Join(p.Go(ctx, detached(task), opts...), p.Wait(bg))
}

func TestOnDoneHearsHowATaskEnded(t *testing.T) {
	for name, tc := range map[string]struct {
		task func(context.Context) error
		want error
	}{
		"success": {succeed, nil},
		"error":   {failWith(errOther), errOther},
		"panic":   {explode, errBoom},
		"Goexit":  {exitGoroutine, bobbin.ErrGoexit},
	} {
		t.Run(name, func(t *testing.T) {
			eachSender(t, attachedSenders, func(t *testing.T, send sender) {
				onDone, wantHeard := hearing(t)
				_ = recovered(func() { _ = send(bg, poolOf(t, 1), tc.task, onDone, retryAfter(time.Second, 3)) })
				wantHeard(tc.want)
			})
			for busy := range 2 { // with a busy worker, the caller runs it
				if name == "error" || name == "Goexit" && busy == 1 {
					continue
				}
				bubble(t, fmt.Sprint("Go/", busy), func(t *testing.T) {
					cfg := runOnCaller
					cfg.OnPanic = func(context.Context, *bobbin.PanicError) {}
					p := newPool(t, bg, cfg)
					time.AfterFunc(time.Second, occupy(t, p, busy))
					onDone, wantHeard := hearing(t)
					wantErr(t, sendDetached(bg, p, tc.task, onDone), nil)
					wantHeard(tc.want)
				})
			}
		})
	}
}

func TestOnDoneHearsOfARefusal(t *testing.T) {
	for name, send := range map[string]func(context.Context, *bobbin.Pool, ...bobbin.TaskOption) error{
		"Go": func(ctx context.Context, p *bobbin.Pool, opts ...bobbin.TaskOption) error {
			return p.Go(ctx, nop, opts...)
		},
		"TryGo": func(ctx context.Context, p *bobbin.Pool, opts ...bobbin.TaskOption) error {
			return p.TryGo(ctx, nop, opts...)
		},
		"Submit": func(ctx context.Context, p *bobbin.Pool, opts ...bobbin.TaskOption) error {
			return sendFuture(ctx, p, succeed, opts...)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			wantRefusal := func(ctx context.Context, p *bobbin.Pool, opts ...bobbin.TaskOption) {
				t.Helper()
				onDone, wantHeard := hearing(t)
				err := send(ctx, p, append(opts, onDone)...)
				wantEqual(t, "refused", err != nil, true)
				synctest.Wait()
				wantHeard(err)
			}
			rejecting, _, _ := fullPool(t, bobbin.Config{WhenFull: bobbin.Reject})
			blocking, _, _ := fullPool(t, bobbin.Config{})
			free := poolOf(t, 1)
			wantRefusal(bg, rejecting)
			wantRefusal(within(t, bg, time.Second), blocking)
			time.AfterFunc(time.Second, blocking.Stop)
			wantRefusal(bg, blocking)
			wantRefusal(within(t, bg, 0), free)
			wantRefusal(bg, free, bobbin.Uses(bobbin.NewResource("disk", 1), 2))
			wantRefusal(bg, newPool(t, bg, runOnCaller), bobbin.Key(1))
			wantErr(t, free.Close(), nil)
			wantRefusal(bg, free)
		})
	}
}

func TestOnDoneHearsOfTasksThatAGroupLeavesOut(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		queued, wantQueuedHeard := hearing(t)
		late, wantLateHeard := hearing(t)
		tooLarge, wantTooLargeHeard := hearing(t)
		wantErr(t, group(bg, func(ctx context.Context, g *bobbin.Group) error {
			g.Go(failAfter(time.Second, errBoom))
			g.Go(mustNotRun(t), queued)
			<-ctx.Done()
			g.Go(mustNotRun(t), late)
			return nil
		}, bobbin.Limit(1)), errBoom)
		wantQueuedHeard(errBoom)
		wantLateHeard(errBoom)
		wantTooLargeHeard(group(bg, repeating(1, mustNotRun(t), bobbin.Uses(bobbin.NewResource("disk", 1), 2), tooLarge)))
	})
}

func TestOnDoneHearsOfASkip(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		onDone, wantHeard := hearing(t)
		_ = send(within(t, bg, time.Second), p, mustNotRun(t), bobbin.Delay(time.Hour), onDone)
		wantHeard(context.DeadlineExceeded)
		_ = send(bg, p, mustNotRun(t), bobbin.After(submit(bg, p, failAfter(time.Second, errBoom))), onDone)
		wantHeard(errBoom)
	})
}

func TestDropThatOnDoneHasHeardIsNotLogged(t *testing.T) {
	for _, policy := range []bobbin.FullPolicy{bobbin.DropNewest, bobbin.DropOldest} {
		bubble(t, policy, func(t *testing.T) {
			var log journal
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy, Logger: log.logger()})
			onDone, wantHeard := hearing(t)
			mustGo(t, p, nop, onDone, bobbin.After(launch(p, failWith(errBoom))))
			synctest.Wait()
			wantHeard(errBoom)
			release := occupy(t, p, 1)
			mustGo(t, p, nop, onDone)
			mustGo(t, p, nop, onDone)
			wantHeard(bobbin.ErrDropped, bobbin.ErrFull)
			p.Abort(errAbort)
			wantHeard(bobbin.ErrDropped, errAbort)
			release()
			wantErr(t, p.Close(), bobbin.ErrDropped)
			log.want(t, "")
		})
	}
}

func TestOnDropAndOnDoneBothHearOfADrop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, _ := fullPool(t, bobbin.Config{WhenFull: bobbin.DropNewest, OnDrop: func(ctx context.Context, d bobbin.Dropped) { d.Task(ctx) }})
		onDone, wantHeard := hearing(t)
		mustGo(t, p, j.task("elsewhere"), onDone)
		j.want(t, "elsewhere")
		wantHeard(bobbin.ErrDropped)
	})
}

func TestOnDoneRunsBeforeAnythingMovesOn(t *testing.T) {
	for ending, end := range map[string]func(*bobbin.Future[int]){
		"completed": func(*bobbin.Future[int]) {},
		"skipped":   func(f *bobbin.Future[int]) { f.Cancel(nil) },
	} {
		bubble(t, ending, func(t *testing.T) {
			p, wantElapsed := poolOf(t, 3), stopwatch(t)
			release := occupy(t, p, 3)
			f := submit(bg, p, succeed, bobbin.Key(1), bobbin.OnDone(func(error) { time.Sleep(time.Hour) }))
			next := submit(bg, p, succeed, bobbin.Key(1))
			dependant := submit(bg, poolOf(t, 1), succeed, bobbin.After(f))
			go end(f)
			synctest.Wait()
			release()
			closed := spawn(p.Close)
			pass(time.Hour - 1)
			for what, done := range map[string]<-chan struct{}{"future": f.Done(), "key": next.Done(), "dependant": dependant.Done(), "pool": p.Done()} {
				wantEqual(t, "the "+what+" has moved on", isClosed(done), false)
			}
			wantErr(t, <-closed, nil)
			wantElapsed(time.Hour)
		})
	}
}

func TestShutdownWaitsForOnDoneOnAnotherGoroutine(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p, wantElapsed := open(bg, bobbin.Config{}), stopwatch(t)
		mustGo(t, p.Pool, nop, bobbin.Delay(time.Minute), bobbin.OnDone(func(error) { time.Sleep(time.Hour) }))
		go p.owner.Abort(errAbort)
		synctest.Wait()
		wantErr(t, p.owner.Close(), errAbort)
		wantElapsed(time.Hour)
	})
}

func TestSeveralOnDoneRunInOrder(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		var j journal
		note := func(n int) bobbin.TaskOption { return bobbin.OnDone(func(error) { j.add(n) }) }
		wantErr(t, send(bg, poolOf(t, 1), j.step("task"), note(1), note(2), note(3)), nil)
		j.want(t, "task 1 2 3")
	})
}

func TestOnDoneOfASkippedTaskRunsThoughTheOneBeforeItExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		f := launch(poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour),
			bobbin.OnDone(func(error) { j.add("first"); runtime.Goexit() }),
			bobbin.OnDone(func(err error) { j.add(err) }))
		go f.Cancel(errBoom)
		wantErr(t, await(f), errBoom)
		j.want(t, "first boom")
	})
}

func TestOnDoneMayUseItsPool(t *testing.T) {
	for _, skipped := range []bool{false, true} {
		bubble(t, skipped, func(t *testing.T) {
			var j journal
			p := poolOf(t, 1)
			f := submit(bg, p, succeed, bobbin.Key(1), bobbin.Delay(time.Second), bobbin.OnDone(func(error) {
				j.add(p.Stats().Accepted)
				mustGo(t, p, j.task("next"), bobbin.Key(1))
				wantErr(t, p.Close(), bobbin.ErrSelfJoin)
			}))
			if skipped {
				f.Cancel(nil)
			}
			<-p.Done()
			j.want(t, "1 next")
		})
	}
}

func TestOnDoneOfALostTaskNeverWaitsForRoom(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{"queue": {QueueSize: 1}, "key": {KeyQueueSize: 1}} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, cfg)
			f := submit(bg, p, failWith(errBoom), bobbin.Key(1), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour)), bobbin.OnDone(func(error) {
				wantErr(t, p.Go(within(t, bg, time.Minute), j.task("again"), bobbin.Key(1)), nil)
			}))
			// This fills the queue, and cannot leave it before that OnDone has returned.
			mustGo(t, p, j.task("next"), bobbin.Key(1))
			synctest.Wait()
			f.Cancel(nil)
			wantErr(t, p.Close(), nil)
			j.want(t, "next again")
		})
	}
}

// eachFailure has a dependency fail a second from now, on each kind of goroutine that can end it.
func eachFailure(t *testing.T, test func(t *testing.T, p *bobbin.Pool, after bobbin.TaskOption)) {
	bubble(t, "on the only worker", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1})
		test(t, p, bobbin.After(submit(bg, p, failWith(errBoom), bobbin.Delay(time.Second))))
	})
	bubble(t, "outside any task", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1})
		f := submit(bg, p, mustNotRun(t), bobbin.Delay(time.Hour))
		time.AfterFunc(time.Second, func() { f.Cancel(errBoom) })
		test(t, p, bobbin.After(f))
	})
}

func TestOnDoneOfALostTaskNeverWaitsForRoomInAGroup(t *testing.T) {
	for name, groupOf := range map[string]func(*bobbin.Pool) groupFunc{
		"RunGroup": func(*bobbin.Pool) groupFunc { return bobbin.RunGroup },
		"Group":    func(p *bobbin.Pool) groupFunc { return p.Group },
	} {
		t.Run(name, func(t *testing.T) {
			eachFailure(t, func(t *testing.T, p *bobbin.Pool, after bobbin.TaskOption) {
				var ran atomic.Int32
				count := func(context.Context) error { ran.Add(1); return nil }
				wantErr(t, groupOf(p)(bg, func(ctx context.Context, g *bobbin.Group) error {
					g.Go(mustNotRun(t), after, bobbin.OnDone(func(error) {
						g.Go(count, bobbin.Delay(time.Second))
						g.Go(count)
						wantErr(t, bobbin.RunGroup(bg, func(context.Context, *bobbin.Group) error { g.Go(count); return nil }), nil)
					}))
					// These fill the backlog, and cannot leave it before that OnDone has returned.
					return repeating(groupBacklog-1, mustNotRun(t), after)(ctx, g)
				}, bobbin.KeepGoing()), errBoom)
				wantEqual(t, "run", ran.Load(), 3)
			})
		})
	}
}

func TestBodyInTheOnDoneOfALostTaskWaitsForRoom(t *testing.T) {
	eachFailure(t, func(t *testing.T, p *bobbin.Pool, after bobbin.TaskOption) {
		wantErr(t, await(submit(bg, p, mustNotRun(t), after, bobbin.OnDone(func(error) {
			wantErr(t, bobbin.RunGroup(bg, func(ctx context.Context, g *bobbin.Group) error {
				defer stopwatch(t)(time.Second)
				return repeating(groupBacklog+1, succeed, bobbin.Delay(time.Second))(ctx, g)
			}), nil)
		}))), errBoom)
	})
}

func TestOnDropAfterAFailedDependencyNeverWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			j journal
			p *bobbin.Pool
		)
		p = newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 2, OnDrop: func(_ context.Context, d bobbin.Dropped) {
			for range 2 {
				wantErr(t, p.Go(within(t, bg, time.Minute), d.Task, bobbin.Delay(time.Hour)), nil)
			}
		}})
		f := submit(bg, poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour))
		// The second cannot leave the queue before the OnDrop of the first has returned.
		mustGo(t, p, j.task("first"), bobbin.After(f))
		mustGo(t, p, j.task("second"), bobbin.After(f))
		f.Cancel(errBoom)
		wantErr(t, p.Close(), nil)
		j.want(t, "first first second second")
	})
}

func TestNothingThatAFailedDependencySetsOffWaitsForRoom(t *testing.T) {
	// Each makes a first dependant, whose end leads to a call of then.
	for name, depend := range map[string]func(t *testing.T, after bobbin.TaskOption, then func()){
		"OnDone on another pool": func(t *testing.T, after bobbin.TaskOption, then func()) {
			submit(bg, poolOf(t, 1), mustNotRun(t), after, bobbin.OnDone(func(error) { then() }))
		},
		"OnDone in a RunGroup": func(t *testing.T, after bobbin.TaskOption, then func()) {
			wantErr(t, sendWithNoPool(bg, nil, mustNotRun(t), after, bobbin.OnDone(func(error) { then() })), errBoom)
		},
		"a callback on a group": func(t *testing.T, after bobbin.TaskOption, then func()) {
			wantErr(t, bobbin.RunGroup(bg, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(mustNotRun(t), after)
				_, err := cancellation.Register(ctx, func(error) { then() })
				return err
			}), errBoom)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
			f := submit(bg, poolOf(t, 1), mustNotRun(t), bobbin.Delay(time.Hour))
			go depend(t, bobbin.After(f), func() { wantErr(t, p.Go(within(t, bg, time.Minute), j.task("next")), nil) })
			synctest.Wait()
			mustGo(t, p, j.task("second"), bobbin.After(f)) // it fills the queue until the first has ended
			f.Cancel(errBoom)
			wantErr(t, p.Close(), nil)
			j.want(t, "next")
		})
	}
}

func TestHooksOfADroppedTaskNeverWaitForRoomBehindItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group *bobbin.Group
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Outcome == bobbin.OutcomeDropped {
				group.Go(succeed)
			}
		}})
		p := newPool(t, ctx, bobbin.Config{QueueSize: 1, WhenFull: bobbin.DropOldest, OnDrop: func(context.Context, bobbin.Dropped) { group.Go(succeed) }})
		p.Pause()
		mustGo(t, p, nop, bobbin.Key(1))
		wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
			defer p.Resume()
			group = g
			wantErr(t, repeating(groupBacklog, succeed, bobbin.Key(1))(ctx, g), nil)
			return p.Go(bg, nop)
		}), nil)
		wantErr(t, p.Close(), nil)
		wantEqual(t, "Completed", p.Stats().Completed, groupBacklog+3)
	})
}

func TestOnDoneOfARefusedTaskWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _, _ := fullPool(t, bobbin.Config{})
		wantErr(t, p.TryGo(bg, nop, bobbin.OnDone(func(error) {
			wantErr(t, p.Go(within(t, bg, time.Minute), nop), context.DeadlineExceeded)
		})), bobbin.ErrFull)
	})
}

func TestOnDoneHearsOfAGoexitDuringTheWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		onDone, wantHeard := hearing(t)
		wantErr(t, await(submit(bg, p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for range groupBacklog {
					g.Go(func(context.Context) error { runtime.Goexit(); return nil })
				}
				g.Go(mustNotRun(t), onDone)
				return nil
			})
		})), bobbin.ErrGoexit)
		wantHeard(bobbin.ErrGoexit)
	})
}
