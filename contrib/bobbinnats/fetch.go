package bobbinnats

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fetchWait is how long a fetch waits for messages. A fetch is never abandoned, since
// the messages on their way to it would be stuck for the whole of AckWait. So this is
// also how long a stop can take.
const fetchWait = 500 * time.Millisecond

var errNoAnswer = errors.New("the server did not answer")

// fetchAll sends messages to arrivals until ctx ends, the pool stops, or there can be
// no more. It has one fetch open at a time, which keeps them in order.
func (s *session) fetchAll(ctx context.Context, settings settings, arrivals chan<- *delivery) error {
	failing := false
	for {
		room := s.window.waitForRoom(ctx)
		if room == 0 {
			return nil
		}
		// A message that had to wait for a place in arrivals would not be kept alive.
		room = min(room, settings.maxBatch, cap(arrivals)-len(arrivals))
		if room == 0 {
			s.pause(ctx, soon)
			continue
		}
		err := s.fetch(room, settings.maxWait, arrivals)
		if err == nil {
			failing = false
			continue
		}
		if isFinal(err) {
			return err
		}
		if !failing {
			failing = true
			s.log.WarnContext(ctx, "bobbinnats: a fetch failed, and will be tried until it works", "error", err)
		}
		s.pause(ctx, fetchWait)
		// A fetch does not tell a server that is away from a consumer that is gone or changed.
		switch latest, err := readSettings(ctx, s.consumer); {
		case err == nil:
			settings = latest
		case isFinal(err):
			return err
		}
	}
}

func (s *session) fetch(n int, wait time.Duration, arrivals chan<- *delivery) error {
	began := time.Now()
	batch, err := s.consumer.Fetch(n, jetstream.FetchMaxWait(wait))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		d := &delivery{session: s, msg: msg, arrived: time.Now()}
		s.window.add(d)
		arrivals <- d
		n--
	}
	if n == 0 {
		return nil
	}
	s.window.forgetSpeed()
	// The client gives up on a silent server a second late, and reports no error.
	if batch.Error() == nil && time.Since(began) >= wait+time.Second {
		return errNoAnswer
	}
	return batch.Error()
}

func (s *session) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.window.gauge.Stopping():
	case <-ctx.Done():
	}
}

// isFinal reports whether trying again cannot help.
func isFinal(err error) bool {
	return slices.ContainsFunc([]error{
		errSetting,
		jetstream.ErrBadRequest, jetstream.ErrConsumerDeleted, jetstream.ErrConsumerNotFound, jetstream.ErrStreamNotFound,
		nats.ErrConnectionClosed, nats.ErrConnectionDraining,
	}, func(final error) bool { return errors.Is(err, final) })
}
