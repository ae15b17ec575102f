package parallel

// A timeout, a retry, a resource's share and a pool's rate each apply to a task.
// So where they are to apply to each item, each item is a task. Calls whose tasks
// are not the caller's items refuse the options, and count as one start.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin"
)

// itemOption names an option of the plan that applies to each item, if it has one.
func (pl *plan) itemOption() string {
	switch {
	case pl.Timeout > 0:
		return "TaskTimeout"
	case pl.Retry != nil:
		return "Retry"
	case len(pl.Uses) > 0:
		return "Uses"
	}
	return ""
}

// asWhole fits the plan to a call that has no items to schedule.
func (pl *plan) asWhole(call string) error {
	if option := pl.itemOption(); option != "" {
		return fmt.Errorf("parallel: %s cannot take %s, which is for each item of For, Map, Stream or Pipe: %w", call, option, errors.ErrUnsupported)
	}
	pl.RateOnce = true
	return nil
}

// taskForEach is the body of a loop whose items are scheduled one by one.
func taskForEach(ctx context.Context, g *bobbin.Group, n int, item itemFunc) error {
	for i := range n {
		if err := ctx.Err(); err != nil {
			return err
		}
		g.Go(func(ctx context.Context) error { return item(ctx, i) })
	}
	return nil
}

// watchPolicy notes a panic of the retry policy. If the policy panics with a PanicError
// that an item returned, nothing else tells that from the item's plain failure.
func (s *stream[T, R]) watchPolicy() {
	policy := s.Retry
	s.Retry = func(ctx context.Context, attempt int, err error) (wait time.Duration, again bool) {
		try(func() { wait, again = policy(ctx, attempt, err) }, func(panicked bool) {
			s.policyPanicked.CompareAndSwap(false, panicked)
		})
		return wait, again
	}
}

// schedule starts an item that may take several attempts, or be refused. Only
// the group knows which outcome is the last.
func (s *stream[T, R]) schedule(it *item[T, R]) {
	var (
		result           R
		returned         error
		panicked, failed bool
	)
	s.tasks.Go(func(ctx context.Context) (err error) {
		try(func() { result, err = s.f(ctx, it.input) }, func(p bool) { panicked = p })
		returned, failed = err, err != nil && !s.ctx.Node().Echoes(err)
		return err
	}, bobbin.OnDone(func(err error) {
		crash, _ := err.(*bobbin.PanicError) //nolint:errorlint // the group's own is not wrapped
		switch {
		case panicked, crash != nil && (s.policyPanicked.Load() || !errors.Is(returned, crash)): // the group will panic
		case failed && s.KeepGoing: // if it was cut short, err would pass for an echo
			s.window.fail(it, err)
		default:
			s.settle(it, result, err)
		}
	}))
}
