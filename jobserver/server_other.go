//go:build !unix && !windows

package jobserver

import (
	"errors"
	"fmt"
	"runtime"
)

func connect(string) (server, error) {
	return nil, fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)
}
