package jobserver

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A pipe is the anonymous pipe that the process inherited.
//
// A read of it could block, past any interrupt, if another job took the token
// first. Its blocking mode is shared with every job and must stay as it is, and
// only make's user may open it anew through /proc. So tokens are spliced into a
// pipe of the client's own, which never blocks, whatever the mode.
type pipe struct {
	r, w       int    // duplicates of the inherited ends
	relay      [2]int // empty except within take
	interrupts [2]int // has a byte for each interrupt that take has yet to notice
}

func openPipe(r, w int) (server, error) {
	p := &pipe{relay: [2]int{-1, -1}, interrupts: [2]int{-1, -1}}
	var rErr, wErr error
	p.r, rErr = unix.FcntlInt(uintptr(r), unix.F_DUPFD_CLOEXEC, 0)
	p.w, wErr = unix.FcntlInt(uintptr(w), unix.F_DUPFD_CLOEXEC, 0)
	const flags = unix.O_CLOEXEC | unix.O_NONBLOCK
	if err := cmp.Or(rErr, wErr, unix.Pipe2(p.relay[:], flags), unix.Pipe2(p.interrupts[:], flags)); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *pipe) take() (token byte, ok bool, err error) {
	var buf [64]byte
	for {
		fds := []unix.PollFd{{Fd: int32(p.interrupts[0]), Events: unix.POLLIN}, {Fd: int32(p.r), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return 0, false, os.NewSyscallError("poll", err)
		}
		if fds[0].Revents != 0 {
			_, err := unix.Read(p.interrupts[0], buf[:])
			return 0, false, os.NewSyscallError("read", err)
		}
		if _, err := unix.Splice(p.r, nil, p.relay[1], nil, 1, unix.SPLICE_F_NONBLOCK); errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			continue // another job was quicker
		} else if err != nil {
			return 0, false, os.NewSyscallError("splice", err)
		}
		_, err := unix.Read(p.relay[0], buf[:1])
		return buf[0], err == nil, os.NewSyscallError("read", err)
	}
}

func (p *pipe) interrupt() {
	_, _ = unix.Write(p.interrupts[1], []byte{0}) // fails only if it is full of interrupts
}

func (p *pipe) put(token byte) error {
	_, err := unix.Write(p.w, []byte{token})
	return os.NewSyscallError("write", err)
}

func (p *pipe) close() (err error) {
	for _, fd := range []int{p.r, p.w, p.relay[0], p.relay[1], p.interrupts[0], p.interrupts[1]} {
		if fd >= 0 {
			err = errors.Join(err, os.NewSyscallError("close", unix.Close(fd)))
		}
	}
	return err
}
