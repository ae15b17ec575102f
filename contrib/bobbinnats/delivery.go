package bobbinnats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
)

// The bounds of the wait before a message is delivered again. The shortest outlasts
// a fetch, so a process that is stopping does not get back what it gives up.
const (
	firstDelay   = 2 * fetchWait
	longestDelay = time.Minute
)

// A delivery is a message from its arrival until it is answered.
type delivery struct {
	session *session
	msg     jetstream.Msg
	arrived time.Time
	started bool // set by the task, and read once that has ended

	// sending keeps a sign of life from following a message's return, where the server
	// would replace the delay with the whole of AckWait. It is a leaf.
	sending sync.Mutex
}

// submit hands the message to the pool, which sees to it that end is called. It
// returns an error only for a mistake that every message would meet.
func (d *delivery) submit(ctx context.Context, opts []bobbin.TaskOption) error {
	task := bobbin.Submit(ctx, d.session.pool, d.run, append(opts, bobbin.OnDone(func(err error) { d.end(ctx, err) }))...)
	select {
	case <-task.Done():
		if _, err := task.Wait(context.Background()); !d.started && errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	default:
	}
	return nil
}

func (d *delivery) run(ctx context.Context) (struct{}, error) {
	d.started = true
	return struct{}{}, d.session.handle(ctx, d.msg)
}

// end answers the server with the task's result.
func (d *delivery) end(ctx context.Context, err error) {
	if err == nil {
		d.answered(d.msg.Ack(), true)
		return
	}
	if !d.started {
		d.session.window.gauge.Refused()
	}
	// Each stop turns some messages away, which is no news.
	if ctx.Err() == nil && (d.started || !d.session.window.stopping()) {
		meta := d.metadata()
		d.session.log.WarnContext(ctx, "bobbinnats: a message failed",
			"subject", d.msg.Subject(), "sequence", meta.Sequence.Stream, "deliveries", meta.NumDelivered, "error", err)
	}
	d.giveBack()
}

func (d *delivery) giveBack() {
	delay := firstDelay
	for n := d.metadata().NumDelivered; n > 1 && delay < longestDelay; n-- {
		delay *= 2
	}
	d.sending.Lock()
	err := d.msg.NakWithDelay(min(delay, longestDelay))
	d.sending.Unlock()
	d.answered(err, false)
}

func (d *delivery) keepAlive() {
	d.sending.Lock()
	defer d.sending.Unlock()
	// Either the message has just been answered, or the fetches fail too and say why.
	_ = d.msg.InProgress()
}

func (d *delivery) answered(sendErr error, succeeded bool) {
	defer d.session.window.remove(d, succeeded)
	if sendErr != nil && !errors.Is(sendErr, jetstream.ErrMsgAlreadyAckd) {
		d.session.log.Warn("bobbinnats: a message was not answered, and will be delivered again",
			"subject", d.msg.Subject(), "sequence", d.metadata().Sequence.Stream, "error", sendErr)
	}
}

func (d *delivery) metadata() jetstream.MsgMetadata {
	if meta, err := d.msg.Metadata(); err == nil {
		return *meta
	}
	return jetstream.MsgMetadata{}
}
