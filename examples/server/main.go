// Server is an HTTP service that sheds load and stops without losing work.
//
// It listens on loopback and logs JSON to standard error. Its work is
// simulated, and takes as long as the request says:
//
//	curl 'localhost:8080/quote?work=50ms'       # fans out under a deadline
//	curl -X POST 'localhost:8080/jobs?work=2s'  # passes through two pools
//
// A full pool answers 503. On SIGTERM or Ctrl-C the server drains for a budget,
// then logs the tasks that are stuck and aborts them. Every job that it accepted
// is in the log as done or as lost. It exits with 1 if the drain fell short.
//
// The first line of the log has the address of the live page, which shows what the
// pools are doing. That has a port of its own, since it is not for clients.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

// grace is how long cancelled tasks, and then open connections, get to end.
const grace = time.Second

var errOutOfTime = errors.New("the drain ran out of time")

func main() {
	port := flag.Int("port", 8080, "listen on this loopback `port`; 0 picks a free one")
	livePort := flag.Int("live", 0, "serve the live page on this loopback `port`; 0 picks a free one")
	budget := flag.Duration("budget", 10*time.Second, "how long to drain before aborting")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(*port, *livePort, *budget); err != nil {
		slog.Error("stopped", "error", err)
		os.Exit(1)
	}
	slog.Info("stopped")
}

func run(port, livePort int, budget time.Duration) error {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	liveListener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", livePort))
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	ctx, monitor := live.Start(context.Background(), live.Options{SlowAfter: time.Minute})
	defer monitor.Close()
	liveServer := &http.Server{Handler: monitor, ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = liveServer.Serve(liveListener) }() // the service goes on without it
	defer func() { _ = liveServer.Close() }()          // last, so that it can show a drain that hangs

	// The scope does not descend from signalled: the end of a scope's or a
	// pool's context aborts it, and a signal should drain.
	ctx, scope := bobbin.NewScope(ctx, "server")
	// Abort, not Close: a deferred Close would wait for ever for a task that
	// outlasted the budget.
	defer scope.Abort(nil)
	handler, err := newHandler(ctx)
	if err != nil {
		return errors.Join(err, listener.Close())
	}

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("listening", "address", listener.Addr().String(), "live", "http://"+liveListener.Addr().String())
	select {
	case <-signalled.Done():
	case err = <-failed:
	}
	stop() // a second signal kills

	// The listener stays open meanwhile, so that new work gets a 503.
	slog.Info("draining", "budget", budget.String())
	err = errors.Join(err, drain(scope, budget))
	if err := shutdownWithin(grace, server.Shutdown); err != nil {
		slog.Warn("connections left open", "error", err)
	}
	return err
}

// drain lets accepted work finish for as long as budget, and aborts the rest.
func drain(scope *bobbin.Scope, budget time.Duration) error {
	err := shutdownWithin(budget, scope.Shutdown)
	stuck, ok := errors.AsType[*bobbin.StuckError](err)
	if !ok {
		return err
	}
	for _, t := range stuck.Tasks {
		slog.Warn("task stuck", "task", t.Task, "worker", t.Worker, "stack", t.Stack)
	}
	scope.Abort(errOutOfTime)
	return shutdownWithin(grace, scope.Shutdown)
}

func shutdownWithin(limit time.Duration, shutdown func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return shutdown(ctx)
}
