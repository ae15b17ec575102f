//go:build bobbin_yield

package yield

import (
	"math/rand/v2"
	"runtime"
)

// Point sometimes lets other goroutines run, and now and then for long enough
// that they finish a whole step of their own.
func Point() {
	switch n := rand.Uint32N(64); {
	case n == 0:
		for range 16 {
			runtime.Gosched()
		}
	case n < 12:
		runtime.Gosched()
	}
}
