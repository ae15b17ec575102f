package bobbin_test

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

// holds each return an option that holds tasks of p for an hour. "Key" keeps one of p's workers busy meanwhile.
var holds = map[string]func(t *testing.T, p *bobbin.Pool) bobbin.TaskOption{
	"Delay": func(*testing.T, *bobbin.Pool) bobbin.TaskOption { return bobbin.Delay(time.Hour) },
	"After": func(t *testing.T, _ *bobbin.Pool) bobbin.TaskOption {
		return bobbin.After(submit(bg, poolOf(t, 1), sleepFor(time.Hour)))
	},
	"Key": func(_ *testing.T, p *bobbin.Pool) bobbin.TaskOption {
		launch(p, sleepFor(time.Hour), bobbin.Key("k"))
		return bobbin.Key("k")
	},
	"Uses": func(t *testing.T, _ *bobbin.Pool) bobbin.TaskOption {
		share := bobbin.Uses(bobbin.NewResource("memory", 1), 1)
		launch(poolOf(t, 1), sleepFor(time.Hour), share)
		return share
	},
}

// eachHold runs test with a pool of cfg, and an option that holds its tasks for an hour.
func eachHold(t *testing.T, cfg bobbin.Config, test func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption)) {
	for name, hold := range holds {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, cfg)
			test(t, p, hold(t, p))
		})
	}
}

// launch submits a task, and lets it get as far as it can.
func launch(p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) *bobbin.Future[int] {
	f := submit(bg, p, task, opts...)
	synctest.Wait()
	return f
}

// stopwatch returns a check of the time that has passed since this call.
func stopwatch(t *testing.T) (wantElapsed func(time.Duration)) {
	began := time.Now()
	return func(want time.Duration) {
		t.Helper()
		wantEqual(t, "time passed", time.Since(began), want)
	}
}

func wantQueuedAndHeld(t *testing.T, p *bobbin.Pool, queued, held int) {
	t.Helper()
	synctest.Wait()
	s := p.Stats()
	wantEqual(t, "Queued and Held", [2]int{s.Queued, s.Held}, [2]int{queued, held})
}

// million is the size of the largest cases, which slow builds cut down.
func million() int {
	if testenv.Race || testing.Short() {
		return 10_000
	}
	return 1_000_000
}

// A sender gives a pool one task with options, and returns once that has been refused or has ended.
type sender = func(context.Context, *bobbin.Pool, func(context.Context) error, ...bobbin.TaskOption) error

func sendFuture(ctx context.Context, p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) error {
	return await(submit(ctx, p, task, opts...))
}

func sendInGroup(ctx context.Context, p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) error {
	return p.Group(ctx, repeating(1, task, opts...))
}

func sendWithNoPool(ctx context.Context, _ *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) error {
	return bobbin.RunGroup(ctx, repeating(1, task, opts...))
}

var (
	pooledSenders   = map[string]sender{"Submit": sendFuture, "Group": sendInGroup}
	attachedSenders = map[string]sender{"Submit": sendFuture, "Group": sendInGroup, "RunGroup": sendWithNoPool}
)

func eachSender(t *testing.T, senders map[string]sender, test func(t *testing.T, send sender)) {
	for name, send := range senders {
		bubble(t, name, func(t *testing.T) { test(t, send) })
	}
}

func TestHeldTasksCostNoWorkerAndNoGoroutine(t *testing.T) {
	for _, workers := range []int{2, bobbin.Unlimited} {
		eachHold(t, bobbin.Config{Workers: workers}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
			const n = 200
			wantElapsed, before, busy := stopwatch(t), goroutinesCreated(), p.Stats().Busy
			var g gauge
			for range n / 2 {
				mustGo(t, p, detached(g.work), held)
				submit(t.Context(), p, g.work, held)
			}
			wantQueuedAndHeld(t, p, n, n)
			wantEqual(t, "Busy", p.Stats().Busy, busy)
			wantBetween(t, "goroutines started", goroutinesCreated()-before, 0, 20)
			inTask(t, p, nop)
			wantElapsed(0)
			pass(time.Hour - 1)
			wantQueuedAndHeld(t, p, n, n)
			wantErr(t, p.Close(), nil)
			wantEqual(t, "tasks run", g.total, n)
			wantQueuedAndHeld(t, p, 0, 0)
		})
	}
}

