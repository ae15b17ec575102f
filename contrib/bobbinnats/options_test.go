package bobbinnats_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinnats"
)

func byKey(key func(n int) int, more ...bobbin.TaskOption) bobbinnats.Options {
	return bobbinnats.Options{Task: func(msg jetstream.Msg) []bobbin.TaskOption {
		return append([]bobbin.TaskOption{bobbin.Key(key(number(msg)))}, more...)
	}}
}

func TestKeyKeepsTheStreamsOrderThroughRetries(t *testing.T) {
	const keys = 7
	r := newRig(t, patient)
	r.publish(2000)
	var handled, attempts [keys]int // each element is guarded by its key
	p := r.pool(bobbin.Config{Workers: 4})
	result := r.consume(r.ctx, p, func(_ context.Context, msg jetstream.Msg) error {
		n := number(msg)
		key := n % keys
		if attempts[key]++; attempts[key]%50 == 0 {
			return errors.New("not yet")
		}
		if want := handled[key]*keys + key; n != want {
			t.Errorf("got message %d, want %d", n, want)
		}
		handled[key]++
		return nil
	}, byKey(func(n int) int { return n % keys }, bobbin.Retry(bobbin.Backoff(2, time.Millisecond, time.Millisecond))))
	if n := r.settle(); n != r.published {
		t.Errorf("%d deliveries of %d messages", n, r.published)
	}
	r.check(errors.Join(p.Close(), receive(r, result)))
}

func TestBusyKeyNeitherIdlesWorkersNorTakesTheWholeStream(t *testing.T) {
	const workers, other = 3, 10
	r := newRig(t, patient)
	r.publish(200)
	g, p := newGate(), r.pool(bobbin.Config{Workers: workers})
	r.consume(r.ctx, p, g.handle, byKey(func(n int) int {
		if n == other {
			return 1
		}
		return 0
	}))
	if a, b := receive(r, g.started), receive(r, g.started); a+b != other {
		t.Errorf("messages %d and %d started, want the first of each key", a, b)
	}
	const most = workers + 8*workers
	r.until("it has looked for a third key", func() bool { return p.Stats().Accepted >= most })
	time.Sleep(200 * time.Millisecond) // time to take too many
	if n := r.info().NumAckPending; n != most {
		t.Errorf("it took %d messages, want %d", n, most)
	}
	close(g.open)
	r.settle()
}

func TestPausedPoolTakesNothing(t *testing.T) {
	r := newRig(t, patient)
	r.publish(3)
	p := r.pool(bobbin.Config{})
	p.Pause()
	r.consume(r.ctx, p, succeed, bobbinnats.Options{})
	time.Sleep(200 * time.Millisecond) // time to take some
	if n := r.info().Delivered.Consumer; n != 0 {
		t.Errorf("%d deliveries", n)
	}
	p.Resume()
	r.settle()
}

func TestTimeoutSendsAMessageBackAndOnDoneHearsIt(t *testing.T) {
	r := newRig(t, patient)
	r.publish(1)
	var calls atomic.Int64
	results := make(chan error, 2)
	r.consume(r.ctx, r.pool(bobbin.Config{}), func(ctx context.Context, _ jetstream.Msg) error {
		if calls.Add(1) > 1 {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}, byKey(func(int) int { return 0 }, bobbin.TaskTimeout(time.Millisecond), bobbin.OnDone(func(err error) { results <- err })))
	if first, second := receive(r, results), receive(r, results); !errors.Is(first, context.DeadlineExceeded) || second != nil {
		t.Errorf("OnDone heard %v, and then %v", first, second)
	}
	r.settle()
}

func TestUnsupportedOptionEndsConsumeAndLosesNothing(t *testing.T) {
	r := newRig(t, patient)
	r.publish(5)
	p := r.pool(bobbin.Config{QueueSize: bobbin.NoQueue})
	err := receive(r, r.consume(r.ctx, p, succeed, byKey(func(n int) int { return n })))
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "Key") {
		t.Errorf("Consume returned %v", err)
	}
	r.start(bobbin.Config{}, succeed)
	r.settle()
}

// asking has each message use n of a resource of size 1.
func asking(n func(msg int) int64) bobbinnats.Options {
	resource := bobbin.NewResource("licence", 1)
	return bobbinnats.Options{Task: func(msg jetstream.Msg) []bobbin.TaskOption {
		return []bobbin.TaskOption{bobbin.Uses(resource, n(number(msg)))}
	}}
}

func TestMessagesThatAskTooMuchDoNotHoldUpTheRest(t *testing.T) {
	r := newRig(t, patient)
	r.publish(600)
	p := r.pool(bobbin.Config{Workers: 2})
	r.consume(r.ctx, p, succeed, asking(func(n int) int64 { return int64(n % 3) }))
	r.until("the others are done", func() bool { return p.Stats().Completed == 400 })
}

func TestKeyKeepsItsOrderForASuccessorThatWaits(t *testing.T) {
	r := newRig(t, patient)
	next := 0 // guarded by the key
	handle := func(_ context.Context, msg jetstream.Msg) error {
		if n := number(msg); n != next {
			t.Errorf("got message %d, want %d", n, next)
		}
		next++
		return nil
	}
	oneKey := byKey(func(int) int { return 0 })
	p := r.pool(bobbin.Config{Workers: 4})
	r.publish(20)
	r.check(receive(r, r.consume(r.ctx, p, handle, bobbinnats.Options{Task: func(msg jetstream.Msg) []bobbin.TaskOption {
		if number(msg) == 1 {
			p.Stop() // with the rest of a fetch in hand
		}
		return oneKey.Task(msg)
	}})))
	time.Sleep(2 * time.Second)
	r.consume(r.ctx, r.pool(bobbin.Config{Workers: 4}), handle, oneKey)
	if n := r.settle(); n == r.published {
		t.Error("no message was given back")
	}
}

func TestOnDoneThatExitsLeavesNoMessageUnanswered(t *testing.T) {
	r := newRig(t, patient)
	r.publish(3)
	p := r.pool(bobbin.Config{})
	var exited atomic.Bool
	result := r.consume(r.ctx, p, succeed, byKey(func(int) int { return 0 }, bobbin.OnDone(func(error) {
		if !exited.Swap(true) {
			runtime.Goexit()
		}
	})))
	r.settle()
	r.check(errors.Join(p.Close(), receive(r, result)))
}
