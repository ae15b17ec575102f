package bobbin_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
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

func TestPanicInSlotsAbortsThePoolAndLeavesAWaitWhole(t *testing.T) {
	for name, park := range parksOn {
		for at := range int32(lastRelease + 1) {
			bubble(t, fmt.Sprint(name, " ", at), func(t *testing.T) {
				busy := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1})
				mustGo(t, busy, detached(sleepFor(time.Second)))
				mustGo(t, busy, nop)
				var log journal
				budget := newSlotBudget(t, 1)
				slots := &hookedSlots{Slots: budget, at: at, hook: func() { panic(errBoom) }}
				p := newPool(t, bg, bobbin.Config{Workers: 1, Logger: log.logger(), Slots: slots})

				err := await(submit(bg, p, func(context.Context) error { return park(t, busy) }))
				if at == firstAcquire {
					wantErr(t, err, bobbin.ErrDropped, errBoom)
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

// Its submit is inside a task, or it would wait for the worker that it is on.
func TestSlotsMaySubmitToTheFullPoolOfAParkedTask(t *testing.T) {
	for _, at := range []int32{releaseToPark, acquireToResume} {
		bubble(t, at, func(t *testing.T) {
			var log journal
			slots := &hookedSlots{Slots: newSlotBudget(t, 1), at: at}
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, Slots: slots})
			slots.hook = func() { mustGo(t, p, log.task("second")) }
			inTask(t, p, func(context.Context) {
				mustGo(t, p, log.task("first"))
				wantErr(t, await(submit(bg, poolOf(t, 1), sleepFor(time.Second))), nil)
			})
			wantErr(t, p.Close(), nil)
			log.want(t, "first second")
		})
	}
}

func TestSlotsMayWaitInABobbinCallWhileATaskParks(t *testing.T) {
	for _, at := range []int32{releaseToPark, acquireToResume} {
		bubble(t, at, func(t *testing.T) {
			budget, other := newSlotBudget(t, 1), poolOf(t, 2)
			slots := &hookedSlots{Slots: budget, at: at, hook: func() { wantErr(t, await(submit(bg, other, sleepFor(time.Second))), nil) }}
			p := newPool(t, bg, bobbin.Config{Workers: 1, Slots: slots})
			f := launch(p, func(context.Context) error {
				defer budget.want(1, 0)
				return await(submit(bg, other, sleepFor(time.Minute)))
			})
			pass(time.Minute / 2)
			wantEqual(t, "Parked", p.Stats().Parked, 1)
			budget.want(0, 0)
			wantErr(t, await(f), nil)
			wantEqual(t, "Parked afterwards", p.Stats().Parked, 0)
		})
	}
}

// A hookedSlots calls hook in one call, counting both Acquire and the releases from 0.
type hookedSlots struct {
	bobbin.Slots
	at    int32
	hook  func()
	calls atomic.Int32
}

func (s *hookedSlots) step() {
	if s.calls.Add(1)-1 == s.at {
		s.hook()
	}
}

func (s *hookedSlots) Acquire(ctx context.Context) (func(), error) {
	s.step()
	release, err := s.Slots.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return func() { release(); s.step() }, nil
}
