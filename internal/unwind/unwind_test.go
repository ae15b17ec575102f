package unwind_test

import (
	"runtime"
	"testing"

	"github.com/bobbin/bobbin/internal/unwind"
)

func TestEveryStepRunsAndTheFirstPanicGoesOn(t *testing.T) {
	// A step is '.' to return, 'x' to call Goexit, or anything else to panic with.
	for steps, want := range map[string]byte{"...": 0, ".a.b.": 'a', "axb.": 'a', "x.ab.": 'a', "x.x.": 0} {
		ran, recovered := 0, make(chan byte)
		go func() {
			defer func() {
				v, _ := recover().(byte)
				recovered <- v
			}()
			unwind.Through(func() bool {
				if ran == len(steps) {
					return false
				}
				ran++
				if step := steps[ran-1]; step == 'x' {
					runtime.Goexit()
				} else if step != '.' {
					panic(step)
				}
				return true
			})
		}()
		if got := <-recovered; got != want || ran != len(steps) {
			t.Errorf("%q: ran %d and recovered %q, want all and %q", steps, ran, got, want)
		}
	}
}
