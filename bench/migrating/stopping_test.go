package migrating

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"

	"github.com/bobbin/bobbin"
)

// stopPond waits until Stop has taken effect, which it does in the background.
func stopPond(p pond.Pool) {
	for p.Stop(); !p.Stopped(); {
		time.Sleep(time.Millisecond)
	}
}

func TestStopping(t *testing.T) {
	bubble(t, "ants", func(t *testing.T) {
		p, g := newAnts(t, 1), newGate()
		is(t, p.Submit(g.pass), nil)
		equal(t, "Release blocks", blocks(p.Release), false)
		is(t, p.Submit(g.pass), ants.ErrPoolClosed)
		is(t, p.ReleaseContext(background), ants.ErrPoolClosed) // with the task still running
		g.open()
		p.Reboot()
		g = newGate()
		defer g.open()
		is(t, p.Submit(g.pass), nil)
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		is(t, p.ReleaseContext(ctx), context.DeadlineExceeded)
	})
	t.Run("pond", func(t *testing.T) {
		p, g := pond.NewPool(1), newGate()
		is(t, errors.Join(p.Go(g.pass), p.Go(g.pass)), nil)
		stopPond(p)
		is(t, p.Go(g.pass), pond.ErrPoolStopped)
		g.open()
		p.StopAndWait()
		equal(t, "tasks run", p.SuccessfulTasks(), 2)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		p, g := newPool(t, bobbin.Config{Workers: 1}), newGate()
		is(t, errors.Join(p.Go(background, g.task), p.Go(background, g.task)), nil)
		equal(t, "Stop blocks", blocks(p.Stop), false)
		is(t, p.Go(background, g.task), bobbin.ErrStopped)
		equal(t, "Close blocks", blocks(func() { is(t, p.Close(), nil) }), true)
		g.open()
		equal(t, "tasks run", g.started(), 2)
	})
}

func TestSubmitFromATaskOfAStoppedPool(t *testing.T) {
	t.Run("pond", func(t *testing.T) {
		p := pond.NewPool(2)
		is(t, p.SubmitErr(func() error { stopPond(p); return p.Go(func() {}) }).Wait(), pond.ErrPoolStopped)
	})
	bubble(t, "ants and bobbin", func(t *testing.T) {
		a, b, g := newAnts(t, 2), newPool(t, bobbin.Config{}), newGate()
		is(t, a.Submit(func() { g.pass(); is(t, a.Submit(func() {}), ants.ErrPoolClosed) }), nil)
		is(t, b.Go(background, func(ctx context.Context) { g.pass(); is(t, b.Go(ctx, func(context.Context) {}), nil) }), nil)
		a.Release()
		b.Stop()
		equal(t, "tasks started", g.started(), 2)
		g.open()
		synctest.Wait()
	})
}

func TestEndOfThePoolsContext(t *testing.T) {
	bubble(t, "pond", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		p, running, ofGo, ofSubmit := pond.NewPool(1, pond.WithContext(ctx)), newGate(), newGate(), newGate()
		ofGo.open()
		ofSubmit.open()
		future := p.Submit(running.pass)
		is(t, p.Go(ofGo.pass), nil)
		p.Submit(ofSubmit.pass)
		synctest.Wait()
		cancel()
		is(t, future.Wait(), context.Canceled) // with the task still running
		running.open()
		equal(t, "queued tasks of Go and of Submit that ran", []int{ofGo.started(), ofSubmit.started()}, []int{1, 0})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		running, queued, dropped := newGate(), newGate(), newGate()
		dropped.open()
		p, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1, OnDrop: func(context.Context, bobbin.Dropped) { dropped.pass() }})
		is(t, err, nil)
		future := bobbin.Submit(background, p, func(ctx context.Context) (int, error) { return 0, running.fallible(ctx) })
		is(t, p.Go(background, queued.task), nil)
		synctest.Wait()
		cancel()
		equal(t, "the future waits for its task", blocks(func() { <-future.Done() }), true)
		running.open()
		is(t, p.Close(), bobbin.ErrDropped)
		equal(t, "queued tasks that ran, and dropped", []int{queued.started(), dropped.started()}, []int{0, 1})
	})
}

func TestContextOfAFuturesTask(t *testing.T) {
	bubble(t, "pond", func(t *testing.T) {
		p := pond.NewResultPool[context.Context](1)
		ctx, err := p.SubmitErr(func() (context.Context, error) { return p.Context(), nil }).Wait()
		is(t, errors.Join(err, ctx.Err()), nil)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		p := newPool(t, bobbin.Config{})
		ctx, err := bobbin.Submit(background, p, func(ctx context.Context) (context.Context, error) { return ctx, nil }).Wait(background)
		is(t, err, nil)
		is(t, ctx.Err(), context.Canceled)
	})
}

func TestContextGivenToGoDoesNotCancelTheTask(t *testing.T) {
	bubble(t, "bobbin", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		p, g := newPool(t, bobbin.Config{}), newGate()
		is(t, p.Go(ctx, func(ctx context.Context) { g.pass(); is(t, ctx.Err(), nil) }), nil)
		cancel()
		g.open()
		equal(t, "tasks run", g.started(), 1)
	})
}
