package threadtest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// ID returns the id of the calling thread.
func ID() int { return unix.Gettid() }

// Current returns the settings of the calling thread, which should be locked.
func Current(t testing.TB) Settings {
	t.Helper()
	s := Settings{ID: ID()}
	name, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/comm", s.ID))
	if err != nil {
		t.Error(err)
	}
	s.Name = strings.TrimSuffix(string(name), "\n")
	if s.Priority, err = unix.Getpriority(unix.PRIO_PROCESS, s.ID); err != nil {
		t.Error(err)
	}
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(s.ID, &set); err != nil {
		t.Error(err)
	}
	for cpu := 0; len(s.CPUs) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			s.CPUs = append(s.CPUs, cpu)
		}
	}
	return s
}

// Alive reports whether this process has a thread with the given id.
func Alive(id int) bool {
	_, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/stat", id))
	return err == nil
}
