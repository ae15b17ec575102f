package osthread

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/osthread/threadtest"
)

func TestLowNeverRaisesANicedThread(t *testing.T) {
	on(func(thread *Thread) {
		if err := unix.Setpriority(unix.PRIO_PROCESS, 0, 19); err != nil {
			t.Error(err)
		}
		before := threadtest.Current(t).Priority
		err := thread.Configure("", Low, nil)
		if after := threadtest.Current(t).Priority; err != nil || after != before {
			t.Errorf("the priority went from %d to %d: %v", before, after, err)
		}
	})
}

func TestHighNeedsPrivilege(t *testing.T) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NICE, &limit); err != nil || limit.Cur != 0 {
		t.Skipf("RLIMIT_NICE is %d: %v", limit.Cur, err)
	}
	on(func(thread *Thread) {
		// Capabilities are per thread, so this one can give up its own.
		var none [2]unix.CapUserData
		if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
			t.Error(err)
		}
		err := thread.Configure("", High, nil)
		if !errors.Is(err, fs.ErrPermission) || !strings.HasPrefix(err.Error(), "Priority: ") {
			t.Errorf("got %v, want a permission error that names the field", err)
		}
	})
}
