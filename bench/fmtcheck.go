package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

func init() {
	addTable(table{order: 90, title: "A real job", rows: []row{{
		name: "fmtcheck on GOROOT/src", size: 1, maxRounds: 2, metric: totalTime, target: within(1.1),
		bobbin: func(t *trial) {
			dir := must(os.MkdirTemp("", "bobbin-bench"))
			defer func() { check(os.RemoveAll(dir)) }()
			fmtcheck := filepath.Join(dir, "fmtcheck.exe")
			goTool("build", "-o", fmtcheck, "github.com/bobbin/bobbin/examples/fmtcheck")
			measureListing(t, fmtcheck)
		},
		peers: []contender{{name: "gofmt -l", run: func(t *trial) {
			measureListing(t, inGoroot("bin/gofmt"), "-l")
		}}},
	}}})
}

// measureListing times a command that lists the badly formatted files of a tree.
func measureListing(t *trial, program string, args ...string) {
	tree := inGoroot("src")
	var want []byte
	if t.checking {
		tree = inGoroot("src/go/doc") // its testdata has such files
		want = listing(inGoroot("bin/gofmt"), "-l", tree)
	}
	t.measure(func() {
		if bytes.Equal(listing(program, append(args, tree)...), want) {
			t.tick()
		}
	})
}

func listing(program string, args ...string) []byte {
	out, err := exec.Command(program, args...).Output()
	// Status 2 is for syntax errors, which GOROOT's test data has on purpose.
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
		check(err)
	}
	return out
}

func inGoroot(path string) string {
	return filepath.Join(goTool("env", "GOROOT"), path)
}

func goTool(args ...string) string {
	cmd := exec.Command("go", args...)
	// Work where this program was built, so that two builds each get their own library.
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		cmd.Dir = filepath.Dir(file)
	}
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Errorf("%v: %w", cmd, err))
	}
	return strings.TrimSpace(string(out))
}
