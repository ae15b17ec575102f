package bobbin_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestDelayedTaskStartsWhenItIsDue(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		for _, delay := range []time.Duration{-time.Second, 0, 1, time.Second, time.Hour} { // the last outlives every worker
			wantElapsed := stopwatch(t)
			wantErr(t, send(bg, p, succeed, bobbin.Delay(delay)), nil)
			wantElapsed(max(delay, 0))
		}
	})
}

func TestManyDelaysEachEndOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, random := poolOf(t, 2), rand.New(rand.NewPCG(1, 2))
		var futures []*bobbin.Future[int]
		for i := range 500 {
			delay := time.Duration(1+random.IntN(200)) * time.Millisecond
			due := time.Now().Add(delay)
			futures = append(futures, submit(bg, p, func(context.Context) error {
				wantEqual(t, "late by", time.Since(due), 0)
				return nil
			}, bobbin.Delay(delay)))
			if i%5 == 0 {
				futures[random.IntN(len(futures))].Cancel(nil)
				time.Sleep(time.Millisecond)
			}
		}
		wantErr(t, p.Close(), nil)
		wantBetween(t, "Completed", p.Stats().Completed, 400, 499)
	})
}

func TestTasksOfOneKeyWithOneDelayKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 4)
		for i := range 10 {
			mustGo(t, p, j.task(i), bobbin.Key(1), bobbin.Delay(time.Second))
		}
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 2 3 4 5 6 7 8 9")
	})
}

func TestLongestDelayNeverEnds(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 1)
		pass(time.Hour)
		wantErr(t, send(within(t, bg, time.Hour), p, mustNotRun(t), bobbin.Delay(bobbin.Forever)), context.DeadlineExceeded)
	})
}

func TestCancelledDelayDoesNotHoldUpADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 1), stopwatch(t)
		submit(within(t, bg, time.Second), p, mustNotRun(t), bobbin.Delay(time.Hour))
		wantErr(t, p.Close(), nil)
		wantElapsed(time.Second)
	})
}

func TestDelaysThatHaveEndedLeaveNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, before := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: bobbin.Unlimited}), testenv.LiveHeap()
		for i := range max(million()/10, 20_000) {
			_ = p.Go(bg, nop, bobbin.Delay(time.Duration(1+i%7)*time.Second))
		}
		pass(time.Minute)
		wantHeapWithin(t, before, heapSlack)
	})
}
