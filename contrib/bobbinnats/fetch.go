package bobbinnats

import (
	"context"
	"errors"
	"fmt"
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
func (s *session) fetchAll(ctx context.Context, settings settings, arrivals chan<- *delivery) (err error) {
	defer func() {
		if settings.inactive > 0 && (errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrConsumerDeleted)) {
			err = fmt.Errorf("%w (the server deletes it once it is unused for its InactiveThreshold of %v)", err, settings.inactive)
		}
	}()
	failing := false
	for read := time.Now(); ; {
		room, ok := s.window.waitForRoom(ctx, min(settings.keepAlive, rereadEvery/4))
		if !ok {
			return nil
		}
		var err error
		// A message that had to wait for a place in arrivals would not be kept alive.
		switch n := min(room, settings.maxBatch, cap(arrivals)-len(arrivals)); {
		case n > 0:
			err = s.fetch(n, settings.maxWait, arrivals)
			if isFinal(err) {
				return err
			}
			if err != nil && !failing {
				s.log.WarnContext(ctx, "bobbinnats: a fetch failed, and will be tried until it works", "error", err)
			}
			if failing = err != nil; failing {
				s.pause(ctx, fetchWait)
			}
		case room > 0:
			s.pause(ctx, soon)
		}
		// A fetch does not tell a server that is away from a consumer that is gone or changed.
		if err == nil && time.Since(read) < rereadEvery {
			continue
		}
		switch latest, err := readSettings(ctx, s.consumer); {
		case err == nil:
			if latest.keepAlive != settings.keepAlive {
				s.beats.Reset(latest.keepAlive)
			}
			settings = latest
		case isFinal(err):
			return err
		}
		read = time.Now()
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
