//go:build linux

package main_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/testenv"
)

// built holds the binaries, so that -count does not link them again.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "plugin"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(built) }()
	m.Run()
}

func TestNoWorkerOutlivesShutdownOnLinux(t *testing.T) {
	testenv.SkipUnderRace(t)
	host, plugin := filepath.Join(built, "host"), filepath.Join(built, "plugin.so")
	build(t, "linux", testenv.Program(t, "gcc"), host, plugin, "-ldl")
	runHost(t, host, plugin)
}

func TestNoWorkerOutlivesShutdownOnWindows(t *testing.T) {
	testenv.SkipUnderRace(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("Wine runs amd64 programs only on amd64")
	}
	testenv.Program(t, "wine")
	host, plugin := filepath.Join(built, "host.exe"), filepath.Join(built, "plugin.dll")
	build(t, "windows", testenv.Program(t, "x86_64-w64-mingw32-gcc"), host, plugin)
	runHost(t, "bash", "../../.ci/wine", host, filepath.Base(plugin)) // found beside the host
}

func build(t *testing.T, goos, cc, host, plugin string, libraries ...string) {
	if _, err := os.Stat(host); err == nil {
		return
	}
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-o", plugin)
	cmd.Env = append(os.Environ(), "GOOS="+goos, "CC="+cc, "CGO_ENABLED=1")
	run(t, cmd)
	run(t, exec.Command(cc, append([]string{"-Wall", "-Werror", "-o", host, "host/host.c"}, libraries...)...))
}

// runHost checks only that the host got to its end. It makes its own checks.
func runHost(t *testing.T, program string, args ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	const want = "100 loads, 20000 tasks, 50 shutdowns from inside a task"
	if got := run(t, exec.CommandContext(ctx, program, args...)); !strings.Contains(got, want) {
		t.Errorf("the host printed %q, want %q", got, want)
	}
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}
