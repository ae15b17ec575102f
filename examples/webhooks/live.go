package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/live"
)

// serveLive serves the live page for the pools that are made from the returned context.
// The page names customers and asks for no password, so it is on loopback alone.
func serveLive(ctx context.Context, port int) (watched context.Context, stop func(), err error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, nil, fmt.Errorf("-live: %w", err)
	}
	watched, monitor := live.Start(ctx, live.Options{})
	server := &http.Server{Handler: monitor, ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = server.Serve(listener) }() // deliveries go on without it
	log.Printf("the live page is at http://%s/", listener.Addr())
	return watched, func() {
		_ = server.Close()
		monitor.Close()
	}, nil
}
