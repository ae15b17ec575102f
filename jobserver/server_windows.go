package jobserver

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32         = windows.NewLazySystemDLL("kernel32.dll")
	openSemaphore    = kernel32.NewProc("OpenSemaphoreW")
	releaseSemaphore = kernel32.NewProc("ReleaseSemaphore")
)

// A semaphore is make's named semaphore. Its tokens have no value.
type semaphore struct {
	tokens      windows.Handle
	interrupted windows.Handle // an event, which a wait resets
}

func connect(address string) (server, error) {
	const semaphoreModifyState = 0x2
	name, err := windows.UTF16PtrFromString(address)
	if err != nil {
		return nil, err
	}
	handle, _, err := openSemaphore.Call(windows.SYNCHRONIZE|semaphoreModifyState, 0, uintptr(unsafe.Pointer(name)))
	if handle == 0 {
		return nil, os.NewSyscallError(openSemaphore.Name, err)
	}
	s := semaphore{tokens: windows.Handle(handle)}
	if s.interrupted, err = windows.CreateEvent(nil, 0, 0, nil); err != nil {
		return nil, errors.Join(os.NewSyscallError("CreateEvent", err), windows.CloseHandle(s.tokens))
	}
	return s, nil
}

func (s semaphore) take() (token byte, ok bool, err error) {
	// The wait changes only the object that it reports.
	which, err := windows.WaitForMultipleObjects([]windows.Handle{s.interrupted, s.tokens}, false, windows.INFINITE)
	return 0, which == windows.WAIT_OBJECT_0+1, os.NewSyscallError("WaitForMultipleObjects", err)
}

func (s semaphore) interrupt() {
	_ = windows.SetEvent(s.interrupted) // cannot fail while the handle is open
}

func (s semaphore) put(byte) error {
	if ok, _, err := releaseSemaphore.Call(uintptr(s.tokens), 1, 0); ok == 0 {
		return os.NewSyscallError(releaseSemaphore.Name, err)
	}
	return nil
}

func (s semaphore) close() error {
	return errors.Join(windows.CloseHandle(s.tokens), windows.CloseHandle(s.interrupted))
}
