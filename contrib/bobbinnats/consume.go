// Package bobbinnats runs the messages of a NATS JetStream consumer as tasks of a
// bobbin pool. Any number of processes may share the consumer.
//
// Delivery is at least once: a message is handled again if its process dies before
// the server has the acknowledgement. See docs/engines.md in the bobbin repository.
package bobbinnats

// Consume has three goroutines. One fetches messages into the window. The caller's
// submits them, in order, and may block on a full queue. The third keeps alive
// whatever is in the window, so it waits for neither of the others.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

// Options configures [Consume]. The zero value works.
type Options struct {
	// Task gives a message's task its options, such as [bobbin.Key],
	// [bobbin.Priority] and [bobbin.Retry]. It is called for one message at a time,
	// on the goroutine of Consume. It may be nil.
	Task func(jetstream.Msg) []bobbin.TaskOption

	// Logger hears of messages that failed and of trouble with the server.
	// If it is nil, [slog.Default] does.
	Logger *slog.Logger
}

// Consume runs handle for each message of c, as a task of p that is named for the
// consumer. Call it outside p's tasks.
//
// It fetches a message for each free worker, and more, up to 500, only while
// messages end within a tenth of a second of their arrival. The rest are left to
// other processes. It fetches none while p is paused, and once a full p has turned
// one away it waits for room, or for a second. Each message is kept alive while it
// waits and runs, however short the consumer's AckWait. A change to the consumer's
// settings is followed within about four seconds, during which a lowered AckWait can
// have a message delivered again. A process that is not fetching and has no message
// left to answer, as in a pause, does not keep the server from deleting a consumer
// that has an InactiveThreshold.
//
// A message is acknowledged once handle has returned nil. If handle fails or
// panics, or p refuses or drops the task, the message goes back to the server, and
// is delivered again after a second. That doubles with each delivery, up to a
// minute. A handler may instead answer for itself, as with Term or NakWithDelay.
// Under [bobbin.Retry] it must then return nil, or it is called again. A consumer's
// BackOff shifts each wait, by the difference between that delivery's entry and the first.
//
// With [bobbin.Key], the messages of a key are handled in the order of their
// delivery. That is the stream's order, unless one of them goes back to the server
// or another process shares the consumer. [bobbin.Retry] keeps a message's place. A
// stop gives back the messages that p has not accepted, so a successor that starts
// before they are due again may handle later ones first.
//
// When p stops, the messages that it has accepted run to their end, and Consume
// returns nil. That includes their retries, however many. It also returns nil after
// an abort, which sends them back; p's Close reports that. When ctx ends, handlers
// are cancelled, messages that have not started go back, and Consume returns the
// context's cause. It always returns only after its last handler, its last fetch
// (half a second at most) and a round trip that brings the server its answers, so
// the process may then exit.
//
// It carries on when the server restarts. It returns an error if the consumer is
// deleted, the connection is closed, or p does not support a task's options. It
// refuses, by name, a setting that could lose a message or that it cannot serve: an
// AckPolicy other than explicit, a MaxDeliver of 1, PriorityGroups, and an AckWait,
// BackOff or InactiveThreshold below a tenth of a second.
func Consume(ctx context.Context, p *bobbin.Pool, c jetstream.Consumer, handle func(context.Context, jetstream.Msg) error, opts Options) error {
	if handle == nil {
		panic("bobbinnats: nil handler")
	}
	gauge, err := capacity.New(p)
	if err != nil {
		return fmt.Errorf("bobbinnats: %w", err)
	}
	settings, err := readSettings(ctx, c)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("bobbinnats: %w", err))
	}
	s := &session{
		pool:     p,
		consumer: c,
		handle:   handle,
		options:  opts.Task,
		name:     bobbin.Name(settings.name),
		log:      cmp.Or(opts.Logger, slog.Default()).With("consumer", settings.name),
		window:   newWindow(gauge, p.Stats().QueueSize),
		beats:    time.NewTicker(settings.keepAlive),
	}
	defer s.beats.Stop()
	if err := s.run(ctx, settings); err != nil {
		return errors.Join(context.Cause(ctx), fmt.Errorf("bobbinnats: consumer %s: %w", settings.name, err))
	}
	return context.Cause(ctx)
}

// A session is one call of Consume. Its fields never change.
type session struct {
	pool     *bobbin.Pool
	consumer jetstream.Consumer
	handle   func(context.Context, jetstream.Msg) error
	options  func(jetstream.Msg) []bobbin.TaskOption
	name     bobbin.TaskOption
	log      *slog.Logger
	window   *window
	beats    *time.Ticker // when to keep messages alive; the fetcher sets its pace
}

func (s *session) run(ctx context.Context, settings settings) (err error) {
	fetching := cancellation.New(ctx) // a standard child may end later than the handlers' contexts
	arrivals := make(chan *delivery, 2*maxAhead)
	finished := make(chan struct{})
	var fetchErr error
	var helpers sync.WaitGroup
	helpers.Go(func() {
		defer close(arrivals)
		fetchErr = s.fetchAll(fetching, settings, arrivals)
	})
	helpers.Go(func() { s.keepAlive(finished) })

	// Deferred, because Options.Task may panic.
	var current *delivery
	defer func() {
		fetching.Cancel(nil)
		if current != nil {
			current.giveBack()
		}
		for d := range arrivals {
			d.giveBack()
		}
		s.window.waitUntilEmpty()
		close(finished)
		helpers.Wait()
		err = errors.Join(err, fetchErr, s.flush(ctx))
	}()
	for d := range arrivals {
		current = d
		opts := s.taskOptions(d)
		current = nil
		if err := d.submit(ctx, opts); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) taskOptions(d *delivery) []bobbin.TaskOption {
	opts := []bobbin.TaskOption{s.name}
	if s.options != nil {
		opts = append(opts, s.options(d.msg)...)
	}
	return opts
}

func (s *session) keepAlive(finished <-chan struct{}) {
	for {
		select {
		case <-s.beats.C:
			for _, d := range s.window.all() {
				d.keepAlive()
			}
		case <-finished:
			return
		}
	}
}

// flush returns once the server has all the answers so far. They are buffered by the
// connection, which a Consumer does not expose, so it sends a request after them.
func (s *session) flush(ctx context.Context) error {
	if _, err := s.consumer.Info(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("the last acknowledgements may not have reached the server: %w", err)
	}
	return nil
}
