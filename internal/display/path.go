package display

import (
	"fmt"
	"math"
	"strings"
)

// Factor formats how many times as fast something is, as in "1.2×" and "1,500×".
func Factor(f float64) string {
	if f < 99.95 {
		return fmt.Sprintf("%.1f×", f)
	}
	return Count(int64(math.Round(min(f, 1<<62)))) + "×"
}

// Step names a piece of a critical path, given its kind and its task's name.
func Step(kind, task string) string {
	switch kind {
	case "task":
		return Text(task)
	case "outside":
		return "(outside any task)"
	case "item":
		return "(an item of) " + Text(task)
	}
	return "(" + Text(kind) + " of) " + Text(task)
}

// Queued labels the time for which tasks waited and nothing held them.
const Queued = "queued for a worker"

// Holder puts a profile's reason for holding a task in words that follow "held by".
func Holder(reason string) string {
	if name, ok := strings.CutPrefix(reason, "resource "); ok {
		return `the resource "` + Text(name) + `"`
	}
	switch reason {
	case "delay":
		return "Delay"
	case "after":
		return "After"
	case "key":
		return "a key"
	case "backoff":
		return "a retry's backoff"
	case "rate":
		return "the pool's Rate"
	case "limit":
		return "a group's Limit"
	case "pause":
		return "Pause"
	}
	return Text(reason)
}
