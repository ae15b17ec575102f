package profile_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/profile"
)

const ms = time.Millisecond

// record profiles work under synctest's clock.
func record(t *testing.T, opts profile.Options, work func(t *testing.T, ctx context.Context)) *profile.Profile {
	t.Helper()
	var p *profile.Profile
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(context.Background(), opts)
		work(t, ctx)
		p = profiler.Stop()
	})
	checkSums(t, p)
	return p
}

// checkSums checks that every way of adding up a profile gives the same answer.
func checkSums(t *testing.T, p *profile.Profile) {
	t.Helper()
	type total struct {
		tasks int64
		busy  time.Duration
	}
	var names, phases, workers, workerShares total
	var neverRan, retried int64
	for _, n := range p.Names {
		names = total{names.tasks + n.Tasks, names.busy + n.Busy}
		neverRan += n.Skipped + n.Dropped
		retried += n.Retried
	}
	for _, phase := range p.Phases {
		phases = total{phases.tasks + phase.Tasks, phases.busy + phase.Busy}
	}
	for _, s := range p.Shares {
		if s.Worker != profile.None {
			workerShares = total{workerShares.tasks + s.Tasks, workerShares.busy + s.Busy}
		}
	}
	for _, w := range p.Workers {
		workers = total{workers.tasks + w.Tasks, workers.busy + w.Busy}
		if !w.Merged {
			equal(t, w.Name+": busy and idle", w.Busy+w.Idle, w.End-w.Start)
		}
	}
	equal(t, "sum over phases", phases, names)
	equal(t, "sum over workers", workers, workerShares)
	equal(t, "spans kept and omitted", int64(len(p.Spans))+p.OmittedSpans, names.tasks+retried+neverRan)
}

func skipLarge(t *testing.T) {
	t.Helper()
	if testing.Short() || testenv.Race {
		t.Skip("too large for -short and -race")
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.4000s", want, text)
		}
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPool(t testing.TB, ctx context.Context, cfg bobbin.Config) *bobbin.Pool {
	t.Helper()
	pool, err := bobbin.NewPool(ctx, cfg)
	ok(t, err)
	return pool
}

// fixed configures a pool whose workers live as long as it does.
func fixed(name string, workers int) bobbin.Config {
	return bobbin.Config{Name: name, Workers: workers, MinWorkers: workers}
}

// submit gives the pool a task of each length.
func submit(t *testing.T, ctx context.Context, pool *bobbin.Pool, name string, lengths ...time.Duration) {
	t.Helper()
	for _, d := range lengths {
		ok(t, pool.Go(ctx, func(context.Context) { time.Sleep(d) }, bobbin.Name(name)))
	}
}

func sleeper(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func inScope(t *testing.T, ctx context.Context, name string, body func(ctx context.Context)) {
	t.Helper()
	ok(t, bobbin.RunScope(ctx, name, func(ctx context.Context, _ *bobbin.Scope) error {
		body(ctx)
		return nil
	}))
}

// named returns the record whose Name is name.
func named[T any](t *testing.T, records []T, name string) T {
	t.Helper()
	for _, r := range records {
		if reflect.ValueOf(r).FieldByName("Name").String() == name {
			return r
		}
	}
	t.Fatalf("no record named %q in %v", name, records)
	panic("unreachable")
}

func output(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	ok(t, write(&b))
	return b.String()
}

func writers(p *profile.Profile) map[string]func(io.Writer) error {
	return map[string]func(io.Writer) error{"text": p.WriteText, "trace": p.WriteTrace, "csv": p.WriteCSV, "html": p.WriteHTML}
}

// checkRoundTrip checks that p survives being saved.
func checkRoundTrip(t *testing.T, p *profile.Profile) {
	t.Helper()
	again, err := profile.Read(strings.NewReader(output(t, p.WriteTrace)))
	ok(t, err)
	if !reflect.DeepEqual(again, p) {
		t.Errorf("read back %.1500s\nwant %.1500s", fmt.Sprint(again), fmt.Sprint(p))
	}
}

// savedV1 returns a file that the first release saved. It must never change.
func savedV1(t testing.TB) ([]byte, *profile.Profile) {
	t.Helper()
	data, err := os.ReadFile("testdata/v1.json")
	ok(t, err)
	p, err := profile.Read(bytes.NewReader(data))
	ok(t, err)
	return data, p
}
