//go:build !linux && !windows && !darwin && !freebsd

package osthread

func currentID() int { return 0 }
