// Package unwind finishes a series of calls to user code, whatever they do.
package unwind

// Through calls step until it returns false, even if some of the calls panic or
// call Goexit. Then the first panic, or else the exit, goes on. step must move
// on from whatever made it fail.
func Through(step func() (more bool)) {
	done := false
	defer func() {
		if done {
			return
		}
		if v := recover(); v != nil {
			defer panic(v) // raised from here, it keeps its stack
			quietly(step)
		} else {
			Through(step)
		}
	}()
	for step() {
	}
	done = true
}

// quietly discards panics, since nesting thousands takes quadratic time.
func quietly(step func() bool) {
	more := true
	defer func() {
		if more {
			quietly(step) // after Goexit
		}
	}()
	for more {
		func() {
			defer func() { _ = recover() }()
			more = step()
		}()
	}
}
