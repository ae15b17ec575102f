package bobbintemporal

// heart.mu is held while a heartbeat is recorded, so that older details never
// overtake newer ones. It comes before the SDK's locks.

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"google.golang.org/protobuf/proto"
)

// A heart sends an activity's heartbeats for it. Each heartbeat replaces the details
// that the server keeps for the next attempt, so it repeats the latest ones.
type heart struct {
	interceptor.ActivityOutboundInterceptorBase

	mu      sync.Mutex
	started bool     // guarded by mu
	beating bool     // guarded by mu; false unless details are known to be the latest
	details []any    // guarded by mu; each is a converter.RawValue
	warned  []string // guarded by mu
}

// start beats until stop is called, ten times in each timeout.
func (h *heart) start(ctx context.Context, timeout time.Duration) (stop func()) {
	h.inherit(ctx)
	done := make(chan struct{})
	var beats sync.WaitGroup
	beats.Go(func() {
		ticks := time.Tick(max(timeout/10, time.Millisecond))
		for {
			select {
			case <-ticks:
				// An activity that was cancelled is alive until it returns.
				h.beat(context.WithoutCancel(ctx))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		beats.Wait()
	}
}

func (h *heart) beat(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// The SDK panics if the converter fails, as one that asks a key server may.
	defer func() {
		if reason := recover(); reason != nil {
			h.warn(ctx, "a heartbeat could not be sent", reason)
		}
	}()
	if h.beating {
		h.Next.RecordHeartbeat(ctx, h.details...)
	}
}

// inherit takes over the details of the previous attempt. The SDK does not say how
// many there are, so it asks for one more until that one stays empty.
func (h *heart) inherit(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.started = true
	var targets []any
	for h.Next.HasHeartbeatDetails(ctx) {
		var last converter.RawValue
		targets = append(targets, &last)
		if err := h.Next.GetHeartbeatDetails(ctx, targets...); err != nil {
			h.warn(ctx, "the last attempt's heartbeat details cannot be read, so the activity is not kept alive until it records its own", err)
			return
		}
		if last.Payload() == nil {
			break
		}
		h.details = append(h.details, last)
	}
	h.beating = true
}

// RecordHeartbeat hears the activity's own heartbeats. It keeps the details encoded,
// because the activity is free to change them once this returns. The SDK does not
// show a worker's interceptors the client's converter.
func (h *heart) RecordHeartbeat(ctx context.Context, details ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.Next.RecordHeartbeat(ctx, details...); !h.started {
		return
	}
	if len(details) == 1 && details[0] == nil { // the SDK takes that for no details
		details = nil
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(details...)
	if err != nil {
		h.warn(ctx, "the default converter cannot encode the heartbeat details, so the activity is not kept alive: record a converter.RawValue", err)
	}
	h.beating, h.details = err == nil, nil
	for _, payload := range payloads.GetPayloads() {
		// The payload of a []byte is that slice itself.
		h.details = append(h.details, converter.NewRawValue(proto.CloneOf(payload)))
	}
}

// warn logs each text once in an attempt. The caller holds mu.
func (h *heart) warn(ctx context.Context, text string, reason any) {
	if !slices.Contains(h.warned, text) {
		h.warned = append(h.warned, text)
		h.Next.GetLogger(ctx).Warn("bobbintemporal: "+text, "Error", reason)
	}
}
