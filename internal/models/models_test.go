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

// models lists each search: a model's name and the macros that shape it. With each
// go the bugs to plant there, and a part of the assertion that each must break.
var models = map[string]map[string]string{
	"park": {
		"NO_SECOND_LOOK":   "endless>=limit",
		"KEEP_CREDIT":      "endless>=limit",
		"SUMMON_ONLY_ONE":  "endless>=limit",
		"SILENT_END":       "endless>=limit",
		"LOOK_THEN_RECALL": "ended[",
	},
	"park WORKERS=1 QUEUE_SIZE=1": {"POP_PAST_LINE": "blocked"},
	"park WORKERS=1 QUEUE_SIZE=0": {"BLOCK_BLINDLY": "blocked"},
	"park QUEUE_SIZE=0":           nil,
	"resize":                      {"CLAIM_OVERSTAFFED": "shrunk"},
	"resize FIRST_MEMBER=1":       {"STALE_SOLO": "shrunk"},
	"stop": {
		"GATE_KEEPS_CREDIT": "late",
		"GRANT_PAST_GATE":   "late",
		"ENTER_BLINDLY":     "drained",
		"REFUSE_SILENTLY":   "done",
	},
	"stop ABORTS=1 QUEUE_SIZE=1": {"DROP_WITHOUT_DEBT": "ended["},
	"group": {
		"DELIST_LATE":         "members",
		"SILENT_ROOM":         "crowd",
		"SILENT_FINISH":       "closed",
		"ENROLL_BLINDLY":      "closed",
		"CLOSE_WHILE_RUNNING": "untold",
	},
	"group CANCELS WORKERS=1": {"NO_RECHECK": "cancelled", "FLUSH_WITHOUT_PLACE": "untold"},
	"help WORKERS=1":          nil,
	"help":                    {"HELP_NO_DEEPER": "parked[0]"},
	"help RIVAL":              {"LOOK_THEN_LIST": "parked[0]", "IGNORE_HELPERS": "parked[0]", "KEEP_OFFERS": "parked[0]"},
	"future":                  {"NO_RECHECK": "owed", "LOOK_THEN_TAKE": "settles", "NO_LOOK_AT_CLAIM": "doomed"},
	"drain":                   {"STOP_WITHOUT_LOAD": "ran==accepted", "LATE_REPORT": "ran==accepted"},
	"hold": {
		"HELD_IS_IDLE":          "!(drained)",
		"WITHDRAW_WITHOUT_DEBT": "!(drained)",
		"WITHDRAWN_KEEPS_KEY":   "(drained||",
		"FOLLOW_BLINDLY":        "(drained||",
		"PAUSE_AFTER_STOP":      "(drained||",
		"STOP_STAYS_PAUSED":     "(drained||",
		"RELEASE_BLINDLY":       "ended[",
		"RETRY_LOSES_KEY":       "turns",
		"NO_RECHECK":            "cancelled",
	},
	"hold ABORTS": {"DROP_ONLY_READY": "nodeEnded"},
	"share": {
		"TRUST_FIRST_LOOK":  "inUse",
		"TELL_NOBODY":       "ended[",
		"NEVER_DECLINE":     "reserved",
		"SILENT_REVIEW":     "ended[",
		"KEEP_WHILE_PAUSED": "kept",
	},
}

func TestProtocolsHoldUnderEverySchedule(t *testing.T) {
	for model := range models {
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
	for model, bugs := range models {
		for bug, assertion := range bugs {
			t.Run(model+" "+bug, func(t *testing.T) {
				t.Parallel()
				out := search(t, model+" "+bug)
				if !strings.Contains(violation.FindString(out), assertion) {
					t.Fatalf("want a failed assertion about %q, got:\n%s", assertion, out)
				}
			})
		}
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
	if complaint := run(spin, append(args, "-a", words[0]+".pml")...); complaint != "" {
		t.Fatal(complaint) // some errors leave its exit status at 0
	}
	// Optimising takes longer than it saves, and so does partial-order reduction.
	run(gcc, "-O0", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c")
	return run(filepath.Join(dir, "pan"), "-n", "-w20")
}
