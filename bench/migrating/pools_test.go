package migrating

import (
	"context"
	"errors"
	"log"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"

	"github.com/bobbin/bobbin"
)

func newAnts(t *testing.T, size int, opts ...ants.Option) *ants.Pool {
	t.Helper()
	p, err := ants.NewPool(size, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Release)
	return p
}

func TestHowFarAProducerRunsAheadOfAPool(t *testing.T) {
	const tasks = 5000
	bubble(t, "ants", func(t *testing.T) {
		p, g := newAnts(t, 1), newGate()
		got, done := progress(tasks, func() { is(t, p.Submit(g.pass), nil) })
		equal(t, "submits that returned, Waiting", []int{got, p.Waiting()}, []int{1, 1})
		g.open()
		<-done
	})
	for name, c := range map[string]struct{ queue, want int }{"pond": {pond.DefaultQueueSize, tasks}, "pond, 10": {10, 11}, "pond, 0": {0, 1}} {
		bubble(t, name, func(t *testing.T) {
			p, g := pond.NewPool(1, pond.WithQueueSize(c.queue)), newGate()
			got, done := progress(tasks, func() { is(t, p.Go(g.pass), nil) })
			equal(t, "submits that returned, WaitingTasks", []int{got, int(p.WaitingTasks())}, []int{c.want, c.want - 1})
			g.open()
			<-done
		})
	}
	for name, c := range map[string]struct{ queue, want, blocked int }{
		"bobbin, 0": {0, 4097, 1}, "bobbin, 10": {10, 11, 1}, "bobbin, NoQueue": {bobbin.NoQueue, 1, 1}, "bobbin, Unlimited": {bobbin.Unlimited, tasks, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			p, g := newPool(t, bobbin.Config{Workers: 1, QueueSize: c.queue}), newGate()
			got, done := progress(tasks, func() { is(t, p.Go(background, g.task), nil) })
			s := p.Stats()
			equal(t, "submits that returned, Queued, Blocked", []int{got, s.Queued, s.Blocked}, []int{c.want, c.want - 1, c.blocked})
			g.open()
			<-done
		})
	}
}

func TestSizeOfZero(t *testing.T) {
	bubble(t, "all", func(t *testing.T) {
		equal(t, "ants", newAnts(t, 0).Cap(), -1)
		equal(t, "pond", pond.NewPool(0).MaxConcurrency(), pond.Unbounded)
		equal(t, "bobbin", newPool(t, bobbin.Config{}).Stats().MaxWorkers, runtime.GOMAXPROCS(0))
	})
}

func TestRefusalWhenFull(t *testing.T) {
	bubble(t, "all", func(t *testing.T) {
		g := newGate()
		defer g.open()

		a := newAnts(t, 1, ants.WithNonblocking(true))
		is(t, a.Submit(g.pass), nil)
		is(t, a.Submit(g.pass), ants.ErrPoolOverload)

		p := pond.NewPool(1, pond.WithQueueSize(0), pond.WithNonBlocking(true))
		is(t, p.Go(g.pass), nil)
		is(t, p.Go(g.pass), pond.ErrQueueFull)
		refused, _ := p.TrySubmit(g.pass)
		is(t, refused.Wait(), pond.ErrQueueFull)

		b := newPool(t, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.Reject})
		is(t, b.Go(background, g.task), nil)
		is(t, b.Go(background, g.task), bobbin.ErrFull)
		is(t, b.TryGo(background, g.task), bobbin.ErrFull)

		queued := newPool(t, bobbin.Config{Workers: 1, WhenFull: bobbin.Reject})
		is(t, queued.Go(background, g.task), nil)
		is(t, queued.Go(background, g.task), nil)
	})
}

func TestPanicInAPool(t *testing.T) {
	explode := func() { panic(errFirst) }
	bubble(t, "ants logs it", func(t *testing.T) {
		var logged strings.Builder
		is(t, newAnts(t, 1, ants.WithLogger(log.New(&logged, "", 0))).Submit(explode), nil)
		synctest.Wait()
		equal(t, "logged", strings.Contains(logged.String(), "panic: first"), true)
	})
	bubble(t, "ants hands over the value", func(t *testing.T) {
		values := make(chan any)
		is(t, newAnts(t, 1, ants.WithPanicHandler(func(v any) { values <- v })).Submit(explode), nil)
		equal[any](t, "value", <-values, errFirst)
	})
	t.Run("pond's Go only counts it", func(t *testing.T) {
		p := pond.NewPool(1)
		is(t, p.Go(explode), nil)
		is(t, p.Stop().Wait(), nil)
		equal(t, "FailedTasks", p.FailedTasks(), 1)
	})
	bubble(t, "pond's Submit returns it", func(t *testing.T) {
		is(t, pond.NewPool(1).Submit(explode).Wait(), pond.ErrPanic)
	})
	t.Run("bobbin with no hook", func(t *testing.T) {
		endsTheProgram(t, func() {
			is(t, newPool(t, bobbin.Config{}).Go(background, func(context.Context) { explode() }), nil)
			time.Sleep(time.Minute)
		})
	})
	bubble(t, "bobbin with OnPanic", func(t *testing.T) {
		values := make(chan any, 2)
		p := newPool(t, bobbin.Config{OnPanic: func(_ context.Context, e *bobbin.PanicError) { values <- e.Value }})
		is(t, p.Go(background, func(context.Context) { explode() }), nil)
		equal[any](t, "value", <-values, errFirst)
		_, err := bobbin.Submit(background, p, func(context.Context) (int, error) { panic(errFirst) }).Wait(background)
		_, ok := errors.AsType[*bobbin.PanicError](err)
		equal(t, "Wait returns a *PanicError", ok, true)
	})
}

