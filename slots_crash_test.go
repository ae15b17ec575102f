package bobbin_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// The calls of Slots for one task that parks once.
const (
	firstAcquire = iota
	releaseToPark
	acquireToResume
	lastRelease
)

var crashes = map[string]struct {
	crash func()
	err   error
}{
	"Goexit": {runtime.Goexit, bobbin.ErrGoexit},
	"panic":  {func() { panic(errBoom) }, errBoom},
}

// Each of these parks until busy, whose worker and queue are taken for a second, has moved on.
var parksOn = map[string]func(*testing.T, *bobbin.Pool) error{
	"Future.Wait": func(_ *testing.T, busy *bobbin.Pool) error { return await(submit(bg, busy, succeed)) },
	"Group":       func(_ *testing.T, busy *bobbin.Pool) error { return busy.Group(bg, running(succeed)) },
	"Pool.Wait":   func(_ *testing.T, busy *bobbin.Pool) error { return busy.Wait(bg) },
	"Close":       func(_ *testing.T, busy *bobbin.Pool) error { return busy.Close() },
	"Go with After": func(t *testing.T, busy *bobbin.Pool) error {
		return busy.Go(bg, nop, bobbin.After(submit(bg, poolOf(t, 1), sleepFor(time.Minute))))
	},
	"RunScope": func(t *testing.T, busy *bobbin.Pool) error {
		return bobbin.RunScope(bg, "inner", func(ctx context.Context, _ *bobbin.Scope) error {
			return newPool(t, ctx, bobbin.Config{}).Go(ctx, detached(busy.Wait))
		})
	},
}

func TestCrashInSlotsAbortsThePoolAndLeavesAWaitWhole(t *testing.T) {
	for how, c := range crashes {
		for name, park := range parksOn {
			for at := range int32(lastRelease + 1) {
				bubble(t, fmt.Sprint(how, " ", name, " ", at), func(t *testing.T) {
					busy := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
					mustGo(t, busy, detached(sleepFor(time.Second)))
					mustGo(t, busy, nop)
					var log journal
					budget := newSlotBudget(t, 1)
					p := newPool(t, bg, bobbin.Config{Workers: 1, Logger: log.logger(), Slots: &crashingSlots{Slots: budget, at: at, crash: c.crash}})

					err := await(submit(bg, p, func(context.Context) error { return park(t, busy) }))
					if at == firstAcquire {
						wantErr(t, err, bobbin.ErrDropped, c.err)
					} else {
						wantErr(t, err, nil)
					}
					budget.want(0, 0)
					wantErr(t, p.Go(bg, nop), bobbin.ErrStopped)
					wantEqual(t, "Parked", p.Stats().Parked, 0)
					wantText(t, log.String(), "Slots failed")
					wantErr(t, busy.Close(), nil)
				})
			}
		}
	}
}

func TestExitingWorkerHasItsCleanupEvenIfItsReleaseCrashes(t *testing.T) {
	for how, c := range crashes {
		bubble(t, how, func(t *testing.T) {
			var log journal
			p := newPool(t, bg, bobbin.Config{
				Workers: 1, WorkerInit: onWorkerExit(log.cleanup("cleanup")),
				Slots: &crashingSlots{Slots: newSlotBudget(t, 1), at: 1, crash: c.crash},
			})
			mustGo(t, p, func(context.Context) { runtime.Goexit() })
			synctest.Wait()
			log.want(t, "cleanup")
		})
	}
}

// A crashingSlots crashes in one call, counting both Acquire and the releases from 0.
type crashingSlots struct {
	bobbin.Slots
	at    int32
	crash func()
	calls atomic.Int32
}

func (s *crashingSlots) step() {
	if s.calls.Add(1)-1 == s.at {
		s.crash()
	}
}

func (s *crashingSlots) Acquire(ctx context.Context) (func(), error) {
	s.step()
	release, err := s.Slots.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return func() { release(); s.step() }, nil
}
