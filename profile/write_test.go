package profile_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// onPool profiles a phase named "work" that runs tasks of the given lengths.
func onPool(t *testing.T, workers int, lengths ...time.Duration) *profile.Profile {
	return record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "work", func(ctx context.Context) {
			submit(t, ctx, newPool(t, ctx, fixed("cpu", workers)), "step", lengths...)
		})
	})
}

func repeat(n int, d time.Duration) []time.Duration { return slices.Repeat([]time.Duration{d}, n) }

func TestFindings(t *testing.T) {
	serial := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, "load", func(context.Context) { time.Sleep(30 * ms) })
		inScope(t, ctx, "work", func(ctx context.Context) { submit(t, ctx, newPool(t, ctx, fixed("cpu", 1)), "step", 10*ms) })
	})
	paused := onPool(t, 1, 10*ms)
	paused.Start = time.Now()
	paused.Process.GCs, paused.Process.GCPause = 1, 2*ms
	blocked := onPool(t, 4, repeat(4, 100*ms)...)
	blocked.Start, blocked.GOMAXPROCS, blocked.Process = time.Now(), 4, profile.Process{}
	blocked.Phases[0].Process.CPU = &profile.CPUTime{Total: 110 * ms}

	for _, c := range []struct {
		p    *profile.Profile
		want string
	}{
		{onPool(t, 8, 40*ms), `Phase "work" used 1 worker of 8 in pool "work-cpu" for 40ms.`},
		{onPool(t, 2, 90*ms, 10*ms, 10*ms), `Phase "work" was kept waiting by one task: "step" took 90ms of its 90ms, against 10ms on average for the rest.`},
		{onPool(t, 1, repeat(100, ms)...), `Tasks of pool "work-cpu" queued far longer than they ran: 49.5ms against 1ms on average.`},
		{onPool(t, 1, repeat(10_000, 100)...), `Tasks of pool "work-cpu" ran for only 100ns on average, so handing them out is much of the cost. Give each more work.`},
		{serial, `Phase "load" ran no tasks in its 30ms, which is 75% of the run.`},
		{paused, `The garbage collector stopped the whole process for 2ms of 10ms, in 1 collection.`},
		{blocked, `Phase "work" had 4.0 tasks busy on average, but the whole process used only 1.1 cores: they waited for I/O, a lock or a processor.`},
		{onPool(t, 4, repeat(8, 10*ms)...), `Nothing stands out.`},
		{onPool(t, 4), `No task ran. Only pools, groups and scopes made from the profiler's context are profiled.`},
	} {
		equal(t, "findings", findings(t, c.p), "- "+c.want+"\n")
	}
}

func TestTextSumsUpManyWorkers(t *testing.T) {
	contains(t, squeezed(t, onPool(t, 20, repeat(20, ms)...)), "20 of 20", "work-cpu-15 1 1ms 0s 100% the rest 5 5ms 0s 100%")
}

type traceEvent struct {
	Name, Cat, Ph string
	TS, Dur       float64
	PID, TID      int
	Args          struct {
		Name  string
		Tasks int
	}
}

func traceEvents(t *testing.T, p *profile.Profile) []traceEvent {
	t.Helper()
	var file struct{ TraceEvents []traceEvent }
	ok(t, json.Unmarshal([]byte(output(t, p.WriteTrace)), &file))
	return file.TraceEvents
}

// checkTracksNest checks what Perfetto demands: of two complete events on one
// thread, either one holds the other or they are apart.
func checkTracksNest(t *testing.T, p *profile.Profile) {
	t.Helper()
	events := traceEvents(t, p)
	slices.SortStableFunc(events, func(a, b traceEvent) int { return cmp.Compare(a.TS, b.TS) })
	open := map[int][]float64{}
	for _, e := range events {
		if e.Ph != "X" {
			continue
		}
		start, end := math.Round(e.TS*1000), math.Round((e.TS+e.Dur)*1000)
		ends := slices.DeleteFunc(open[e.TID], func(end float64) bool { return end <= start })
		if len(ends) > 0 && end > ends[len(ends)-1] {
			t.Fatalf("%+v overlaps the event before it", e)
		}
		open[e.TID] = append(ends, end)
	}
}

