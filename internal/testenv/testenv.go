// Package testenv tells tests what the machine offers, and what memory they use.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of the first of names that is installed. If none
// is, it reports that through [Missing].
func Program(t testing.TB, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short: not running %s", names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0])
	return ""
}

// Missing skips a test that needs something which is not installed. When CI is
// set it fails the test instead, so that a broken install cannot pass unseen.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed, and CI is set", what)
	}
	t.Skipf("%s is not installed", what)
}

// SkipUnderRace skips a slow test whose work is all done by other programs,
// where the race detector cannot see.
func SkipUnderRace(t testing.TB) {
	t.Helper()
	if Race {
		t.Skip("the race detector would add nothing")
	}
}
