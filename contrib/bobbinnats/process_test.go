package bobbinnats_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
	"github.com/bobbin/bobbin/contrib/bobbinnats/internal/localserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/internal/testenv"
)

type settings struct {
	URL     string
	Workers int
	Sleep   time.Duration
	Hang    bool // the first message's handler never returns
}

// serve is a worker process. It prints each message that it has handled.
func serve(stop context.Context, s settings) error {
	ctx := context.Background()
	js, err := localserver.Connect(s.URL)
	if err != nil {
		return err
	}
	c, err := js.Consumer(ctx, streamName, consumerName)
	if err != nil {
		return err
	}
	p, err := bobbin.NewPool(ctx, bobbin.Config{Workers: s.Workers})
	if err != nil {
		return err
	}
	context.AfterFunc(stop, p.Stop)
	hang := make(chan bool, 1)
	hang <- s.Hang
	close(hang)
	fleet.Ready()
	// The connection is not flushed or closed, since Consume says that it need not be.
	return bobbinnats.Consume(ctx, p, c, func(_ context.Context, msg jetstream.Msg) error {
		if <-hang {
			select {}
		}
		time.Sleep(s.Sleep)
		_, err := fmt.Println(number(msg))
		return err
	}, bobbinnats.Options{Logger: slog.New(slog.DiscardHandler)})
}

func (r *rig) spawn(s settings, heard func(string)) *fleet.Process {
	s.URL = r.server.URL()
	p, err := fleet.Start(s, heard)
	r.check(err)
	r.Cleanup(p.Kill)
	return p
}

const messages = 10_000

// A trial is worker processes at work on a stream.
type trial struct {
	*rig
	tally     fleet.Tally
	processes map[string]*fleet.Process
}

func newTrial(t *testing.T, ackWait time.Duration) *trial {
	testenv.SkipUnderRace(t)
	return &trial{rig: newRig(t, jetstream.ConsumerConfig{AckWait: ackWait}), processes: map[string]*fleet.Process{}}
}

func (t *trial) add(name string, hang bool) {
	t.processes[name] = t.spawn(settings{Workers: 8, Sleep: 4 * time.Millisecond, Hang: hang}, t.tally.From(name))
}

// begin starts the named processes, and returns when a fifth of the work is done.
func (t *trial) begin(names ...string) {
	for _, name := range names {
		t.add(name, false)
	}
	t.publish(messages)
	t.check(t.tally.Wait(t.ctx, messages/5))
}

// finish returns when every message is handled and acknowledged, and the processes have exited.
func (t *trial) finish() (deliveries int) {
	t.Helper()
	t.check(t.tally.Wait(t.ctx, t.published))
	deliveries = t.settle()
	var err error
	for _, p := range t.processes {
		err = errors.Join(err, p.Stop())
	}
	t.check(err)
	return deliveries
}

func TestKilledProcessLosesNothing(t *testing.T) {
	trial := newTrial(t, 2*time.Second)
	trial.add("victim", true)
	trial.begin("a", "b")
	trial.until("the victim is at work", func() bool { return trial.tally.Share("victim") > 0 })
	trial.processes["victim"].Kill()
	delete(trial.processes, "victim")
	if n := trial.finish(); n <= messages {
		t.Errorf("%d deliveries, though the victim died with a message", n)
	}
}

func TestStoppedProcessLosesAndRepeatsNothing(t *testing.T) {
	trial := newTrial(t, time.Hour) // so a message that it neither answers nor returns is missed
	trial.begin("a", "b", "c")
	trial.check(trial.processes["a"].Stop())
	trial.finish()
	if n := trial.tally.Repeats(); n != 0 {
		t.Errorf("%d messages were handled twice", n)
	}
}

func TestProcessesCarryOnAfterTheServerRestarts(t *testing.T) {
	trial := newTrial(t, 2*time.Second)
	trial.begin("a", "b", "c")
	trial.check(trial.server.Restart())
	trial.check(trial.tally.Wait(trial.ctx, messages))

	// One process could have done all that while the others were still away.
	for name := range trial.processes {
		before := trial.tally.Share(name)
		trial.until("process "+name+" is back", func() bool {
			trial.publish(30)
			return trial.tally.Share(name) > before
		})
	}
	trial.finish()
}

func TestLateProcessGetsItsShare(t *testing.T) {
	trial := newTrial(t, time.Hour)
	trial.begin("a", "b")
	trial.add("late", false)
	trial.publish(messages / 2) // in case it took long to start
	left := trial.published - trial.tally.Done()
	if n := trial.finish(); n != trial.published || trial.tally.Repeats() != 0 {
		t.Errorf("%d deliveries, and %d messages handled twice", n, trial.tally.Repeats())
	}
	if share := trial.tally.Share("late"); share < left/6 {
		t.Errorf("it handled %d of the %d messages that were left, want about a third", share, left)
	}
}
