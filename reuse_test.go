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

func TestGoWithAShareAllocatesNoJob(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	const batch = 1000
	p, r := poolOf(t, 1), bobbin.NewResource("r", 1)
	var pending sync.WaitGroup
	task := func(context.Context) { pending.Done() }
	allocs := testing.AllocsPerRun(10, func() {
		pending.Add(batch)
		for range batch {
			_ = p.Go(bg, task, bobbin.Uses(r, 1))
		}
		pending.Wait()
	})
	wantBetween(t, "allocations in a batch", allocs, 0, batch/4)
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

func TestAJobKeptForReuseHoldsNothingOfItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, value := newPool(t, bg, bobbin.Config{Workers: 1, MinWorkers: 1}), new([64]byte)
		gone := weak.Make(value)
		wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, value), func(context.Context) { value[0]++ },
			bobbin.Key(value), bobbin.OnDone(func(error) { value[1]++ })), nil)
		synctest.Wait()
		runtime.GC()
		wantEqual(t, "the value is gone", gone.Value() == nil, true)
	})
}

// Under the race detector, this catches a submitter or a waiter that touches a job which has been reused.
func TestJobsAreReusedBesideSubmittersAndWaiters(t *testing.T) {
	for _, policy := range []bobbin.FullPolicy{bobbin.Block, bobbin.DropOldest} {
		p, r := newPool(t, bg, bobbin.Config{Workers: 3, QueueSize: 4, WhenFull: policy}), bobbin.NewResource("r", 2)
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
				}
			})
		}
		submitters.Wait()
		wantErr(t, p.Close(), nil)
		wantEqual(t, "calls of OnDone", heard.Load(), int64(6*raceRounds()))
	}
}