func TestTraceHasTracksTasksPhasesAndQueue(t *testing.T) {
	p := onPool(t, 1, 10*ms, 20*ms, 1500)
	p.Pauses = []profile.Pause{{Start: ms, End: 2 * ms}}
	type slice struct {
		track, name string
		ts, dur     float64
	}
	var drawn []slice
	var queue [][2]float64
	tracks := map[int]string{}
	for _, e := range traceEvents(t, p) {
		switch e.Ph {
		case "M":
			tracks[e.TID] = e.Args.Name
		case "X":
			drawn = append(drawn, slice{tracks[e.TID], e.Name, e.TS, e.Dur})
		case "C":
			queue = append(queue, [2]float64{e.TS, float64(e.Args.Tasks)})
		}
	}
	equal(t, "slices", drawn, []slice{
		{"phases", "work", 0, 30_001.5},
		{"GC pauses (whole process)", "GC pause", 1000, 1000},
		{"work-cpu-1", "step", 0, 10_000},
		{"work-cpu-1", "step", 10_000, 20_000},
		{"work-cpu-1", "step", 30_000, 1.5},
	})
	equal(t, "queue depth", queue, [][2]float64{{0, 2}, {10_000, 1}, {30_000, 0}})
}

func TestOverlappingWorkGetsTracksOfItsOwn(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		ok(t, bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			for i := range 20 {
				g.Go(func(ctx context.Context) error {
					inScope(t, ctx, string(rune('a'+i)), func(context.Context) { time.Sleep(5 * ms) })
					return nil
				})
				time.Sleep(ms)
			}
			return nil
		}))
	})
	checkTracksNest(t, p)
	equal(t, "tracks", strings.Count(output(t, p.WriteTrace), `"(goroutines)"`), 5)
}

func TestNestedTasksShareTheirWorkersTrack(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) { submitNested(t, ctx, pool) })
	tracks := map[int]bool{}
	for _, e := range traceEvents(t, p) {
		if e.Cat == "task" {
			tracks[e.TID] = true
		}
	}
	equal(t, "tracks", len(tracks), 1)
}

func TestWorkerThatRanNothingHasATrack(t *testing.T) {
	contains(t, output(t, onPool(t, 1).WriteTrace), `"args":{"name":"work-cpu-1"}`)
}

func TestEachPoolIsAProcessWithItsWorkersInOrder(t *testing.T) {
	p := healthy()
	p.Workers[0].Name = "cpu-10"
	var tracks []string
	for _, e := range traceEvents(t, p) {
		if e.Ph == "M" && e.PID > 1 {
			tracks = append(tracks, e.Name+" "+e.Args.Name)
		}
	}
	equal(t, "tracks", tracks, []string{"process_name cpu", "thread_name cpu-2", "thread_name cpu-3", "thread_name cpu-4", "thread_name cpu-10"})
}

func TestOrderOfTheSpansDoesNotMatter(t *testing.T) {
	p := onPool(t, 2, ms, 2*ms, 3*ms, 4*ms)
	reversed := *p
	reversed.Spans = slices.Clone(p.Spans)
	slices.Reverse(reversed.Spans)
	for format, write := range writers(p) {
		if output(t, writers(&reversed)[format]) != output(t, write) {
			t.Errorf("the %s differs", format)
		}
	}
	equal(t, "the last span after writing", reversed.Spans[3], p.Spans[0])
}

func readCSV(t *testing.T, p *profile.Profile) [][]string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(output(t, p.WriteCSV))).ReadAll() // refuses ragged rows
	ok(t, err)
	return records
}

