package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/examples/internal/maintest"
	"github.com/bobbin/bobbin/internal/testenv"
)

func closeAtEnd(t *testing.T, c io.Closer) {
	t.Cleanup(func() { must(t, c.Close()) })
}

func TestAgreesWithGofmtOnLinks(t *testing.T) {
	inTree(t, map[string]string{"real/a.go": untidy, "links/z.go": untidy})
	for link, target := range map[string]string{
		"links/file.go": "../real/a.go", "links/dir": "../real", "links/dir.go": "../real",
		"links/dangling.go": "nothing", "links/loop": ".",
	} {
		must(t, os.Symlink(target, link))
	}
	agreeWithGofmt(t, "links").check(t, exitTrouble, "links/file.go\nlinks/z.go\n", "links/dangling.go")
	agreeWithGofmt(t, "links/dir")
	agreeWithGofmt(t, "links/dir/")
}

func TestAgreesWithGofmtOnAnUnreadableFolder(t *testing.T) {
	inTree(t, map[string]string{"tree/a.go": untidy, "tree/z.go": untidy, "next.go": untidy})
	// A path that is too long cannot be read even by root.
	root, err := os.OpenRoot("tree")
	must(t, err)
	closeAtEnd(t, root)
	must(t, root.MkdirAll(strings.Repeat(strings.Repeat("m", 250)+"/", 20), 0o777))
	agreeWithGofmt(t, "tree", "next.go").check(t, exitTrouble, "tree/a.go\nnext.go\n", "tree/mmm")
}

func TestInterruptStopsEarlyAndStillReports(t *testing.T) {
	inTree(t, map[string]string{"first.go": untidy, "long.go": tidy + strings.Repeat("\nvar _ = 1\n", 2000)})
	cmd := maintest.Command(t, append([]string{"first.go"}, slices.Repeat([]string{"long.go"}, 9999)...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	first, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // the status is checked below
	got := outcome{first, stderr.String(), cmd.ProcessState.ExitCode()}
	got.check(t, exitInterrupted, "first.go\n", "of 10000 files checked", "check-cpu", "interrupt")
	if strings.Contains(got.stderr, "10000 of") {
		t.Error("it checked every file all the same")
	}
}

// meet returns once fmtcheck is reading the FIFO, and holds it there until the
// result is closed.
func meet(t *testing.T, fifo string) *os.File {
	t.Helper()
	f, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	must(t, err)
	_, err = f.WriteString(tidy)
	must(t, err)
	return f
}

func TestSecondInterruptEndsAReadThatHangs(t *testing.T) {
	inTree(t, nil)
	must(t, unix.Mkfifo("hangs.go", 0o666))
	cmd := maintest.Command(t, ".")
	must(t, cmd.Start())
	closeAtEnd(t, meet(t, "hangs.go"))
	go func() {
		for cmd.Process.Signal(os.Interrupt) == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGINT {
		t.Errorf("it ended with %v, want to be killed by SIGINT", err)
	}
}

func TestBorrowsAndReturnsMakesJobSlot(t *testing.T) {
	inTree(t, nil)
	for _, name := range []string{"a.go", "b.go", "slots"} {
		must(t, unix.Mkfifo(name, 0o666))
	}
	slots, err := os.OpenFile("slots", os.O_RDWR, 0)
	must(t, err)
	closeAtEnd(t, slots)
	_, err = slots.WriteString("+")
	must(t, err)
	wantFree := func(want int) {
		t.Helper()
		if free, err := unix.IoctlGetInt(int(slots.Fd()), unix.TIOCINQ); err != nil || free != want {
			t.Errorf("%d free slots (%v), want %d", free, err, want)
		}
	}

	path, err := filepath.Abs("slots")
	must(t, err)
	cmd := maintest.Command(t, "-j", "4", ".")
	cmd.Env = append(cmd.Env, "MAKEFLAGS=-j2 --jobserver-auth=fifo:"+path)
	must(t, cmd.Start())
	a, b := meet(t, "a.go"), meet(t, "b.go")
	wantFree(0)
	must(t, a.Close())
	must(t, b.Close())
	must(t, cmd.Wait())
	wantFree(1)
}

func TestWarnsOfABrokenJobserverAndGoesOn(t *testing.T) {
	inTree(t, map[string]string{"a.go": untidy})
	cmd := maintest.Command(t, ".")
	cmd.Env = append(cmd.Env, "MAKEFLAGS=-j2 --jobserver-auth=fifo:missing")
	finish(t, cmd).check(t, 0, "a.go\n", "not sharing make's job slots")
}

func TestShowsProgressOnATerminalAndWipesIt(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "/dev/ptmx")
	}
	closeAtEnd(t, screen)
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	must(t, err)

	inTree(t, map[string]string{"a.go": tidy, "b.go": untidy})
	cmd := maintest.Command(t, ".")
	cmd.Stdout, cmd.Stderr = terminal, terminal
	must(t, cmd.Start())
	must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // a terminal ends with an error, not EOF
	must(t, cmd.Wait())
	if want := "\rchecking: 1/2\r             \rb.go\r\n"; !strings.HasPrefix(string(shown), want) {
		t.Errorf("the terminal got %q, want it to start with %q", shown, want)
	}
}
