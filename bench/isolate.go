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
func runIsolated(name string) (m medians, err error) {
	self, err := os.Executable()
	if err != nil {
		return m, err
	}
	child := exec.Command(self, "-child", "-run=^"+regexp.QuoteMeta(name)+"$",
		fmt.Sprint("-rounds=", *rounds), fmt.Sprint("-solo=", *solo))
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
