package main

// With -against, a row's only peer is bobbin itself, as another build of this
// program has it.

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// roundsPerTurn is enough for the median to leave out a process's cold start.
const roundsPerTurn = 3

// noSlower allows for noise, also in a count that is nearly zero.
var noSlower = target{"≥ 0.97×", func(ours, before float64) bool { return before >= ours*0.97 || ours-before < tiny }}

// compareRow has this build and the other measure the row in turn, each in a
// new process every round. A row that the other lacks has no peer and no target.
func compareRow(name string, r row, other string) (result, error) {
	listed, err := exec.Command(other, "-list").Output()
	if err != nil {
		return result{}, fmt.Errorf("-against: %w", err)
	}
	programs := []string{self()}
	r.peers, r.target, r.stretch = nil, target{}, target{}
	if slices.Contains(strings.Split(string(listed), "\n"), name) {
		programs = append(programs, other)
		r.peers, r.target = []contender{{name: "other build"}}, noSlower
	}
	// Both get one calibration, or their tasks would differ in length.
	flags := []string{"-solo", fmt.Sprint("-rounds=", roundsPerTurn), fmt.Sprint("-step=", nanosPerStep())}
	m := inTurn(len(programs), r.capRounds(*rounds), func(i int) float64 {
		var m medians
		if err == nil {
			m, err = runChild(programs[i], name, flags...)
		}
		return m.Ours
	})
	return result{r, m}, err
}
