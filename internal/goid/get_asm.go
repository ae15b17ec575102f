//go:build (amd64 || arm64) && gc && !purego

package goid

// Get returns the calling goroutine's ID: the address of the runtime's record
// of it, which never moves and is never read here.
func Get() ID
