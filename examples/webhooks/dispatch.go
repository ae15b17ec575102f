package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	perHost     = 2                // requests in flight to one host
	longestWait = 10 * time.Minute // between two attempts
)

var (
	errInterrupted = errors.New("interrupted")
	errBacklog     = errors.New("too many of this customer's events are waiting")
)

// A limiter paces requests. The Limiter of golang.org/x/time/rate is one.
type limiter interface{ Wait(context.Context) error }

// limits are what a dispatcher keeps to.
type limits struct {
	rate      limiter
	inFlight  int           // requests at once, over all hosts
	backlog   int           // events of one customer that may wait
	timeout   time.Duration // for each attempt
	attempts  int
	firstWait time.Duration // before the second attempt; it doubles from there
}

// A dispatcher posts events. All the waiting is its pool's: an event that is
// behind its customer's others, between attempts or short of a place at its host
// is held there, and takes up no worker.
type dispatcher struct {
	pool   *bobbin.Pool
	hosts  *bobbin.Resource
	client *http.Client
	limits limits

	// refusals has, by endpoint, the last answer that asked for a wait. The retry
	// policy keeps one event to that; this keeps the next.
	refusals sync.Map
}

type endpoint struct{ customer, host string }

func newDispatcher(ctx context.Context, transport http.RoundTripper, l limits) (*dispatcher, error) {
	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		Name:    "webhooks",
		Workers: l.inFlight,
		Rate:    l.rate,
		// A dead customer would fill a queue that all share, and waiting for room in
		// its own would stop the input. So each has its own bound, and is refused past it.
		QueueSize:    bobbin.Unlimited,
		KeyQueueSize: l.backlog,
		WhenFull:     bobbin.Reject,
	})
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport: transport,
		// Following a redirect could turn the POST into a GET, and pass a host's limit.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &dispatcher{pool: pool, hosts: bobbin.NewResource("host", perHost), client: client, limits: l}, nil
}

// send never waits. It calls done exactly once: with nil when e has been
// delivered, or else with the reason why it will not be.
func (d *dispatcher) send(ctx context.Context, e event, done func(error)) {
	priority := 0
	if e.urgent {
		priority = 1
	}
	bobbin.Submit(ctx, d.pool,
		func(ctx context.Context) (struct{}, error) { return struct{}{}, d.attempt(ctx, e) },
		bobbin.Key(e.customer),
		bobbin.Priority(priority),
		bobbin.Uses(d.hosts.For(e.host), 1),
		bobbin.TaskTimeout(d.limits.timeout),
		bobbin.Retry(d.retry),
		bobbin.OnDone(func(err error) { done(explain(err)) }),
	)
}

// explain puts the pool's refusals in the user's terms.
func explain(err error) error {
	switch {
	case errors.Is(err, bobbin.ErrFull):
		return errBacklog
	case errors.Is(err, bobbin.ErrStopped), errors.Is(err, bobbin.ErrDropped):
		return errInterrupted
	}
	return err
}

// drain gives the accepted events until ctx ends, and then cuts the rest short.
// When it returns, each of them has had its done called.
func (d *dispatcher) drain(ctx context.Context) {
	if d.pool.Shutdown(ctx) != nil {
		d.pool.Abort(errInterrupted)
		<-d.pool.Done()
	}
}

// attempt posts e, unless its receiver has asked to be left alone for longer. The
// customer's key keeps two of these from running for one endpoint.
func (d *dispatcher) attempt(ctx context.Context, e event) error {
	to := endpoint{e.customer, e.host}
	if last, ok := d.refusals.Load(to); ok && last.(*statusError).waitLeft() > 0 {
		return fmt.Errorf("not sent: earlier, %w", last.(*statusError))
	}
	err := d.post(ctx, e)
	if status, ok := errors.AsType[*statusError](err); ok && status.temporary() && status.waitLeft() > 0 {
		d.refusals.Store(to, status)
	} else {
		d.refusals.Delete(to)
	}
	return err
}

func (d *dispatcher) post(ctx context.Context, e event) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(e.json))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := d.client.Do(req)
	if err != nil {
		return errors.Unwrap(err) // a *url.Error, whose address may hold a secret
	}
	// The status is the whole answer. Reading a little more lets the connection be used again.
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return &statusError{resp.StatusCode, retryAfter(resp.Header.Get("Retry-After")), time.Now()}
}

// retry backs off, and for at least as long as the receiver asked.
func (d *dispatcher) retry(ctx context.Context, attempt int, err error) (wait time.Duration, again bool) {
	wait, again = bobbin.Backoff(d.limits.attempts, d.limits.firstWait, longestWait)(ctx, attempt, err)
	if status, ok := errors.AsType[*statusError](err); ok {
		return max(wait, status.waitLeft()), again && status.temporary() && status.waitLeft() <= longestWait
	}
	return wait, again
}

// A statusError is an answer other than 2xx.
type statusError struct {
	code       int
	retryAfter time.Duration
	at         time.Time
}

func (e *statusError) waitLeft() time.Duration { return e.retryAfter - time.Since(e.at) }

func (e *statusError) Error() string {
	text := fmt.Sprintf("the receiver answered %d %s", e.code, http.StatusText(e.code))
	if e.retryAfter > longestWait {
		text += fmt.Sprintf(", and asked for a wait of more than %v", longestWait)
	}
	return text
}

func (e *statusError) temporary() bool {
	return e.code >= 500 || e.code == http.StatusRequestTimeout || e.code == http.StatusTooManyRequests
}

// retryAfter reads a header that holds seconds or a date. Anything else is no wait.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
