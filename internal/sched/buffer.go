package sched

// Where a backlog keeps the tasks that are not jobs. Everything here requires Lane.mu.

import (
	"context"

	"github.com/bobbin/bobbin/internal/caller"
)

const (
	smallBuffer = 8
	maxBuffers  = 128 // bounds what a lane keeps after very deep nesting
)

// A buffer is circular, and indexed by the order of submission. An origin is four times the
// size of a function, yet most groups are not traced and give all their tasks one name.
// So origins get no room until a task has more to it than that.
type buffer struct {
	funcs   []func(context.Context) error // its length is a power of two
	origins *[]Origin                     // as long as funcs; if nil, each is only Backlog.name
}

// index returns the place in b's buffer of the task that has i others ahead of it.
func (b *Backlog) index(i int) int { return (int(b.taken) + i) & (len(b.buffer.funcs) - 1) }

// put adds a task to b's buffer. The caller must count it.
func (b *Backlog) put(f func(context.Context) error, origin *Origin) {
	if b.len == len(b.buffer.funcs) {
		b.grow()
	}
	at := b.index(b.len)
	if b.buffer.funcs[at] = f; b.buffer.origins == nil {
		switch onlyName := origin.Queued == 0 && origin.Parent == 0; {
		case onlyName && origin.Name == b.name:
			return
		case onlyName && b.len == 0:
			b.name = origin.Name
			return
		}
		b.addOrigins()
	}
	(*b.buffer.origins)[at] = *origin
}

func (b *Backlog) addOrigins() {
	origins := make([]Origin, len(b.buffer.funcs))
	for i := range b.len {
		origins[b.index(i)].Name = b.name
	}
	b.buffer.origins, b.name = &origins, ""
}

// take removes task i, the first that is left, from b's buffer. It returns the function, and fills in origin.
func (b *Backlog) take(i int, origin *Origin) (f func(context.Context) error) {
	at := b.index(i)
	if f, b.buffer.funcs[at] = b.buffer.funcs[at], nil; b.buffer.origins == nil {
		if origin.Name, origin.Queued, origin.Parent = b.name, 0, 0; i == b.len-1 {
			b.name = ""
		}
		return f
	}
	// Field by field: a block copy stalls the reads that follow it.
	own := &(*b.buffer.origins)[at]
	origin.Name, origin.Queued, origin.Parent, own.Name = own.Name, own.Queued, own.Parent, ""
	return f
}

func (b *Backlog) label(i int) caller.Label {
	at := b.index(i)
	label := caller.Label{Name: b.name, PC: caller.PC(b.buffer.funcs[at])}
	if b.buffer.origins != nil {
		label.Name = (*b.buffer.origins)[at].Name
	}
	return label
}

// grow replaces b's buffer, which is full or missing.
func (b *Backlog) grow() {
	if l := b.lane.listing; b.len == 0 && l != nil && len(l.buffers) > 0 {
		last := len(l.buffers) - 1
		b.buffer, l.buffers = l.buffers[last], l.buffers[:last]
		return
	}
	old, size := b.buffer, max(2*b.len, smallBuffer)
	b.buffer.funcs = regrown(old.funcs, int(b.taken), size)
	clear(old.funcs) // they may be part of a Solo
	if old.origins != nil {
		*old.origins = regrown(*old.origins, int(b.taken), size)
	}
}

// regrown copies a circular buffer that is full to one of that size, with the same indexes from first on.
func regrown[T any](full []T, first, size int) []T {
	next := make([]T, size)
	for i := range full {
		next[(first+i)&(size-1)] = full[(first+i)&(len(full)-1)]
	}
	return next
}

// dropBuffer leaves b's buffer, which is empty, to its lane's next backlog if it is small.
func (b *Backlog) dropBuffer() {
	if l, size := b.lane.listing, len(b.buffer.funcs); l != nil && 0 < size && size <= 2*smallBuffer && len(l.buffers) < maxBuffers {
		l.buffers = append(l.buffers, b.buffer)
	}
	b.buffer = buffer{}
}
