package osthread

import (
	"errors"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxName = 15      // bytes in a thread's name
	maxCPUs = 1 << 13 // the most that a kernel can be built for
)

func currentID() int { return unix.Gettid() }

func isMain(id int) bool { return id == unix.Getpid() }

func setName(name string) {
	var buf [maxName + 1]byte
	copy(buf[:], tail(name, maxName))
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&buf)), 0)
}

// niceSteps are relative to the nice value that the thread inherited, so that
// Low is lower also in a process that is already niced. The kernel clamps the
// sum to the range -20 to 19.
var niceSteps = [...]int{Low: 10, Background: 39, High: -10}

func setPriority(priority Priority) error {
	// On Linux, "process" 0 is the calling thread.
	raw, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return os.NewSyscallError("getpriority", err)
	}
	nice := 20 - raw // the system call avoids negative results
	return os.NewSyscallError("setpriority", unix.Setpriority(unix.PRIO_PROCESS, 0, nice+niceSteps[priority]))
}

func setCPUs(cpus []int) error {
	set := unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		if cpu < 0 || cpu >= maxCPUs {
			return unavailable(cpu)
		}
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinityDynamic(0, set); errors.Is(err, unix.EINVAL) {
		return unavailable(cpus[0]) // nor is any of the others
	} else if err != nil {
		return os.NewSyscallError("sched_setaffinity", err)
	}

	// So long as one CPU remains, the kernel silently drops those it refuses.
	set.Zero()
	if err := unix.SchedGetaffinityDynamic(0, set); err != nil {
		return os.NewSyscallError("sched_getaffinity", err)
	}
	for _, cpu := range cpus {
		if !set.IsSet(cpu) {
			return unavailable(cpu)
		}
	}
	return nil
}

// watchExit returns a function that waits until the thread id is gone.
//
// It polls with the null signal. The kernel hands ids out in rotation, so to
// be misled it would take a full turn of them between two polls, ending on
// this id in this process.
func watchExit(id int) (wait func()) {
	return func() {
		pid := unix.Getpid()
		for pause := 10 * time.Microsecond; unix.Tgkill(pid, id, 0) == nil; pause = min(2*pause, time.Millisecond) {
			// Not time.Sleep, which a synctest bubble would turn into a spin
			// that moves its clock. An interrupted sleep only polls sooner.
			duration := unix.NsecToTimespec(pause.Nanoseconds())
			_ = unix.Nanosleep(&duration, nil)
			runtime.Gosched() // a short system call keeps the processor
		}
	}
}

// CPUTime returns the CPU time used by the live thread id of this process. The
// total is exact; the kernel samples the user's share at its timer's ticks.
func CPUTime(id int) (user, total time.Duration, ok bool) {
	const userClock, schedulerClock = 1, 2
	if id <= 0 {
		return 0, 0, false
	}
	user, userOK := threadClock(id, userClock)
	total, totalOK := threadClock(id, schedulerClock)
	if !userOK || !totalOK {
		return 0, 0, false
	}
	return min(user, total), total, true
}

// threadClock reads one of a thread's CPU clocks. Such a clock's id is the
// thread's, inverted, followed by a "per thread" bit and two bits of kind.
func threadClock(id int, kind int32) (time.Duration, bool) {
	const perThread = 1 << 2
	var now unix.Timespec
	err := unix.ClockGettime(^int32(id)<<3|perThread|kind, &now)
	return time.Duration(now.Nano()), err == nil
}
