//go:build !(amd64 || arm64) || !gc || purego

package goid

import (
	"runtime"
	"sync"
)

// buffers spares Get an allocation, since runtime.Stack makes its argument escape.
var buffers = sync.Pool{New: func() any { return new([32]byte) }}

// Get returns the calling goroutine's ID: the number at the head of its stack
// trace. That takes microseconds, and longer on a deep stack.
func Get() ID {
	buf := buffers.Get().(*[32]byte)
	defer buffers.Put(buf)
	var id ID
	for _, c := range buf[len("goroutine "):runtime.Stack(buf[:], false)] {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + ID(c-'0')
	}
	return id
}
