package main

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/profile"
)

const sample = "../../profile/testdata/v1.json"

type result struct {
	status         int
	stdout, stderr string
}

func bobbin(stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	status := command{strings.NewReader(stdin), &stdout, &stderr}.main(args)
	return result{status, stdout.String(), stderr.String()}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	return string(data)
}

func tempFile(t *testing.T, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	ok(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	ok(t, write(&b))
	return b.String()
}

func TestReportWritesEachFormat(t *testing.T) {
	saved := read(t, sample)
	p, err := profile.Read(strings.NewReader(saved))
	ok(t, err)
	for format, write := range map[string]func(io.Writer) error{"text": p.WriteText, "csv": p.WriteCSV, "html": p.WriteHTML} {
		want := result{stdout: written(t, write)}
		if got := bobbin("", "report", "-format", format, sample); got != want {
			t.Errorf("%s from a file: %+v", format, got)
		}
		if got := bobbin(saved, "report", "-", "-format="+format); got != want {
			t.Errorf("%s from standard input: %+v", format, got)
		}
		for _, out := range []string{tempFile(t, "old"), filepath.Join(t.TempDir(), "new")} {
			if got := bobbin("", "report", "-format", format, "-o", out, sample); got != (result{}) || read(t, out) != want.stdout {
				t.Errorf("%s to %s: %+v", format, out, got)
			}
			if files, _ := os.ReadDir(filepath.Dir(out)); len(files) != 1 {
				t.Errorf("left behind: %v", files)
			}
		}
	}
	if got := bobbin("", "report", sample); got.stdout != written(t, p.WriteText) {
		t.Errorf("the default format: %+v", got)
	}
}

func TestExtensionChoosesTheFormatUnlessTheFlagDoes(t *testing.T) {
	for name, format := range map[string]string{
		"out.html": "html", "OUT.HTM": "html", "out.csv": "csv", "out.txt": "text", "out.html.log": "text", "html": "text",
	} {
		out := filepath.Join(t.TempDir(), name)
		for flag, format := range map[string]string{"--": format, "-format=text": "text", "-format=csv": "csv"} {
			got := bobbin("", "report", "-o", out, flag, sample)
			if got != (result{}) || read(t, out) != bobbin("", "report", "-format", format, sample).stdout {
				t.Errorf("%s with %s is not %s: %+v", name, flag, format, got)
			}
		}
	}
}

func TestOutputKeepsLinkAndMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links and modes")
	}
	for _, mode := range []os.FileMode{0o600, 0o666} { // a usual umask would narrow the second
		target := tempFile(t, "old")
		ok(t, os.Chmod(target, mode))
		link := filepath.Join(t.TempDir(), "link")
		ok(t, os.Symlink(target, link))
		got := bobbin("", "report", "-o", link, sample)
		info, err := os.Stat(target)
		ok(t, err)
		if got.status != 0 || read(t, target) == "old" || info.Mode().Perm() != mode {
			t.Errorf("%+v, mode %v, want %v", got, info.Mode(), mode)
		}
	}
}

func TestOutputGoesThroughALinkToAFileYetToBeMade(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links")
	}
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	ok(t, os.Symlink(target, link))
	if got := bobbin("", "report", "-o", link, sample); got != (result{}) || read(t, target) != bobbin("", "report", sample).stdout {
		t.Errorf("%+v", got)
	}
}

func TestProfileOnStandardInputIsNotOverwritten(t *testing.T) {
	saved := read(t, sample)
	own := tempFile(t, saved)
	for out, want := range map[string]int{own: 2, tempFile(t, "old"): 0} {
		stdin, err := os.Open(own)
		ok(t, err)
		status := command{stdin, io.Discard, io.Discard}.main([]string{"report", "-o", out, "-"})
		ok(t, stdin.Close())
		if status != want || read(t, own) != saved {
			t.Fatalf("status %d, want %d, and the profile as it was", status, want)
		}
	}
}

