package bobbintemporal_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbintemporal"
	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/parallel"
)

const calls = 100

type settings struct {
	Address, Queue string
	Linger         bool // activities last until the process is asked to stop
}

// serve is a worker process. It prints each activity's argument as that starts.
func serve(stop context.Context, s settings) error {
	c, err := client.Dial(devserver.ClientOptions(s.Address))
	if err != nil {
		return err
	}
	defer c.Close()
	p, err := bobbin.NewPool(context.Background(), bobbin.Config{Workers: 4})
	if err != nil {
		return err
	}
	opts, err := bobbintemporal.WorkerOptions(p, worker.Options{StickyScheduleToStartTimeout: time.Second})
	if err != nil {
		return err
	}
	w := worker.New(c, s.Queue, opts)
	w.RegisterActivityWithOptions(func(ctx context.Context, n int) (int, error) {
		fmt.Println(n)
		if s.Linger {
			<-activity.GetWorkerStopChannel(ctx)
		}
		time.Sleep(50 * time.Millisecond)
		return 2 * n, ctx.Err()
	}, activity.RegisterOptions{Name: "work"})
	fleet.Ready()
	if err := w.Start(); err != nil {
		return err
	}
	<-stop.Done()
	w.Stop()
	return p.Close()
}

// runWithFault makes calls on three processes, and applies fault to one of them
// while that is running activities. It returns how many activities started again.
func runWithFault(t *testing.T, fault func(*fleet.Process) error) (repeats int) {
	testenv.SkipUnderRace(t)
	r := newRig(t)
	var started, victims fleet.Tally
	start := func(linger bool, heard func(string)) *fleet.Process {
		p, err := fleet.Start(settings{server.FrontendHostPort(), r.queue, linger}, heard)
		r.check(err)
		t.Cleanup(p.Kill)
		return p
	}
	victim := start(true, func(n string) {
		started.From("victim")(n)
		victims.From("victim")(n)
	})
	first, second := start(false, started.From("first")), start(false, started.From("second"))

	double := r.remote(bobbintemporal.RemoteOptions{HeartbeatTimeout: 5 * time.Second})
	r.check(bobbin.RunGroup(r.ctx, func(ctx context.Context, g *bobbin.Group) error {
		g.Go(func(ctx context.Context) error {
			if err := errors.Join(victims.Wait(ctx, 1), started.Wait(ctx, calls/3)); err != nil {
				return err
			}
			return fault(victim)
		})
		return parallel.For(ctx, nil, calls, func(ctx context.Context, n int) error {
			got, err := double(ctx, n)
			if err == nil && got != 2*n {
				err = fmt.Errorf("call %d returned %d", n, got)
			}
			return err
		}, bobbin.Limit(24))
	}))
	r.check(errors.Join(first.Stop(), second.Stop()))
	if started.Done() != calls {
		t.Errorf("%d of %d activities ran", started.Done(), calls)
	}
	return started.Repeats()
}

func TestKilledProcessLosesNothing(t *testing.T) {
	repeats := runWithFault(t, func(p *fleet.Process) error {
		p.Kill()
		return nil
	})
	if repeats == 0 {
		t.Error("the killed process's activities did not run again")
	}
}

func TestStoppedProcessLosesAndRepeatsNothing(t *testing.T) {
	if repeats := runWithFault(t, (*fleet.Process).Stop); repeats != 0 {
		t.Errorf("%d activities ran twice", repeats)
	}
}
