// Package osthread gives a goroutine an OS thread of its own, which can be
// named, tuned, measured and joined.
//
// Linux and Windows have all of that. macOS and FreeBSD have only thread ids,
// which is enough to stay off the main thread. Elsewhere the goroutine is
// merely locked, and WebAssembly has no threads.
//
// A thread that has been handed to a caller is never unlocked. The runtime
// therefore ends it with its goroutine, and no other goroutine meets its
// settings.
package osthread

import (
	"errors"
	"fmt"
	"runtime"
	"unicode/utf8"
)

// Priority ranks a thread against the other threads of its process.
type Priority int

// The priorities. Background is below Low.
const (
	Normal Priority = iota
	Low
	Background
	High
)

// A Thread is an OS thread that one goroutine owns until it ends.
type Thread struct {
	id    int
	ended chan struct{} // closed once the thread is gone
}

// firstThread is where the runtime ran package initialisation. In a program
// that is the main thread. In a shared library it is a thread of the runtime's
// own, which likewise never ends.
var firstThread = currentID()

// Go runs f on a new goroutine, locked to a thread that ends when f returns or
// calls [runtime.Goexit]. Where threads have ids, that is never the main
// thread. Go does not block.
func Go(f func(t *Thread)) {
	go func() {
		runtime.LockOSThread()
		run(f)
	}()
}

// run calls f on the thread that the caller has locked, or on another if this
// one cannot end.
func run(f func(t *Thread)) {
	id := currentID()
	if id != 0 && (id == firstThread || isMain(id)) {
		// Holding this thread forces the next goroutine onto a different one.
		locked := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(locked)
			run(f)
		}()
		<-locked
		runtime.UnlockOSThread()
		return
	}

	t := &Thread{id: id, ended: make(chan struct{})}
	defer func() {
		// The watch starts now and not in Join, which may be called so much
		// later that the id belongs to another thread.
		wait := watchExit(id)
		go func() {
			wait()
			close(t.ended)
		}()
	}()
	f(t)
}

// ID returns the OS's id for the thread, or 0 where there is none.
func (t *Thread) ID() int { return t.id }

// Join returns once the OS has ended the thread, which is after its
// thread-local destructors have run. Where the OS cannot tell, it returns once
// the function given to [Go] has. It must be called from another goroutine.
func (t *Thread) Join() { <-t.ended }

// Configure names the thread, sets its priority and, unless cpus is empty,
// confines it to those CPUs. It must be called on the thread, once.
//
// A name that is too long loses its head, and one that the OS cannot take is
// ignored. Any other setting that is refused gives an error that starts with
// the field's name, "Priority" or "CPUs".
func (t *Thread) Configure(name string, priority Priority, cpus []int) error {
	if runtime.GOARCH == "wasm" {
		return fmt.Errorf("WebAssembly has no OS threads: %w", errors.ErrUnsupported)
	}
	if priority < Normal || priority > High {
		return fmt.Errorf("Priority: unknown value %d", priority)
	}
	setName(name)
	if priority != Normal {
		if err := setPriority(priority); err != nil {
			return fmt.Errorf("Priority: %w", err)
		}
	}
	if len(cpus) > 0 {
		if err := setCPUs(cpus); err != nil {
			return fmt.Errorf("CPUs: %w", err)
		}
	}
	return nil
}

// tail returns the longest end of name that fits in limit bytes and starts
// with a whole rune.
func tail(name string, limit int) string {
	start := max(len(name)-limit, 0)
	for start < len(name) && !utf8.RuneStart(name[start]) {
		start++
	}
	return name[start:]
}

func unavailable(cpu int) error {
	return fmt.Errorf("CPU %d does not exist or is not available to this process", cpu)
}