func TestBadProfileLeavesTheOutputAlone(t *testing.T) {
	saved := read(t, sample)
	huge := tempFile(t, saved)
	ok(t, os.Truncate(huge, 256<<20+1))
	for cause, path := range map[string]string{
		"too large":            huge,
		"truncated":            tempFile(t, saved[:len(saved)/2]),
		"not a bobbin profile": tempFile(t, `{"traceEvents":[]}`),
		"newer":                tempFile(t, strings.Replace(saved, `"version":1`, `"version":2`, 1)),
		"empty":                tempFile(t, ""),
		"open ":                filepath.Join(t.TempDir(), "missing"),
	} {
		out := tempFile(t, "precious")
		for _, args := range [][]string{{"report", "-o", out, path}, {"diff", sample, path}, {"diff", path, sample}} {
			got := bobbin("", args...)
			if got.status != 1 || got.stdout != "" || !strings.Contains(got.stderr, cause) || !strings.Contains(got.stderr, path) {
				t.Errorf("%s: %v: %+v", cause, args, got)
			}
		}
		if read(t, out) != "precious" {
			t.Errorf("%s: the output file changed", cause)
		}
	}
}

func TestUnwritableOutputIsNamed(t *testing.T) {
	out := filepath.Join(t.TempDir(), "missing", "out")
	if got := bobbin("", "report", "-o", out, sample); got.status != 1 || !strings.Contains(got.stderr, "cannot write "+out) || strings.Contains(got.stderr, ".bobbin-") {
		t.Errorf("%+v", got)
	}
}

func TestMisuse(t *testing.T) {
	own := tempFile(t, read(t, sample))
	for want, args := range map[string][]string{
		"no command":           nil,
		`unknown command "x"`:  {"x"},
		"takes PROFILE":        {"report"},
		"got 2 arguments":      {"report", sample, sample},
		`unknown format "pdf"`: {"report", "-format", "pdf", sample},
		"not defined: -x":      {"report", "-x", sample},
		"needs a file name":    {"report", "-o", "", sample},
		"would overwrite":      {"report", "-o", own, own},
		"takes OLD and NEW":    {"diff", sample},
		"only one profile":     {"diff", "-", "-"},
	} {
		if got := bobbin("", args...); got.status != 2 || !strings.Contains(got.stderr, want) || !strings.HasSuffix(got.stderr, usage) {
			t.Errorf("%v: %+v", args, got)
		}
	}
	for _, args := range [][]string{{"help"}, {"-h"}, {"report", "-h"}} {
		if got := bobbin("", args...); got != (result{stdout: usage}) {
			t.Errorf("%v: %+v", args, got)
		}
	}
}

func TestDiffMatchesPhasesByName(t *testing.T) {
	const ms = time.Millisecond
	before := &profile.Profile{Wall: 100 * ms, GOMAXPROCS: 2, Phases: []profile.Phase{
		{Name: "parse", Parent: profile.None, Wall: 80 * ms, Tasks: 4, Busy: 80 * ms, Utilization: new(0.5)},
		{Name: "gone\x1b", Parent: profile.None, Wall: 20 * ms},
	}}
	after := &profile.Profile{Wall: 50 * ms, GOMAXPROCS: 4, Process: profile.Process{Allocated: 2048}, Phases: []profile.Phase{
		{Name: "fresh", Parent: profile.None, Wall: 10 * ms},
		{Name: "parse", Parent: profile.None, Wall: 40 * ms, Tasks: 3, Busy: 60 * ms, Utilization: new(1.0)},
		{Name: "parse-io", Parent: 1, Wall: 20 * ms, Tasks: 1, Busy: 20 * ms},
	}}
	got := bobbin(written(t, after.WriteTrace), "diff", tempFile(t, written(t, before.WriteTrace)), "-")
	want := result{stdout: `Phase                  Old   New   Change
parse     wall        80ms  40ms   -50.0%
          tasks          4     4     same
          busy        80ms  80ms     same
          util         50%  100%  +100.0%
gone\x1b  wall        20ms     -  removed
          tasks          0     -
          busy          0s     -
fresh     wall           -  10ms    added
          tasks          -     0
          busy           -    0s
parse-io  wall           -  20ms    added
          tasks          -     1
          busy           -  20ms
total     wall       100ms  50ms   -50.0%
          tasks          4     4     same
          busy        80ms  80ms     same
          alloc*        0B  2KiB   from 0
          GC pause*     0s    0s     same
* Measured for the whole process, so it includes whatever else ran at the time.
GOMAXPROCS was 2 and is now 4.
`}
	if got != want {
		t.Errorf("status %d, %s\n%s", got.status, got.stderr, got.stdout)
	}
}

