package models

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/testenv"
)

//go:embed *.pml
var sources embed.FS

var (
	errorCount = regexp.MustCompile(`errors: (\d+)`)
	stateCount = regexp.MustCompile(`\d+ states, stored`)
	cutShort   = regexp.MustCompile(`too small|not completed|out of memory`)
	violation  = regexp.MustCompile(`pan:1: assertion violated .*`)
)

func TestProtocolsHoldUnderEverySchedule(t *testing.T) {
	for _, model := range []string{"park", "park WORKERS=1", "stop", "future", "drain"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			out := search(t, model)
			if m := errorCount.FindStringSubmatch(out); m == nil || m[1] != "0" || cutShort.MatchString(out) {
				t.Fatalf("the search found an error, or was not exhaustive:\n%s", out)
			}
			t.Log(stateCount.FindString(out))
		})
	}
}

func TestPlantedBugsAreFound(t *testing.T) {
	for model, assertion := range map[string]string{
		"park NO_SECOND_LOOK":         "endless==",
		"park LINGER_ALONE":           "endless==",
		"park WORKERS=1 SILENT_CLAIM": "blockers==0",
		"stop SEAL_AFTER_LOOK":        "head==tail",
		"stop DROP_WITHOUT_HOLD":      "ended[",
		"future NO_RECHECK":           "owed",
		"future STALE_TICKET":         "settles",
		"future NO_LOOK_AT_CLAIM":     "doomed",
		"drain STOP_WITHOUT_LOAD":     "ran==accepted",
		"drain LATE_REPORT":           "ran==accepted",
	} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			out := search(t, model)
			if !strings.Contains(violation.FindString(out), assertion) {
				t.Fatalf("want a failed assertion about %q, got:\n%s", assertion, out)
			}
		})
	}
}

// search builds and runs Spin's verifier, and returns what that printed. model
// is a model's name, followed by any macros to define.
func search(t *testing.T, model string) string {
	testenv.SkipUnderRace(t)
	spin, gcc := testenv.Program(t, "spin"), testenv.Program(t, "gcc")
	dir := t.TempDir()
	if err := os.CopyFS(dir, sources); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	words := strings.Fields(model)
	var args []string
	for _, macro := range words[1:] {
		args = append(args, "-D"+macro)
	}
	run(spin, append(args, "-a", words[0]+".pml")...)
	// Optimising takes longer than it saves, and so does partial-order reduction.
	run(gcc, "-O0", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c")
	return run(filepath.Join(dir, "pan"), "-n", "-w22")
}
