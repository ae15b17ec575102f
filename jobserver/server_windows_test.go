package jobserver_test

import (
	"fmt"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

var styles = map[string]func(*testing.T) fakeMake{"semaphore": semaphoreMake}

func semaphoreMake(t *testing.T) fakeMake {
	kernel32 := windows.NewLazySystemDLL("kernel32.dll")
	name := fmt.Sprint("gmake_semaphore_", os.Getpid())
	handle, _, err := kernel32.NewProc("CreateSemaphoreW").Call(0, 0, 100, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(name))))
	if handle == 0 || err == windows.ERROR_ALREADY_EXISTS { // which a leaked handle would cause
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = windows.CloseHandle(windows.Handle(handle)) })
	return fakeMake{
		address: name,
		put: func(tokens string) {
			for range tokens {
				if ok, _, err := kernel32.NewProc("ReleaseSemaphore").Call(handle, 1, 0); ok == 0 {
					t.Fatal(err)
				}
			}
		},
		drain: func() (tokens string) {
			for {
				if state, _ := windows.WaitForSingleObject(windows.Handle(handle), 0); state != windows.WAIT_OBJECT_0 {
					return tokens
				}
				tokens += "+"
			}
		},
	}
}
