// Package jobserver lets a program run by GNU make share make's job slots, so
// that under "make -j8" all the jobs together do eight things at once.
//
// A [Client] is a bobbin.Slots: give it to each pool that should stay within
// the budget. Mark the recipe with a leading "+", or make may keep its
// jobserver from it.
//
// The named pipe of make 4.4 is supported on every Unix, the anonymous pipe of
// earlier versions on Linux, and the named semaphore on Windows.
package jobserver

// A process is born with one slot, and holds one of make's tokens for each
// further slot in use. Slots are interchangeable, so whichever is released, a
// token goes back first and the process's own slot is freed last.
//
// One Acquire at a time waits for a token. Whatever else might end its wait (a
// free slot, its context, Close) is recorded first and followed by an
// interrupt, after which it looks again.
//
// Lock order: Client.turn, then Client.mu.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// ErrNoJobserver means that the program was not run by a make with job slots
// to share: by no make at all, or by one without -jN.
var ErrNoJobserver = errors.New("jobserver: not run by make -jN")

var errClosed = fmt.Errorf("jobserver: %w", fs.ErrClosed)

// A server is the place where make keeps its free tokens.
type server interface {
	// take waits for a token. If it is interrupted, ok is false.
	take() (token byte, ok bool, err error)
	// interrupt ends the current call of take, or else the next.
	interrupt()
	put(token byte) error
	close() error
}

// A Client takes job slots from make and gives them back. It is safe for
// concurrent use.
type Client struct {
	turn chan struct{} // holds a value while an Acquire or Close is under way

	mu     sync.Mutex
	server server // nil once Close has finished; written under both turn and mu
	closed bool   // guarded by mu, as are the rest
	inUse  int    // slots acquired and not released
	tokens []byte // one fewer than inUse, if any
	err    error  // the first failure to give a token back
}

// FromEnv connects to the jobserver that the MAKEFLAGS environment variable
// names, or returns [ErrNoJobserver] if it names none.
//
// A malformed value, or descriptors that are not make's, give some other
// error. FromEnv never closes or changes the descriptors that it is told of,
// so child processes can use them too.
//
// Each client counts on the one slot that make gave the process, so a program
// should make one client and share it.
func FromEnv() (*Client, error) {
	address, err := addressIn(os.Getenv("MAKEFLAGS"))
	if err != nil {
		return nil, err
	}
	s, err := connect(address)
	if err != nil {
		return nil, fmt.Errorf("jobserver: MAKEFLAGS names %q: %w", address, err)
	}
	return &Client{turn: make(chan struct{}, 1), server: s}, nil
}

// Acquire waits for a slot. Callers are served in the order they came. Calling
// release gives the slot back, and calling it again does nothing.
//
// If ctx ends first, Acquire returns its cause and holds nothing. Once the
// client is closed, it returns an error that is [fs.ErrClosed].
func (c *Client) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer context.AfterFunc(ctx, c.interrupt)()

	for ctx.Err() == nil {
		granted, err := c.tryAcquire()
		if err != nil {
			return nil, err
		}
		if granted {
			return sync.OnceFunc(c.release), nil
		}
	}
	return nil, context.Cause(ctx)
}

// tryAcquire takes the process's own slot if it is free, or else waits for a
// token until it is interrupted. The caller has the turn.
func (c *Client) tryAcquire() (granted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false, errClosed
	}
	if c.inUse > 0 {
		c.mu.Unlock()
		token, ok, err := c.server.take()
		c.mu.Lock()
		if err != nil {
			return false, fmt.Errorf("jobserver: taking a token: %w", err)
		}
		if !ok {
			return false, nil
		}
		c.tokens = append(c.tokens, token)
	}
	c.inUse++
	c.returnSurplus() // the own slot may have come free during the wait
	return true, nil
}

func (c *Client) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.inUse--
	c.returnSurplus()
	if c.inUse == 0 {
		c.server.interrupt()
	}
}

func (c *Client) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.server.interrupt()
	}
}

// returnSurplus gives back the tokens that no slot in use needs. Make may give
// meaning to a token's value, so it gets the bytes that it sent. The caller
// holds mu.
func (c *Client) returnSurplus() {
	needed := max(c.inUse-1, 0)
	for _, token := range c.tokens[needed:] {
		if err := c.server.put(token); err != nil && c.err == nil {
			c.err = fmt.Errorf("jobserver: returning a token: %w", err)
		}
	}
	c.tokens = c.tokens[:needed]
}

// Close fails the calls of Acquire that are waiting, and gives make back every
// token, also those of slots that were not released. Call it before the
// program exits, since make cannot recover a token from a process that has
// gone. It reports whether any token could not be returned, now or earlier,
// and may be called more than once.
func (c *Client) Close() error {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		c.server.interrupt()
	}
	c.mu.Unlock()

	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		c.inUse = 0
		c.returnSurplus()
		c.err = errors.Join(c.err, c.server.close())
		c.server = nil
	}
	return c.err
}
