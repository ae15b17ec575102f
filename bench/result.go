package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result is a row's medians.
type result struct {
	row
	ours   float64
	theirs []float64 // one for each of row.peers
}

// runRow runs the contenders in turn, round after round, so that a noisy spell
// falls on all of them. Each round starts one further down the list.
func runRow(r row, rounds int) result {
	if r.maxRounds > 0 {
		rounds = min(rounds, r.maxRounds)
	}
	if r.metric.of == nil {
		r.metric = timePerOp
	}
	contenders := r.contenders()
	figures := make([][]float64, len(contenders))
	start := time.Now()
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			t := &trial{n: r.size}
			contenders[i].run(t)
			figures[i] = append(figures[i], r.metric.of(t))
		}
		if r.timeLimit > 0 && time.Since(start) >= r.timeLimit {
			break
		}
	}
	res := result{row: r, ours: median(figures[0])}
	for _, f := range figures[1:] {
		res.theirs = append(res.theirs, median(f))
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
	for i, figure := range r.theirs {
		if !r.peers[i].aside && (math.IsNaN(best) || figure < best) {
			best = figure
		}
	}
	return best
}

func (r result) misses(goal target) bool {
	return goal.met != nil && !goal.met(r.ours, r.best())
}

const tableHead = "| Work | bobbin | Peers | Ratio | Target | Result |\n|---|--:|---|--:|---|---|"

// line formats the result as a row of a Markdown table, judged against goal.
func (r result) line(goal target, missed string) string {
	var peers []string
	for i, figure := range r.theirs {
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
	if best := r.best(); best >= tiny && r.ours >= tiny {
		ratio = fmt.Sprintf("%.2f×", best/r.ours)
	}
	switch {
	case r.misses(goal):
		verdict = missed
	case goal.met != nil:
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %s %s | %s | %s | %s | %s |",
		r.name, number(r.ours), r.metric.unit, strings.Join(peers, ", "), ratio, goal.text, verdict)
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
