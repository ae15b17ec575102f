// Package goid tells goroutines apart, and finds what each has registered.
package goid

// An ID identifies a live goroutine, and is never zero. It may be reused once
// that goroutine has ended.
type ID uint64
