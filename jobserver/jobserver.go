// Package jobserver lets a program run by GNU make share make's job slots, so
// that under "make -j8" all the jobs together do eight things at once.
//
// A [Client] is a bobbin.Slots: give it to each pool that should stay within
// the budget. Mark the recipe with a leading "+", or make may keep its
// jobserver from it. Cargo shares its slots with build scripts in the same way.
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

// ErrNoJobserver means that the program was given no job slots to share: it was
// run by neither make nor Cargo, by a make without -jN, or from a recipe that
// make 4.4 keeps from its pipe because it lacks a "+".
var ErrNoJobserver = errors.New(`jobserver: not run by make -jN; if it was, does the recipe lack its "+"?`)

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
	tokens []byte // one fewer than inUse, if any, and those that could not be returned yet
	err    error  // what Close returns
}

// FromEnv connects to the jobserver that the environment names, or returns
// [ErrNoJobserver] if it names none. It tries CARGO_MAKEFLAGS, then MAKEFLAGS.
//
// A malformed value, or descriptors that are not make's, give some other
// error. FromEnv never closes or changes the descriptors that it is told of,
// so child processes can use them too.
//
// Each client counts on the one slot that make gave the process, so a program
// should make one client and share it.
func FromEnv() (*Client, error) {
	var errs []error
	for _, variable := range []string{"CARGO_MAKEFLAGS", "MAKEFLAGS"} {
		address, ok := addressIn(os.Getenv(variable))
		if !ok {
			continue
		}
		s, err := connect(address)
		if err == nil {
			return &Client{turn: make(chan struct{}, 1), server: s}, nil
		}
		errs = append(errs, fmt.Errorf("jobserver: %s names %q: %w", variable, address, err))
	}
	if errs == nil {
		return nil, ErrNoJobserver
	}
	return nil, errors.Join(errs...)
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
		if !granted {
			continue
		}
		if ctx.Err() == nil {
			return sync.OnceFunc(c.release), nil
		}
		c.release() // the slot may have come free only after ctx ended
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
	if c.inUse > len(c.tokens) {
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
	_ = c.returnSurplus() // the own slot may have come free during the wait
	return true, nil
}

func (c *Client) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.inUse--
	_ = c.returnSurplus()
	if c.inUse <= len(c.tokens) { // a slot is free here, and not at make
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
// meaning to a token's value, so it gets the bytes that it sent. After a failure,
// as when the process is out of descriptors, the rest stay for the next call,
// which at the latest is that of Close. The caller holds mu.
func (c *Client) returnSurplus() error {
	for last := len(c.tokens) - 1; last >= max(c.inUse-1, 0); last-- {
		if err := c.server.put(c.tokens[last]); err != nil {
			return fmt.Errorf("jobserver: returning a token: %w", err)
		}
		c.tokens = c.tokens[:last]
	}
	return nil
}

// Close fails the calls of Acquire that are waiting, and gives make back every
// token, also those of slots that were not released. Call it before the
// program exits, since make cannot recover a token from a process that has
// gone. It reports whether any token could not be returned, and may be called
// more than once.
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
		c.err = errors.Join(c.returnSurplus(), c.server.close())
		c.server = nil
	}
	return c.err
}
