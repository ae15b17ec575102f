package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A result is a row with what was measured.
type result struct {
	row
	medians
}

type medians struct {
	Ours   float64
	Theirs []float64 // one for each of row.peers
}

// runRow measures the row in this process.
func runRow(r row, rounds int) medians {
	contenders := r.contenders()
	return inTurn(len(contenders), r.capRounds(rounds), func(i int) float64 {
		return r.measured().of(r.try(contenders[i]))
	})
}

// inTurn measures the contenders in turn, round after round, so that a noisy
// spell falls on all of them. Each round starts one further down the list.
func inTurn(contenders, rounds int, measure func(contender int) float64) medians {
	figures := make([][]float64, contenders)
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % contenders
			figures[i] = append(figures[i], measure(i))
		}
	}
	res := medians{Ours: median(figures[0])}
	for _, f := range figures[1:] {
		res.Theirs = append(res.Theirs, median(f))
	}
	return res
}

func median(figures []float64) float64 {
	s := slices.Sorted(slices.Values(figures))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

// best returns the lowest figure among the peers that count, or NaN if none do.
func (r result) best() float64 {
	best := math.NaN()
	for i, figure := range r.Theirs {
		if !r.peers[i].aside && (math.IsNaN(best) || figure < best) {
			best = figure
		}
	}
	return best
}

func (r result) misses(goal target) bool {
	return goal.met != nil && !goal.met(r.Ours, r.best())
}

const tableHead = "| Work | bobbin | Peers | Ratio | Target | Result |\n|---|--:|---|--:|---|---|"

// line formats the result as a row of a Markdown table, judged against goal.
func (r result) line(goal target, missed string) string {
	var peers []string
	for i, figure := range r.Theirs {
		text := r.peers[i].name + " " + number(figure)
		switch {
		case r.peers[i].aside:
			text = "(" + text + ")"
		case figure == r.best() && len(r.peers) > 1:
			text = "**" + text + "**"
		}
		peers = append(peers, text)
	}
	var ratio, verdict string
	if best := r.best(); best >= tiny && r.Ours >= tiny {
		ratio = fmt.Sprintf("%.2f×", best/r.Ours)
	}
	switch {
	case r.misses(goal):
		verdict = missed
	case goal.met != nil:
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %s %s | %s | %s | %s | %s |",
		r.name, number(r.Ours), r.measured().unit, strings.Join(peers, ", "), ratio, goal.text, verdict)
}

// tiny is the least figure that does not print as zero.
const tiny = 0.005

// number formats a figure with about three significant digits.
func number(f float64) string {
	decimals := 0
	switch size := math.Abs(f); {
	case size < tiny:
		return "0"
	case size < 10:
		decimals = 2
	case size < 100:
		decimals = 1
	}
	return strconv.FormatFloat(f, 'f', decimals, 64)
}
