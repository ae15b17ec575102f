package profile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

func decode(t *testing.T, data []byte) map[string]any {
	t.Helper()
	var file map[string]any
	ok(t, json.Unmarshal(data, &file))
	return file
}

// Later releases may add to the format, but must lose nothing of version 1.
func TestVersion1OpensWhole(t *testing.T) {
	data, p := savedV1(t)
	saved, again := decode(t, data), decode(t, []byte(output(t, p.WriteTrace)))
	delete(saved["bobbin"].(map[string]any), "version")
	checkKept(t, "bobbin", saved["bobbin"], again["bobbin"])
	tasks := func(file map[string]any) (events []any) {
		for _, e := range file["traceEvents"].([]any) {
			if e := e.(map[string]any); e["cat"] == "task" {
				events = append(events, []any{e["name"], e["ts"], e["dur"], e["args"]})
			}
		}
		return events
	}
	checkKept(t, "tasks", tasks(saved), tasks(again))
	equal(t, "outcomes", func() (seen [bobbin.OutcomeDropped + 1]bool) {
		for _, span := range p.Spans {
			seen[span.Outcome] = true
		}
		return seen
	}(), [...]bool{true, true, true, true, true, true})
	checkInert(t, p)
}

// checkKept checks that every value in the JSON tree old is in now.
func checkKept(t *testing.T, path string, old, now any) {
	t.Helper()
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range old {
			checkKept(t, path+"."+key, value, now[key])
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			t.Fatalf("%s: %d elements, want %d", path, len(now), len(old))
		}
		for i := range old {
			checkKept(t, path+"[]", old[i], now[i])
		}
	default:
		equal(t, path, now, old)
	}
}

func TestLayoutOfTheFileDoesNotMatter(t *testing.T) {
	data, want := savedV1(t)
	file := decode(t, data)
	slices.Reverse(file["traceEvents"].([]any))
	file["addedByAnotherTool"] = true
	reordered, err := json.MarshalIndent(file, "", "\t") // sorts the keys
	ok(t, err)
	for _, variant := range [][]byte{reordered, bytes.ReplaceAll(reordered, []byte("\n"), []byte("\r\n"))} {
		got, err := profile.Read(bytes.NewReader(variant))
		ok(t, err)
		equal(t, "profile", got, want)
	}
}

func TestByteOrderMarkDoesNotMatter(t *testing.T) {
	data, want := savedV1(t)
	marked := "\uFEFF" + string(data)
	got, err := profile.Read(strings.NewReader(marked))
	ok(t, err)
	equal(t, "profile", got, want)
	contains(t, refusal(t, strings.NewReader(marked[:100])), "truncated")
	contains(t, refusal(t, strings.NewReader("\uFEFF")), "empty")
}

func TestWhatOtherToolsAddDoesNotMatter(t *testing.T) {
	data, want := savedV1(t)
	variants := map[string]string{
		"renamed tracks": strings.NewReplacer(`"pid":`, `"pid":"host","oldPid":`, `"tid":`, `"tid":"main","oldTid":`).Replace(string(data)),
	}
	for _, event := range []string{
		`{"name":"GET","cat":"http","ph":"X","ts":1,"dur":2,"pid":"web","tid":"main"}`,
		`{"name":"step","ph":"i","ts":1,"args":{"phase":"link","pool":{},"worker":1.5,"outcome":0,"waitNs":"long"}}`,
		`{"name":"step","ph":"i","args":[1,2]}`,
		`{"name":"early","ph":"X","ts":-5,"dur":"7"}`,
		`{"name":7,"cat":["a","b"],"ts":1e300}`,
		`{"name":"theirs","cat":"task","ph":"X","ts":1,"dur":2,"args":{"worker":"w1"}}`,
		`{"name":"theirs","cat":"task","ph":"B","ts":1}`,
		`{}`, `null`, `"a comment"`,
	} {
		variants[event] = strings.Replace(string(data), `"traceEvents":[`, `"traceEvents":[`+event+",", 1)
	}
	for name, variant := range variants {
		if got, err := profile.Read(strings.NewReader(variant)); err != nil || variant == string(data) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: another profile, or the error %v", name, err)
		}
	}
}

func TestNanosecondsSurviveInALongRun(t *testing.T) {
	checkRoundTrip(t, onPool(t, 1, 30*24*time.Hour+1, 7, 999, 1001))
}

func refusal(t *testing.T, r io.Reader) string {
	t.Helper()
	p, err := profile.Read(r)
	if p != nil || err == nil {
		t.Fatalf("got %v and %v, want only an error", p, err)
	}
	return err.Error()
}

