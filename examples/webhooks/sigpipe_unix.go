//go:build unix

package main

import (
	"os/signal"
	"syscall"
)

// Ctrl-C also ends a program such as tee that reads the log. The next line that was
// logged would then kill this one, before it had drained or listed anything.
func init() { signal.Ignore(syscall.SIGPIPE) }
