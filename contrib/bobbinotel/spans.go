package bobbinotel

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/bobbin/bobbin"
)

// Spans returns hooks, for [bobbin.WithTrace], that make a span for each task. The
// span has the task's name, is a child of the span in the context that submitted
// the task, and is the parent of those that the task starts.
//
// It lasts from the task's start to its end, and has the seconds that the task was
// queued as "bobbin.task.wait.duration", and any that it was held as
// "bobbin.task.held.duration". Each attempt under [bobbin.Retry] has a span of its own.
// A task that fails or panics has the status Error and an "error.type". One that is
// skipped or dropped gets a span of no length.
//
// A task's context keeps the spans above it. So a task that resubmits itself for
// ever should do so with a long-lived context, and not with its own.
func Spans(provider trace.TracerProvider) *bobbin.Trace {
	s := &spans{provider.Tracer(scopeName)}
	return &bobbin.Trace{TaskContext: s.taskContext, TaskEnd: s.taskEnd}
}

// A *spans is also the context key of its runningTask.
type spans struct{ tracer trace.Tracer }

type runningTask struct {
	id   taskID
	span trace.Span
}

// A taskID tells a task from its submitter. A task that ends without having started
// has only the submitter's runningTask in its context, and must leave that open.
type taskID struct {
	name   string
	worker *bobbin.WorkerInfo
	start  time.Time
}

func idOf(task bobbin.TaskInfo) taskID { return taskID{task.Name, task.Worker, task.Start} }

func (s *spans) taskContext(ctx context.Context, task bobbin.TaskInfo) context.Context {
	ctx, span := s.start(ctx, task)
	return context.WithValue(ctx, s, &runningTask{idOf(task), span})
}

func (s *spans) start(ctx context.Context, task bobbin.TaskInfo) (context.Context, trace.Span) {
	attributes := append(make([]attribute.KeyValue, 0, 4), attribute.Float64(waitDuration, (task.Wait-task.Held).Seconds()))
	if task.Held > 0 {
		attributes = append(attributes, attribute.Float64(heldDuration, task.Held.Seconds()))
	}
	if task.Pool != nil {
		attributes = append(attributes, poolName.String(validText(task.Pool.Name)))
	}
	if task.Worker != nil {
		attributes = append(attributes, workerName.String(validText(task.Worker.Name)))
	}
	return s.tracer.Start(ctx, validText(task.Name), trace.WithTimestamp(task.Start), trace.WithAttributes(attributes...))
}

func (s *spans) taskEnd(ctx context.Context, task bobbin.TaskInfo) {
	var span trace.Span
	lost := task.Outcome == bobbin.OutcomeSkipped || task.Outcome == bobbin.OutcomeDropped
	if running, ok := ctx.Value(s).(*runningTask); ok && !lost && running.id == idOf(task) {
		span = running.span
	} else {
		_, span = s.start(ctx, task)
	}
	if span.IsRecording() {
		span.SetAttributes(taskOutcome.String(task.Outcome.String()))
		// A skip is its submitter's wish, or the echo of a failure that has a span of its own.
		if task.Outcome != bobbin.OutcomeCompleted && task.Outcome != bobbin.OutcomeSkipped {
			span.SetAttributes(errorType(task))
			span.SetStatus(codes.Error, validText(fmt.Sprint(task.Err)))
		}
	}
	span.End(trace.WithTimestamp(task.Start.Add(task.Run)))
}

// validText keeps one bad byte from failing the export of a whole batch.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
