// Package threadtest lets tests on Linux and Windows ask the OS about threads,
// by other routes than those that package osthread takes.
package threadtest

// Settings is what the OS says of a thread.
type Settings struct {
	ID       int
	Name     string
	Priority int // higher runs sooner
	CPUs     []int
}
