// Package proflabel recognizes the context key under which runtime/pprof keeps labels.
package proflabel

import (
	"context"
	"runtime/pprof"
)

// A probe is a context that notes the key that it is asked for.
type probe struct {
	context.Context
	key any
}

func (p *probe) Value(key any) any {
	p.key = key
	return nil
}

var labelKey = func() any {
	p := &probe{Context: context.Background()}
	pprof.Label(p, "")
	return p.key
}()

// Only returns a context that is good only for [pprof.SetGoroutineLabels], to which
// it gives the labels of ctx with no search.
func Only(ctx context.Context) context.Context { return &only{ctx, ctx.Value(labelKey)} }

type only struct {
	context.Context
	labels any
}

func (o *only) Value(any) any { return o.labels }

// IsKey reports whether key asks a context for its pprof labels.
func IsKey(key any) bool { return key == labelKey }
