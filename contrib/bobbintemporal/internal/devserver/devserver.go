// Package devserver runs Temporal's development server for the example and the tests.
package devserver

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os/exec"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"
)

// Program is the name of Temporal's command line tool.
const Program = "temporal"

// Start runs "temporal server start-dev" on a free loopback port, with its data in memory.
func Start(ctx context.Context) (*testsuite.DevServer, error) {
	// Given no path, the SDK would download the program.
	path, err := exec.LookPath(Program)
	if err != nil {
		return nil, fmt.Errorf("install the Temporal CLI (temporalio-cli on conda-forge): %w", err)
	}
	opts := ClientOptions("")
	return testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath:  path,
		ClientOptions: &opts,
		LogLevel:      "never",
		Stdout:        io.Discard,
	})
}

// ClientOptions returns the options of a client that logs nothing.
func ClientOptions(address string) client.Options {
	return client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)}
}
