package main

import "fmt"

// A target is what bobbin's figure must achieve.
type target struct {
	text string
	met  func(ours, best float64) bool // best is the lowest figure among the peers
}

// faster wants the best peer's figure to be at least factor times bobbin's.
func faster(factor float64) target {
	return target{fmt.Sprintf("≥ %g×", factor), func(ours, best float64) bool { return best >= ours*factor }}
}

// within wants bobbin's figure to be at most factor times the best peer's.
func within(factor float64) target {
	t := faster(1 / factor)
	t.text = fmt.Sprintf("≥ %.2f× (cost ≤ %g×)", 1/factor, factor)
	return t
}

// atMost bounds bobbin's figure, in the row's unit, whatever the peers do.
func atMost(limit float64) target {
	return target{fmt.Sprintf("≤ %g", limit), func(ours, _ float64) bool { return ours <= limit }}
}

// atMostMore bounds what bobbin's figure adds to the best peer's.
func atMostMore(extra float64) target {
	return target{fmt.Sprintf("≤ %g more", extra), func(ours, best float64) bool { return ours-best <= extra }}
}

// allocations bounds a count of allocations per operation. It allows one more
// in a hundred operations, for starting workers and for the runtime's own.
func allocations(count int) target {
	t := atMost(float64(count) + 0.01)
	t.text = fmt.Sprintf("≤ %d", count)
	return t
}
