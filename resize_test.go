package bobbin_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestResizeGrowsAtOnceAndShrinksAsTasksEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var g gauge
		for range 8 {
			mustGo(t, p, detached(g.work))
		}
		group := spawn(func() error { return p.Group(bg, running(g.work, g.work, g.work, g.work)) })
		synctest.Wait()
		wantErr(t, p.Resize(4), nil)
		synctest.Wait()
		wantEqual(t, "busy after growing", p.Stats().Busy, 4)
		wantErr(t, p.Resize(2), nil)
		wantEqual(t, "MaxWorkers", p.Stats().MaxWorkers, 2)
		wantEqual(t, "busy just after shrinking", p.Stats().Busy, 4)
		for range 4 {
			pass(time.Second)
			wantEqual(t, "busy once tasks have ended", p.Stats().Busy, 2)
		}
		wantErr(t, <-group, nil)
	})
}

// The worker that has just ended a task races with Resize for the next one.
func TestTaskSubmittedAfterShrinkingIsBoundByTheNewLimit(t *testing.T) {
	race := func(t *testing.T, p *bobbin.Pool, submit func(task func())) {
		release, ending := make(chan struct{}), make(chan struct{})
		submit(func() { <-release })
		submit(func() { close(ending) })
		<-ending
		wantErr(t, p.Resize(1), nil)
		var started atomic.Bool
		submit(func() { started.Store(true) })
		synctest.Wait()
		wantEqual(t, "started beside a running task", started.Load(), false)
		close(release)
	}
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		for i := 0; i < 500 && !t.Failed(); i++ {
			wantErr(t, p.Resize(2), nil)
			race(t, p, func(task func()) { mustGo(t, p, func(context.Context) { task() }) })
			synctest.Wait()

			wantErr(t, p.Resize(2), nil)
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				race(t, p, func(task func()) { g.Go(func(context.Context) error { task(); return nil }) })
				return nil
			}), nil)
		}
	})
}

func TestResizeBindsIdleWorkersAndAdmitsBlockedSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 4, QueueSize: bobbin.NoQueue})
		occupy(t, p, 4)()
		synctest.Wait()
		wantErr(t, p.Resize(1), nil)
		occupy(t, p, 1)
		blocked := spawn(func() error { return p.Go(bg, nop) })
		synctest.Wait()
		wantEqual(t, "Blocked", p.Stats().Blocked, 1)
		wantErr(t, p.Resize(2), nil)
		wantErr(t, <-blocked, nil)
	})
}

func TestBadResizeIsRefusedByName(t *testing.T) {
	for _, tc := range []struct {
		cfg   bobbin.Config
		to    int
		field string
	}{
		{bobbin.Config{Workers: 4}, 0, "Workers"},
		{bobbin.Config{Workers: 4}, -1, "Workers"},
		{bobbin.Config{Workers: 4, MinWorkers: 2}, 1, "MinWorkers"},
		{bobbin.Config{Workers: 4}, bobbin.Unlimited, "Workers"},
		{bobbin.Config{Workers: bobbin.Unlimited}, 4, "Workers"},
	} {
		p := newPool(t, bg, tc.cfg)
		wantText(t, fmt.Sprint(p.Resize(tc.to)), tc.field)
		wantEqual(t, "MaxWorkers", p.Stats().MaxWorkers, tc.cfg.Workers)
	}
}
