package bobbin

import "strconv"

// A seat is a pool's name within its scope: "io", then "io#2" and so on.
type seat struct {
	base   string
	number int
}

func (s seat) String() string {
	if s.number == 1 {
		return s.base
	}
	return s.base + "#" + strconv.Itoa(s.number)
}

// seats holds the names of a scope's live pools. The lowest free number is
// reused, so that pools which come and go do not flood a metric with labels.
// Each name maps to a number below which all the seats based on it are taken.
type seats map[string]int

func (taken *seats) take(base string) seat {
	if *taken == nil {
		*taken = seats{}
	}
	s := seat{base, max((*taken)[base], 1)}
	for (*taken)[s.String()] != 0 {
		s.number++
	}
	(*taken)[s.String()] = 1
	(*taken)[base] = s.number + 1
	return s
}

func (taken seats) free(s seat) {
	delete(taken, s.String())
	if next := taken[s.base]; next > s.number {
		taken[s.base] = s.number
	}
}
