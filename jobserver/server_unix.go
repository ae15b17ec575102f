//go:build unix

package jobserver

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func connect(address string) (server, error) {
	if path, ok := strings.CutPrefix(address, "fifo:"); ok {
		return openFIFO(path)
	}
	r, w, ok := descriptors(address)
	if !ok {
		return nil, errors.New(`it is neither "R,W" nor "fifo:PATH"`)
	}
	if err := checkEnds(r, w); err != nil {
		return nil, fmt.Errorf(`%w; does the recipe lack its "+"?`, err)
	}
	return openPipe(r, w)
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
