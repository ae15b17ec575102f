package profile

// How the ledger tells time held from time queued.

import (
	"time"

	"github.com/bobbin/bobbin/internal/edge"
)

const maxHolds = 1000

type holdKey struct {
	pool     int
	reason   edge.Reason
	resource string
}

// addHold credits what held a task to the records of book, which is l's own or a copy
// of it, and notes that on its span.
func (l *ledger) addHold(book *Profile, pool int, h *hold, span *packedSpan) {
	var longest time.Duration
	for reason, length := range h.times {
		if length <= 0 {
			continue
		}
		key := holdKey{pool: pool, reason: edge.Reason(reason)}
		if key.reason == edge.Resource {
			key.resource = cleanName(h.resource)
		}
		i := l.hold(key)
		book.Holds = append(book.Holds, l.book.Holds[len(book.Holds):]...) // a copy lacks a new record
		record := &book.Holds[i]
		record.Tasks, record.Time, record.Longest = record.Tasks+1, sum(record.Time, length), max(record.Longest, length)
		if span.held += length; length > longest {
			longest, span.heldBy = length, int16(i)
		}
	}
	span.delay = h.times[edge.Delay] + h.times[edge.Backoff]
}

// hold finds a record. Past the cap it stops telling resources apart.
func (l *ledger) hold(key holdKey) int {
	i, ok := l.holdIndex[key]
	if !ok && key.reason == edge.Resource && len(l.holdIndex) >= maxHolds {
		key.resource = otherName
		i, ok = l.holdIndex[key]
	}
	if !ok {
		reason := reasonNames[key.reason]
		if key.reason == edge.Resource {
			reason += " " + key.resource
		}
		i, l.holdIndex[key] = len(l.holdIndex), len(l.holdIndex)
		l.book.Holds = append(l.book.Holds, Hold{Pool: key.pool, Reason: reason})
	}
	return i
}
