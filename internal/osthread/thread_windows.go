package osthread

import (
	"math/bits"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// maxName is the most UTF-16 units in a thread's description. That many bytes
// of UTF-8 always fit.
const maxName = 1<<15 - 2

var (
	kernel32               = windows.NewLazySystemDLL("kernel32.dll")
	getProcessAffinityMask = kernel32.NewProc("GetProcessAffinityMask")
	getProcessIDOfThread   = kernel32.NewProc("GetProcessIdOfThread")
	getThreadTimes         = kernel32.NewProc("GetThreadTimes")
	setThreadAffinityMask  = kernel32.NewProc("SetThreadAffinityMask")
	setThreadPriority      = kernel32.NewProc("SetThreadPriority")

	// Some versions of Windows 10 export this from kernelbase alone.
	setThreadDescription = windows.NewLazySystemDLL("kernelbase.dll").NewProc("SetThreadDescription")
)

func currentID() int { return int(windows.GetCurrentThreadId()) }

// isMain is false because the runtime schedules goroutines only on threads
// that it made, and on [firstThread].
func isMain(int) bool { return false }

func setName(name string) {
	wide, err := windows.UTF16PtrFromString(tail(name, maxName))
	if err != nil || setThreadDescription.Find() != nil {
		return
	}
	_, _, _ = setThreadDescription.Call(uintptr(windows.CurrentThread()), uintptr(unsafe.Pointer(wide)))
}

// levels are relative to the priority class of the process.
var levels = [...]int{
	Low:        -1, // THREAD_PRIORITY_BELOW_NORMAL
	Background: -2, // THREAD_PRIORITY_LOWEST
	High:       1,  // THREAD_PRIORITY_ABOVE_NORMAL
}

func setPriority(priority Priority) error {
	if ok, _, err := setThreadPriority.Call(uintptr(windows.CurrentThread()), uintptr(levels[priority])); ok == 0 {
		return os.NewSyscallError(setThreadPriority.Name, err)
	}
	return nil
}

// setCPUs takes the numbers of CPUs within the process's processor group.
func setCPUs(cpus []int) error {
	var allowed, system, mask uintptr
	ok, _, err := getProcessAffinityMask.Call(uintptr(windows.CurrentProcess()),
		uintptr(unsafe.Pointer(&allowed)), uintptr(unsafe.Pointer(&system)))
	if ok == 0 {
		return os.NewSyscallError(getProcessAffinityMask.Name, err)
	}
	for _, cpu := range cpus {
		if cpu < 0 || cpu >= bits.UintSize || allowed&(1<<cpu) == 0 {
			return unavailable(cpu)
		}
		mask |= 1 << cpu
	}
	if previous, _, err := setThreadAffinityMask.Call(uintptr(windows.CurrentThread()), mask); previous == 0 {
		return os.NewSyscallError(setThreadAffinityMask.Name, err)
	}
	return nil
}

// watchExit is called on the thread id, and returns a function that waits
// until that thread is gone.
func watchExit(int) (wait func()) {
	// Unlike opening the thread by its id, this passes no access check.
	var thread windows.Handle
	process := windows.CurrentProcess()
	err := windows.DuplicateHandle(process, windows.CurrentThread(), process, &thread, 0, false, windows.DUPLICATE_SAME_ACCESS)
	if err != nil {
		return func() {} // the process is out of handles
	}
	return func() {
		// Neither call can fail on a handle that only this function knows.
		_, _ = windows.WaitForSingleObject(thread, windows.INFINITE)
		_ = windows.CloseHandle(thread)
	}
}

// CPUTime returns the CPU time used by the live thread id of this process.
// Windows samples it at its timer's ticks.
func CPUTime(id int) (user, total time.Duration, ok bool) {
	thread, err := windows.OpenThread(windows.THREAD_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(id))
	if err != nil {
		return 0, 0, false
	}
	defer func() { _ = windows.CloseHandle(thread) }()

	if pid, _, _ := getProcessIDOfThread.Call(uintptr(thread)); uint32(pid) != windows.GetCurrentProcessId() {
		return 0, 0, false
	}
	var created, exited, inKernel, inUser windows.Filetime
	read, _, _ := getThreadTimes.Call(uintptr(thread),
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)),
		uintptr(unsafe.Pointer(&inKernel)), uintptr(unsafe.Pointer(&inUser)))
	// A thread that has ended can be opened for as long as anyone has a handle.
	if state, _ := windows.WaitForSingleObject(thread, 0); read == 0 || state == windows.WAIT_OBJECT_0 {
		return 0, 0, false
	}
	return duration(inUser), duration(inUser) + duration(inKernel), true
}

// ProcessCPUTime returns the CPU time used by all threads, past and present.
func ProcessCPUTime() (user, total time.Duration, ok bool) {
	var created, exited, inKernel, inUser windows.Filetime
	if windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &inKernel, &inUser) != nil {
		return 0, 0, false
	}
	return duration(inUser), duration(inUser) + duration(inKernel), true
}

// duration reads t as a span. Its Nanoseconds method would read it as a date.
func duration(t windows.Filetime) time.Duration {
	return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
}