func TestTruncatedFileIsNamedSo(t *testing.T) {
	data, _ := savedV1(t)
	data = bytes.TrimSpace(data)
	for n := len(data) - 1; n > 0; n -= 37 {
		contains(t, refusal(t, bytes.NewReader(data[:n])), "truncated")
		for _, padding := range []string{"\n", "\r\n", "\x00\x00\x00"} {
			contains(t, refusal(t, strings.NewReader(string(data[:n])+padding)), "truncated")
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	good := output(t, onPool(t, 1, ms).WriteTrace)
	edit := func(old, new string) string {
		contains(t, good, old)
		return strings.Replace(good, old, new, 1)
	}
	for _, c := range []struct{ input, want string }{
		{" \n", "empty"},
		{"x", "not a bobbin profile"},
		{"\x1f\x8b\x08 gzip", "not a bobbin profile"},
		{`[{"ph":"X"}]`, "not a bobbin profile"},
		{`{"traceEvents":[]}`, "not a bobbin profile"},
		{`{"bobbin":"a spool"}`, "not a bobbin profile"},
		{edit(`"version":1`, `"version":1.0`), `version "1.0" is not written as`},
		{edit(`"version":1`, `"version":0`), `version "0" is not written as`},
		{good + good, "after top-level value"},
		{`{"traceEvents":7,"bobbin":{"version":2,"phases":"reshaped"}}`, "version 2 is newer"},
		{edit(`"traceEvents"`, `"events"`), "traceEvents, a list is missing"},
		{edit(`"cat":"task"`, `"cat":"other"`), "has 0 task events and should have 1"},
		{edit(`"waitNs"`, `"w"`), "lacks ts or one of its args"},
		{edit(`"worker":0`, `"worker":"first"`), "worker"},
		{edit(`"ts":0`, `"ts":1e300`), "not a time"},
		{edit(`"completed"`, `"vanished"`), `outcome "vanished" is unknown`},
		{edit(`"parent":-1`, `"parent":0`), "in phase 0, parent 0 is out of range"},
		{edit(`"worker":0`, `"worker":5`), "in span 0, worker 5 is out of range"},
		{edit(`"idle":0`, `"idle":-1`), "in worker 0, time -1ns is negative"},
		{edit(`"wall":1000000`, `"wall":"long"`), "wall"},
		{edit(`"shares":[`, `"shares":[`+strings.Repeat("{},", 50_000)), "over the limit of 50000"},
	} {
		contains(t, refusal(t, strings.NewReader(c.input)), c.want)
	}
	broken := errors.New("broken pipe")
	if _, err := profile.Read(iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

// endless is input that never ends.
type endless struct{}

func (endless) Read(b []byte) (int, error) { return len(b), nil }

func TestOversizedInputIsRefused(t *testing.T) {
	skipLarge(t)
	contains(t, refusal(t, endless{}), "too large", "256 MiB")
}

// Whatever Read accepts, every writer can write, and saving it again loses nothing.
func FuzzRead(f *testing.F) {
	data, _ := savedV1(f)
	f.Add(data)
	f.Add([]byte(`{"traceEvents":[],"bobbin":{"version":1}}`))
	f.Add([]byte(`{"traceEvents":[{"name":"a","cat":"task","ts":1,"dur":2,"args":{"phase":0,"pool":0,"worker":0,"waitNs":5,"busyNs":1,"outcome":"failed"}}],` +
		`"bobbin":{"version":1,"wall":9,"spans":1,"omittedSpans":1,"phases":[{"name":"p","parent":-1,"wall":9,"tasks":2,"longestBusy":8}],` +
		`"pools":[{"limit":4}],"workers":[{"busy":1}],"names":[{"tasks":2}],"shares":[{"tasks":2}],"bands":[{"end":9}],"pauses":[{"end":1}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := profile.Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		checkInert(t, p)
		again, err := profile.Read(strings.NewReader(output(t, p.WriteTrace)))
		ok(t, err)
		if again.Start.Equal(p.Start) {
			again.Start = p.Start
		}
		if !reflect.DeepEqual(again, p) {
			t.Errorf("saved again, %+v\nbecame %+v", p, again)
		}
	})
}

// This reaches the writers with odd names and figures sooner than FuzzRead does.
func FuzzWriters(f *testing.F) {
	for i, name := range awkwardNames {
		f.Add(name, int64(i)<<(4*i), int64(1)<<i, uint8(i))
	}
	_, saved := savedV1(f)
	f.Fuzz(func(t *testing.T, name string, a, b int64, pick uint8) {
		p := *saved
		p.Phases, p.Pools, p.Workers = slices.Clone(p.Phases), slices.Clone(p.Pools), slices.Clone(p.Workers)
		p.Names, p.Spans = slices.Clone(p.Names), slices.Clone(p.Spans)
		i, x, y := int(pick), time.Duration(a), time.Duration(b)
		phase, pool, worker := &p.Phases[i%len(p.Phases)], &p.Pools[i%len(p.Pools)], &p.Workers[i%len(p.Workers)]
		span := &p.Spans[i%len(p.Spans)]
		phase.Name, phase.Longest, pool.Name, worker.Name, span.Name, p.Names[0].Name = name, name, name, name, name, name
		p.Wall, phase.Wall, phase.LongestBusy, worker.Busy, worker.Idle = x, y, x, x, y
		span.Start, span.Wait, span.Run, phase.Tasks, pool.Tasks, p.OmittedSpans = x, y, y, a, b, b
		if p.WriteTrace(io.Discard) == nil {
			checkInert(t, &p)
		} else if a >= 0 && b >= 0 && a < 1<<61 && b < 1<<61 {
			t.Error("a sound profile was refused")
		}
	})
}
