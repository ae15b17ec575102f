//go:build unix && !linux

package jobserver

import (
	"errors"
	"fmt"
	"runtime"
)

func openPipe(int, int) (server, error) {
	return nil, fmt.Errorf("an anonymous pipe is an %w on %s; use make 4.4 or later", errors.ErrUnsupported, runtime.GOOS)
}
