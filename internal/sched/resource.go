package sched

// Resources, which schedulers share. Each scheduler keeps the jobs that are short
// of one in a line (see shareline.go), and the resource serves those lines in order. A stock is
// the state of one resource. It reserves a share for a line whose worker is on its way, and
// keeps one idle for a line or a job that has been unlucky before.
//
// Invariants:
//   - A stock's used never exceeds its size.
//   - A line that cannot go on is in stock.wants, and holds back every later request but
//     those that pass (see Job.passes), and those for which a share is being kept.
//   - Whoever frees anything calls stock.wake before unlocking.
//
// Lock order: one Scheduler.mu, then one stock.mu or family.mu.

import (
	"cmp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/shrink"
)

// A Resource is an amount of something that running jobs share. Two that are
// equal are the same.
type Resource struct {
	*family
	key string // empty for the one that NewResource made
}

// A family is a resource, and those made from it for keys.
type family struct {
	Name   string
	Size   int64
	serial uint64
	root   stock

	mu     sync.Mutex
	stocks shrink.Map[string, *stock] // guarded by mu; those in use
}

var families atomic.Uint64

// NewResource makes a resource.
func NewResource(name string, size int64) Resource {
	f := &family{Name: name, Size: size, serial: families.Add(1)}
	f.root.family = f
	return Resource{family: f}
}

// For returns the resource of the same size that belongs to key.
func (r Resource) For(key string) Resource {
	return Resource{r.family, r.key + strconv.Itoa(len(key)) + ":" + key}
}

// A Share is an amount of a resource. A job's shares are given sorted by [CompareResources].
type Share struct {
	Resource Resource
	N        int64

	stock   *stock
	hadTurn bool  // its job has had it, or come to the front of a line for it
	kept    bool  // for its job, which is waiting for a later share
	wasted  ticks // by its stock, when its job's credit began
}

// CompareResources puts resources in the order in which jobs take them. Those
// of a key come first, so that a job which lacks both kinds holds up the fewer others.
func CompareResources(a, b Resource) int {
	if (a.key == "") != (b.key == "") {
		return cmp.Compare(b.key, a.key)
	}
	return cmp.Or(cmp.Compare(a.serial, b.serial), cmp.Compare(a.key, b.key))
}

// A stock is the state of a resource that jobs refer to.
type stock struct {
	*family
	users int // guarded by family.mu

	mu       sync.Mutex // guards the rest
	used     int64
	reserved int64 // for lines whose scheduler has a worker on its way
	kept     int64 // for lines and jobs that have been unlucky before
	wants    list.List[shareLine]

	// Of the lines that are not prompt.
	passers list.List[shareLine] // those with a job that passes
	turns   list.List[shareLine] // those of passers that count in reserved

	prompt promptRequests

	waste atomic.Pointer[waste] // or nil; reading it needs no lock
}

// A want is a stock's record of a line. stock.mu guards it.
type want struct {
	prompt      bool  // its scheduler always has a worker for it, and no waiter that helps
	need        int64 // of its first job
	least       int64 // of its jobs that pass
	turn        bool  // it has come to the front of wants, and has yet to use that
	reservation int64
	kept        bool // its reservation counts in stock.kept
	snubbed     bool // it has given up a reservation for lack of a worker
	unable      bool // when last reviewed, it had no worker or no permit to wait for
	inWants     list.Link[shareLine]
	inPasser    list.Link[shareLine]
	inTurns     list.Link[shareLine]
	called      *request // or nil
}

// bind returns the stock of key, which lasts until unbind.
func (f *family) bind(key string) *stock {
	if key == "" {
		return &f.root
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	k := f.stocks.Get(key)
	if k == nil {
		k = &stock{family: f}
		f.stocks.Set(key, k)
	}
	k.users++
	return k
}

func (f *family) unbind(key string, k *stock) {
	if key == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if k.users--; k.users == 0 {
		f.stocks.Delete(key)
	}
}

// allows reports whether n may be taken, by the first job of l if that is not nil.
// It requires k.mu.
func (k *stock) allows(l *shareLine, n int64, pass bool) bool {
	free := k.Size - k.used
	if pass || l != nil && n <= l.reservation {
		return n <= free
	}
	first := k.wants.Empty() || l != nil && (l.turn || k.wants.Front().Value == l)
	aside := k.reserved + k.kept
	if l != nil {
		aside -= l.reservation
	}
	return first && n <= beyond(free, aside)
}

// beyond returns what is left of free once aside is set aside. That is a sum of shares,
// which can pass the size of their resource and so wrap. The result is never above free.
func beyond(free, aside int64) int64 { return free - int64(min(uint64(aside), uint64(free))) }

// wake reserves what is free for the lines whose turn it is, and adds to news those
// that have reason to look again. For a line with no reservation, a reserved share is no
// such reason, or a scheduler whose workers are slow to start would never get one. It requires k.mu.
func (k *stock) wake(news *[]*shareLine) {
	for l := range k.turns.All() {
		if l.least <= k.Size-k.used {
			*news = append(*news, l) // its waiter need not wait for the worker that is on its way
		}
	}
	for !k.wants.Empty() {
		l := k.wants.Front().Value
		if l.need > beyond(k.Size-k.used, k.reserved+k.kept) {
			break
		}
		k.wants.Remove(&l.inWants)
		k.giveTurn(l)
		*news = append(*news, l)
	}
	free := beyond(k.Size-k.used, k.reserved)
	if free == 0 {
		return
	}
	for l := range k.passers.All() {
		if l.least <= free {
			*news = append(*news, l)
		}
	}
	k.callRequests(news)
}

// giveTurn reserves l's need, unless l could only give that back: two such lines
// would pass it between them for ever. It requires k.mu.
func (k *stock) giveTurn(l *shareLine) {
	if l.turn = true; !l.unable {
		l.reservation = l.need
		if k.reserved += l.need; l.inPasser.Listed() {
			k.turns.PushBack(&l.inTurns, l)
		}
	}
}

// unreserve reports whether l had a reservation to give back. It requires k.mu.
func (k *stock) unreserve(l *shareLine) bool {
	n := l.reservation
	if l.kept {
		k.kept -= n
	} else {
		k.reserved -= n
		k.turns.Remove(&l.inTurns)
	}
	l.reservation, l.kept = 0, false
	return n > 0
}

func (k *stock) free() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.Size - k.used
}

