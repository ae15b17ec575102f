//go:build !bobbin_yield

// Package yield marks the points where goroutines race. With the build tag
// bobbin_yield, which is for tests, they give way there at random.
package yield

// Point compiles to nothing without the build tag.
func Point() {}
