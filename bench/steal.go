package main

import (
	"fmt"
	"os"
)

// ticks is the machine's CPU time as Linux counts it, or zero elsewhere.
type ticks struct{ total, stolen uint64 }

func readTicks() ticks {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return ticks{}
	}
	var user, nice, system, idle, iowait, irq, softirq, steal uint64
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal); err != nil {
		return ticks{}
	}
	return ticks{user + nice + system + idle + iowait + irq + softirq + steal, steal}
}

// stolenSince returns the share of CPU time that went to other virtual machines.
func (t ticks) stolenSince(earlier ticks) (share float64, ok bool) {
	if t.total <= earlier.total {
		return 0, false
	}
	return float64(t.stolen-earlier.stolen) / float64(t.total-earlier.total), true
}
