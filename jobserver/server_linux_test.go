package jobserver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/jobserver"
)

var styles = map[string]func(*testing.T) fakeMake{
	"pipe": func(t *testing.T) fakeMake {
		r, w := newPipe(t, 0)
		return pipeMake(t, fmt.Sprintf("%d,%d", r, w), r, w)
	},
	"fifo": func(t *testing.T) fakeMake {
		path := filepath.Join(t.TempDir(), "a fifo")
		if err := unix.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		fd := open(t, path)
		return pipeMake(t, "fifo:"+strings.ReplaceAll(path, " ", `\ `), fd, fd)
	},
}

func newPipe(t *testing.T, flags int) (r, w int) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], flags); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(unix.Close(fds[0]), unix.Close(fds[1])); err != nil {
			t.Errorf("the client closed a descriptor: %v", err)
		}
	})
	return fds[0], fds[1]
}

func open(t *testing.T, path string) int {
	fd, err := unix.Open(path, unix.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Close(fd); err != nil {
			t.Errorf("the client closed a descriptor: %v", err)
		}
	})
	return fd
}

func pipeMake(t *testing.T, address string, r, w int) fakeMake {
	return fakeMake{
		address: address,
		put: func(tokens string) {
			if _, err := unix.Write(w, []byte(tokens)); err != nil {
				t.Fatal(err)
			}
		},
		drain: func() string {
			n, err := unix.IoctlGetUint32(r, unix.TIOCINQ)
			if err != nil {
				t.Fatal(err)
			}
			tokens := make([]byte, n)
			if _, err := unix.Read(r, tokens); err != nil {
				t.Fatal(err)
			}
			slices.Sort(tokens)
			return string(tokens)
		},
	}
}

func TestMakeGetsItsOwnBytesBack(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		m.put("\x00a\xff")
		release := acquire(t, c)
		for range 3 {
			acquire(t, c)
		}
		release()
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		if got := m.drain(); got != "\x00a\xff" {
			t.Errorf("make has %q", got)
		}
	})
}

func TestCargosServerIsPreferredToMakes(t *testing.T) {
	cargo, outer := styles["pipe"](t), styles["fifo"](t)
	cargo.put("|")
	outer.put("+")
	t.Setenv("CARGO_MAKEFLAGS", "-j --jobserver-auth="+cargo.address)
	c := connect(t, "--jobserver-auth="+outer.address)
	acquire(t, c)
	acquire(t, c)
	wantFree(t, cargo, 0)
	wantFree(t, outer, 1)
}

func TestClientsThatRaceForATokenCanStillBeInterrupted(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, c *jobserver.Client) {
		clients := []*jobserver.Client{c, connect(t, "--jobserver-auth="+m.address)}
		for _, c := range clients {
			acquire(t, c)
		}
		for range 200 {
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			releases := make([]func(), len(clients))
			for i, c := range clients {
				wg.Go(func() {
					releases[i], _ = c.Acquire(ctx)
					cancel()
				})
			}
			m.put("+")
			wg.Wait()
			cancel()
			for _, release := range releases {
				if release != nil {
					release()
				}
			}
			if got := m.drain(); got != "+" {
				t.Fatalf("make has %q, want its one token", got)
			}
		}
	})
}

func TestTokenThatCannotBeReturnedIsKeptForLater(t *testing.T) {
	m := styles["fifo"](t)
	m.put("+")
	c := connect(t, "--jobserver-auth="+m.address)
	acquire(t, c)
	release := acquire(t, c)

	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	release()
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	wantFree(t, m, 0)

	acquire(t, c)()
	wantFree(t, m, 1)
}

func TestTokenIsNotWrittenToWhatTookThePlaceOfMakesFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, unix.Mkfifo(path, 0o600))
	fd := open(t, path)
	pipeMake(t, "", fd, fd).put("+")
	c := connect(t, "--jobserver-auth=fifo:"+path)
	acquire(t, c)
	release := acquire(t, c)

	check(t, os.Remove(path))
	check(t, unix.Mkfifo(path, 0o600))
	fd = open(t, path)
	release()
	wantFree(t, pipeMake(t, "", fd, fd), 0)
}

func TestOwnSlotStillServesAfterMakeHasGone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, unix.Mkfifo(path, 0o600)) // with no writer, it reads as ended
	c := connect(t, "--jobserver-auth=fifo:"+path)
	release := acquire(t, c)
	second := waiter(t.Context(), c)
	release()
	check(t, <-second)
}

func TestCloseLeavesNoDescriptorOpen(t *testing.T) {
	eachStyle(t, func(t *testing.T, m fakeMake, _ *jobserver.Client) {
		descriptors := func() int {
			entries, err := os.ReadDir("/proc/self/fd")
			check(t, err)
			return len(entries)
		}
		before := descriptors()
		m.put("+")
		c := connect(t, "--jobserver-auth="+m.address)
		acquire(t, c)
		acquire(t, c)
		check(t, c.Close())
		if after := descriptors(); after > before {
			t.Errorf("%d descriptors are open, and %d were", after, before)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInheritedDescriptorsKeepTheirFlags(t *testing.T) {
	r, w := newPipe(t, 0)
	acquire(t, connect(t, fmt.Sprintf("--jobserver-auth=%d,%d", r, w)))
	for _, fd := range []int{r, w} {
		fdFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		fileFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if fdFlags != 0 || fileFlags&unix.O_NONBLOCK != 0 {
			t.Errorf("descriptor %d has the flags %#x and %#x", fd, fdFlags, fileFlags)
		}
	}
}

func TestForeignFilesAreRefusedAndUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, []byte("data"), 0o600); err != nil {
		t.Fatal(err)
	}
	file := open(t, path)
	r, w := newPipe(t, 0)
	ownR, ownW := newPipe(t, unix.O_CLOEXEC)
	_, otherW := newPipe(t, 0)
	inherited, own := pipeMake(t, "", r, w), pipeMake(t, "", ownR, ownW)
	inherited.put("x")
	own.put("x")

	for address, want := range map[string]string{
		"900,901":                        "bad file descriptor",
		fmt.Sprintf("%d,%d", file, file): "not a pipe",
		fmt.Sprintf("%d,%d", r, file):    "not a pipe",
		fmt.Sprintf("%d,%d", w, w):       "wrong end",
		"tcp:1":                          "neither",
		fmt.Sprintf("%d,%d", w, r):       "wrong end",
		fmt.Sprintf("%d,%d", r, r):       "wrong end",
		fmt.Sprintf("%d,%d", r, otherW):  "different pipes",
		fmt.Sprintf("%d,%d", ownR, ownW): "not inherited",
		"fifo:" + path:                   "not a named pipe",
		"fifo:" + path + ".gone":         "no such file",
	} {
		t.Setenv("MAKEFLAGS", "-j4 --jobserver-auth="+address)
		if _, err := jobserver.FromEnv(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}

	buf := make([]byte, 10)
	if n, err := unix.Read(file, buf); err != nil || string(buf[:n]) != "data" {
		t.Errorf("the file reads %q, %v", buf, err)
	}
	wantFree(t, inherited, 1)
	wantFree(t, own, 1)
}