func TestCSVHasARowPerPhaseWorkerAndPause(t *testing.T) {
	p := onPool(t, 1, 10, 20)
	p.Phases[0].Process = &profile.Process{CPU: &profile.CPUTime{User: 1, Total: 2}, Allocated: 3, Heap: 4, GCs: 5, GCPause: 6}
	p.Workers = append(p.Workers, profile.Worker{Name: "thread", Thread: 77, End: 8, Idle: 8, CPU: &profile.CPUTime{User: 0, Total: 7}})
	p.Pauses = []profile.Pause{{Start: 5, End: 11}}
	equal(t, "CSV", output(t, p.WriteCSV), "kind,start_ns,end_ns,phase,pool,tasks,thread_id,thread_name,wall_ns,busy_ns,idle_ns,utilization,"+
		"thread_cpu_ns,thread_user_ns,process_cpu_ns,process_user_ns,process_allocated_bytes,process_heap_bytes,process_gcs,process_gc_pause_ns\n"+
		"phase,0,30,work,,2,,,30,30,,1.0000,,,2,1,3,4,5,6\n"+
		"worker,0,30,work,work-cpu,2,,work-cpu-1,30,30,0,1.0000,,,,,,,,\n"+
		"worker,0,8,work,work-cpu,0,77,thread,8,0,8,0.0000,7,0,,,,,,\n"+
		"gc,5,11,,,,,,6,,,,,,,,,,,\n")
}

var awkwardNames = []string{
	`=HYPERLINK("x")`, " +1", "-2", "@sum", "\t=1", `a,"b";c`, "two\nlines\r", "\x1b[31mred\u009b", "\u202eevil",
	`</script><script>alert(1)</script><!--`, "{{.}}", "bad\xffbyte\x00", "日本語", strings.Repeat("é", 300),
}

// withName profiles a phase, a pool and a task that all have the given name.
func withName(t *testing.T, name string) *profile.Profile {
	return record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		inScope(t, ctx, name, func(ctx context.Context) { submit(t, ctx, newPool(t, ctx, fixed(name, 2)), name, 9*ms, ms) })
	})
}

// checkInert checks that no name in p acts on a terminal, spreadsheet or browser.
func checkInert(t *testing.T, p *profile.Profile) {
	t.Helper()
	page := output(t, p.WriteHTML)
	for _, text := range []string{output(t, p.WriteText), output(t, p.WriteCSV), page} {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\x1b\t\u009b\u202e") {
			t.Errorf("control characters in %.2000q", text)
		}
	}
	for _, record := range readCSV(t, p) {
		for _, cell := range record {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 || strings.ContainsAny(cell, "\r\n") {
				t.Errorf("unsafe cell %q", cell)
			}
		}
	}
	equal(t, "script tags and comments", []int{strings.Count(page, "<script"), strings.Count(page, "</script"), strings.Count(page, "<!--")}, []int{2, 2, 0})
}

func TestNamesStayText(t *testing.T) {
	for _, name := range awkwardNames {
		p := withName(t, name)
		checkInert(t, p)
		checkRoundTrip(t, p)
		if utf8.ValidString(name) && len(name) <= 200 {
			equal(t, "name", p.Spans[0].Name, name)
		}
	}
	contains(t, output(t, withName(t, "\x1b[31m\n").WriteText), `\x1b[31m\n`)
}

type fullDisk struct{}

var errFull = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWritersReportErrors(t *testing.T) {
	_, p := savedV1(t)
	for format, write := range writers(p) {
		if err := write(fullDisk{}); !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", format, err)
		}
	}
	p.Spans[0].Worker = 99
	for format, write := range writers(p) {
		if err := write(io.Discard); err == nil || !strings.Contains(err.Error(), "worker 99 is out of range") {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

func TestEmptyProfile(t *testing.T) {
	for _, p := range []*profile.Profile{{}, record(t, profile.Options{}, func(*testing.T, context.Context) {})} {
		checkInert(t, p)
		checkRoundTrip(t, p)
	}
}
