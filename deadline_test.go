package bobbin_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestTaskReportsTheDeadlineThatWillEndIt(t *testing.T) {
	for _, name := range []string{"Go", "Submit", "Group"} {
		for _, timeout := range []time.Duration{0, time.Minute, 2 * time.Hour} {
			t.Run(fmt.Sprint(name, "/", timeout), func(t *testing.T) {
				eachOwner(t, func(t *testing.T, open poolMaker) {
					p, ctx, start, want := open(within(t, bg, time.Hour), bobbin.Config{}), bg, time.Now(), time.Hour
					if timeout > 0 {
						ctx = within(t, bg, timeout)
						if name != "Go" {
							want = min(want, timeout)
						}
					}
					wantErr(t, entrances[name](ctx, p.Pool, func(ctx context.Context) error {
						deadline, ok := ctx.Deadline()
						wantEqual(t, "has a deadline", ok, true)
						wantEqual(t, "deadline", deadline.Sub(start), want)
						<-ctx.Done()
						wantEqual(t, "ended after", time.Since(start), want)
						wantEqual(t, "Err", ctx.Err(), context.DeadlineExceeded)
						return ctx.Err()
					}), context.DeadlineExceeded)
				})
			})
		}
	}
}

// An unannounced context hides its parent's deadline, but expires with it.
type unannounced struct{ context.Context }

func (unannounced) Deadline() (time.Time, bool) { return time.Time{}, false }
func (unannounced) Value(any) any               { return nil }

func wantToExpire(t *testing.T, ctx context.Context) {
	t.Helper()
	child, cancel := context.WithCancel(ctx)
	defer cancel()
	<-child.Done()
	wantEqual(t, "Err", ctx.Err(), context.DeadlineExceeded)
	wantEqual(t, "Err of a standard child", child.Err(), context.DeadlineExceeded)
}

func TestTaskExpiresWithAPoolsContextThatAnnouncedNoDeadline(t *testing.T) {
	for _, name := range []string{"Go", "Submit", "Group"} {
		t.Run(name, func(t *testing.T) {
			eachOwner(t, func(t *testing.T, open poolMaker) {
				p := open(unannounced{within(t, bg, time.Hour)}, bobbin.Config{})
				wantErr(t, entrances[name](t.Context(), p.Pool, func(ctx context.Context) error {
					wantToExpire(t, ctx)
					return errBoom // shows that it ran
				}), errBoom)
			})
		})
	}
}

func TestTokenExpiresWithAFurtherParentThatAnnouncedNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantToExpire(t, cancellation.New(t.Context(), bg, unannounced{within(t, bg, time.Hour)}))
	})
}

func TestGoTaskDoesNotInheritTheDeadlineOfItsSubmittersPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed, endless := newPool(t, within(t, bg, time.Hour), bobbin.Config{}), poolOf(t, 1)
		inTask(t, timed, func(ctx context.Context) {
			wantErr(t, endless.Go(ctx, func(ctx context.Context) {
				_, ok := ctx.Deadline()
				wantEqual(t, "has a deadline", ok, false)
			}), nil)
		})
	})
}