// checkResizing has a pool of one worker grow to three, and then shrink to two.
func checkResizing(t *testing.T, submit func(func()) error, resize func(int)) {
	first, second := newGate(), newGate()
	defer second.open()
	progress(3, func() { is(t, submit(first.pass), nil) })
	resize(3)
	equal(t, "tasks started after growing", first.started(), 3)
	resize(2)
	progress(3, func() { is(t, submit(second.pass), nil) })
	equal(t, "tasks started while too many run", second.started(), 0)
	first.open()
	if n := second.started(); n < 1 || n > 2 {
		t.Errorf("%d tasks started after shrinking to 2", n)
	}
}

func TestResize(t *testing.T) {
	bubble(t, "ants", func(t *testing.T) {
		p := newAnts(t, 1)
		checkResizing(t, p.Submit, p.Tune)
		synctest.Wait()
	})
	bubble(t, "pond", func(t *testing.T) {
		p := pond.NewPool(1)
		checkResizing(t, p.Go, p.Resize)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		p := newPool(t, bobbin.Config{Workers: 1})
		checkResizing(t,
			func(f func()) error { return p.Go(background, func(context.Context) { f() }) },
			func(n int) { is(t, p.Resize(n), nil) })
		synctest.Wait()
	})
}

func TestResizeToOrFromNoLimit(t *testing.T) {
	bubble(t, "ants ignores it", func(t *testing.T) {
		limited, unlimited, preallocated := newAnts(t, 2), newAnts(t, 0), newAnts(t, 2, ants.WithPreAlloc(true))
		limited.Tune(0)
		limited.Tune(-1)
		unlimited.Tune(4)
		preallocated.Tune(4)
		equal(t, "sizes", []int{limited.Cap(), unlimited.Cap(), preallocated.Cap()}, []int{2, -1, 2})
	})
	bubble(t, "pond does it", func(t *testing.T) {
		p := pond.NewPool(2)
		p.Resize(0)
		equal(t, "size", p.MaxConcurrency(), pond.Unbounded)
		p.Resize(4)
		equal(t, "size", p.MaxConcurrency(), 4)
		equal(t, "a negative size panics", panicOf(func() { p.Resize(-1) }) != nil, true)
	})
	bubble(t, "bobbin refuses", func(t *testing.T) {
		limited, unlimited := newPool(t, bobbin.Config{Workers: 2}), newPool(t, bobbin.Config{Workers: bobbin.Unlimited})
		for _, err := range []error{limited.Resize(0), limited.Resize(-1), limited.Resize(bobbin.Unlimited), unlimited.Resize(4)} {
			equal(t, "refused", err != nil, true)
		}
		equal(t, "size", limited.Stats().MaxWorkers, 2)
	})
}

func TestIdleWorkers(t *testing.T) {
	bubble(t, "all", func(t *testing.T) {
		a := newAnts(t, 1, ants.WithExpiryDuration(time.Second))
		p := pond.NewPool(1)
		b := newPool(t, bobbin.Config{IdleTimeout: time.Second})
		is(t, errors.Join(a.Submit(func() {}), p.Go(func() {}), b.Go(background, func(context.Context) {})), nil)
		counts := func() []int {
			synctest.Wait()
			return []int{a.Running(), int(p.RunningWorkers()), min(b.Stats().Workers, 1), b.Stats().Busy}
		}
		equal(t, "ants, pond, Workers and Busy just after a task", counts(), []int{1, 0, 1, 0})
		time.Sleep(time.Minute)
		equal(t, "and later", counts(), []int{0, 0, 0, 0})
	})
}

func TestDefaultPoolsAndOneFunctionOnManyArguments(t *testing.T) {
	ran := make(chan int, 3)
	p, err := ants.NewPoolWithFuncGeneric(1, func(x int) { ran <- x })
	is(t, err, nil)
	defer p.Release()
	is(t, errors.Join(p.Invoke(1), ants.Submit(func() { ran <- 2 }), pond.Submit(func() { ran <- 4 }).Wait()), nil)
	equal(t, "sum", <-ran+<-ran+<-ran, 7)
}
