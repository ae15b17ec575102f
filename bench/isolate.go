package main

// Each row runs in a process of its own. The runtime never frees its records of
// goroutines, so a row that starts many would leave a large live heap behind.
// Collections would then be rare, and later rows that allocate would look cheap.

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
)

// runIsolated has a new process measure the row with the given full name.
func runIsolated(name string) (medians, error) {
	return runChild(self(), name, fmt.Sprint("-rounds=", *rounds), fmt.Sprint("-solo=", *solo))
}

func self() string { return must(os.Executable()) }

// runChild has a build of this program measure one row.
func runChild(program, name string, flags ...string) (m medians, err error) {
	child := exec.Command(program, append(flags, "-child", "-run=^"+regexp.QuoteMeta(name)+"$")...)
	child.Stderr = os.Stderr
	out, err := child.Output()
	if err != nil {
		return m, fmt.Errorf("%s: %w", name, err)
	}
	err = json.Unmarshal(out, &m)
	return m, err
}

// runAsChild is the other side of runIsolated.
func runAsChild(r row) error {
	return json.NewEncoder(os.Stdout).Encode(runRow(r, *rounds))
}
