package bobbinotel_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinotel"
)

// wantSpans runs body on a pool of one worker, inside a span named "request". It
// compares the other spans with want, which has a line for each, in any order.
func wantSpans(t *testing.T, body func(ctx context.Context, p *bobbin.Pool) error, want ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began, recorder := time.Now(), tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
		ctx := bobbin.WithTrace(t.Context(), bobbinotel.Spans(provider))
		p, err := bobbin.NewPool(ctx, bobbin.Config{
			Name: "io", Workers: 1, QueueSize: 2, WhenFull: bobbin.DropNewest,
			OnPanic: func(context.Context, *bobbin.PanicError) {},
			OnDrop:  func(context.Context, bobbin.Dropped) {},
		})
		if err != nil {
			t.Fatal(err)
		}
		ctx, request := provider.Tracer("test").Start(ctx, "request")
		if err := errors.Join(body(ctx, p), p.Close()); err != nil {
			t.Error(err)
		}

		names := map[trace.SpanID]string{}
		for _, s := range recorder.Started() {
			names[s.SpanContext().SpanID()] = s.Name()
		}
		var got []string
		for _, s := range recorder.Ended() {
			line := fmt.Sprintf("%s > %s %v-%v", names[s.Parent().SpanID()], s.Name(), s.StartTime().Sub(began), s.EndTime().Sub(began))
			for _, kv := range s.Attributes() {
				line += fmt.Sprintf(" %s=%v", strings.TrimPrefix(string(kv.Key), "bobbin."), kv.Value.AsInterface())
			}
			if status := s.Status(); status != (sdk.Status{}) {
				line += fmt.Sprintf(" %v(%.20s)", status.Code, status.Description)
			}
			got = append(got, line)
		}
		request.End()
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

const onWorker = " pool.name=io worker.name=io-1"

func sleep(context.Context) { time.Sleep(time.Second) }

func TestSpanIsAChildOfItsSubmittersAndHasTheTimeQueued(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		return errors.Join(p.Go(ctx, sleep, bobbin.Name("first")), p.Go(ctx, func(ctx context.Context) {
			_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("test").Start(ctx, "query")
			defer span.End()
			sleep(ctx)
		}, bobbin.Name("second")))
	},
		"request > first 0s-1s task.wait.duration=0"+onWorker+" task.outcome=completed",
		"request > second 1s-2s task.wait.duration=1"+onWorker+" task.outcome=completed",
		"second > query 1s-2s")
}

func TestSpansNestThroughGroups(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		_, err := bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) {
			defer sleep(ctx)
			return 0, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(ctx context.Context) error {
					return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
						g.Go(func(ctx context.Context) error { sleep(ctx); return nil }, bobbin.Name("poolless"))
						return nil
					})
				}, bobbin.Name("helped"))
				return nil
			})
		}, bobbin.Name("outer")).Wait(ctx)
		return err
	},
		"request > outer 0s-2s task.wait.duration=0"+onWorker+" task.outcome=completed",
		"outer > helped 0s-1s task.wait.duration=0"+onWorker+" task.outcome=completed",
		"helped > poolless 0s-1s task.wait.duration=0 task.outcome=completed")
}

func TestEachAttemptHasASpanWithItsTimeHeld(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		<-bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) {
			sleep(ctx)
			return 0, errors.New("busy")
		}, bobbin.Name("call"), bobbin.Delay(2*time.Second), bobbin.Retry(func(_ context.Context, attempt int, _ error) (time.Duration, bool) {
			return 3 * time.Second / 2, attempt < 2
		})).Done()
		return nil
	},
		"request > call 2s-3s task.wait.duration=0 task.held.duration=2"+onWorker+" task.outcome=retried error.type=*errors.errorString Error(busy)",
		"request > call 4.5s-5.5s task.wait.duration=0 task.held.duration=1.5"+onWorker+" task.outcome=failed error.type=*errors.errorString Error(busy)")
}

func TestFailuresAreMarkedInValidText(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		<-bobbin.Submit(ctx, p, func(context.Context) (int, error) {
			return 0, fmt.Errorf("a: %w", &fs.PathError{Op: "open", Path: "\xff", Err: errors.New("gone")})
		}, bobbin.Name("read\xff")).Done()
		return p.Go(ctx, func(context.Context) { panic("on purpose") }, bobbin.Name("crash"))
	},
		"request > read\uFFFD 0s-0s task.wait.duration=0"+onWorker+" task.outcome=failed error.type=*fs.PathError Error(a: open \uFFFD: gone)",
		"request > crash 0s-0s task.wait.duration=0"+onWorker+" task.outcome=panicked error.type=panic Error(bobbin: panic in cra)")
}

func TestLostTaskHasItsOwnSpanAndLeavesItsSubmittersOpen(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		_, err := bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) {
			defer sleep(ctx)
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			for _, name := range []string{"late", "late", "extra"} {
				bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, nil }, bobbin.Name(name))
			}
			<-ctx.Done()
			return 0, nil
		}, bobbin.Name("outer")).Wait(ctx)
		return err
	},
		"request > outer 0s-2s task.wait.duration=0"+onWorker+" task.outcome=completed",
		"outer > late 1s-1s task.wait.duration=1 pool.name=io task.outcome=skipped",
		"outer > late 1s-1s task.wait.duration=1 pool.name=io task.outcome=skipped",
		"outer > extra 0s-0s task.wait.duration=0 pool.name=io task.outcome=dropped error.type=dropped Error(bobbin: task dropped)")
}

type busyError struct{}

func (busyError) Error() string     { return "the line is busy just now" }
func (busyError) ErrorType() string { return "busy" }

func TestTaskCutShortBetweenAttemptsEndsWithAFailedSpan(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		<-bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, busyError{} },
			bobbin.Name("call"), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour))).Done()
		return nil
	},
		"request > call 0s-0s task.wait.duration=0"+onWorker+" task.outcome=retried error.type=busy Error(the line is busy jus)",
		"request > call 1s-1s task.wait.duration=0 task.held.duration=1 pool.name=io task.outcome=failed error.type=busy Error(the line is busy jus)")
}

func TestTaskCutShortBetweenAttemptsHasTheTypeOfItsLastError(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		<-bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, errors.New("the line is busy just now") },
			bobbin.Name("call"), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour))).Done()
		return nil
	},
		"request > call 0s-0s task.wait.duration=0"+onWorker+" task.outcome=retried error.type=*errors.errorString Error(the line is busy jus)",
		"request > call 1s-1s task.wait.duration=0 task.held.duration=1 pool.name=io task.outcome=failed error.type=*errors.errorString Error(the line is busy jus)")
}

func TestTaskCutShortBetweenAttemptsLeavesItsSubmittersSpanOpen(t *testing.T) {
	wantSpans(t, func(ctx context.Context, p *bobbin.Pool) error {
		return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) error {
				defer sleep(ctx)
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				<-bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, busyError{} },
					bobbin.Name("call"), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour))).Done()
				return nil
			}, bobbin.Name("outer"))
			return nil
		})
	},
		"request > outer 0s-2s task.wait.duration=0 task.outcome=completed",
		"outer > call 0s-0s task.wait.duration=0"+onWorker+" task.outcome=retried error.type=busy Error(the line is busy jus)",
		"outer > call 1s-1s task.wait.duration=0 task.held.duration=1 pool.name=io task.outcome=failed error.type=busy Error(the line is busy jus)")
}
