//go:build !(amd64 || arm64) || !gc || purego

package goid

import "runtime"

// Get returns the calling goroutine's ID: the number at the head of its stack
// trace. That takes microseconds.
func Get() ID {
	var buf [32]byte
	var id ID
	for _, c := range buf[len("goroutine "):runtime.Stack(buf[:], false)] {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + ID(c-'0')
	}
	return id
}
