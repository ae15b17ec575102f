package profile

import (
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/bobbin/bobbin/internal/osthread"
)

// A reading is the process's counters at one moment.
type reading Process

// plus returns a new sum of p, which may be nil, and the change between two
// readings.
func (p *Process) plus(from, to reading) *Process {
	var total Process
	if p != nil {
		total = *p
	}
	total.CPU = total.CPU.plus(from.CPU, to.CPU)
	total.Allocated += to.Allocated - from.Allocated
	total.Heap = to.Heap
	total.GCs += to.GCs - from.GCs
	total.GCPause += to.GCPause - from.GCPause
	return &total
}

// A processWatch reads the process's counters and gathers the collector's
// pauses. The runtime remembers only its last 256, so it has to look now and then.
type processWatch struct {
	start   time.Time
	first   reading
	polled  time.Duration
	samples [3]metrics.Sample
	gc      debug.GCStats
	pauses  newest[Pause]
}

// begin returns the profile's start. The program's first reading is slow, so it
// comes before that.
func (w *processWatch) begin() time.Time {
	w.pauses.limit = maxPauses
	w.samples = [...]metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	debug.ReadGCStats(&w.gc)
	w.first = w.read()
	w.start = time.Now()
	return w.start
}

func (w *processWatch) read() reading {
	metrics.Read(w.samples[:])
	if w.samples[2].Value.Uint64() != uint64(w.gc.NumGC) {
		w.gatherPauses()
	}
	return reading{
		CPU:       cpuTime(osthread.ProcessCPUTime()),
		Allocated: w.samples[0].Value.Uint64(),
		Heap:      w.samples[1].Value.Uint64(),
		GCs:       w.gc.NumGC,
		GCPause:   w.gc.PauseTotal,
	}
}

// poll gathers pauses unless it has done so lately.
func (w *processWatch) poll(now time.Duration) {
	if now-w.polled >= batchAge {
		w.polled = now
		w.gatherPauses()
	}
}

func (w *processWatch) gatherPauses() {
	seen := w.gc.NumGC
	debug.ReadGCStats(&w.gc)
	for i := min(w.gc.NumGC-seen, int64(len(w.gc.Pause))) - 1; i >= 0; i-- {
		end := w.gc.PauseEnd[i].Sub(w.start)
		*w.pauses.next() = Pause{end - w.gc.Pause[i], end}
	}
}

// threadCPU returns nil where a thread's time cannot be read.
func threadCPU(thread int) *CPUTime {
	if thread == 0 {
		return nil
	}
	return cpuTime(osthread.CPUTime(thread))
}

func cpuTime(user, total time.Duration, ok bool) *CPUTime {
	if !ok {
		return nil
	}
	return &CPUTime{user, total}
}