func TestHeldTellsWorkThatIsNotDueFromWorkThatLacksAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		mustGo(t, p, nop)
		mustGo(t, p, nop, bobbin.Priority(-1))
		mustGo(t, p, nop, bobbin.Uses(bobbin.NewResource("free", 1), 1))
		wantQueuedAndHeld(t, p, 3, 0)
		mustGo(t, p, nop, bobbin.Key(1))
		mustGo(t, p, nop, bobbin.Key(1))
		wantQueuedAndHeld(t, p, 5, 1)
		mustGo(t, p, nop, bobbin.Delay(time.Minute))
		group := spawn(func() error { return sendInGroup(bg, p, succeed, bobbin.Delay(time.Hour)) })
		wantQueuedAndHeld(t, p, 7, 3)
		pass(time.Minute)
		wantQueuedAndHeld(t, p, 7, 2)
		release()
		wantQueuedAndHeld(t, p, 1, 1)
		wantErr(t, <-group, nil)
	})
}

func TestHeldTasksCanFillTheQueue(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2, QueueSize: 3}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		wantElapsed := stopwatch(t)
		for range 3 {
			wantErr(t, p.TryGo(bg, nop, held), nil)
		}
		wantErr(t, p.TryGo(bg, nop, held), bobbin.ErrFull)
		wantErr(t, p.TryGo(bg, nop), bobbin.ErrFull)
		wantErr(t, p.Group(bg, running(succeed)), nil)
		wantElapsed(0)
		mustGo(t, p, nop)
		wantElapsed(time.Hour)
	})
}

func TestDropOldestDropsAHeldTask(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2, QueueSize: 2, WhenFull: bobbin.DropOldest}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		oldest := submit(bg, p, mustNotRun(t), held)
		second, third := submit(bg, p, succeed, held), submit(bg, p, succeed, held)
		wantQueuedAndHeld(t, p, 2, 2)
		wantErr(t, await(oldest), bobbin.ErrDropped, bobbin.ErrFull)
		wantErr(t, errors.Join(await(second), await(third)), nil)
	})
}

func TestHeldTasksCanFillABacklog(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2, QueueSize: 1}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		wantElapsed := stopwatch(t)
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			for range groupBacklog {
				g.Go(succeed, held)
			}
			wantElapsed(0)
			wantQueuedAndHeld(t, p, groupBacklog, groupBacklog)
			g.Go(succeed)
			wantElapsed(time.Hour)
			return nil
		}), nil)
	})
}

func TestAbortDropsHeldTasks(t *testing.T) {
	for name, hold := range holds {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				var j journal
				p := open(bg, bobbin.Config{Workers: 2, OnDrop: func(_ context.Context, d bobbin.Dropped) { j.add(d.Name); j.add(d.Cause) }})
				held, wantElapsed := hold(t, p.Pool), stopwatch(t)
				mustGo(t, p.Pool, detached(mustNotRun(t)), held, bobbin.Name("mail"))
				f := submit(bg, p.Pool, mustNotRun(t), held)
				group := spawn(func() error { return sendInGroup(bg, p.Pool, mustNotRun(t), held) })
				synctest.Wait()
				p.owner.Abort(errAbort)
				j.want(t, "mail abort")
				wantErr(t, await(f), bobbin.ErrDropped, errAbort)
				wantErr(t, <-group, bobbin.ErrDropped, errAbort)
				wantElapsed(0)
				wantQueuedAndHeld(t, p.Pool, 0, 0)
				wantErr(t, p.owner.Close(), bobbin.ErrDropped, errAbort)
				wantEqual(t, "Dropped", p.Stats().Dropped, 3)
				pass(2 * time.Hour)
			})
		})
	}
}

func TestHeldTaskIsSkippedWhenItsContextEnds(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2, QueueSize: 1}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		for _, impatient := range impatientContexts {
			for _, send := range pooledSenders {
				ctx, wantElapsed := impatient(t, bg), stopwatch(t)
				err := send(ctx, p, mustNotRun(t), held)
				wantErr(t, err, ctx.Err())
				wantElapsed(100 * time.Millisecond)
			}
			submit(impatient(t, bg), p, mustNotRun(t), held) // nobody waits for this one
			pass(100 * time.Millisecond)
			wantQueuedAndHeld(t, p, 0, 0)
		}
		f := submit(bg, p, mustNotRun(t), held)
		f.Cancel(errBoom)
		wantQueuedAndHeld(t, p, 0, 0)
		wantErr(t, await(f), errBoom)
		wantEqual(t, "Skipped", int(p.Stats().Skipped), 3*len(impatientContexts)+1)
		wantErr(t, sendFuture(bg, p, succeed, held), nil)
	})
}

