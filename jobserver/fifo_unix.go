//go:build unix

package jobserver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A fifo is make's named pipe. Before make exits it reads the pipe to its end,
// which comes only when nobody has it open for writing. So a fifo keeps it open
// for reading alone, lest a program left in the background hold make up.
type fifo struct {
	path        string
	info        fs.FileInfo
	reader      *os.File
	interrupted chan struct{} // holds a value if take has an interrupt to notice
}

func openFIFO(path string) (server, error) {
	path, err := filepath.Abs(path) // the program may change directory
	if err != nil {
		return nil, err
	}
	// Look first, because merely opening a device can have effects.
	info, err := os.Stat(path)
	if err == nil && info.Mode().Type() != fs.ModeNamedPipe {
		return nil, fmt.Errorf("%s is not a named pipe", path)
	}
	if err == nil { // take no token that could not be given back
		err = unix.Access(path, unix.R_OK|unix.W_OK)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; if make runs as another user, give it --jobserver-style=pipe", err)
	} else if err != nil {
		return nil, err
	}
	reader, err := openNonblocking(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if err := reader.SetReadDeadline(time.Time{}); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return &fifo{path, info, reader, make(chan struct{}, 1)}, nil
}

// openNonblocking is not os.OpenFile, which on macOS keeps named pipes from the poller.
func openNonblocking(path string, mode int) (*os.File, error) {
	fd, err := unix.Open(path, mode|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (f *fifo) take() (token byte, ok bool, err error) {
	var buf [1]byte
	_, err = f.reader.Read(buf[:])
	// At the end of the pipe make has gone, and only the process's own slots can come free.
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF) {
		<-f.interrupted
		return 0, false, f.reader.SetReadDeadline(time.Time{})
	}
	return buf[0], err == nil, err
}

func (f *fifo) interrupt() {
	// In this order, a deadline that is set always has a value to follow it.
	_ = f.reader.SetReadDeadline(time.Unix(1, 0)) // openFIFO saw that deadlines work
	select {
	case f.interrupted <- struct{}{}:
	default:
	}
}

func (f *fifo) put(token byte) error {
	if info, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, f.info) {
		return nil // make has gone, and needs no token
	}
	writer, err := openNonblocking(f.path, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer writer.Close() //nolint:errcheck // a pipe reports its errors in Write
	_, err = writer.Write([]byte{token})
	return err
}

func (f *fifo) close() error { return f.reader.Close() }
