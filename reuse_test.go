package bobbin_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestGoWithOptionsAllocatesNoJobOrLine(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	const batch = 1000
	var keys [batch]bobbin.TaskOption
	for i := range keys {
		keys[i] = bobbin.Key(i)
	}
	share, priority := bobbin.Uses(bobbin.NewResource("r", 1), 1), bobbin.Priority(1)
	for name, option := range map[string]func(int) bobbin.TaskOption{
		"a share":    func(int) bobbin.TaskOption { return share },
		"a priority": func(int) bobbin.TaskOption { return priority },
		"a new key":  func(i int) bobbin.TaskOption { return keys[i] },
	} {
		p := poolOf(t, 1)
		var pending sync.WaitGroup
		task := func(context.Context) { pending.Done() }
		allocs := testing.AllocsPerRun(10, func() {
			pending.Add(batch)
			for i := range batch {
				_ = p.Go(bg, task, option(i))
			}
			pending.Wait()
		})
		wantBetween(t, "allocations in a batch with "+name, allocs, 0, batch/4)
	}
}

func TestATaskHasNoOptionOfTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, a, b := poolOf(t, 2), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
		var heard atomic.Int32
		hear := bobbin.OnDone(func(error) { heard.Add(1) })
		const rounds = 50
		for range rounds {
			mustGo(t, p, nop, bobbin.Uses(a, 1), bobbin.Uses(b, 1), bobbin.Key(1), bobbin.TaskTimeout(time.Second), hear)
			synctest.Wait()
			gate := make(chan struct{})
			mustGo(t, p, func(ctx context.Context) {
				_, timed := ctx.Deadline()
				wantEqual(t, "it has a deadline", timed, false)
				<-gate
			}, hear)
			synctest.Wait()
			wantErr(t, await(submit(bg, p, succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1), bobbin.Key(1))), nil)
			close(gate)
			synctest.Wait()
		}
		wantEqual(t, "calls of OnDone", heard.Load(), 2*rounds)
	})
}

func TestAKeyIsNotHeldUpByTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 2, KeyQueueSize: 1, WhenFull: bobbin.Reject})
		for key := range 50 {
			gate := make(chan struct{})
			mustGo(t, p, func(context.Context) { <-gate }, bobbin.Key(key))
			synctest.Wait()
			mustGo(t, p, nop, bobbin.Key(key))
			wantErr(t, p.Go(bg, nop, bobbin.Key(key)), bobbin.ErrFull)
			wantErr(t, await(submit(bg, p, succeed, bobbin.Key(key-1))), nil)
			wantEqual(t, "Held", p.Stats().Held, 1)
			close(gate)
			synctest.Wait()
		}
	})
}

// The job behind a dropped one runs, and could serve a later task, before OnDrop returns.
func TestAKeptTurnDoesNotFollowAReusedJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		dropping, first, second := make(chan struct{}), make(chan struct{}), make(chan struct{})
		p := newPool(t, bg, bobbin.Config{
			Workers: 1, KeyQueueSize: 1, WhenFull: bobbin.DropOldest,
			OnDrop: func(context.Context, bobbin.Dropped) { <-dropping },
		})
		mustGo(t, p, func(context.Context) { <-first })
		synctest.Wait()
		mustGo(t, p, nop, bobbin.Key("a"))
		mustGo(t, p, nop, bobbin.Key("behind"))
		mustGo(t, p, func(context.Context) { <-second })
		go func() { wantErr(t, p.Go(bg, j.task("a"), bobbin.Key("a")), nil) }()
		synctest.Wait()
		close(first)
		synctest.Wait()
		mustGo(t, p, j.task("b"), bobbin.Key("b"))
		close(dropping)
		synctest.Wait()
		close(second)
		wantErr(t, p.Close(), nil)
		j.want(t, "b a")
	})
}

func TestWhatIsKeptForReuseHoldsNothingOfItsTask(t *testing.T) {
	for _, withTerms := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, value := newPool(t, bg, bobbin.Config{Workers: 1, MinWorkers: 1}), new([64]byte)
			gone, opts := weak.Make(value), []bobbin.TaskOption{bobbin.Key(value)}
			if withTerms {
				opts = append(opts, bobbin.OnDone(func(error) { value[1]++ }))
			}
			wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, value), func(context.Context) { value[0]++ }, opts...), nil)
			synctest.Wait()
			runtime.GC()
			wantEqual(t, "the value is gone", gone.Value() == nil, true)
		})
	}
}

// Under the race detector, this catches a submitter or a waiter that touches a job which has been reused.
func TestJobsAreReusedBesideSubmittersAndWaiters(t *testing.T) {
	for _, policy := range []bobbin.FullPolicy{bobbin.Block, bobbin.DropOldest} {
		p, r := newPool(t, bg, bobbin.Config{Workers: 3, QueueSize: 4, WhenFull: policy, OnDrop: func(context.Context, bobbin.Dropped) {}}), bobbin.NewResource("r", 2)
		var heard atomic.Int64
		hear := bobbin.OnDone(func(error) { heard.Add(1) })
		waitBehindKey := func(ctx context.Context) {
			if _, err := submit(ctx, p, succeed, bobbin.Key(0)).Wait(ctx); !errors.Is(err, bobbin.ErrDropped) {
				wantErr(t, err, nil)
			}
		}
		var submitters sync.WaitGroup
		for range 3 {
			submitters.Go(func() {
				for i := range raceRounds() {
					wantErr(t, p.Go(bg, nop, bobbin.Key(i%2), bobbin.Uses(r, 1), hear), nil)
					wantErr(t, p.Go(bg, waitBehindKey, hear), nil)
					wantErr(t, p.Go(bg, nop, bobbin.Key(i%5)), nil)
					wantErr(t, p.Go(bg, waitBehindKey, bobbin.Key(-1-i), bobbin.Priority(i%2)), nil)
				}
			})
		}
		submitters.Wait()
		wantErr(t, p.Close(), nil)
		wantEqual(t, "calls of OnDone", heard.Load(), int64(6*raceRounds()))
	}
}