func TestHeldTaskOfGoOutlivesItsSubmittersContext(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		var j journal
		ctx := within(t, context.WithValue(bg, ctxKey{}, "value"), time.Second)
		wantErr(t, p.Go(ctx, func(ctx context.Context) { j.add(ctx.Value(ctxKey{})); j.add(ctx.Err()) }, held), nil)
		wantErr(t, p.Close(), nil)
		j.want(t, "value <nil>")
	})
}

func TestStopWaitsForHeldTasksAndStuckErrorCountsThem(t *testing.T) {
	reasons := map[string]string{"Delay": "delay", "After": "after|depend", "Key": "key", "Uses": "resource|memory"}
	for name, hold := range holds {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				p, wantElapsed := open(bg, bobbin.Config{Workers: 2}), stopwatch(t)
				held, ran := hold(t, p.Pool), new(gauge)
				for range 37 {
					mustGo(t, p.Pool, func(context.Context) { ran.move(1) }, held)
				}
				wantHeldInText(t, stuckAfter(t, p.owner, time.Second), "37", reasons[name])
				wantErr(t, p.Go(bg, nop, held), bobbin.ErrStopped)
				wantErr(t, p.owner.Close(), nil)
				wantElapsed(time.Hour)
				wantEqual(t, "tasks run", ran.total, 37)
			})
		})
	}
}

// wantHeldInText checks that one line of an error has both the count and the reason.
func wantHeldInText(t *testing.T, err error, count, reason string) {
	t.Helper()
	count, reason = `\b`+count+`\b`, "("+reason+")"
	if !regexp.MustCompile("(?i)" + count + ".*" + reason + "|" + reason + ".*" + count).MatchString(err.Error()) {
		t.Errorf("%s and %s are missing from %q", count, reason, err)
	}
}

func TestDrainAcceptsHeldTasksFromThePoolsOwn(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		var j journal
		mustGo(t, p, func(ctx context.Context) {
			<-bobbin.Stopping(ctx)
			wantErr(t, p.Go(ctx, j.task("ran"), held), nil)
		})
		wantErr(t, p.Close(), nil)
		j.want(t, "ran")
	})
}

func TestCancelledHeldTasksDoNotPileUp(t *testing.T) {
	eachHold(t, bobbin.Config{Workers: 2, QueueSize: 8}, func(t *testing.T, p *bobbin.Pool, held bobbin.TaskOption) {
		mustGo(t, p, nop, held)
		before := testenv.LiveHeap()
		for range scaled(30_000) {
			submit(t.Context(), p, succeed, held).Cancel(nil)
		}
		wantHeapWithin(t, before, heapSlack)
	})
}

func TestReleaseRacingACancelOrAnAbortEndsTheTaskOnce(t *testing.T) {
	for name, hold := range holds {
		bubble(t, name, func(t *testing.T) {
			for round := range raceRounds() / 2 {
				p, runs, heard := poolOf(t, 2), 0, 0
				f := submit(bg, p, func(context.Context) error { runs++; return nil }, hold(t, p), bobbin.OnDone(func(error) { heard++ }))
				time.Sleep(time.Hour)
				if stagger(round / 2); round%2 == 0 {
					f.Cancel(errBoom)
				} else {
					p.Abort(errBoom)
				}
				err := await(f)
				if _ = p.Close(); heard != 1 || runs > 1 || (runs == 0) != errors.Is(err, errBoom) {
					t.Fatalf("the task ran %d times, was reported %d times, and holds %v", runs, heard, err)
				}
			}
		})
	}
}

func TestPlainTasksAllocateNothingBesideHeldOnes(t *testing.T) {
	const batch = 1000
	p := poolOf(t, 1)
	defer p.Abort(nil)
	wantErr(t, sendFuture(bg, p, succeed, bobbin.Priority(1), bobbin.Key(1)), nil)
	mustGo(t, p, nop, bobbin.Delay(time.Hour))
	var pending sync.WaitGroup
	task := func(context.Context) { pending.Done() }
	wantBetween(t, "allocations", testing.AllocsPerRun(5, func() {
		pending.Add(batch)
		for range batch {
			_ = p.Go(bg, task)
		}
		pending.Wait()
	}), 0, batch/20)
}

func TestDropOldestSparesATaskThatAFreeWorkerIsAboutToTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range raceRounds() {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.DropOldest})
			ready := submit(bg, p, sleepFor(time.Second))
			older := submit(bg, p, succeed, bobbin.Delay(time.Hour))
			newer := submit(bg, p, succeed, bobbin.Delay(time.Hour))
			wantErr(t, errors.Join(await(ready), await(newer)), nil)
			wantErr(t, await(older), bobbin.ErrDropped)
		}
	})
}
