package profile

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/bobbin/bobbin"
)

const rosterSlots = 1024

// A roster finds the liveWorker of a WorkerInfo. Finding takes no lock and
// writes nothing; the other methods are called under Profiler.mu.
type roster struct {
	all sync.Map // *bobbin.WorkerInfo to *liveWorker
	// quick spares most tasks two look-ups in all, which would be a quarter of
	// the hooks' cost. Of workers that hash alike, it holds the newest.
	quick [rosterSlots]atomic.Pointer[liveWorker]
}

// spread maps a key to a number below n.
func spread(key uint64, n int) int {
	const golden = 0x9e3779b97f4a7c15
	return int((key * golden >> 32) * uint64(n) >> 32)
}

func (r *roster) slot(info *bobbin.WorkerInfo) *atomic.Pointer[liveWorker] {
	return &r.quick[spread(uint64(uintptr(unsafe.Pointer(info))), rosterSlots)]
}

// find returns nil for a worker that is not followed.
func (r *roster) find(info *bobbin.WorkerInfo) *liveWorker {
	if info == nil {
		return nil
	}
	if w := r.slot(info).Load(); w != nil && w.info == info {
		return w
	}
	value, _ := r.all.Load(info)
	w, _ := value.(*liveWorker)
	return w
}

func (r *roster) add(w *liveWorker) {
	r.all.Store(w.info, w)
	r.slot(w.info).Store(w)
}

func (r *roster) remove(w *liveWorker) {
	r.all.Delete(w.info)
	r.slot(w.info).CompareAndSwap(w, nil)
}

func (r *roster) each(yield func(*liveWorker) bool) {
	r.all.Range(func(_, w any) bool { return yield(w.(*liveWorker)) })
}