func TestDiffComparesPathsAndWaits(t *testing.T) {
	const ms = time.Millisecond
	pools := []profile.Pool{{Name: "cpu", Phase: profile.None}}
	before := &profile.Profile{
		Wall: 100 * ms, Pools: pools, Queues: []profile.Queue{{Time: 10 * ms}},
		Holds: []profile.Hold{{Reason: "resource db", Time: 400 * ms}},
		Path: &profile.Path{Length: 80 * ms, Work: 160 * ms, Tasks: 2, Gain: 1.25, Parts: []profile.Part{
			{Kind: "task", Name: "parse", Length: 50 * ms}, {Kind: "task", Name: "gone\x1b", Length: 30 * ms},
		}},
	}
	after := &profile.Profile{
		Wall: 90 * ms, Pools: pools, Queues: []profile.Queue{{Time: 15 * ms}},
		Path: &profile.Path{Start: 10 * ms, Cut: true, Length: 40 * ms, Work: 160 * ms, Tasks: 1, Gain: 2, Parts: []profile.Part{
			{Kind: "task", Name: "parse", Length: 35 * ms}, {Kind: "outside", Length: 5 * ms},
		}},
	}
	check := func(before *profile.Profile, want string) {
		t.Helper()
		got := bobbin(written(t, after.WriteTrace), "diff", tempFile(t, written(t, before.WriteTrace)), "-")
		if _, paths, _ := strings.Cut(got.stdout, "\n\n"); paths != want {
			t.Errorf("status %d, %s\n%s", got.status, got.stderr, paths)
		}
	}
	check(before, `Critical path                 Old    New  Change
length                       80ms   40ms  -50.0%
work                        160ms  160ms    same
tasks                           2      1  -50.0%
most that workers can gain   1.2×   2.0×  +60.0%
The new path is cut: it covers only the last 80ms of its run.

On the path          Old   New   Change
gone\x1b            30ms     -  removed
parse               50ms  35ms   -30.0%
(outside any task)     -   5ms    added

Waited, in all               Old   New   Change
held by the resource "db"  400ms     -  removed
queued for a worker         10ms  15ms   +50.0%
`)
	check(&profile.Profile{}, `Critical path               Old    New  Change
length                        -   40ms
work                          -  160ms
tasks                         -      1
most that workers can gain    -   2.0×
The old profile has no critical path.
The new path is cut: it covers only the last 80ms of its run.

On the path         Old   New  Change
parse                 -  35ms
(outside any task)    -   5ms
`)
}

func TestDiffListsTheLargestChangesAndCountsTheRest(t *testing.T) {
	before, after := &profile.Profile{}, &profile.Profile{Wall: time.Second, Path: &profile.Path{Gain: 1}}
	for i, name := range strings.Split("abcdefghijkl", "") {
		length := time.Duration(12-i) * time.Millisecond
		after.Path.Parts = append(after.Path.Parts, profile.Part{Kind: "task", Name: name, Length: length})
		after.Path.Length += length
		after.Path.Work += length
	}
	got := bobbin(written(t, before.WriteTrace), "diff", "-", tempFile(t, written(t, after.WriteTrace)))
	if !strings.HasSuffix(strings.Join(strings.Fields(got.stdout), " "), "i - 4ms j - 3ms and 2 more") {
		t.Errorf("status %d, %s\n%s", got.status, got.stderr, got.stdout)
	}
}

func TestDiffOfAProfileThatMeasuredNoWaitsCallsNoneAdded(t *testing.T) {
	held := &profile.Profile{Wall: time.Second, Pools: []profile.Pool{{Phase: profile.None}}, Holds: []profile.Hold{{Reason: "delay", Time: time.Second}}}
	got := bobbin(written(t, held.WriteTrace), "diff", sample, "-")
	if !strings.HasSuffix(strings.Join(strings.Fields(got.stdout), " "), "held by Delay - 1s") {
		t.Errorf("status %d, %s\n%s", got.status, got.stderr, got.stdout)
	}
}
