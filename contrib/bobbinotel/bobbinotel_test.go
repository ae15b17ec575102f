package bobbinotel_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/bobbinotel"
	"github.com/bobbin/bobbin/contrib/internal/workload"
)

func setUp(t *testing.T, opts bobbinotel.Options) (*bobbinotel.Metrics, sdk.Reader) {
	t.Helper()
	reader := sdk.NewManualReader()
	m, err := bobbinotel.New(sdk.NewMeterProvider(sdk.WithReader(reader)), opts)
	if err != nil {
		t.Fatal(err)
	}
	return m, reader
}

// collect returns a line for each point: kind, name, unit, attribute values and figures.
func collect(t *testing.T, reader sdk.Reader) (lines []string) {
	t.Helper()
	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		t.Error(err)
	}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(kind string, attributes attribute.Set, figures string) {
				words := []string{kind, m.Name, m.Unit}
				for _, kv := range attributes.ToSlice() {
					words = append(words, kv.Value.AsString())
				}
				lines = append(lines, strings.Join(append(words, figures), " "))
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					add(map[bool]string{true: "counter", false: "level"}[data.IsMonotonic], p.Attributes, fmt.Sprint(p.Value))
				}
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					add("gauge", p.Attributes, fmt.Sprint(p.Value))
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add("histogram", p.Attributes, fmt.Sprintf("count=%d sum=%g from=%g", p.Count, p.Sum, p.Bounds[0]))
				}
			}
		}
	}
	return lines
}

func wantPoints(t *testing.T, got []string, want string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(want)) {
		if line = strings.TrimSpace(line); !slices.Contains(got, line) {
			t.Errorf("the reader lacks %s", line)
		}
	}
	if t.Failed() {
		t.Log(strings.Join(got, "\n"))
	}
}

func wantNone(t *testing.T, got []string, prefix string) {
	t.Helper()
	for _, line := range got {
		if strings.HasPrefix(line, prefix) {
			t.Errorf("the reader has %s", line)
		}
	}
}

func TestReaderShowsKnownWork(t *testing.T) {
	m, reader := setUp(t, bobbinotel.Options{})
	workload.Run(t, m.Trace(), func() {
		got := collect(t, reader)
		wantPoints(t, got, `
			level bobbin.pool.count {pool} app-io 1
			level bobbin.worker.count {worker} app-io busy 2
			level bobbin.worker.count {worker} app-io idle 0
			level bobbin.worker.limit {worker} app-io 2
			level bobbin.queue.usage {task} app-io 3
			level bobbin.queue.limit {task} app-io 3
			level bobbin.submitter.blocked {submitter} app-io 1
			counter bobbin.task.accepted {task} app-io 7`)
		wantNone(t, got, "level bobbin.worker.limit {worker} app-elastic")
	})
	wantPoints(t, collect(t, reader), `
		level bobbin.pool.count {pool} app-io 0
		level bobbin.worker.count {worker} app-io busy 0
		gauge bobbin.worker.peak {worker} app-io 2
		counter bobbin.task.accepted {task} app-io 8
		counter bobbin.task.rejected {task} app-io 4
		counter bobbin.task.failed {task} app-io 1
		counter bobbin.task.ended {task} app-io completed 7
		counter bobbin.task.ended {task} app-io panicked 1
		counter bobbin.task.ended {task} app-io skipped 0
		counter bobbin.task.ended {task} app-io dropped 0
		histogram bobbin.task.run.duration s app-io count=6 sum=6 from=1e-05
		histogram bobbin.task.run.duration s app-io *errors.errorString count=1 sum=0 from=1e-05
		histogram bobbin.task.run.duration s app-io panic count=1 sum=0 from=1e-05
		histogram bobbin.task.wait.duration s app-io count=8 sum=6 from=1e-05`)
}

func TestReaderShowsWaits(t *testing.T) {
	m, reader := setUp(t, bobbinotel.Options{})
	workload.Waits(t, m.Trace(), func() {
		wantPoints(t, collect(t, reader), `
			level bobbin.worker.count {worker} waits busy 2
			level bobbin.worker.parked {worker} waits 1
			level bobbin.pool.paused {pool} waits 1
			level bobbin.queue.held {task} waits 1`)
	})
	wantPoints(t, collect(t, reader), `
		level bobbin.worker.parked {worker} waits 0
			level bobbin.pool.paused {pool} waits 0
			counter bobbin.task.retries {attempt} waits 1
			counter bobbin.task.failed {task} waits 1
			histogram bobbin.task.wait.duration s waits count=4 sum=1 from=1e-05
			histogram bobbin.task.held.duration s waits count=2 sum=5 from=1e-05
			histogram bobbin.task.run.duration s waits *errors.errorString count=2 sum=0 from=1e-05`)
}

func TestOnlyFailuresHaveAnErrorType(t *testing.T) {
	m, reader := setUp(t, bobbinotel.Options{})
	workload.Run(t, m.Trace(), func() {})
	var data metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	got := map[string]uint64{}
	for _, metric := range data.ScopeMetrics[0].Metrics {
		if histogram, ok := metric.Data.(metricdata.Histogram[float64]); ok {
			for _, p := range histogram.DataPoints {
				if value, ok := p.Attributes.Value("error.type"); ok {
					got[value.AsString()] += p.Count
				}
			}
		}
	}
	if want := map[string]uint64{"*errors.errorString": 1, "panic": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOptionsSetLabels(t *testing.T) {
	m, reader := setUp(t, bobbinotel.Options{
		Label:     func(p *bobbin.PoolInfo) string { return strings.ToUpper(p.Name) },
		MaxLabels: 1,
	})
	workload.Run(t, m.Trace(), func() {})
	wantPoints(t, collect(t, reader), `
		counter bobbin.task.accepted {task} APP-ELASTIC 0
		counter bobbin.task.accepted {task} (other) 8`)
}

func TestCloseEndsTheReportsOfStats(t *testing.T) {
	m, reader := setUp(t, bobbinotel.Options{})
	workload.Run(t, m.Trace(), func() {})
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	wantNone(t, collect(t, reader), "level")
}

func TestRecordingATaskAllocatesNothing(t *testing.T) {
	m, _ := setUp(t, bobbinotel.Options{})
	pool := &bobbin.PoolInfo{Name: "pool"}
	m.Trace().PoolStart(pool)
	task := bobbin.TaskInfo{Pool: pool, Run: time.Second, Outcome: bobbin.OutcomeCompleted}
	if n := testing.AllocsPerRun(100, func() { m.Trace().TaskEnd(context.Background(), task) }); n != 0 {
		t.Errorf("%v allocations for each task", n)
	}
}
