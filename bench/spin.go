package main

import (
	"math"
	"sync"
	"time"
)

// spin does steps of arithmetic and touches no memory.
//
//go:noinline
func spin(steps int) uint64 {
	x := uint64(steps) | 1
	for range steps {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	if x == 0 { // it never is, but now the loop cannot be optimized away
		panic("xorshift reached zero")
	}
	return x
}

// stepsFor returns the argument that makes spin last about d on this machine.
// It gives the same answer all through a row, so everyone does the same work.
func stepsFor(d time.Duration) int {
	return int(float64(d) / nanosPerStep())
}

var nanosPerStep = sync.OnceValue(func() float64 {
	if *step > 0 {
		return *step
	}
	const steps = 200_000
	best := time.Duration(math.MaxInt64)
	for range 50 {
		start := time.Now()
		spin(steps)
		best = min(best, time.Since(start))
	}
	return float64(best) / steps
})
