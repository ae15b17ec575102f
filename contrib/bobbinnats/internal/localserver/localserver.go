// Package localserver runs a NATS server inside the process, for the example and the tests.
package localserver

import (
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Server has JetStream, and listens on loopback.
type Server struct {
	dir    string
	port   int
	server *server.Server
}

// Start starts a server on a free port, with its files in dir.
func Start(dir string) (*Server, error) {
	s := &Server{dir: dir, port: server.RANDOM_PORT}
	if err := s.start(); err != nil {
		return nil, err
	}
	s.port = s.server.Addr().(*net.TCPAddr).Port
	return s, nil
}

func (s *Server) start() error {
	started, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: s.port, JetStream: true, StoreDir: s.dir, NoLog: true, NoSigs: true,
	})
	if err != nil {
		return err
	}
	s.server = started
	s.server.Start()
	if !s.server.ReadyForConnections(time.Minute) {
		s.Stop()
		return errors.New("the NATS server did not start")
	}
	return nil
}

// URL returns the address for [Connect].
func (s *Server) URL() string { return s.server.ClientURL() }

// Stop returns once the server has shut down.
func (s *Server) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Restart stops the server, and starts it again with the same port and files.
func (s *Server) Restart() error {
	s.Stop()
	return s.start()
}

// Connect returns a client that reconnects for ever. Close its Conn after use.
func Connect(url string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}