// has reports whether a job that is in no line could take n.
func (k *stock) has(n int64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.allows(nil, n, false)
}

// take takes sh, for the first job of l if that is not nil.
func (k *stock) take(sh *Share, l *shareLine, pass bool, news *[]*shareLine) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.allows(l, sh.N, pass || sh.kept) {
		return false
	}
	if k.used += sh.N; sh.kept {
		k.kept -= sh.N
		sh.kept = false
	}
	if l != nil {
		k.unreserve(l)
		k.wants.Remove(&l.inWants)
		l.turn, l.snubbed = false, false
		k.wake(news)
	}
	return true
}

// give gives back sh, if it was taken or kept, or else has it kept.
func (k *stock) give(sh *Share, taken, keep bool, news *[]*shareLine) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if taken {
		k.used -= sh.N
	}
	if sh.kept {
		k.kept -= sh.N
	}
	if sh.kept = keep; keep {
		k.kept += sh.N
	}
	k.wake(news)
}

// A chance is what a stock has for a line.
type chance struct {
	first    bool  // the share of its first job could be taken, or could have been but for a pause
	passing  int64 // what is free, if that is enough for a job that passes
	reserved bool  // it has a reservation, which it may have to give up
	kept     bool  // that counts in stock.kept
	missed   bool  // it had its turn, and others have taken what was free
}

// review records what l needs: 0 for nothing, or for no job that passes.
func (k *stock) review(l *shareLine, need, least int64, mayWait, paused bool, news *[]*shareLine) chance {
	k.mu.Lock()
	defer k.mu.Unlock()
	hadTurn := l.turn && 0 < need && need <= l.need
	var passing int64
	if free := k.Size - k.used; 0 < least && least <= free {
		passing = free
	}
	switch l.need, l.least, l.unable = need, least, !mayWait; {
	case l.prompt:
		if passing == 0 {
			k.restoreRequest(l)
		}
	case least == 0:
		k.passers.Remove(&l.inPasser)
		k.turns.Remove(&l.inTurns)
	case !l.inPasser.Listed():
		if k.passers.PushBack(&l.inPasser, l); l.reservation > 0 && !l.kept {
			k.turns.PushBack(&l.inTurns, l)
		}
	}
	// A paused line keeps its turn, or it would hold back others again and again for nothing.
	first, freed := need > 0 && (paused && l.turn || k.allows(l, need, false)), false
	if !first {
		freed, l.turn = k.unreserve(l), false
	}
	switch waiting := l.inWants.Listed(); {
	case waiting && (first || need == 0):
		k.wants.Remove(&l.inWants)
		if l.turn, freed = first, true; first {
			k.giveTurn(l)
		}
	case !waiting && !first && need > 0:
		k.wants.PushBack(&l.inWants, l)
	}
	if freed {
		k.wake(news)
	} else if l.prompt {
		k.callRequests(news) // that of l may have left room for others
	}
	return chance{first: first, passing: passing, reserved: l.reservation > 0, kept: l.kept, missed: hadTurn && !first}
}

// decline tells k that no worker is coming for l. The first time, others may have
// what was reserved for l. After that it is kept, if l may wait, so that a scheduler
// which is always busy gets its turn.
func (k *stock) decline(l *shareLine, mayWait bool, news *[]*shareLine) (kept bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n := l.reservation
	if n == 0 || l.kept && mayWait {
		return l.kept
	}
	if k.unreserve(l); l.snubbed && mayWait {
		l.reservation, l.kept = n, true
		k.kept += n
	}
	l.snubbed = true
	k.wake(news)
	return l.kept
}
