//go:build !unix && !windows

package osthread

import "time"

// ProcessCPUTime reports false: this platform does not give CPU time.
func ProcessCPUTime() (user, total time.Duration, ok bool) { return 0, 0, false }
