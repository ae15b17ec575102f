package bobbinnats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// shortestTimeout is the least that leaves time to keep a message alive.
	shortestTimeout = 100 * time.Millisecond
	// rereadEvery is how often the settings are read. The server does not announce a change.
	rereadEvery = 3 * time.Second
)

var errSetting = errors.New("unsuitable setting")

// settings are what Consume needs of a consumer's configuration.
type settings struct {
	name      string
	keepAlive time.Duration // how often the server must hear of each message
	inactive  time.Duration // InactiveThreshold
	maxBatch  int
	maxWait   time.Duration
}

// noDeadline hides a context's deadline. Given one, the client drops its own timeout,
// and would wait all that time for an answer that was lost.
type noDeadline struct{ context.Context }

func (noDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

func readSettings(ctx context.Context, c jetstream.Consumer) (settings, error) {
	info, err := c.Info(noDeadline{ctx})
	if errors.Is(err, jetstream.ErrOrderedConsumerNotCreated) {
		return settings{}, fmt.Errorf("%w: an ordered consumer's AckPolicy is AckNone", errSetting)
	}
	if err != nil {
		return settings{}, fmt.Errorf("reading the consumer's settings: %w", err)
	}
	refuse := func(format string, args ...any) (settings, error) {
		return settings{}, fmt.Errorf("%w: %s", errSetting, fmt.Sprintf(format, args...))
	}
	cfg := info.Config
	switch {
	case cfg.AckPolicy != jetstream.AckExplicitPolicy:
		return refuse("AckPolicy is %v, but each message needs an acknowledgement of its own: use AckExplicitPolicy", cfg.AckPolicy)
	case cfg.MaxDeliver == 1:
		return refuse("MaxDeliver is 1, so a message would be lost with its process")
	case len(cfg.PriorityGroups) > 0:
		return refuse("PriorityGroups is set, but Consume joins no group")
	}

	// BackOff replaces AckWait. A consumer that hears nothing for InactiveThreshold is deleted.
	name, timeout := "AckWait", cfg.AckWait
	if len(cfg.BackOff) > 0 {
		name, timeout = "BackOff", slices.Min(cfg.BackOff)
	}
	if cfg.InactiveThreshold > 0 && cfg.InactiveThreshold < timeout {
		name, timeout = "InactiveThreshold", cfg.InactiveThreshold
	}
	if timeout < shortestTimeout {
		return refuse("%s is %v, but keeping a message alive needs at least %v", name, timeout, shortestTimeout)
	}
	return settings{
		name:      info.Name,
		keepAlive: timeout / 4,
		inactive:  cfg.InactiveThreshold,
		maxBatch:  cmp.Or(max(cfg.MaxRequestBatch, 0), math.MaxInt),
		maxWait:   min(cmp.Or(cfg.MaxRequestExpires, fetchWait), fetchWait),
	}, nil
}
