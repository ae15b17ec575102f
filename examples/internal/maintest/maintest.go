// Package maintest runs an example's main as a child of its test. The child is
// the test binary, so nothing is built and the race detector covers it.
package maintest

import (
	"os"
	"os/exec"
	"testing"
)

const childEnv = "BOBBIN_TEST_RUN_MAIN"

// Run is the body of TestMain. It runs main in a child, and otherwise the tests.
func Run(m *testing.M, main func()) {
	if os.Getenv(childEnv) != "" {
		main()
		return
	}
	m.Run()
}

// Command returns a command that runs main, and is killed if the test ends first.
func Command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: not starting a process")
	}
	self, err := os.Executable()
	if err != nil {
		t.Skipf("cannot start the test binary: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	// Keep out the jobserver of "make test", and the race detector's pause at exit.
	cmd.Env = append(os.Environ(), childEnv+"=1", "MAKEFLAGS=", "GORACE=atexit_sleep_ms=0")
	return cmd
}
