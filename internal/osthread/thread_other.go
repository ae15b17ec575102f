//go:build !linux && !windows

package osthread

import (
	"errors"
	"fmt"
	"runtime"
	"time"
)

var errUnsupported = fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)

func isMain(int) bool { return false }

func setName(string) {}

func setPriority(Priority) error { return errUnsupported }

func setCPUs([]int) error { return errUnsupported }

func watchExit(int) (wait func()) { return func() {} }

// CPUTime reports false: this platform does not give a thread's CPU time.
func CPUTime(id int) (user, total time.Duration, ok bool) { return 0, 0, false }
