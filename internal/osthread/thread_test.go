//go:build linux || windows

package osthread

import (
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/osthread/threadtest"
)

// on runs f on a thread of its own, and returns that thread once it is joined.
func on(f func(*Thread)) *Thread {
	started := make(chan *Thread, 1)
	Go(func(thread *Thread) {
		started <- thread
		f(thread)
	})
	thread := <-started
	thread.Join()
	return thread
}

// configured returns what the OS says of a new thread after Configure.
func configured(t *testing.T, name string, priority Priority, cpus ...int) (s threadtest.Settings, err error) {
	on(func(thread *Thread) {
		err = thread.Configure(name, priority, cpus)
		s = threadtest.Current(t)
	})
	return s, err
}

func TestJoinOutlastsTheThread(t *testing.T) {
	for name, end := range map[string]func(){"return": func() {}, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			for range 100 {
				thread := on(func(thread *Thread) {
					runtime.Gosched()
					if id := threadtest.ID(); id != thread.ID() || id == firstThread || id == os.Getpid() {
						t.Errorf("on thread %d; ID is %d and the first thread is %d", id, thread.ID(), firstThread)
					}
					if !threadtest.Alive(thread.ID()) {
						t.Error("the running thread is not alive")
					}
					end()
				})
				if threadtest.Alive(thread.ID()) {
					t.Fatalf("thread %d is alive after Join", thread.ID())
				}
			}
		})
	}
}

func TestJoinTakesNoTimeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		for range 20 {
			on(func(*Thread) { time.Sleep(time.Hour) })
		}
		if got := time.Since(start); got != 20*time.Hour {
			t.Errorf("the clock moved by %v, want 20h", got)
		}
	})
}

func TestNameKeepsItsTail(t *testing.T) {
	for name, onLinux := range map[string]string{
		"io-3":                 "io-3",
		"compile-parse-io-123": "le-parse-io-123",
		"ééééééééé-1":          "éééééé-1",
	} {
		want := name
		if runtime.GOOS == "linux" {
			want = onLinux
		}
		if got, err := configured(t, name, Normal); err != nil || got.Name != want {
			t.Errorf("%q became %q, %v; want %q", name, got.Name, err, want)
		}
	}
}

func TestOddNameIsNoError(t *testing.T) {
	for _, name := range []string{"", "a\x00b", "\xff\x80\x80", strings.Repeat("x", 1<<16)} {
		if _, err := configured(t, name, Normal); err != nil {
			t.Errorf("%.20q: %v", name, err)
		}
	}
}

func TestPrioritiesAreOrdered(t *testing.T) {
	var got []int
	for _, priority := range []Priority{Background, Low, Normal, High} {
		s, err := configured(t, "", priority)
		if priority == High && err != nil && strings.HasPrefix(err.Error(), "Priority: ") {
			break // no privilege
		} else if err != nil {
			t.Fatal(err)
		}
		got = append(got, s.Priority)
	}
	if !slices.IsSorted(got) || got[0] == got[len(got)-1] {
		t.Errorf("from Background upward, the OS has %v", got)
	}
}

func TestCPUs(t *testing.T) {
	all, _ := configured(t, "", Normal)
	last := all.CPUs[len(all.CPUs)-1]
	if got, err := configured(t, "", Normal, last, last); err != nil || !slices.Equal(got.CPUs, []int{last}) {
		t.Errorf("got CPUs %v, %v; want [%d]", got.CPUs, err, last)
	}
	for _, cpus := range [][]int{{-1}, {8000}, {last, 8000}, {last, math.MaxInt}} {
		if _, err := configured(t, "", Normal, cpus...); err == nil || !strings.HasPrefix(err.Error(), "CPUs: ") {
			t.Errorf("CPUs %v: got %v, want an error that names the field", cpus, err)
		}
	}
}

func TestUnknownPriority(t *testing.T) {
	for _, priority := range []Priority{-1, High + 1} {
		if _, err := configured(t, "", priority); err == nil || !strings.HasPrefix(err.Error(), "Priority: ") {
			t.Errorf("priority %d: got %v, want an error that names the field", priority, err)
		}
	}
}

func TestCPUTimeGoesToTheThreadThatSpins(t *testing.T) {
	const spin = 40 * time.Millisecond
	_, processBefore, _ := ProcessCPUTime()
	sleeper := on(func(sleeper *Thread) {
		_, before, _ := CPUTime(sleeper.ID())
		on(func(spinner *Thread) {
			firstUser, _, _ := CPUTime(spinner.ID())
			for {
				for start := time.Now(); time.Since(start) < time.Millisecond; {
				}
				user, total, ok := CPUTime(spinner.ID())
				if !ok || user > total {
					t.Errorf("CPUTime = %v, %v, %v", user, total, ok)
					return
				}
				if user-firstUser >= spin {
					break
				}
			}
			if _, after, ok := CPUTime(sleeper.ID()); !ok || after-before > spin/2 {
				t.Errorf("the sleeping thread used %v (ok: %v)", after-before, ok)
			}
		})
	})
	if user, total, ok := ProcessCPUTime(); !ok || user <= 0 || user > total || total-processBefore < spin/2 {
		t.Errorf("ProcessCPUTime = %v, %v, %v after %v and a spin of %v", user, total, ok, processBefore, spin)
	}
	for _, id := range []int{sleeper.ID(), 0, -1, os.Getppid()} {
		if _, _, ok := CPUTime(id); ok {
			t.Errorf("CPUTime(%d) is ok, but that is no live thread of this process", id)
		}
	}
}
