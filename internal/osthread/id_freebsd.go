package osthread

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func currentID() int {
	var id int // a C long; it stays 0 if the call fails
	_, _, _ = unix.RawSyscall(unix.SYS_THR_SELF, uintptr(unsafe.Pointer(&id)), 0, 0)
	return id
}
