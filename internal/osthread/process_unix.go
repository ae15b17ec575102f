//go:build unix

package osthread

import (
	"time"

	"golang.org/x/sys/unix"
)

// ProcessCPUTime returns the CPU time used by all threads, past and present.
func ProcessCPUTime() (user, total time.Duration, ok bool) {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) != nil {
		return 0, 0, false
	}
	user = time.Duration(usage.Utime.Nano())
	return user, user + time.Duration(usage.Stime.Nano()), true
}
