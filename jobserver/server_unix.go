//go:build unix

package jobserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A pipe is make's pipe, opened anew. A read can be interrupted only in
// non-blocking mode, and an inherited descriptor shares its mode with make and
// every other job.
type pipe struct{ file *os.File }

func connect(address string) (server, error) {
	if path, ok := strings.CutPrefix(address, "fifo:"); ok {
		return openPipe(path)
	}
	r, w, ok := descriptors(address)
	if !ok {
		return nil, errors.New(`it is neither "R,W" nor "fifo:PATH"`)
	}
	if err := checkEnds(r, w); err != nil {
		return nil, fmt.Errorf(`%w; does the recipe lack its "+"?`, err)
	}
	if runtime.GOOS != "linux" && runtime.GOOS != "android" {
		return nil, fmt.Errorf("an anonymous pipe is an %w on %s; use make 4.4 or later", errors.ErrUnsupported, runtime.GOOS)
	}
	return openPipe(fmt.Sprintf("/proc/self/fd/%d", r))
}

// checkEnds makes sure that r and w are the ends of one inherited pipe. Before
// 4.4, make names them even to a recipe for which it has closed them, and by
// now the numbers may stand for any file of this process.
func checkEnds(r, w int) error {
	reader, err := statEnd(r, unix.O_WRONLY)
	if err != nil {
		return fmt.Errorf("descriptor %d: %w", r, err)
	}
	writer, err := statEnd(w, unix.O_RDONLY)
	if err != nil {
		return fmt.Errorf("descriptor %d: %w", w, err)
	}
	if reader.Dev != writer.Dev || reader.Ino != writer.Ino {
		return fmt.Errorf("descriptors %d and %d belong to different pipes", r, w)
	}
	return nil
}

func statEnd(fd, wrongMode int) (stat unix.Stat_t, err error) {
	err = unix.Fstat(fd, &stat)
	// These fail only for a closed descriptor, which Fstat has found out.
	fdFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	fileFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	switch {
	case err != nil:
	case stat.Mode&unix.S_IFMT != unix.S_IFIFO:
		err = errors.New("not a pipe")
	case fdFlags&unix.FD_CLOEXEC != 0:
		err = errors.New("closed on exec, so not inherited from make")
	case fileFlags&unix.O_ACCMODE == wrongMode:
		err = errors.New("the wrong end of a pipe")
	}
	return stat, err
}

func openPipe(path string) (server, error) {
	// Look first, because merely opening a device can have effects.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Type() != fs.ModeNamedPipe {
		return nil, fmt.Errorf("%s is not a named pipe", path)
	}
	// Not os.OpenFile, which on macOS keeps named pipes from the poller.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	if err := file.SetReadDeadline(time.Time{}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return pipe{file}, nil
}

func (p pipe) take() (token byte, ok bool, err error) {
	var buf [1]byte
	_, err = p.file.Read(buf[:])
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, false, p.file.SetReadDeadline(time.Time{})
	}
	return buf[0], err == nil, err
}

func (p pipe) interrupt() {
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // openPipe saw that deadlines work
}

func (p pipe) put(token byte) error {
	_, err := p.file.Write([]byte{token})
	return err
}

func (p pipe) close() error { return p.file.Close() }
