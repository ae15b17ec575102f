package threadtest

import (
	"math/bits"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernelbase             = windows.NewLazySystemDLL("kernelbase.dll")
	getThreadDescription   = kernelbase.NewProc("GetThreadDescription")
	getThreadPriority      = kernelbase.NewProc("GetThreadPriority")
	getThreadGroupAffinity = kernelbase.NewProc("GetThreadGroupAffinity")
)

// ID returns the id of the calling thread.
func ID() int { return int(windows.GetCurrentThreadId()) }

// Current returns the settings of the calling thread, which should be locked.
func Current(t testing.TB) Settings {
	t.Helper()
	s := Settings{ID: ID()}
	thread := uintptr(windows.CurrentThread())

	var name *uint16
	if result, _, _ := getThreadDescription.Call(thread, uintptr(unsafe.Pointer(&name))); int32(result) < 0 {
		t.Errorf("GetThreadDescription: HRESULT %#x", result)
	}
	s.Name = windows.UTF16PtrToString(name)
	_, _ = windows.LocalFree(windows.Handle(unsafe.Pointer(name)))

	priority, _, _ := getThreadPriority.Call(thread)
	s.Priority = int(int32(priority))

	var affinity struct {
		mask uintptr
		_    [4]uint16 // the group, and padding
	}
	if ok, _, err := getThreadGroupAffinity.Call(thread, uintptr(unsafe.Pointer(&affinity))); ok == 0 {
		t.Errorf("GetThreadGroupAffinity: %v", err)
	}
	for cpu := range bits.UintSize {
		if affinity.mask&(1<<cpu) != 0 {
			s.CPUs = append(s.CPUs, cpu)
		}
	}
	return s
}

// Alive reports whether a thread with the given id is running. Windows soon
// reuses ids, so ask before other threads start.
func Alive(id int) bool {
	thread, err := windows.OpenThread(windows.SYNCHRONIZE, false, uint32(id))
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(thread) }()
	state, _ := windows.WaitForSingleObject(thread, 0)
	return state != windows.WAIT_OBJECT_0
}
