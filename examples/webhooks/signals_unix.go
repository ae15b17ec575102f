//go:build unix

package main

import (
	"os/signal"
	"syscall"
)

func init() {
	// Ctrl-C also ends a program such as tee that reads the log. The next line that was
	// logged would then kill this one, before it had drained or listed anything.
	signal.Ignore(syscall.SIGPIPE)

	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stopSignals = append(stopSignals, syscall.SIGHUP)
	}
}
